//! Captures that are begun, used or ended against the rules.

use std::thread;

use super::{GLOBAL, follow, status};
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("begin_and_end_out_of_turn", out_of_turn);
    area.case("end_on_another_thread", end_on_another_thread);
    area.case("end_on_a_fork", end_on_a_fork);
    area.case("end_with_an_unjoined_fork", end_with_an_unjoined_fork)
        .deviates(ROCM, "both streams go on capturing");
    area.case("again_after_an_unjoined_fork", again_after_an_unjoined_fork)
        .about("hipStreamEndCapture")
        .deviates(ROCM, "the failed capture leaves the stream with its freed graph");
    area.case("after_invalidation", after_invalidation)
        .deviates(until(6, 1), "a forbidden call leaves the capture valid")
        .deviates(since(6, 3).until(7, 2), "the stream stays invalidated after the end");
    area.case("with_a_copy_on_the_null_stream", with_a_copy_on_the_null_stream)
        .about("hipMemcpy")
        .deviates(until(6, 1), "the refusal leaves the capture valid");
    area.case("with_work_on_the_null_stream", with_work_on_the_null_stream)
        .about("hipMemsetAsync")
        .deviates(ROCM, "it accepts the work");
    area.case("with_a_kernel_on_the_legacy_stream", with_a_kernel_on_the_legacy_stream)
        .about("hipLaunchKernel")
        .deviates(until(6, 1), "it takes hipStreamLegacy for an address")
        .deviates(ROCM, "it accepts the kernel");
    area.case("with_a_callback_on_the_null_stream", with_a_callback_on_the_null_stream)
        .about("hipStreamAddCallback")
        .deviates(until(6, 4), "it accepts the callback");
    area.case("query_a_captured_event", || use_captured_event(|event| call!(hipEventQuery(event))))
        .about("hipEventQuery")
        .deviates(until(6, 1), "it calls the event complete");
    area.case("synchronize_a_captured_event", || {
        use_captured_event(|event| call!(hipEventSynchronize(event)));
    })
    .about("hipEventSynchronize")
    .deviates(until(6, 1), "it gives another error");
    area.case("wait_for_an_uncaptured_event", wait_for_an_uncaptured_event)
        .about("hipStreamWaitEvent")
        .deviates(ROCM, "it accepts the wait");
    area.case("merge_two_captures", merge_two_captures)
        .about("hipStreamWaitEvent")
        .deviates(ROCM, "it accepts the wait");
}

/// A stream in a global capture.
#[track_caller]
fn capturing() -> Stream {
    let stream = Stream::create();
    ok!(hipStreamBeginCapture(stream.0, GLOBAL));
    stream
}

fn out_of_turn() {
    expect!(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(NULL_STREAM, GLOBAL));
    let stream = Stream::create();
    expect!(hipErrorIllegalState, hipStreamEndCapture(stream.0, sink()));
    stream.capture(GLOBAL, || {
        expect!(hipErrorIllegalState, hipStreamBeginCapture(stream.0, GLOBAL));
        expect!(hipErrorStreamCaptureImplicit, hipStreamIsCapturing(NULL_STREAM, sink()));
    });
    expect!(hipErrorIllegalState, hipStreamEndCapture(stream.0, sink()));
}

fn end_on_another_thread() {
    let modes =
        [(hipStreamCaptureModeRelaxed, hipSuccess), (GLOBAL, hipErrorStreamCaptureWrongThread)];
    let stream = Stream::create().release();
    let shared = stream.expose_provenance();
    for (mode, result) in modes {
        ok!(hipStreamBeginCapture(stream, mode));
        thread::scope(|scope| {
            scope.spawn(|| expect!(result, hipStreamEndCapture(shared as hipStream_t, sink())));
        });
    }
    call!(hipStreamIsCapturing(stream, sink()));
}

fn end_on_a_fork() {
    let (fork, event) = (Stream::create(), Event::create());
    let origin = capturing();
    follow(&fork, &origin, &event);
    expect!(hipErrorStreamCaptureUnmatched, hipStreamEndCapture(fork.0, sink()));
    call!(hipStreamEndCapture(origin.0, sink()));
}

