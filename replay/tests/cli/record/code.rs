//! Which device code a tape holds, `hiptape trim`, and stubs.

use std::fs;
use std::path::{Path, PathBuf};

use hiptape_codeobj::Image;
use hiptape_trace::{Tape, Value};
use tempfile::TempDir;

use crate::support::{Ran, Run, hiptape, program, release};

const HOME: &str = "6.4.3";
const ALSO_GFX942: &str = "--offload-arch=gfx942";
const ONLY_GFX942: [&str; 2] = [ALSO_GFX942, "--no-offload-arch=gfx1030"];

fn host(flags: &[&str]) -> PathBuf {
    program("plugin_host", &release(HOME), flags)
}

fn library(flags: &[&str]) -> PathBuf {
    program("plugin_kernels", &release(HOME), &[&["-shared", "-fPIC"], flags].concat())
}

/// A folder with `app.tape`.
struct Folder(TempDir);

impl Folder {
    /// Records a command that must print `answer`.
    fn record(options: &str, command: &[&Path], answer: &str) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        let mut record = hiptape(["record", "--device", "sim", "--sim-arch", "gfx1030"]);
        record.args(["-o", "app.tape"]).args(options.split_whitespace()).arg("--").args(command);
        assert_eq!(record.current_dir(&folder.0).ran().exits(0).stdout.trim(), answer);
        folder
    }

    fn run(&self, line: &str) -> Ran {
        hiptape(line.split_whitespace()).current_dir(&self.0).ran()
    }

    #[track_caller]
    fn replays(&self, runtime: &str, options: &str) {
        self.run(&format!("replay app.tape --device sim --runtime {runtime} {options}")).exits(0);
    }

    /// For each fat binary, the GPUs whose code the tape holds.
    fn code(&self) -> Vec<String> {
        let tape = Tape::open(self.0.path().join("app.tape")).unwrap();
        tape.verify_payloads();
        assert_eq!(tape.doubts(), [""; 0]);
        let gpus = |value: &Value| match value {
            Value::Image(image) if image.left_out().is_some() => Some(String::new()),
            Value::Image(image) => {
                let bytes = tape.bytes(image).unwrap();
                let image = Image::parse(&bytes).unwrap();
                let gpus: Vec<_> = image.code_objects().flat_map(|it| it.architecture()).collect();
                Some(gpus.join(" "))
            }
            _ => None,
        };
        tape.calls().filter_map(|call| gpus(call.args.get("data")?)).collect()
    }
}

#[test]
fn unused_code_is_left_out_and_every_runtime_replays_without_it() {
    let command = [host(&[ALSO_GFX942]), library(&[])];
    let folder = Folder::record("--runtime 6.4.3", &[&command[0], &command[1]], "42");
    assert_eq!(folder.code(), ["gfx1030", ""]);
    for runtime in ["5.7.1", "6.0.2", "6.1.0", "6.3.3", "6.4.3", "7.2.4"] {
        folder.replays(runtime, "");
    }
}

/// A runtime that has started reads a fat binary as it is registered.
#[test]
fn unused_code_that_comes_after_the_runtimes_start_replays_too() {
    let command = [host(&[]), library(&[])];
    let command = [&command[0], &command[1], Path::new("late")];
    let folder = Folder::record("--runtime 6.4.3", &command, "42");
    assert_eq!(folder.code(), ["gfx1030", ""]);
    for runtime in ["5.7.1", "6.1.0", "6.4.3", "7.2.4", "7.14.0"] {
        folder.replays(runtime, "--no-control");
    }
}

#[test]
fn a_launch_a_variable_and_a_question_each_bring_the_code() {
    let command = [host(&[]), library(&[ALSO_GFX942, "--offload-compress"])];
    for (function, answer) in [("launch", "126"), ("read_variable", "7"), ("describe", "42")] {
        let command = [&command[0], &command[1], Path::new(function)];
        let folder = Folder::record("--runtime 6.4.3", &command, answer);
        assert_eq!(folder.code(), ["gfx1030", "gfx1030"], "{function}");
        folder.replays(HOME, "");
    }
}

#[test]
fn an_unused_library_for_another_gpu_stops_no_replay() {
    let command = [host(&[]), library(&ONLY_GFX942)];
    let folder = Folder::record("--runtime 6.4.3", &[&command[0], &command[1]], "42");
    folder.replays(HOME, "");
    folder.replays("7.2.4", "--kernels stub");
}

