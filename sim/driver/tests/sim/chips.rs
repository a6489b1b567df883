//! The GPUs other than the default one.

use hiptape_runtimes::{Device, Launch, SimArch, fetch_debian_packages};

use crate::client::{checks, checks_on, newest, pass, release, run};

fn gpu(name: &str) -> SimArch {
    SimArch::named(name).unwrap()
}

/// Checks that launch no kernel of their own need no build for the GPU.
fn without_kernels(name: &str, prefix: &str) -> Launch {
    checks(newest(), prefix).sim_arch(gpu(name))
}

#[test]
fn each_gpu_is_attached_as_the_real_one_is() {
    for (name, gpus, expected) in [
        ("gfx1030", 2, "gfx1030, wave32, small BAR, PCIe"),
        ("gfx90a", 2, "gfx90a:sramecc+:xnack-, wave64, large BAR, XGMI"),
        ("gfx942", 8, "gfx942:sramecc+:xnack-, wave64, large BAR, XGMI"),
        ("gfx1100", 2, "gfx1100, wave32, large BAR, PCIe"),
        ("gfx1151", 1, "gfx1151, wave32, large BAR, integrated"),
        ("gfx1201", 2, "gfx1201, wave32, large BAR, PCIe"),
    ] {
        let printed = pass(without_kernels(name, "attachment").gpus(gpus));
        assert_eq!(printed, format!("{expected}\npassed 1\n"));
    }
}

#[test]
fn each_gpu_copies_and_fills() {
    for name in ["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"] {
        pass(without_kernels(name, "copies_of"));
        pass(without_kernels(name, "memory_of_the_device"));
    }
}

fn require_everything_to_work(name: &str) {
    let on_it = |prefix| checks_on(gpu(name), newest(), prefix);
    let kernels = ["kernels_print", "kernels_allocate", "kernels_have", "kernels_cooperate"];
    let others = ["memory", "virtual", "streams", "processes_share", "footprint_waits"];
    kernels.into_iter().chain(others).for_each(|prefix| _ = pass(on_it(prefix)));
    if name != "gfx1151" {
        pass(on_it("peers").gpus(2));
    }
}

#[test]
fn everything_works_on_an_instinct() {
    require_everything_to_work("gfx942");
}

/// The device libraries that the program is built with are older than gfx1201.
#[test]
#[ignore = "it builds the program for three more GPUs"]
fn everything_works_on_the_other_gpus() {
    ["gfx90a", "gfx1100", "gfx1151"].into_iter().for_each(require_everything_to_work);
}

/// ROCclr chooses the CPU for the fill by the kind of memory alone.
#[test]
fn rocm_6_4_fills_pinned_memory_on_the_cpu_however_the_gpu_is_attached() {
    for name in ["gfx1030", "gfx942"] {
        let printed = pass(checks_on(gpu(name), release("6.4.3"), "footprint_of_a_fill"));
        assert_eq!(printed, "waits, the CPU fills\npassed 1\n");
    }
}

#[test]
fn code_of_another_generation_is_never_run() {
    // The launcher removes the variable, but a script can set it again.
    let overridden = |version: &str| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sim/client/main.hip");
        let program = hiptape_kernels::program(source, newest(), "gfx1030", &[]).unwrap();
        let launch = Launch::new(newest(), &Device::SIM, "env").sim_arch(gpu("gfx1151"));
        run(launch.arg(format!("HSA_OVERRIDE_GFX_VERSION={version}")).arg(program).arg("copies_of"))
    };
    let refused = overridden("10.3.0");
    assert!(!refused.status.success(), "{refused:?}");
    assert!(refused.gaps[0].contains("running gfx1030 code on a gfx1151"), "{refused:?}");
    let same_generation = overridden("11.0.0");
    assert!(
        same_generation.status.success() && same_generation.gaps.is_empty(),
        "{same_generation:?}"
    );
}

#[test]
fn xnack_is_a_gap_only_where_the_real_gpu_has_it() {
    let gaps = |name| run(without_kernels(name, "machine").env("HSA_XNACK", "1")).gaps;
    assert_eq!(gaps("gfx942"), ["the simulated GPU does not support XNACK (unset HSA_XNACK)"]);
    assert!(gaps("gfx1100").is_empty());
}

#[test]
fn rocm_smi_finds_the_gpus() {
    let root = fetch_debian_packages("experimental", &["librocm-smi64-7"]).unwrap();
    let library = root.join("usr/lib/x86_64-linux-gnu/librocm_smi64.so.7");
    for (name, device) in [("gfx1030", "73bf"), ("gfx942", "74a1")] {
        assert_eq!(
            pass(without_kernels(name, "smi").gpus(2).env("ROCM_SMI", &library)),
            format!("device {device} on bus 1\ndevice {device} on bus 2\npassed 1\n")
        );
    }
}

#[test]
fn ordinary_tools_can_walk_the_topology() {
    let script = "ls -d /sys/class/kfd/kfd/topology/nodes/*/io_links/*; \
                  readlink /sys/class/drm/card0/device; \
                  cat /sys/class/drm/renderD128/device/ip_discovery/die/0/11/0/major";
    let shell = Launch::new(newest(), &Device::SIM, "sh").sim_arch(gpu("gfx1201"));
    assert_eq!(
        pass(shell.args(["-ec", script])),
        "/sys/class/kfd/kfd/topology/nodes/0/io_links/0\n\
         /sys/class/kfd/kfd/topology/nodes/1/io_links/0\n../../../0000:01:00.0\n12\n"
    );
}
