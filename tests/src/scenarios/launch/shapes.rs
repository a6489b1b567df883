//! The same launches, good and bad, through every function that launches.

use super::entry::{ENTRIES, Entry, Launch};
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    for entry in ENTRIES {
        let cases = area.group(|area| {
            area.case(&format!("shapes_by_{}", entry.label), move || takes_shapes(entry));
            let captured =
                area.case(&format!("captured_by_{}", entry.label), move || is_captured(entry));
            if let Some(on) = escapes_a_capture(entry.function) {
                captured.deviates(on, "the kernel runs at once, and is not captured");
            }
        });
        let cases = cases.needs(&[entry.function]).about(entry.function);
        if entry.function.contains("Cooperative") {
            cases.uses(Feature::CooperativeLaunch);
        }
    }
}

fn escapes_a_capture(function: &str) -> Option<On> {
    match function {
        "hipLaunchCooperativeKernel" => Some(until(6, 3)),
        "hipExtLaunchMultiKernelMultiDevice"
        | "hipLaunchCooperativeKernelMultiDevice"
        | "hipModuleLaunchCooperativeKernel" => Some(until(6, 4)),
        "hipDrvLaunchKernelEx" => Some(until(7, 2)),
        "hipHccModuleLaunchKernel"
        | "hipHccModuleLaunchKernel_cxx"
        | "hipModuleLaunchCooperativeKernelMultiDevice" => Some(ROCM),
        _ => None,
    }
}

/// A good shape reaches the kernel. Each bad one is refused, with a code that the snapshot pins.
fn takes_shapes(entry: Entry) {
    let (launch, shape) = (Launch::of(c"measure"), DeviceBuffer::<u32>::zeroed(6));
    let args = args![shape.ptr()];
    let launch = Launch { args: args.ptr(), ..launch };
    let (grid, block) = (dim3 { x: 2, y: 1, z: 2 }, dim3 { x: 4, y: 3, z: 2 });
    check_eq!(
        (entry.call)(Launch { grid, block, ..launch }),
        hipSuccess,
        "a good shape is accepted"
    );
    check_eq!(shape.take(), [2, 1, 2, 4, 3, 2], "the kernel sees its grid and its block");

    for (flaw, bad) in [
        ("an empty grid", Launch { grid: dim(0), ..launch }),
        ("an empty block", Launch { block: dim(0), ..launch }),
        ("a block that is too wide", Launch { block: dim(2048), ..launch }),
        ("a block of too many threads", Launch { block: dim3 { x: 64, y: 64, z: 1 }, ..launch }),
        ("too much shared memory", Launch { shared: 1 << 20, ..launch }),
    ] {
        check!((entry.call)(bad) != hipSuccess, "{flaw} is refused");
    }
}

/// The launch becomes a node or is refused. Either way it must not run during the capture.
fn is_captured(entry: Entry) {
    let (launch, total) = (Launch::of(c"count_threads"), DeviceBuffer::<i32>::zeroed(1));
    let (args, mut graph) = (args![total.ptr(), 1], null_mut());
    ok!(hipStreamBeginCapture(launch.stream, hipStreamCaptureModeGlobal));
    let result = (entry.call)(Launch { grid: dim(2), block: dim(3), args: args.ptr(), ..launch });
    call!(hipStreamEndCapture(launch.stream, &mut graph));
    check_eq!(total.take(), [0], "nothing runs during the capture");
    if result == hipSuccess {
        Graph(graph).instantiate().run(launch.stream);
        check_eq!(total.take(), [6], "the graph runs every thread");
    }
}