#[test]
fn other_gpus_code_is_kept_on_request_until_it_is_trimmed() {
    let folder = Folder::record("--runtime 6.4.3 --code-for all", &[&host(&[ALSO_GFX942])], "42");
    folder.run("trim app.tape -o app.tape --code-for gfx942").exits(0);
    assert_eq!(folder.code(), ["gfx1030 gfx942"]);
    folder.run("trim app.tape -o app.tape").exits(0).says("wrote app.tape");
    assert_eq!(folder.code(), ["gfx1030"]);
    folder.replays(HOME, "");
    folder.run("trim app.tape -o app.tape --code-for gfx9").exits(2).says("such as gfx942");
}

/// The fixture is `plugin_host LIBRARY`, built for gfx1030 and gfx942 and with a library for gfx942
/// alone, as hiptape 0.1 recorded it on ROCm 6.4.3 and the simulated GPU. Never record it again.
#[test]
fn a_tape_of_the_first_release_replays_before_and_after_trimming() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/fixtures/0.1.tape");
    let folder = Folder(TempDir::new().unwrap());
    for name in ["old.tape", "app.tape"] {
        fs::copy(&fixture, folder.0.path().join(name)).unwrap();
    }
    assert_eq!(folder.code(), ["gfx1030 gfx942", "gfx942"]);
    folder.replays(HOME, "");

    folder.run("trim old.tape -o app.tape").exits(0);
    assert_eq!(folder.code(), ["gfx1030", ""]);
    folder.run("diff old.tape app.tape").exits(0);
    folder.replays(HOME, "");
}

#[test]
fn a_damaged_tape_is_not_trimmed() {
    let folder = Folder::record("--runtime 6.4.3", &[&host(&[])], "42");
    let tape = folder.0.path().join("app.tape");
    let cut = fs::read(&tape).map(|bytes| bytes[..bytes.len() - 100].to_vec()).unwrap();
    fs::write(&tape, &cut).unwrap();
    folder.run("trim app.tape -o app.tape").exits(2).says("damaged");
    assert!(fs::read(&tape).unwrap() == cut);
}

#[test]
fn a_stub_has_no_argument_that_an_old_runtime_does_not_know() {
    let program = host(&["-mcode-object-version=5"]);
    let kind = b"hidden_dynamic_lds_size";
    assert!(fs::read(&program).unwrap().windows(kind.len()).any(|it| it == kind));
    let folder = Folder::record("--runtime 6.4.3", &[&program], "42");
    for runtime in ["5.7.1", "6.0.2"] {
        folder.replays(runtime, "--kernels stub");
    }
}

#[test]
fn a_program_for_another_gpu_records_with_stubs() {
    let folder = Folder::record("--runtime 6.4.3 --kernels stub", &[&host(&ONLY_GFX942)], "0");
    assert_eq!(folder.code(), ["gfx942"]);
    folder.replays(HOME, "--kernels stub");
}

/// A kpack archive with the `basic` kernels as fat binary 3 of `lib/libdemo.so`, after other code.
fn kpack_archive() -> Vec<u8> {
    let code = hiptape_kernels::code_object("basic", "gfx1030").unwrap();
    let mut frames = 2_u32.to_le_bytes().to_vec();
    for content in [&b"other code"[..], &code] {
        let frame = zstd::bulk::compress(content, 1).unwrap();
        frames.extend((frame.len() as u32).to_le_bytes().into_iter().chain(frame));
    }
    let map = |members: Vec<(&str, rmpv::Value)>| {
        rmpv::Value::Map(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
    };
    let entry = map(vec![
        ("type", "hsaco".into()),
        ("ordinal", 1.into()),
        ("original_size", code.len().into()),
    ]);
    let contents = map(vec![
        ("compression_scheme", "zstd-per-kernel".into()),
        ("gfx_arches", vec![rmpv::Value::from("gfx1030")].into()),
        ("zstd_offset", 16.into()),
        ("zstd_size", frames.len().into()),
        ("toc", map(vec![("lib/libdemo.so#3", map(vec![("gfx1030", entry)]))])),
    ]);
    let mut archive =
        [&b"KPAK\x01\0\0\0"[..], &(16 + frames.len()).to_le_bytes(), &frames].concat();
    rmpv::encode::write_value(&mut archive, &contents).unwrap();
    archive
}

#[test]
fn code_in_a_kpack_archive_goes_on_the_tape_once_it_is_launched() {
    let archives = TempDir::new().unwrap();
    fs::write(archives.path().join("demo_gfx1030.kpack"), kpack_archive()).unwrap();
    let pattern = archives.path().join("demo_@GFXARCH@.kpack");
    let program = program("kpack_host", &release("7.2.4"), &[]);
    let unused = Folder::record("--runtime 7.14.0", &[&program, &pattern], "");
    let used = Folder::record("--runtime 7.14.0", &[&program, &pattern, "launch".as_ref()], "42");
    drop(archives);

    assert_eq!([unused.code(), used.code()], [[""], ["gfx1030"]]);
    unused.replays(HOME, "");
    used.replays(HOME, "");
}
