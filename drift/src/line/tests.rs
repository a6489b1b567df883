use hiptape_api::model::{self, Abi};
use hiptape_trace::normal::{self, Members};
use hiptape_trace::write::{Program, Writer};
use hiptape_trace::{ArgumentLayout, Header, Tape};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Text that looks like the grammar's own marks.
const MARKS: [&str; 12] =
    [") -> ", ", ", "\"", "\\", "{", "}", "[", "<", ": ", "\n", " [in a callback]", "é"];

/// A program in whose memory every address holds the same bytes.
struct Everywhere(Vec<u8>);

impl Program for Everywhere {
    fn read(&mut self, _address: u64, into: &mut [u8]) -> bool {
        let bytes = self.0.iter().copied().chain(std::iter::repeat(0));
        into.iter_mut().zip(bytes).for_each(|(into, byte)| *into = byte);
        true
    }

    fn image_size(&mut self, _address: u64) -> Option<u64> {
        Some(64)
    }

    fn kernel_layout(&mut self, _kernel: u64) -> Option<std::sync::Arc<[ArgumentLayout]>> {
        None
    }

    fn kernels_version(&self) -> u64 {
        0
    }
}

fn printed(members: &Members) -> Vec<(String, String)> {
    members.iter().map(|(name, term)| (name.to_string(), term.to_string())).collect()
}

fn parsed(list: &str) -> Vec<(String, String)> {
    members(list).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    /// Each case calls every function of the API.
    #[test]
    fn every_call_parses_into_what_the_normal_form_printed(
        marks in prop::collection::vec(prop::sample::select(&MARKS[..]), 0..8),
        words in prop::collection::vec(0..3_u64, 64),
        result in 0..2_u64,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("all.tape");
        let writer = Writer::create(&path, &Header { hip_major: 7, ..Header::default() }).unwrap();
        let mut thread = writer.thread();
        let functions = model::functions(Abi::LATEST);
        for function in functions {
            // The marks would be huge counts in a struct, so only functions that take text get them.
            let takes_text = function.params.fields.iter().any(|it| matches!(it.ty, Type::Text));
            let numbers = || words.iter().cycle().flat_map(|word| word.to_le_bytes());
            let mut program = Everywhere(match takes_text {
                true => marks.concat().into_bytes(),
                false => numbers().take(512).collect(),
            });
            let frame: Vec<u8> = numbers().take(function.params.size).collect();
            thread.enter(function, &frame, &mut program);
            thread.leave(&frame, [result.to_le_bytes(); 8].as_flattened(), &mut program);
        }
        drop(thread);

        let mut seen = 0;
        for normal in normal::calls(&Tape::open(&path).unwrap()) {
            let line = normal.to_string();
            let call = Call::parse(&line).unwrap_or_else(|| panic!("{line}"));
            prop_assert_eq!(call.function, normal.name());
            prop_assert_eq!(parsed(call.arguments), printed(&normal.args), "{}", line);
            prop_assert_eq!(call.result, normal.result.as_ref().unwrap().to_string(), "{}", line);
            prop_assert_eq!(parsed(call.outputs), printed(&normal.outputs), "{}", line);
            prop_assert_eq!(sorted(call.arguments).len(), call.arguments.len(), "{}", line);
            seen += 1;
        }
        prop_assert_eq!(seen, functions.len());
    }
}

#[test]
fn only_the_order_of_a_structs_members_is_ignored() {
    let line = |value: &str| format!("hipFoo(p: {value}) -> hipSuccess");
    let same = |a: &str, b: &str| canonical(&line(a)) == canonical(&line(b));
    assert!(same("{a: 1, b: {x: 1, y: 2}}", "{b: {y: 2, x: 1}, a: 1}"));
    assert!(same("[{a: 1, b: 2} x8]", "[{b: 2, a: 1} x8]"));
    assert!(!same("[{a: 1, b: 2} x8]", "[{b: 2, a: 1} x9]"));
    assert!(!same("{a: 1, b: 2}", "{a: 2, b: 1}"));
    assert!(!same("[{a: 1}, {a: 2}]", "[{a: 2}, {a: 1}]"));
    assert!(!same("{a: \"{x: 1, y: 2}\"}", "{a: \"{y: 2, x: 1}\"}"));
}

#[test]
fn nesting_past_the_limit_is_taken_as_it_stands() {
    let line = format!("hipFoo(p: {}{}) -> hipSuccess", "{a: ".repeat(5000), "}".repeat(5000));
    assert!(canonical(&line).starts_with(&line));
    assert_eq!(parts(&line).len(), 3);
}

#[test]
fn a_number_is_a_failure_only_where_it_is_an_error_code() {
    let failed = |line| Call::parse(line).unwrap().failed();
    assert!(failed("hipFree(ptr: null) -> 914"));
    assert!(!failed("hipGetStreamDeviceId(stream: null) -> 1"));
}
