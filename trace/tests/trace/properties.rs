//! Seeded property tests.

use hiptape_api::model::{self, Abi};
use hiptape_trace::diff::{Options, compare};
use hiptape_trace::{AllocationMap, Summary};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

/// One step of a made-up program, on one of a few allocations.
#[derive(Clone, Debug)]
enum Action {
    Allocate(u64),
    Free(u64),
    Fill(u64, u64),
    Select(u64),
}

fn programs() -> impl Strategy<Value = Vec<Action>> {
    let action = prop_oneof![
        (0..4_u64).prop_map(Action::Allocate),
        (0..4_u64).prop_map(Action::Free),
        (0..4_u64, 0..3_u64).prop_map(|(slot, value)| Action::Fill(slot, value)),
        (0..2_u64).prop_map(Action::Select),
    ];
    vec(action, 0..120)
}

/// Runs a program with its allocations from `base` on, and a `hipInit` before the actions at `extra`.
fn run(program: &[Action], base: u64, extra: &[usize]) -> hiptape_trace::Tape {
    tape(|caller| {
        for (position, action) in program.iter().enumerate() {
            if extra.contains(&position) {
                caller.ok("hipInit", &[0]);
            }
            match *action {
                Action::Allocate(slot) => caller.malloc(base + 4096 * slot, 64),
                Action::Free(slot) => caller.ok("hipFree", &[base + 4096 * slot]),
                Action::Fill(slot, value) => {
                    caller.ok("hipMemset", &[base + 4096 * slot, value, 8])
                }
                Action::Select(device) => caller.ok("hipSetDevice", &[device]),
            }
        }
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn addresses_never_show(program in programs(), shift in 1..1_u64 << 20) {
        let (left, right) = (run(&program, DEVICE, &[]), run(&program, DEVICE + 4096 * shift, &[]));
        prop_assert_eq!(lines(&left), lines(&right));
        prop_assert_eq!(compare(&left, &right, &Options::default()).total, 0);
    }

    #[test]
    fn inserted_calls_are_the_only_differences(program in programs(), extra in vec(0..120_usize, 0..12)) {
        let (left, right) = (run(&program, DEVICE, &[]), run(&program, DEVICE, &extra));
        let inserted = (right.calls().count() - program.len()) as u64;
        for (a, b) in [(&left, &right), (&right, &left)] {
            let report = compare(a, b, &Options::default());
            prop_assert_eq!(report.total, inserted, "{}", report);
        }
    }

    #[test]
    fn tapes_differ_exactly_when_their_texts_do(a in programs(), cut in 0..120_usize, b in programs()) {
        let spliced: Vec<_> = a.iter().take(cut).chain(b.iter().take(2)).chain(a.iter().skip(cut + 2)).cloned().collect();
        let (left, right) = (run(&a, DEVICE, &[]), run(&spliced, DEVICE, &[]));
        let report = compare(&left, &right, &Options::default());
        prop_assert_eq!(report.total == 0, lines(&left) == lines(&right), "{}", report);
    }

    /// Any function, with arguments that are null, small, unreadable, or pointers to more of the same.
    #[test]
    fn a_call_decodes_alike_over_an_older_one(first in any::<prop::sample::Index>(), seeds in vec(0..6_u64, 40)) {
        let functions = model::functions(Abi::LATEST);
        let tape = tape(|caller| {
            for (function, seed) in functions[first.index(functions.len())..].iter().take(8).cycle().zip(seeds) {
                let word = |&byte: &u8| [0, 1, 2, 3, HOST, HOST + 8 * u64::from(byte)][usize::from(byte) % 6];
                let words: Vec<_> = noise(512, seed).iter().map(word).collect();
                caller.put_words(HOST, &words);
                let small = |(field, word): (&model::Field, &u64)| match field.ty {
                    model::Type::Int { .. } => word % 4,
                    _ => *word,
                };
                let args: Vec<_> = function.params.fields.iter().zip(&words).map(small).collect();
                caller.call(function.name, &args, seed / 5, &[]);
            }
        });
        let mut lent = Vec::new();
        tape.scan().for_each(|call| lent.push(format!("{call:?}")));
        let given: Vec<_> = tape.calls().map(|call| format!("{call:?}")).collect();
        prop_assert_eq!(lent, given);
    }

    #[test]
    fn payloads_of_any_size_come_back(pieces in 0..3_usize, rest in 0..600_usize) {
        let bytes = noise((pieces * (256 << 10) + rest).saturating_sub(2), 7);
        let tape = tape(|caller| caller.upload(DEVICE, &bytes));
        let payload = tape.calls().next().unwrap().attachments.remove(0).payload;
        prop_assert!(tape.bytes(&payload).unwrap() == bytes);
    }

    #[test]
    fn overwritten_bytes_never_pass_for_whole(at in any::<prop::sample::Index>(), junk in vec(any::<u8>(), 1..200)) {
        let original = std::fs::read(fixture("format-1.tape")).unwrap();
        let mut bytes = original.clone();
        bytes.iter_mut().skip(at.index(original.len())).zip(junk).for_each(|(byte, new)| *byte = new);
        let is_whole = open_bytes(&bytes).is_ok_and(|tape| {
            Summary::of(&tape);
            tape.damage().is_empty()
        });
        prop_assert_eq!(is_whole, bytes == original);
    }

    #[test]
    fn the_allocation_map_agrees_with_a_list(ranges in vec((0..200_u64, 0..40_u64), 0..30)) {
        let (mut map, mut list) = (AllocationMap::default(), Vec::<std::ops::Range<u64>>::new());
        for (start, size) in ranges {
            map.insert(start, size, ());
            let new = start..start + size.max(1);
            list.retain(|old| old.end <= new.start || new.end <= old.start);
            list.push(new);
        }
        for address in 0..250 {
            let expected = list.iter().find(|range| range.contains(&address));
            prop_assert_eq!(map.find(address).map(|it| it.start), expected.map(|it| it.start));
        }
    }
}
