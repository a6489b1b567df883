//! Programs whose memory is hard to follow: each must replay as the same, and as different once a
//! kernel's answer varies.

use std::env;
use std::process::Command;

use serde_json::Value;

use super::{Desk, HOME, mentions};
use crate::support::{Run, program, release};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/programs/shared.hip");

fn record(source: &str, options: &str, arguments: &str) -> Desk {
    Desk::record_on(HOME, options, &program(source, &release(HOME), &[]), arguments)
}

/// The verdict on the tape's own release, with what was printed.
fn verdict(desk: &Desk) -> (Option<i32>, String) {
    let ran = desk.run(&format!("replay app.tape --runtime {HOME} --device sim --no-control"));
    (ran.code, ran.stdout + &ran.stderr)
}

/// Checks programs that take `varying` as their last argument.
#[track_caller]
fn assert_followed(source: &str, options: &str, cases: impl IntoIterator<Item = impl ToString>) {
    let mut wrong = Vec::new();
    for case in cases {
        for (suffix, expected) in [("", 0), (" varying", 1)] {
            let arguments = case.to_string() + suffix;
            let (code, text) = verdict(&record(source, options, &arguments));
            if code != Some(expected) {
                wrong.push(format!("{source} {arguments} gave {code:?}:\n{text}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

macro_rules! shapes {
    ($($test:ident: $($shape:ident)*;)*) => {$(
        #[test]
        fn $test() {
            assert_followed("shared", "", [$(stringify!($shape)),*]);
        }
    )*};
}

shapes! {
    the_cpu_fills_slots_while_kernels_use_others:
        pinned_slots managed_slots_in_one_page slots_of_a_large_block double_buffer
        in_place_double_buffer
        cpu_works_beside_kernel slots_of_threads in_place_slots_of_threads;
    a_callback_may_be_the_only_wait:
        callback_is_the_wait callback_is_the_last_wait callback_orders_streams
        copy_changes_nothing_and_is_overwritten;
    callbacks_write_free_and_wait:
        callbacks_fill_and_clear callbacks_on_three_streams callback_frees callback_waits_for_the_cpu
        captured_host_nodes added_host_node work_starts_while_a_callback_runs;
    a_flag_may_be_the_only_wait: spin_is_the_last_wait spin_in_each_round copies_poll_a_counter;
    pointers_may_be_disguised:
        one_based_beside_a_copy
        stored_pointer packed_pointers tagged_pointers large_table one_pointer_among_numbers
        one_based_pointers end_pointers jobs pointer_to_a_graphs_memory;
    pointers_may_come_from_the_device: function_pointers vtable_pointers linked_list;
    memory_that_nothing_wrote_is_no_difference: padding_over_old_pointers unwritten_tail;
    a_module_file_that_failed_to_load_fails_again: failed_module_loads;
}

/// In the first, a varying answer is overwritten while another stream uses the same block. In the
/// second, the tape may have caught every answer before the flag that says it is there.
#[test]
fn an_answer_that_the_tape_may_not_hold_is_never_the_same_if_it_varies() {
    for shape in ["callbacks_between_kernels", "spin_then_free"] {
        record("shared", "", shape).replay(HOME, "--no-control", 0);
        assert_ne!(verdict(&record("shared", "", &format!("{shape} varying"))).0, Some(0));
    }
}

/// The replay writes such data only once the wait has all but run out of time.
#[test]
fn a_waiting_stream_gets_the_data_behind_its_flag() {
    for (suffix, verdict) in [("", 0), (" varying", 1)] {
        let desk = record("shared", "", &format!("data_behind_a_stream_wait{suffix}"));
        desk.replay(HOME, "--no-control --timeout 3", verdict);
    }
}

#[test]
fn a_spinning_kernel_gets_its_flag_and_the_data_behind_it() {
    for shape in ["data_behind_a_spinning_kernel", "callback_behind_a_spinning_kernel"] {
        record("shared", "", shape).replay(HOME, "--no-control --timeout 5", 0);
    }
}

#[test]
fn a_context_selects_its_device() {
    assert_followed("shared", "--sim-gpus 2", ["context_of_another_gpu"]);
}

#[test]
fn results_that_were_overwritten_unseen_are_named_as_a_limit() {
    for arguments in ["spin_and_overwrite", "spin_and_overwrite varying"] {
        let report: Value = record("shared", "", arguments).replay(HOME, "", 2);
        assert!(mentions(&report["unchecked"], "overwritten"), "{report}");
    }
}

#[test]
fn the_cpus_writes_are_told_on_another_release_by_a_control() {
    let report = record("shared", "", "pinned_slots").replay("7.2.4", "", 0);
    assert!(mentions(&report["unchecked"], "taken for the CPU's"), "{report}");
}

#[test]
fn writes_by_the_cpu_and_a_kernel_to_one_word_are_no_difference() {
    let (code, text) = verdict(&record("shared", "", "slots_in_one_word"));
    assert_ne!(code, Some(1), "{text}");
}

#[test]
fn memory_is_placed_for_pointers_that_cannot_be_translated() {
    for shape in ["shifted_pointer", "distant_base", "pointer_stored_in_halves"] {
        let desk = record("shared", "", shape);
        for runtime in [HOME, "7.2.4"] {
            let report = desk.replay(runtime, "", 0);
            assert!(mentions(&report["unchecked"], "at the recorded addresses"), "{report}");
        }
    }
}

#[test]
fn a_fault_that_placing_cannot_mend_is_named_as_a_limit() {
    let report = record("shared", "", "shifted_pointer_to_pinned_memory").replay("7.2.4", "", 2);
    assert!(mentions(&report["unsupported"], "faults on the tape's own release"), "{report}");
    let report = record("shared", "", "shifted_pointer").replay("6.1.0", "", 2);
    assert!(mentions(&report["unsupported"], "ROCm 6.2 and later"), "{report}");
}

#[test]
fn placing_memory_survives_pools_resets_and_an_exit_with_memory_allocated() {
    for (shape, runtime) in
        [("pools_and_resets", HOME), ("pools_and_resets", "7.2.4"), ("jobs", HOME)]
    {
        record("shared", "", shape).replay(runtime, "--same-addresses", 0);
    }
}

#[test]
fn the_cpu_may_use_device_memory_where_it_can_reach_it() {
    let built = hiptape_kernels::program(SOURCE, &release(HOME), "gfx1100", &[]).unwrap();
    for (arguments, code) in [
        ("cpu_uses_device_memory", 0),
        ("cpu_uses_device_memory varying", 1),
        ("cpu_reads_device_memory", 0),
        ("cpu_reads_device_memory varying", 2),
    ] {
        Desk::record_on(HOME, "", &built, arguments).replay(HOME, "--no-control", code);
    }
}

#[test]
fn a_handle_that_no_recorded_call_made_is_unsupported() {
    let desk = record("shared", "", "double_buffer").without("hipStreamCreateWithFlags");
    assert!(mentions(&desk.replay(HOME, "", 2)["unsupported"], "no recorded call made its stream"));
}

#[test]
fn a_low_resource_limit_is_named() {
    let desk = record("shared", "", "packed_pointers");
    for (limit, name) in [("-v 400000", "address space"), ("-n 20", "open files")] {
        let script =
            format!("ulimit {limit} && exec \"$0\" replay app.tape --runtime {HOME} --device sim");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_hiptape")]).current_dir(desk.path(""));
        let ran = shell.ran().exits(2);
        assert!((ran.stdout + &ran.stderr).contains(name), "{limit}");
    }
}

#[test]
fn generated_programs_replay() {
    assert_followed("generated", "", 0..6);
}

/// `HIPTAPE_SEEDS=FIRST..END` picks other seeds.
#[test]
#[ignore = "it takes about an hour of processor time"]
fn two_thousand_generated_programs_replay() {
    let seeds = env::var("HIPTAPE_SEEDS").unwrap_or_else(|_| "0..2000".to_owned());
    let (first, end) = seeds.split_once("..").expect("HIPTAPE_SEEDS is FIRST..END");
    assert_followed("generated", "", first.parse::<u32>().unwrap()..end.parse().unwrap());
}
