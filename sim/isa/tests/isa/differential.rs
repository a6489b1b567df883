//! The same expressions, compiled for each GPU and for the host, on edge values and random ones.

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use half::f16;
use hiptape_gfx1030::{HostVectors, Isa};
use libloading::Library;

use crate::host_vectors;
use crate::machine::{Machine, compile, compile_for_host, dwords, gfx1030};

const SOURCE: &str = "tests/isa/expressions.hip";
const RANDOM_INPUTS: usize = 2000;

/// A row of the table that the host build exports. The last has no name.
#[repr(C)]
struct Row {
    name: *const c_char,
    /// The types of the three arguments.
    types: [*const c_char; 3],
    /// How many units in the last place the device may be off.
    tolerance: u64,
    evaluate: extern "C" fn(u64, u64, u64) -> u64,
}

/// An expression, its inputs, and what the host makes of them.
struct Case {
    name: String,
    tolerance: u64,
    inputs: Vec<[u64; 3]>,
    expected: Vec<u64>,
}

fn edges(kind: &str) -> Vec<u64> {
    let common = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 0.1, 255.0, 32768.0, 2e9, 4e9, 1e19, f64::INFINITY];
    // Bits of the common values, the limits of the normal and denormal ranges, a NaN, and negatives.
    let floats = |width: u32, fraction: u32, convert: fn(f64) -> u64| {
        let (normal, infinity) = (1 << fraction, convert(f64::INFINITY));
        let limits = [
            1,
            3,
            normal - 1,
            normal,
            normal + 1,
            convert(1.0) - 1,
            infinity - normal,
            infinity - 1,
        ];
        let positive =
            common.map(convert).into_iter().chain(limits).chain([infinity | normal >> 1]);
        positive.flat_map(|bits| [bits, bits | 1 << (width - 1)]).collect()
    };
    match kind {
        "f16" => floats(16, 10, |value| f16::from_f64(value).to_bits().into()),
        "f32" => floats(32, 23, |value| (value as f32).to_bits().into()),
        "f64" => floats(64, 52, f64::to_bits),
        "f16x2" => {
            edges("f16").iter().zip(edges("f16").iter().rev()).map(|(a, b)| a | b << 16).collect()
        }
        _ => {
            let powers = [0, 1, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 63].map(|bit| 1u64 << bit);
            powers.into_iter().flat_map(|power| [power - 1, power, power.wrapping_neg()]).collect()
        }
    }
}

fn random_value(kind: &str, random: &mut fastrand::Rng) -> u64 {
    let moderate = (random.f64() - 0.5) * f64::from(1 << random.u8(..12));
    // Signalling NaNs are left out: C leaves their treatment open.
    match (kind, random.u64(..), random.bool()) {
        ("f16", bits, true) if !f16::from_bits(bits as u16).is_nan() => bits,
        ("f32", bits, true) if !f32::from_bits(bits as u32).is_nan() => bits,
        ("f64", bits, true) if !f64::from_bits(bits).is_nan() => bits,
        ("f16", ..) => f16::from_f64(moderate).to_bits().into(),
        ("f32", ..) => (moderate as f32).to_bits().into(),
        ("f64", ..) => moderate.to_bits(),
        ("f16x2", ..) => random_value("f16", random) & 0xffff | random_value("f16", random) << 16,
        (_, bits, true) => bits,
        (_, bits, false) => bits >> random.u8(..64),
    }
}

fn cases(host: &Library) -> Vec<Case> {
    // SAFETY: the library defines `rows` as such an array, whose strings are literals.
    let text = |pointer| unsafe { CStr::from_ptr(pointer) }.to_str().unwrap();
    // SAFETY: as above.
    let rows = unsafe { *host.get::<*const Row>(b"rows").unwrap() };
    // SAFETY: only the name is read of the last row, and nothing after it.
    let count = (0..).take_while(|&index| unsafe { !(*rows.add(index)).name.is_null() }).count();
    let mut random = fastrand::Rng::with_seed(4);
    let case = |row: &Row| {
        let kinds = row.types.map(text);
        let [first, second, third] = kinds.map(edges);
        let pairs = first.iter().flat_map(|&a| second.iter().map(move |&b| (a, b)));
        let mut inputs: Vec<_> =
            pairs.map(|(a, b)| [a, b, *random.choice(&third).unwrap()]).collect();
        inputs
            .extend((0..RANDOM_INPUTS).map(|_| kinds.map(|kind| random_value(kind, &mut random))));
        let expected = inputs.iter().map(|&[a, b, c]| (row.evaluate)(a, b, c)).collect();
        Case { name: text(row.name).into(), tolerance: row.tolerance, inputs, expected }
    };
    // SAFETY: these rows are whole.
    unsafe { std::slice::from_raw_parts(rows, count) }.iter().map(case).collect()
}

