//! The kernels build for each architecture, and every catalogue runtime runs what we build.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use hiptape_codeobj::CodeObject;
use hiptape_kernels::{Error, bundle, code_object, names, program};
use hiptape_runtimes::{Device, Launch, Runtime};

#[test]
fn every_module_compiles_for_every_architecture() {
    for architecture in ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        for name in names() {
            let bytes = code_object(name, architecture).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(CodeObject::parse(&bytes).unwrap().architecture(), Some(architecture));
        }
    }
}

#[test]
fn an_unknown_module_or_architecture_is_named() {
    assert!(matches!(code_object("absent", "gfx1030"), Err(Error::UnknownModule(_))));
    assert!(code_object("smoke", "gfx0").unwrap_err().to_string().contains("gfx0"));
}

#[test]
fn a_gpu_that_clang_19_lacks_gets_the_compiler_of_the_machines_rocm() {
    const NAME: &str = "a_gpu_that_clang_19_lacks_gets_the_compiler_of_the_machines_rocm";
    if env::var_os("IS_CHILD").is_some() {
        assert_eq!(code_object("smoke", "gfx950").unwrap(), b"built by ROCm's\n");
        return;
    }
    let rocm = tempfile::tempdir().unwrap();
    let tools = rocm.path().join("llvm/bin");
    fs::create_dir_all(&tools).unwrap();
    for tool in ["clang", "lld", "clang-offload-bundler", "llvm-objcopy"] {
        fs::write(tools.join(tool), "#!/bin/sh\necho \"built by ROCm's\" > \"$3\"\n").unwrap();
        fs::set_permissions(tools.join(tool), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(NAME).env("IS_CHILD", "1").env("ROCM_PATH", rocm.path()).env_remove("HIPTAPE_CLANG");
    let printed = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[test]
fn every_runtime_runs_code_objects_bundles_and_linked_kernels() {
    let architecture = Device::SIM.architecture();
    let folder = tempfile::tempdir().unwrap();
    let images = [folder.path().join("code object"), folder.path().join("bundle")];
    fs::write(&images[0], code_object("smoke", architecture).unwrap()).unwrap();
    fs::write(&images[1], bundle("smoke", architecture).unwrap()).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/build/load.hip");

    let runtimes = Runtime::all().unwrap();
    let clients = runtimes.iter().map(|runtime| program(&source, runtime, architecture, &[]));
    let clients = clients.collect::<Result<Vec<_>, _>>().unwrap_or_else(|error| panic!("{error}"));
    for (runtime, client) in runtimes.iter().zip(clients) {
        let launch = Launch::new(runtime, &Device::SIM, client).args(&images);
        let outcome = launch.time_limit(Duration::from_secs(120)).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&outcome.stdout),
            "3 2 1 0 7 6 5 4\n".repeat(2),
            "on {runtime} the client {}: {}",
            outcome.status,
            String::from_utf8_lossy(&outcome.stderr)
        );
    }
}
