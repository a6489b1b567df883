//! `hipEventRecord`.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    let ways = [
        ("default", Some(hipEventDefault)),
        ("blocking_sync", Some(hipEventBlockingSync)),
        ("disable_timing", Some(hipEventDisableTiming)),
        ("release_to_device", Some(hipEventReleaseToDevice)),
        ("release_to_system", Some(hipEventReleaseToSystem)),
        ("without_flags", None),
    ];
    area.cases("record_around_kernel", ways, around_kernel);
    area.case("record_null_event", || {
        expect!(hipErrorInvalidHandle, hipEventRecord(null_mut(), NULL_STREAM));
    });
    area.case("record_event_of_another_device", event_of_another_device).gpus(2);
}

/// Waiting for an event that was recorded after a kernel waits for the kernel.
fn around_kernel(flags: Option<u32>) {
    const COUNT: usize = 1024;
    let add = Kernel::register("basic", c"add_vectors");
    let ramp = |step: f32| (0..COUNT).map(|index| index as f32 * step).collect::<Vec<_>>();
    let (left, right) =
        (DeviceBuffer::from_slice(&ramp(0.5)), DeviceBuffer::from_slice(&ramp(2.0)));
    let sum = DeviceBuffer::<f32>::zeroed(COUNT);
    let create = || flags.map_or_else(Event::create, Event::with_flags);
    let (start, stop) = (create(), create());

    start.record(NULL_STREAM);
    add.launch(1024, 1, NULL_STREAM, &args![left.ptr(), right.ptr(), sum.ptr(), COUNT]);
    expect!(hipSuccess, hipGetLastError());
    stop.record(NULL_STREAM);
    stop.synchronize();

    if flags != Some(hipEventDisableTiming) {
        check!(stop.since(&start) > 0.0, "time passes between the events");
    }
    check_eq!(sum.read(), ramp(2.5), "the kernel adds the vectors");
}

fn event_of_another_device() {
    ok!(hipSetDevice(0));
    let event = Event::create();
    ok!(hipSetDevice(1));
    expect!(hipErrorInvalidHandle, hipEventRecord(event.0, NULL_STREAM));
}
