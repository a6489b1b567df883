//! `hipExtLaunchKernel`, which `hipExtLaunchKernelGGL` expands to.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("extended_times_each_kernel", times_each_kernel).sleeps(6);
    area.case("extended_with_timing_disabled", with_timing_disabled).sleeps(2);
    let orders = [("in_order", 0), ("any_order", hipExtAnyOrderLaunch)];
    area.cases("extended_writes_global", orders, writes_global).sleeps(2);
}

/// The rate of the clock that the kernels of `delay.hip` watch.
fn ticks_per_millisecond() -> u32 {
    attribute(hipDeviceAttributeWallClockRate, 0).cast_unsigned()
}

/// Launches one thread, between two events if there are any.
#[track_caller]
fn launch(kernel: Kernel, args: &Args, stream: &Stream, events: Option<&[Event; 2]>, flags: u32) {
    let [start, stop] = events.map_or([null_mut(); 2], |[start, stop]| [start.0, stop.0]);
    let (one, flags) = (dim(1), flags.cast_signed());
    ok!(hipExtLaunchKernel(kernel.0, one, one, args.ptr(), 0, stream.0, start, stop, flags));
}

/// Each pair of events spans its own kernel, and not the time that it waited behind another.
fn times_each_kernel() {
    let delay = Kernel::register("delay", c"delay");
    let rate = ticks_per_millisecond();
    let runs = [4000_u32, 2000].map(|length| (length, [Event::create(), Event::create()]));
    let stream = Stream::create();
    for (length, events) in &runs {
        launch(delay, &args![*length, rate], &stream, Some(events), 0);
    }
    stream.synchronize();
    for (length, [start, stop]) in &runs {
        let elapsed = stop.since(start);
        // The events and the kernel may read different clocks, which agree to well within 1%.
        check!(elapsed >= *length as f32 * 0.99, "the {length} ms kernel takes at least that long");
        check!(
            elapsed < *length as f32 + 999.0,
            "the {length} ms kernel is less than a second late"
        );
    }
}

fn with_timing_disabled() {
    let delay = Kernel::register("delay", c"delay");
    let rate = ticks_per_millisecond();
    let events = [(); 2].map(|()| Event::with_flags(hipEventDisableTiming));
    let stream = Stream::create();
    launch(delay, &args![2000_u32, rate], &stream, Some(&events), 0);
    stream.synchronize();
    expect!(hipErrorInvalidHandle, hipEventElapsedTime(&mut 0.0, events[0].0, events[1].0));
}

/// Whatever order the launch allows, the kernel is done once its stream is.
fn writes_global(flags: u32) {
    const WRITTEN: i32 = 0x5555;
    let program = Program::register("delay");
    let (kernel, mark) = (program.kernel(c"delay_then_mark"), program.symbol::<i32>(c"mark"));
    let rate = ticks_per_millisecond();
    let stream = Stream::create();
    check_eq!(mark.read(), 1, "the global starts with its initial value");
    launch(kernel, &args![2000_u32, rate, WRITTEN], &stream, None, flags);
    stream.synchronize();
    check_eq!(mark.read(), WRITTEN, "the global has the kernel's value");
}
