//! The `_spt` functions, which a program calls when each of its threads has a default stream.

use std::thread;

use block::PITCH;

use crate::prelude::*;

const ACROSS: hipMemcpyKind = hipMemcpyDeviceToDevice;
const LINE: hipExtent = extent(16, 1, 1);
const ROWS: hipExtent = extent(16, 3, 1);
const SLICES: hipExtent = extent(PITCH, block::ROWS, 2);
/// To these functions, null is the calling thread's stream.
const OWN: hipStream_t = NULL_STREAM;

pub(super) fn cases(area: &mut Area) {
    area.case("stream_is_the_threads_own", stream_is_the_threads_own);
    area.case("stream_runs_work_in_order", stream_runs_work_in_order);
    area.case("stream_runs_a_cooperative_kernel", stream_runs_a_cooperative_kernel)
        .uses(Feature::CooperativeLaunch);
    area.case("stream_can_be_captured", stream_can_be_captured);
    area.case("copies", copies);
    area.case("symbol_copies", symbol_copies);
    area.case("array_copies", array_copies).uses(Feature::Images);
    area.case("fills", fills);
}

/// Checks that a call succeeded, and that the block holds these bytes once the stream is done.
#[track_caller]
fn leaves(block: &DeviceBuffer, bytes: &[u8], result: hipError_t) {
    check_eq!(result, hipSuccess, "the call succeeds");
    ok!(hipStreamSynchronize_spt(OWN));
    check_eq!(block.take(), bytes, "the block holds its work");
}

fn stream_is_the_threads_own() {
    let journal = Journal::create();
    let gate = journal.hold(hipStreamPerThread);
    expect!(hipErrorNotReady, hipStreamQuery_spt(OWN));
    thread::scope(|scope| {
        scope.spawn(|| expect!(hipSuccess, hipStreamQuery_spt(OWN)));
    });
    gate.open();
    ok!(hipStreamSynchronize_spt(OWN));
    check_eq!(
        out!(|flags| hipStreamGetFlags_spt(OWN, flags)),
        hipStreamDefault,
        "it is a blocking stream"
    );
    check_eq!(
        out!(|priority| hipStreamGetPriority_spt(OWN, priority)),
        0,
        "it has the usual priority"
    );
}

fn stream_runs_work_in_order() {
    let journal = Journal::create();
    let (other, event, calls) =
        (Stream::with_flags(hipStreamNonBlocking), Event::create(), Counter::create());
    let gate = journal.hold(other.0);
    journal.append(1, other.0);
    ok!(hipEventRecord_spt(event.0, other.0));
    ok!(hipStreamWaitEvent_spt(OWN, event.0, 0));
    let step = journal.params(2);
    ok!(hipLaunchKernel_spt(step.func, dim(1), dim(1), step.kernelParams, 0, OWN));
    ok!(hipStreamAddCallback_spt(OWN, Counter::CALLBACK, calls.ptr(), 0));
    ok!(hipLaunchHostFunc_spt(OWN, Counter::HOST_FUNCTION, calls.ptr()));
    gate.open();
    ok!(hipStreamSynchronize(hipStreamPerThread));
    check_eq!((calls.get(), journal.take()), (2, 12), "all of it went to the thread's stream");
}

fn stream_runs_a_cooperative_kernel() {
    let journal = Journal::create();
    let step = journal.params(1);
    ok!(hipLaunchCooperativeKernel_spt(step.func, dim(1), dim(1), step.kernelParams, 0, OWN));
    ok!(hipStreamSynchronize_spt(OWN));
    check_eq!(journal.take(), 1, "the kernel runs");
}

fn stream_can_be_captured() {
    let journal = Journal::create();
    ok!(hipStreamBeginCapture_spt(OWN, hipStreamCaptureModeGlobal));
    journal.append(1, hipStreamPerThread);
    let statuses = [
        out!(|status| hipStreamIsCapturing_spt(OWN, status)),
        out!(|status| hipStreamGetCaptureInfo_spt(OWN, status, sink())),
        out!(|status| hipStreamGetCaptureInfo_v2_spt(
            OWN,
            status,
            sink(),
            sink(),
            null_mut(),
            null_mut()
        )),
    ];
    check_eq!(statuses, [hipStreamCaptureStatusActive; 3], "the stream is capturing");
    let graph = Graph(out!(|graph| hipStreamEndCapture_spt(OWN, graph)));
    let exec = graph.instantiate();
    ok!(hipGraphLaunch_spt(exec.0, OWN));
    ok!(hipStreamSynchronize_spt(OWN));
    check_eq!(journal.take(), 1, "the kernel runs once, in the graph");
}

