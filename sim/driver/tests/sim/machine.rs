//! The machine that programs see.

use hiptape_runtimes::{Device, Launch, fetch_debian_packages};

use crate::client::{RUNTIMES, checks, newest, pass, run};

#[test]
fn every_runtime_sees_the_model_and_the_count() {
    for runtime in RUNTIMES.iter() {
        assert_eq!(
            pass(checks(runtime, "machine").env_remove("HIPTAPE_SIM_MODEL")),
            "hiptape simulated GPU, gfx1030, 8192 MiB, 2 processors, bus 1\npassed 1\n"
        );
        assert_eq!(
            pass(checks(runtime, "machine").env("HIPTAPE_SIM_MODEL", "alternate").gpus(2)),
            "hiptape alternate GPU, gfx1030, 12288 MiB, 4 processors, bus 1\n\
             hiptape alternate GPU, gfx1030, 12288 MiB, 4 processors, bus 2\npassed 1\n"
        );
    }
}

#[test]
fn libdrm_finds_the_gpu_and_no_other() {
    assert!(pass(checks(newest(), "libdrm")).starts_with("hiptape "));
}

#[test]
fn a_bad_setting_is_a_gap_and_not_a_machine_without_gpus() {
    let run = run(checks(newest(), "machine").env("HIPTAPE_SIM_MODEL", "mi300"));
    assert!(!run.status.success());
    assert!(run.gaps[0].contains("\"mi300\" in HIPTAPE_SIM_MODEL"), "{run:?}");
}

#[test]
fn a_program_that_uses_no_gpu_gets_no_thread_or_file() {
    let shell = Launch::new(newest(), &Device::SIM, "sh").arg("-c");
    let printed =
        pass(shell.arg("ls /proc/$$/task | wc -l; ! ls -l /proc/$$/fd | grep memfd:hiptape"));
    assert_eq!(printed, "1\n");
}

#[test]
fn rocminfo_lists_the_gpu() {
    let rocminfo = fetch_debian_packages("trixie", &["rocminfo"]).unwrap().join("usr/bin/rocminfo");
    let printed = pass(Launch::new(&RUNTIMES[0], &Device::SIM, rocminfo));
    assert!(printed.contains("amdgcn-amd-amdhsa--gfx1030"), "{printed}");
    assert!(printed.contains("hiptape simulated GPU"), "{printed}");
}
