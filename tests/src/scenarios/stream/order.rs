//! What waits for what.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("runs_work_and_callbacks_in_order", runs_work_and_callbacks_in_order);
    area.case("waits_for_an_event", waits_for_an_event);
    area.case("blocking_takes_turns_with_the_null_stream", takes_turns_with_the_null_stream);
    area.case("non_blocking_passes_the_null_stream", passes_the_null_stream);
    area.case("finishes_its_work_when_destroyed", finishes_its_work_when_destroyed);
}

fn runs_work_and_callbacks_in_order() {
    let journal = Journal::create();
    let (stream, calls) = (Stream::create(), Counter::create());
    expect!(hipSuccess, hipStreamQuery(stream.0));
    let gate = journal.hold(stream.0);
    journal.append(1, stream.0);
    ok!(hipStreamAddCallback(stream.0, Counter::CALLBACK, calls.ptr(), 0));
    journal.append(2, stream.0);
    ok!(hipLaunchHostFunc(stream.0, Counter::HOST_FUNCTION, calls.ptr()));
    expect!(hipErrorNotReady, hipStreamQuery(stream.0));
    check_eq!(calls.get(), 0, "callbacks wait for earlier work");

    gate.open();
    stream.synchronize();
    check_eq!(calls.get(), 2, "synchronising waits for callbacks");
    check_eq!(journal.take(), 12, "kernels run in order");
}

fn waits_for_an_event() {
    let journal = Journal::create();
    let [leader, follower] = [hipStreamNonBlocking; 2].map(Stream::with_flags);
    let event = Event::create();
    follower.wait(&event);
    follower.synchronize();

    let gate = journal.hold(leader.0);
    journal.append(1, leader.0);
    event.record(leader.0);
    follower.wait(&event);
    journal.append(2, follower.0);
    expect!(hipErrorNotReady, hipStreamQuery(follower.0));
    gate.open();
    follower.synchronize();
    check_eq!(journal.take(), 12, "the follower runs after the leader's event");
}

fn takes_turns_with_the_null_stream() {
    let journal = Journal::create();
    let stream = Stream::create();
    let gate = journal.hold(stream.0);
    journal.append(1, stream.0);
    call!(hipStreamQuery(NULL_STREAM));
    journal.append(2, NULL_STREAM);
    journal.append(3, stream.0);
    expect!(hipErrorNotReady, hipStreamQuery(NULL_STREAM));
    gate.open();
    stream.synchronize();
    check_eq!(journal.take(), 123, "each stream waits for the other");
}

fn passes_the_null_stream() {
    let journal = Journal::create();
    let stream = Stream::with_flags(hipStreamNonBlocking);
    // The first launch of a kernel may load it, and loading may wait for the whole device.
    journal.append(1, stream.0);
    stream.synchronize();
    let gate = journal.hold(NULL_STREAM);
    journal.append(3, NULL_STREAM);
    journal.append(2, stream.0);
    stream.synchronize();
    gate.open();
    check_eq!(journal.take(), 123, "the stream finishes while the null stream is held");
}

fn finishes_its_work_when_destroyed() {
    let journal = Journal::create();
    let (stream, done) = (Stream::create(), Event::create());
    journal.append(1, stream.0);
    done.record(stream.0);
    drop(stream);
    ok!(hipDeviceSynchronize());
    check_eq!(journal.take(), 1, "the kernel still runs");
}
