//! `hiptape run`: programs of every kind get the runtime that was named, and no other.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use hiptape_runtimes::{CATALOGUE, Device, Launch, Runtime};

use crate::support::{Run, hiptape, program, release};

/// Prints the version of the library that its argument names.
pub(crate) const PYTHON_VERSION: &str = "
import ctypes, sys
version = ctypes.c_int()
ctypes.CDLL(sys.argv[1]).hipRuntimeGetVersion(ctypes.byref(version))
print(version.value)";

/// Fills device memory, which takes one of the runtime's own kernels, and prints it.
pub(crate) const PYTHON_FILL: &str = "
import ctypes
hip = ctypes.CDLL('libamdhip64.so')
device, host, size = ctypes.c_void_p(), ctypes.create_string_buffer(4), ctypes.c_size_t(4)
assert hip.hipMalloc(ctypes.byref(device), size) == 0
assert hip.hipMemset(device, ord('x'), size) == 0
assert hip.hipMemcpy(host, device, size, 2) == 0
print(host.raw.decode())";

/// Calls the plugin that its argument names, and prints which files are mapped.
const PYTHON_PLUGIN: &str = "
import ctypes, sys
ctypes.CDLL(sys.argv[1]).print_version()
print(open('/proc/self/maps').read())";

pub(crate) fn run_on(runtime: impl AsRef<OsStr>) -> Command {
    let mut command = hiptape(["run", "--device", "sim", "--runtime"]);
    command.arg(runtime).arg("--");
    command
}

#[test]
fn scripts_subprocesses_and_programs_that_execute_themselves_run_on_every_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("a script");
    let subprocess = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)";
    fs::write(&script, format!("#!/bin/bash\npython3 -c '{subprocess}' \"$1\" again\n")).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();

    for entry in CATALOGUE {
        let runtime = Runtime::fetch(entry).unwrap();
        let client = program("version", &runtime, &[]);
        let ran = run_on(runtime.name()).arg(&script).arg(client).ran().exits(0);
        assert_eq!((ran.stdout, ran.stderr), (format!("{} 1\n", entry.hip_version), String::new()));
    }
}

#[test]
fn the_programs_status_and_streams_are_its_own() {
    let input = File::open(env!("CARGO_MANIFEST_PATH")).unwrap();
    let ran = run_on("6.4.3").args(["sh", "-c", "head -n 1; exit 7"]).stdin(input).ran().exits(7);
    assert_eq!(ran.stdout, "[package]\n");
    run_on("6.4.3").args(["sh", "-c", "kill -TERM $$"]).ran().exits(128 + 15);
    run_on("6.4.3").arg("no-such-program").ran().exits(127).says("no-such-program");
    run_on("6.4.3").arg(env!("CARGO_MANIFEST_PATH")).ran().exits(126).says("Cargo.toml");
}

#[test]
fn the_users_preloads_and_search_path_follow_ours() {
    let mut command = run_on("6.4.3");
    command.args(["printenv", "LD_PRELOAD", "LD_LIBRARY_PATH"]);
    let ran = command.env("LD_PRELOAD", "libm.so.6").env("LD_LIBRARY_PATH", "/mine").ran().exits(0);
    let expected =
        format!("sim.so:libm.so.6\n{}:/mine\n", release("6.4.3").library_dir().display());
    assert!(ran.stdout.ends_with(&expected), "{}", ran.stdout);
}

#[test]
fn sim_gpus_sets_how_many_the_program_sees() {
    let client = program("version", &release("6.4.3"), &[]);
    let options = ["run", "--device", "sim", "--sim-gpus", "3", "--runtime", "6.4.3"];
    assert_eq!(hiptape(options).arg(client).ran().exits(0).stdout, "60443484 3\n");
}

