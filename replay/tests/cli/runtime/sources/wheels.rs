//! Real runtimes as wheels hold them, mixed with others, and brought along by a Python.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use hiptape_runtimes::{Error, Layer};

use super::{Machine, name_of};
use crate::launch::{PYTHON_FILL, PYTHON_VERSION, run_on};
use crate::runtime::install_micromamba;
use crate::support::{Run, program, release};

/// Makes `folder` the library folder of ROCm 7.0's wheel as it unpacks: renamed files and no links.
fn unpack_wheel(machine: &Machine, folder: &str) -> PathBuf {
    let (runtime, folder) = (release("7.0.0"), machine.path(folder));
    fs::create_dir_all(&folder).unwrap();
    for file in fs::read_dir(runtime.library_dir()).unwrap().map(|entry| entry.unwrap().path()) {
        let copy = folder.join(name_of(&file));
        if file == runtime.library() {
            fs::copy(&file, copy).unwrap();
        } else if !file.is_symlink() {
            symlink(&file, copy).unwrap();
        }
    }
    folder.join(name_of(runtime.library()))
}

fn python(machine: &Machine) -> String {
    machine.sh("python3 -c 'import sys; print(sys.executable)'")
}

#[test]
fn a_wheels_folder_runs_a_program_that_is_linked_to_the_usual_name() {
    let machine = Machine::new();
    unpack_wheel(&machine, "wheel/plugin.libs");
    let client = program("version", &release("7.2.4"), &[]);
    assert_eq!(run_on(machine.path("wheel")).arg(client).ran().exits(0).stdout, "70051831 1\n");
}

#[test]
fn a_wheel_file_is_added_with_the_version_that_it_states() {
    let machine = Machine::new();
    machine.install("_rocm_sdk_core", "7.15.26333");
    machine.write("rocm_sdk_core-10.0.0rc2.dist-info/METADATA", "");
    machine.sh(
        "rm _rocm_sdk_core/lib/libamdhip64.so.7; python3 -m zipfile -c core.whl _rocm* rocm_sdk*",
    );
    machine.hiptape("runtime add core core.whl").exits(0).says("(ROCm 10.0.0rc2)");
    assert!(machine.files_of("core").contains("lib/libamdhip64.so.7 "));
}

#[test]
fn nothing_is_fetched_for_a_python_that_brings_its_own_runtime() {
    let machine = Machine::new();
    let own = unpack_wheel(&machine, "site/plugin.libs");
    install_micromamba(machine.0.path(), &format!("touch {:?}; exit 1", machine.path("fetched")));
    let script = format!("{PYTHON_VERSION}\nctypes.CDLL('libstdc++.so.6')");
    for site in ["site", "elsewhere"] {
        let mut run = machine.command("run --device sim");
        run.env("PYTHONPATH", machine.path(site))
            .args([&python(&machine), "-c", &script])
            .arg(&own);
        assert_eq!(run.ran().exits(0).stdout, "70051831\n");
    }
    assert!(!machine.path("fetched").exists());
}

#[test]
fn a_python_that_finds_no_runtime_is_given_one_when_it_asks() {
    let machine = Machine::new();
    machine.command("runtime add mine").arg(release("7.2.4").root()).ran().exits(0);
    for before in ["", "import ctypes; ctypes.CDLL('libstdc++.so.6')"] {
        let mut run = machine.command("run --device sim");
        run.args([python(&machine), "-c".to_owned(), format!("{before}{PYTHON_FILL}")]);
        assert_eq!(run.ran().exits(0).says("using ROCm 7.2.4 (mine)").stdout, "xxxx\n");
    }
}

#[test]
fn the_fallback_is_not_loaded_beside_a_programs_own_runtime() {
    let machine = Machine::new();
    let own = unpack_wheel(&machine, "libs");
    release("7.2.4");
    let script = format!("{PYTHON_VERSION}\nctypes.CDLL('libamdhip64.so')");
    let mut run = crate::support::hiptape(["run", "--device", "sim", "python3", "-c", &script]);
    run.arg(own).ran().exits(1).says("libamdhip64.so: cannot open shared object file");
}

#[test]
fn layers_are_mixed_where_they_link() {
    let (old, new) = (release("7.0.0"), release("7.2.4"));
    let mixed = old.with_layer(Layer::Rocr, &new).unwrap();
    assert_eq!(mixed.to_string(), "ROCm 7.0.0 with the ROCr of ROCm 7.2.4");
    assert_eq!(mixed.builds()[1..], [new.builds().remove(1), old.builds().remove(2)]);

    let script = format!("{PYTHON_FILL}\nprint(open('/proc/self/maps').read())");
    let printed = run_on(mixed.name()).args(["python3", "-c", &script]).ran().exits(0).stdout;
    let is_mapped =
        |runtime: &hiptape_runtimes::Runtime| printed.contains(name_of(&runtime.builds()[1].file));
    assert!(printed.starts_with("xxxx\n") && is_mapped(&new) && !is_mapped(&old), "{printed}");

    for (base, layer, donor) in [("7.14.0", Layer::Rocr, "7.0.0"), ("7.2.4", Layer::Comgr, "6.3.3")]
    {
        let refusal = release(base).with_layer(layer, &release(donor));
        assert!(matches!(refusal, Err(Error::CannotMix { .. })), "{refusal:?}");
    }
}