fn copies() {
    let (source, block) = (block::numbered(), block::zeroed());
    let (from, to, [line, rows, slices]) =
        (source.ptr(), block.ptr(), [LINE, ROWS, SLICES].map(block::copied));
    leaves(&block, &line, call!(hipMemcpy_spt(to, from, 16, ACROSS)));
    leaves(&block, &line, call!(hipMemcpyAsync_spt(to, from, 16, ACROSS, OWN)));
    leaves(&block, &rows, call!(hipMemcpy2D_spt(to, PITCH, from, PITCH, 16, 3, ACROSS)));
    leaves(&block, &rows, call!(hipMemcpy2DAsync_spt(to, PITCH, from, PITCH, 16, 3, ACROSS, OWN)));
    leaves(&block, &slices, call!(hipMemcpy3D_spt(&block::copy(to, from, SLICES))));
    leaves(&block, &slices, call!(hipMemcpy3DAsync_spt(&block::copy(to, from, SLICES), OWN)));
}

fn symbol_copies() {
    let table = Program::register("globals").symbol::<[i32; 4]>(c"table").ptr();
    let (from, to) = (block::numbered(), block::zeroed());
    ok!(hipMemcpyToSymbol_spt(table, from.ptr(), 8, 0, ACROSS));
    ok!(hipMemcpyToSymbolAsync_spt(table, from.at(8), 8, 8, ACROSS, OWN));
    leaves(
        &to,
        &block::copied(LINE),
        call!(hipMemcpyFromSymbol_spt(to.ptr(), table, 16, 0, ACROSS)),
    );
    leaves(
        &to,
        &block::copied(LINE),
        call!(hipMemcpyFromSymbolAsync_spt(to.ptr(), table, 16, 0, ACROSS, OWN)),
    );
}

fn array_copies() {
    let format = one_channel(8, hipChannelFormatKindUnsigned);
    let [first, second, line] = [3, 3, 1].map(|height| Array::new_2d(format, 16, height, 0));
    let (source, block, rows) = (block::numbered(), block::zeroed(), block::copied(ROWS));
    let (from, to) = (source.ptr(), block.ptr());
    ok!(hipMemcpy2DToArray_spt(first.0, 0, 0, from, PITCH, 16, 3, ACROSS));
    leaves(&block, &rows, call!(hipMemcpy2DFromArray_spt(to, PITCH, first.0, 0, 0, 16, 3, ACROSS)));
    ok!(hipMemcpy2DToArrayAsync_spt(second.0, 0, 0, from, PITCH, 16, 3, ACROSS, OWN));
    leaves(
        &block,
        &rows,
        call!(hipMemcpy2DFromArrayAsync_spt(to, PITCH, second.0, 0, 0, 16, 3, ACROSS, OWN)),
    );
    ok!(hipMemcpy2DToArray_spt(line.0, 0, 0, from, PITCH, 16, 1, ACROSS));
    leaves(
        &block,
        &block::copied(LINE),
        call!(hipMemcpyFromArray_spt(to, line.0, 0, 0, 16, ACROSS)),
    );
}

fn fills() {
    let block = block::zeroed();
    let (to, [line, rows, slices]) =
        (block.ptr(), [LINE, ROWS, SLICES].map(|corner| block::filled(corner, &[7])));
    leaves(&block, &line, call!(hipMemset_spt(to, 7, 16)));
    leaves(&block, &line, call!(hipMemsetAsync_spt(to, 7, 16, OWN)));
    leaves(&block, &rows, call!(hipMemset2D_spt(to, PITCH, 7, 16, 3)));
    leaves(&block, &rows, call!(hipMemset2DAsync_spt(to, PITCH, 7, 16, 3, OWN)));
    leaves(&block, &slices, call!(hipMemset3D_spt(block::pitched(to), 7, SLICES)));
    leaves(&block, &slices, call!(hipMemset3DAsync_spt(block::pitched(to), 7, SLICES, OWN)));
}
