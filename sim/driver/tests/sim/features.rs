//! What works, on every runtime.

use hiptape_runtimes::{RuntimeSpec, fetch_debian_packages};

use crate::client::{RUNTIMES, checks, newest, pass, run};

fn pass_everywhere(prefix: &str) {
    for runtime in RUNTIMES.iter() {
        pass(checks(runtime, prefix));
    }
}

#[test]
fn copies() {
    pass_everywhere("copies");
}

#[test]
fn memory() {
    pass_everywhere("memory");
}

#[test]
fn virtual_memory() {
    // Earlier releases do not offer it, and 6.1.0 can only map a reservation whole.
    for runtime in RUNTIMES.iter().skip_while(|runtime| runtime.name() != "6.1.0") {
        let whole_only = runtime.name() == "6.1.0";
        pass(checks(runtime, if whole_only { "virtual_memory_maps" } else { "virtual_memory" }));
    }
}

#[test]
fn streams() {
    pass_everywhere("streams");
}

#[test]
fn streams_where_the_host_allows_no_trap_on_doorbells() {
    pass(checks(newest(), "streams").env("FORBID_USERFAULTFD", "1"));
}

#[test]
fn kernels() {
    for runtime in RUNTIMES.iter() {
        let printed = pass(checks(runtime, "kernels"));
        let greeting = "hello from 0 of the device\nhello from 1 of the device\n";
        assert!(printed.starts_with(greeting), "{runtime} printed {printed:?}");
    }
}

#[test]
fn peers() {
    for runtime in RUNTIMES.iter() {
        pass(checks(runtime, "peers").gpus(2));
    }
}

#[test]
fn processes_share_memory_by_either_kind_of_handle() {
    pass_everywhere("processes_share");
    for legacy in ["0", "1"] {
        pass(checks(newest(), "processes_share").env("HSA_ENABLE_IPC_MODE_LEGACY", legacy));
    }
}

#[test]
fn a_program_can_start_others() {
    pass(checks(newest(), "processes_fork"));
}

#[test]
fn using_a_feature_that_is_switched_off_is_a_gap() {
    for (feature, prefix, gap) in [
        ("vmm", "memory_from_a_pool", "virtual memory management"),
        ("images", "kernels_copy_images", "images"),
        ("ipc", "processes_share", "sharing memory between processes"),
        ("cooperative", "kernels_cooperate", "cooperative launches"),
        ("hostcall", "kernels_print", "calls from a kernel to the host"),
    ] {
        let run = run(checks(newest(), prefix).env("HIPTAPE_SIM_DISABLE", feature));
        assert_eq!(run.gaps, [format!("the simulated GPU does not support {gap}")], "{run:?}");
    }
}

#[test]
fn a_feature_that_is_switched_off_is_no_gap_while_unused() {
    let all = "vmm,images,ipc,cooperative,hostcall";
    pass(checks(newest(), "copies_of_every_size").env("HIPTAPE_SIM_DISABLE", all));
}

#[test]
fn a_kernel_that_sleeps_on_the_clock_takes_its_time() {
    pass(checks(newest(), "timing"));
}

#[test]
fn a_program_may_use_jemalloc() {
    let root = fetch_debian_packages("trixie", &["libjemalloc2"]).unwrap();
    let jemalloc = root.join("usr/lib/x86_64-linux-gnu/libjemalloc.so.2");
    // With this setting it maps and unmaps memory all the time.
    let launch = checks(newest(), "memory").env("MALLOC_CONF", "retain:false,dirty_decay_ms:0");
    pass(launch.env("LD_PRELOAD", jemalloc));
}

#[test]
fn rocm_7_14_maps_virtual_memory_through_sync_objects() {
    let runtime = "7.14.0".parse::<RuntimeSpec>().unwrap().resolve().unwrap();
    pass(checks(&runtime, "virtual_memory"));
}