/// A library with one kernel, built for these GPUs.
fn kernel_library(folder: &Path, architectures: &[&str]) -> PathBuf {
    let source = folder.join("kernel.hip");
    fs::write(&source, "#include <hip/hip_runtime.h>\n__global__ void nothing() {}\n").unwrap();
    let others = architectures[1..].iter().map(|name| format!("--offload-arch={name}"));
    let others: Vec<_> = others.collect();
    let flags: Vec<_> = others.iter().map(String::as_str).chain(["-shared", "-fPIC"]).collect();
    hiptape_kernels::program(source, &release("6.4.3"), architectures[0], &flags).unwrap()
}

#[test]
fn the_simulated_gpu_follows_the_code_unless_it_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let chosen = |options: &[&str], file: &Path| {
        let mut command = hiptape(["run", "--device", "sim", "--runtime", "6.4.3"]);
        command
            .args(options)
            .args(["sh", "-c", "printf $HIPTAPE_SIM_ARCH"])
            .arg(file)
            .ran()
            .exits(0)
    };
    let both = kernel_library(folder.path(), &["gfx942", "gfx1030"]);
    assert_eq!(chosen(&[], &both).stdout, "gfx1030");
    assert_eq!(chosen(&["--sim-arch", "GFX1201"], &both).stdout, "gfx1201");
    let library = kernel_library(folder.path(), &["gfx906", "gfx942"]);
    assert_eq!(chosen(&[], &library).stdout, "gfx942");

    let link = format!("-Wl,--no-as-needed,{}", library.display());
    let user = program("version", &release("6.4.3"), &[&link]);
    assert_eq!(chosen(&[], &user).stdout, "gfx942");

    let lacking = kernel_library(folder.path(), &["gfx906"]);
    chosen(&[], &lacking).says("is for gfx906").says("--offload-arch");
}

#[test]
fn a_program_for_a_gpu_that_the_simulator_lacks_runs_with_stub_kernels() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("trap.hip");
    let text = "#include <hip/hip_runtime.h>
        __global__ void trap() { __builtin_trap(); }
        int main() {
          trap<<<1, 1>>>();
          return hipGetLastError() == hipSuccess && hipDeviceSynchronize() == hipSuccess ? 7 : 1;
        }";
    fs::write(&source, text).unwrap();
    let client = hiptape_kernels::program(source, &release("6.4.3"), "gfx906", &[]).unwrap();
    let options = ["run", "--device", "sim", "--runtime", "6.4.3", "--kernels", "stub"];
    let ran = hiptape(options).arg(client).ran().exits(7);
    assert!(!ran.stderr.contains("--offload-arch"), "{}", ran.stderr);
}

#[test]
fn a_simulated_gpu_that_the_runtime_or_hiptape_lacks_is_refused() {
    let on = |gpu| hiptape(["run", "--runtime", "5.7.1", "--sim-arch", gpu, "true"]).ran().exits(2);
    on("gfx1201").says("ROCm 5.7.1 is too old to know a gfx1201");
    on("gfx803").says("gfx942");
}

#[test]
fn the_override_of_a_real_gpu_does_not_reach_the_simulator() {
    let mut command = run_on("6.4.3");
    command.args(["python3", "-c", PYTHON_FILL]).env("HSA_OVERRIDE_GFX_VERSION", "11.0.0");
    assert_eq!(command.ran().exits(0).stdout, "xxxx\n");
}

#[test]
fn a_launch_takes_only_switches_from_a_tape_and_sets_the_core_limit() {
    let script = "echo $HSA_XNACK,$HSA_TOOLS_LIB,$(ulimit -Sc)";
    let launch = Launch::new(&release("6.4.3"), &Device::SIM, "sh").args(["-c", script]);
    let launch = launch.switches([("HSA_XNACK", "1"), ("HSA_TOOLS_LIB", "tool.so")]).core_limit(0);
    assert_eq!(launch.output().unwrap().stdout, b"1,,0\n");
}