/// Captures a kernel on each of two streams, and ends without joining them.
fn leave_unjoined(journal: &Journal, mode: hipStreamCaptureMode) -> [hipStream_t; 2] {
    let (origin, fork, event) = (Stream::create(), Stream::create(), Event::create());
    ok!(hipStreamBeginCapture(origin.0, mode));
    journal.append(1, origin.0);
    follow(&fork, &origin, &event);
    journal.append(2, fork.0);
    expect!(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(origin.0, sink()));
    event.release();
    [origin.release(), fork.release()]
}

fn end_with_an_unjoined_fork() {
    let journal = Journal::create();
    for stream in leave_unjoined(&journal, GLOBAL) {
        let status = out!(|status| hipStreamIsCapturing(stream, status));
        check_eq!(status, hipStreamCaptureStatusNone, "the failed end still ends the capture");
    }
    std::mem::forget(journal);
}

fn again_after_an_unjoined_fork() {
    let journal = Journal::create();
    let [origin, _] = leave_unjoined(&journal, hipStreamCaptureModeRelaxed);
    expect!(hipSuccess, hipStreamBeginCapture(origin, hipStreamCaptureModeRelaxed));
    expect!(hipSuccess, hipStreamEndCapture(origin, sink()));
}

fn after_invalidation() {
    let memory = DeviceBuffer::<u8>::new(4).release();
    let stream = capturing();
    refused!(hipStreamSynchronize(stream.0));
    check_eq!(status(&stream), hipStreamCaptureStatusInvalidated, "waiting invalidates a capture");
    expect!(hipErrorStreamCaptureInvalidated, hipMemsetAsync(memory, 0, 4, stream.0));
    expect!(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream.0, sink()));
    check_eq!(status(&stream), hipStreamCaptureStatusNone, "the failed end still ends the capture");
    expect!(hipSuccess, hipMemsetAsync(memory, 0, 4, stream.0));
    expect!(hipSuccess, hipStreamSynchronize(stream.0));
}

/// The null stream would have to wait for the capturing one, which is a blocking stream.
#[track_caller]
fn on_the_null_stream(work: impl FnOnce(*mut c_void) -> hipError_t) {
    let memory = DeviceBuffer::<u8>::zeroed(4).release();
    let stream = capturing();
    check_eq!(work(memory), hipErrorStreamCaptureImplicit, "the null stream cannot be used");
    expect!(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream.0, sink()));
}

fn with_a_copy_on_the_null_stream() {
    on_the_null_stream(|memory| call!(hipMemcpy(memory, host(&[1]), 4, hipMemcpyHostToDevice)));
}

fn with_work_on_the_null_stream() {
    on_the_null_stream(|memory| call!(hipMemsetAsync(memory, 0, 4, NULL_STREAM)));
}

fn with_a_kernel_on_the_legacy_stream() {
    let kernel = Kernel::register("launch", c"no_arguments");
    on_the_null_stream(|_| {
        call!(hipLaunchKernel(kernel.0, dim(1), dim(1), null_mut(), 0, hipStreamLegacy))
    });
}

fn with_a_callback_on_the_null_stream() {
    let calls = Counter::create();
    on_the_null_stream(|_| {
        call!(hipStreamAddCallback(NULL_STREAM, Counter::CALLBACK, calls.ptr(), 0))
    });
}

#[track_caller]
fn use_captured_event(attempt: impl FnOnce(hipEvent_t) -> hipError_t) {
    let event = Event::create();
    let stream = capturing();
    event.record(stream.0);
    check_eq!(attempt(event.0), hipErrorCapturedEvent, "a captured event has no state");
    call!(hipStreamEndCapture(stream.0, sink()));
}

fn wait_for_an_uncaptured_event() {
    let (other, event) = (Stream::create(), Event::create());
    event.record(other.0);
    event.synchronize();
    let stream = capturing();
    expect!(hipErrorStreamCaptureIsolation, hipStreamWaitEvent(stream.0, event.0, 0));
    call!(hipStreamEndCapture(stream.0, sink()));
}

fn merge_two_captures() {
    let event = Event::create().release();
    let [first, second] = [(); 2].map(|()| Stream::create().release());
    ok!(hipStreamBeginCapture(first, GLOBAL));
    ok!(hipStreamBeginCapture(second, GLOBAL));
    ok!(hipEventRecord(event, first));
    expect!(hipErrorStreamCaptureMerge, hipStreamWaitEvent(second, event, 0));
}