static CASES: LazyLock<Vec<Case>> =
    LazyLock::new(|| cases(&compile_for_host(SOURCE, &["-ffp-contract=off"])));

/// Runs every expression of one build, in groups of `group` work-items.
fn check(isa: &'static Isa, flags: &[&str], group: u16, cases: &[Case]) {
    let code = compile(isa, SOURCE, &[&["-ffp-contract=off"], flags].concat());
    let mut failures = Vec::new();
    assert!(cases.len() > 20);
    // The handlers are the same for every GPU, so one of them tries each set of host vectors.
    let sets = || host_vectors().filter(|&set| isa == gfx1030() || set == HostVectors::detect());
    for (case, vectors) in cases.iter().flat_map(|case| sets().map(move |vectors| (case, vectors)))
    {
        let machine = Machine::new(isa, 1, vectors);
        let input = machine.buffer(&dwords(case.inputs.as_flattened()));
        let output = machine.buffer(&vec![0xdead_beef; 2 * case.inputs.len()]);
        let (kernel, items) = (machine.load(&code)(&case.name), case.inputs.len() as u32);
        let dispatch = machine.dispatch(
            kernel,
            [items, 1, 1],
            [group, 1, 1],
            &[input.address, output.address],
        );
        if let Err(error) = machine.run(&dispatch) {
            failures.push(format!("{}: {error}", case.name));
            continue;
        }
        let output = output.read();
        let results = output.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32);
        let mut all = results.zip(&case.expected).zip(&case.inputs);
        if let Some(((got, expected), inputs)) =
            all.find(|&((got, expected), _)| got.abs_diff(*expected) > case.tolerance)
        {
            failures.push(format!(
                "{} with {vectors:?}: {inputs:x?} gave {got:x}, not {expected:x}",
                case.name
            ));
        }
    }
    assert!(failures.is_empty(), "{} {flags:?}:\n{}", isa.name(), failures.join("\n"));
}

/// The flags of a build, and the size of its groups.
type Build = (&'static [&'static str], u16);

const VECTOR: Build = (&[], 96);
const WAVE64: Build = (&["-mwavefrontsize64"], 160);
const SCALAR: Build = (&["-DUNIFORM"], 1);
const UNOPTIMISED: Build = (&["-O0"], 64);

fn check_on(names: &[&str], (flags, group): Build) {
    for name in names {
        check(Isa::named(name).unwrap(), flags, group, &CASES);
    }
}

#[test]
fn vector_code_matches_the_host() {
    check_on(&["gfx1030", "gfx90a", "gfx942", "gfx1100", "gfx1201"], VECTOR);
}

#[test]
fn wave64_code_matches_the_host() {
    check_on(&["gfx1030", "gfx1151"], WAVE64);
}

#[test]
fn scalar_code_matches_the_host() {
    check_on(&["gfx1030", "gfx942", "gfx1201"], SCALAR);
}

#[test]
fn unoptimised_code_with_calls_and_spills_matches_the_host() {
    check_on(&["gfx1030", "gfx90a"], UNOPTIMISED);
}

#[test]
#[ignore = "takes minutes; the other tests are a sample of it"]
fn every_build_for_every_gpu_matches_the_host() {
    for isa in Isa::ALL {
        for build in [VECTOR, WAVE64, SCALAR, UNOPTIMISED] {
            check_on(&[isa.name()], build);
        }
    }
}

#[test]
fn amds_math_library_is_within_its_error_bounds() {
    const LIBRARIES: [&str; 7] = [
        "ocml",
        "oclc_isa_version_1030",
        "oclc_daz_opt_off",
        "oclc_finite_only_off",
        "oclc_unsafe_math_off",
        "oclc_correctly_rounded_sqrt_on",
        "oclc_wavefrontsize64_off",
    ];
    let root = hiptape_runtimes::fetch_debian_packages("trixie", &["rocm-device-libs-17"]).unwrap();
    let folder = root.join("usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode");
    let paths = LIBRARIES.map(|name| format!("{}/{name}.bc", folder.display()));
    let links =
        paths.iter().flat_map(|path| ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", path]);
    let flags: Vec<_> = links.chain(["-DMATH_LIBRARY", "-Wno-linker-warnings"]).collect();
    check(gfx1030(), &flags, 64, &cases(&compile_for_host(SOURCE, &["-DMATH_LIBRARY"])));
}