#[test]
fn only_rocm_6_1_is_kept_from_setting_affinities() {
    const SWITCH: &str = "HSA_OVERRIDE_CPU_AFFINITY_DEBUG";
    let print = ["printenv", SWITCH];
    assert_eq!(run_on("6.1.0").args(print).ran().exits(0).stdout, "0\n");
    assert_eq!(run_on("6.1.0").args(print).env(SWITCH, "1").ran().exits(0).stdout, "1\n");
    run_on("6.3.3").args(print).ran().exits(1);
}

#[test]
fn a_program_linked_to_another_soname_is_refused() {
    let client = program("version", &release("6.4.3"), &[]);
    run_on("7.2.4").arg(&client).ran().exits(2).says("libamdhip64.so.6").says("hiptape replay");
    let mut hidden = run_on("7.2.4");
    hidden.args(["sh", "-c", "\"$0\"; true"]).arg(client).ran().exits(2).says("hiptape replay");
}

#[test]
fn a_program_that_loads_another_runtime_is_stopped_before_it_runs() {
    let mut command = run_on("6.4.3");
    command.args(["python3", "-c", PYTHON_VERSION]).arg(release("6.3.3").library());
    assert_eq!(command.ran().exits(2).says("6.3.3").says("hiptape replay").stdout, "");
}

#[test]
fn with_no_runtime_named_a_plugin_keeps_its_own() {
    // 7.2.4 is what hiptape falls back on, so a copy of its library would be shadowed by it.
    let (runtime, wheel) = (release("7.2.4"), tempfile::tempdir().unwrap());
    let own = wheel.path().join("libamdhip64.so.7");
    fs::copy(runtime.library(), &own).unwrap();
    let plugin = wheel.path().join("plugin.so");
    let flags = ["-shared", "-fPIC", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"];
    fs::copy(program("version", &runtime, &flags), &plugin).unwrap();

    let ran = hiptape(["run", "--device", "sim", "python3", "-c", PYTHON_PLUGIN])
        .arg(plugin)
        .ran()
        .exits(0);
    assert!(ran.stdout.contains("70253211 1\n") && ran.stdout.contains(own.to_str().unwrap()));
}

#[test]
fn with_no_runtime_named_a_linked_program_gets_its_major_version() {
    let client = program("version", &release("5.7.1"), &[]);
    assert_eq!(
        hiptape(["run", "--device", "sim"]).arg(client).ran().exits(0).stdout,
        "50731921 1\n"
    );
}

#[test]
fn a_library_folder_without_the_usual_links_is_a_runtime() {
    let (runtime, wheel) = (release("6.4.3"), tempfile::tempdir().unwrap());
    for entry in fs::read_dir(runtime.library_dir()).unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().starts_with("libamdhip64") {
            symlink(entry.path(), wheel.path().join(entry.file_name())).unwrap();
        }
    }
    fs::copy(runtime.library(), wheel.path().join("libamdhip64.so")).unwrap();
    let ran = run_on(wheel.path()).arg(program("version", &runtime, &[])).ran().exits(0);
    assert_eq!(ran.stdout, "60443484 1\n");
}

#[test]
fn a_root_with_its_own_glibc_runs_and_is_left_as_it_was() {
    let (runtime, folder) = (release("5.7.1"), tempfile::tempdir().unwrap());
    let root = folder.path().join("a root");
    let libraries = root.join("usr/lib/x86_64-linux-gnu");
    fs::create_dir_all(&libraries).unwrap();
    for part in [runtime.library_dir(), &runtime.root().join("glibc")] {
        Command::new("cp").arg("-a").arg(part.join(".")).arg(&libraries).ran().exits(0);
    }
    let before = files_in(&libraries);

    let mut command = run_on(&root);
    command.env("HIPTAPE_CACHE", folder.path().join("a cache"));
    command.args(["python3", "-c", PYTHON_VERSION]).arg(libraries.join("libamdhip64.so.5"));
    assert_eq!(command.ran().exits(0).stdout, "50731921\n");
    assert_eq!(files_in(&libraries), before);
}

