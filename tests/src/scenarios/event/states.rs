//! An event before, during and after the work that it follows.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("never_recorded", never_recorded);
    area.case("pending_until_its_work_is_done", pending_until_its_work_is_done);
    area.case("flag_combinations", flag_combinations);
    area.case("record_with_flags", record_with_flags)
        .needs(&["hipEventRecordWithFlags"])
        .deviates(only(7, 0), "it refuses hipEventRecordExternal during a capture");
    area.case("across_devices", across_devices).gpus(2);
}

fn never_recorded() {
    let (start, stop) = (Event::create(), Event::create());
    expect!(hipSuccess, hipEventQuery(start.0));
    expect!(hipSuccess, hipEventSynchronize(start.0));
    expect!(hipErrorInvalidHandle, hipEventElapsedTime(sink(), start.0, stop.0));
    expect!(hipErrorInvalidHandle, hipEventElapsedTime(sink(), start.0, start.0));
}

fn pending_until_its_work_is_done() {
    let journal = Journal::create();
    let stream = Stream::create();
    let (start, stop) = (Event::create(), Event::create());
    start.record(stream.0);
    stop.record(stream.0);
    stop.synchronize();

    let gate = journal.hold(stream.0);
    stop.record(stream.0);
    expect!(hipSuccess, hipEventQuery(start.0));
    expect!(hipErrorNotReady, hipEventQuery(stop.0));
    expect!(hipErrorNotReady, hipEventElapsedTime(sink(), start.0, stop.0));
    gate.open();
    stop.synchronize();
    expect!(hipSuccess, hipEventQuery(stop.0));
    check!(stop.since(&start) > 0.0, "time passes between the events");
    check!(start.since(&stop) < 0.0, "the time is negative with the events swapped");
    check_eq!(stop.since(&stop), 0.0, "no time passes from an event to itself");
}

fn flag_combinations() {
    expect!(hipErrorInvalidValue, hipEventCreateWithFlags(sink(), hipEventInterprocess));
    call!(hipEventCreateWithFlags(sink(), hipEventReleaseToDevice | hipEventReleaseToSystem));
    call!(hipEventCreateWithFlags(sink(), hipEventDisableSystemFence | hipEventReleaseToSystem));
    Event::with_flags(hipEventBlockingSync | hipEventDisableTiming);
    Event::with_flags(hipEventDisableSystemFence);
}

fn record_with_flags() {
    let journal = Journal::create();
    let (stream, event) = (Stream::create(), Event::create());
    let gate = journal.hold(stream.0);
    ok!(hipEventRecordWithFlags(event.0, stream.0, hipEventRecordDefault));
    expect!(hipErrorNotReady, hipEventQuery(event.0));
    gate.open();
    event.synchronize();

    let graph = stream.capture(hipStreamCaptureModeGlobal, || {
        ok!(hipEventRecordWithFlags(event.0, stream.0, hipEventRecordExternal));
    });
    check_eq!(graph.node_types(), [hipGraphNodeTypeEventRecord], "an external record is a node");
}

fn across_devices() {
    let [first, second] = [0, 1].map(|device| {
        ok!(hipSetDevice(device));
        let event = Event::create();
        event.record(NULL_STREAM);
        event
    });
    expect!(hipSuccess, hipStreamWaitEvent(NULL_STREAM, first.0, 0));
    first.synchronize();
    second.synchronize();
    expect!(hipErrorInvalidHandle, hipEventElapsedTime(sink(), first.0, second.0));
}