#[test]
fn the_start_up_compile_is_cached_on_every_runtime_unless_switched_off() {
    for runtime in Runtime::all().unwrap() {
        let cache = tempfile::tempdir().unwrap();
        let fill_with_cache = |setting| {
            let mut command = run_on(runtime.root());
            command.env("HIPTAPE_CACHE", cache.path()).env("HIPTAPE_STARTUP_CACHE", setting);
            assert_eq!(
                command.args(["python3", "-c", PYTHON_FILL]).ran().exits(0).stdout,
                "xxxx\n"
            );
            let builds = files_in(&cache.path().join("startup"));
            builds.iter().flat_map(|(build, _)| files_in(build)).collect::<Vec<_>>()
        };
        assert_eq!(fill_with_cache("off"), []);
        let entries = fill_with_cache("on");
        assert_ne!(entries, [], "{runtime} left nothing in the cache");
        assert_eq!(fill_with_cache("on"), entries, "{runtime} compiled again");
    }
}

/// Each file, and when it was last written.
fn files_in(folder: &Path) -> Vec<(PathBuf, SystemTime)> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .map(|entry| (entry.path(), entry.metadata().unwrap().modified().unwrap()))
        .collect();
    files.sort();
    files
}

/// Builds a C program or library with the machine's compiler.
fn gcc(output: &Path, source: &str, flags: &[&str]) {
    let file = output.with_extension("c");
    fs::write(&file, source).unwrap();
    Command::new("gcc").arg(file).arg("-o").arg(output).args(flags).ran().exits(0);
}

#[test]
fn programs_that_use_jemalloc_or_thread_sanitizer_start() {
    let mut preloaded = run_on("6.4.3");
    preloaded.args(["timeout", "60", "sh", "-c"]);
    preloaded.args(["LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2 python3 -c \"$0\"", PYTHON_FILL]);
    let ran = preloaded.ran().exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("xxxx\n", ""));

    let folder = tempfile::tempdir().unwrap();
    let sanitised = folder.path().join("sanitised");
    gcc(&sanitised, "int main(void) { return 7; }", &["-fsanitize=thread"]);
    // Where the kernel randomises too many address bits, TSan fails by itself.
    if Command::new(&sanitised).ran().code == Some(7) {
        run_on("6.4.3").arg(&sanitised).ran().exits(7);
        run_on("6.4.3").arg("env").arg(&sanitised).env("HIPTAPE_AUDIT", "off").ran().exits(7);
    }
}

#[test]
fn a_plugin_that_needs_its_roots_glibc_loads() {
    let (runtime, folder) = (release("7.2.4"), tempfile::tempdir().unwrap());
    let libraries = folder.path().join("usr/lib/x86_64-linux-gnu");
    fs::create_dir_all(libraries.join("app/plugins")).unwrap();
    let glibc = runtime.root().join("glibc");
    Command::new("cp").arg("-a").arg(glibc.join(".")).arg(&libraries).ran().exits(0);
    gcc(&libraries.join("libamdhip64.so.7"), "", &["-shared"]);

    // Only glibc 2.41 and later have this function.
    let (plugin, host) = (libraries.join("app/plugins/plugin.so"), folder.path().join("host"));
    let libc = glibc.join("libc.so.6");
    let source = "int sched_getattr(); int use(void) { return sched_getattr(); }";
    gcc(&plugin, source, &["-shared", "-fPIC", "-nostdlib", libc.to_str().unwrap()]);
    let source = "#include <dlfcn.h>\nint main(int n, char** a) { return dlopen(a[n - 1], RTLD_NOW) ? 7 : 1; }";
    gcc(&host, source, &[]);
    let mut run = run_on(folder.path());
    run.env("HIPTAPE_CACHE", folder.path().join("cache")).arg(host).arg(plugin).ran().exits(7);
}
