//! Launches that the device or the stream cannot take.

use super::entry::Launch;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("beyond_the_launch_bound", beyond_the_launch_bound);
    area.case("grid_too_large", grid_too_large);
    area.case("grid_taller_than_16_bits", grid_taller_than_16_bits);
    area.case("of_an_unknown_stub", || {
        refused!(hipLaunchKernel(host(&[0_u8; 256]), dim(1), dim(1), null_mut(), 0, NULL_STREAM));
    })
    .deviates(since(7, 2), "it takes the address for a module's function");
    area.case("on_a_stream_of_another_device", on_a_stream_of_another_device).gpus(2);
    area.case("cooperative_grid_too_large", cooperative_grid_too_large)
        .uses(Feature::CooperativeLaunch);
    area.case("cooperative_on_two_devices", cooperative_on_two_devices)
        .gpus(2)
        .uses(Feature::CooperativeLaunch);
    area.case("cooperative_multi_device_on_the_legacy_stream", || multi_device_on(hipStreamLegacy))
        .uses(Feature::CooperativeLaunch)
        .deviates(until(6, 1), "it does not know hipStreamLegacy")
        .deviates(until(6, 4), "it takes 1 for an address");
    area.case("cooperative_multi_device_on_the_null_stream", || multi_device_on(NULL_STREAM))
        .uses(Feature::CooperativeLaunch);
    area.case("cooperative_multi_device_in_an_invalid_capture", multi_device_in_an_invalid_capture)
        .uses(Feature::CooperativeLaunch)
        .about("hipLaunchCooperativeKernelMultiDevice")
        .deviates(until(6, 4), "it ignores captures");
    area.case("that_faults", that_faults)
        .about("hipDeviceSynchronize")
        .sleeps(1)
        // 7.14 gives a kernel's attributes from memory that it never set. This makes that zero.
        .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=255")
        .deviates(until(6, 4), "it aborts the process");
}

fn beyond_the_launch_bound() {
    let kernel = Kernel::register("attributes", c"threads_64_words_64");
    let values = DeviceBuffer::<i32>::zeroed(128);
    refused!(hipLaunchKernel(
        kernel.0,
        dim(1),
        dim(128),
        args![values.ptr()].ptr(),
        0,
        NULL_STREAM
    ));
}

/// The threads of a dimension are counted in 32 bits.
fn grid_too_large() {
    let Launch { kernel, function, stream, .. } = Launch::of(c"no_arguments");
    refused!(hipLaunchKernel(kernel.0, dim(1 << 31), dim(2), null_mut(), 0, stream));
    refused!(hipModuleLaunchKernel(
        function.0,
        1 << 31,
        1,
        1,
        2,
        1,
        1,
        0,
        stream,
        null_mut(),
        null_mut()
    ));
}

fn on_a_stream_of_another_device() {
    let Launch { kernel, function, stream, .. } = Launch::of(c"no_arguments");
    ok!(hipSetDevice(1));
    call!(hipLaunchKernel(kernel.0, dim(1), dim(1), null_mut(), 0, stream));
    call!(hipModuleLaunchKernel(
        function.0,
        1,
        1,
        1,
        1,
        1,
        1,
        0,
        NULL_STREAM,
        args![0].ptr(),
        null_mut()
    ));
    ok!(hipStreamSynchronize(stream));
    ok!(hipDeviceSynchronize());
}

fn cooperative_grid_too_large() {
    let Launch { kernel, function, stream, .. } = Launch::of(c"no_arguments");
    let too_large = hipErrorCooperativeLaunchTooLarge;
    expect!(
        too_large,
        hipLaunchCooperativeKernel(kernel.0, dim(1 << 20), dim(256), null_mut(), 0, stream)
    );
    expect!(
        too_large,
        hipModuleLaunchCooperativeKernel(
            function.0,
            1 << 20,
            1,
            1,
            256,
            1,
            1,
            0,
            stream,
            null_mut()
        )
    );
    refused!(hipModuleLaunchCooperativeKernel(
        function.0,
        1 << 31,
        1,
        1,
        2,
        1,
        1,
        0,
        stream,
        null_mut()
    ));
}

fn cooperative_on_two_devices() {
    let launch = Launch::of(c"count_threads");
    let parts = [0, 1].map(|device| {
        ok!(hipSetDevice(device));
        let total = DeviceBuffer::<i32>::zeroed(1);
        (args![total.ptr(), device + 1], Stream::create(), total)
    });
    let mut launches = parts.each_ref().map(|(args, stream, _)| {
        Launch { block: dim(4), args: args.ptr(), stream: stream.0, ..launch }.params()
    });
    ok!(hipLaunchCooperativeKernelMultiDevice(launches.as_mut_ptr(), 2, 0));
    parts.iter().for_each(|(_, stream, _)| stream.synchronize());
    check_eq!(parts.map(|(.., total)| total.read()[0]), [4, 8], "each device runs its part");
}

fn multi_device_on(stream: hipStream_t) {
    let mut params = Launch { stream, ..Launch::of(c"no_arguments") }.params();
    expect!(hipErrorInvalidHandle, hipLaunchCooperativeKernelMultiDevice(&mut params, 1, 0));
}

fn multi_device_in_an_invalid_capture() {
    let launch = Launch::of(c"no_arguments");
    ok!(hipStreamBeginCapture(launch.stream, hipStreamCaptureModeGlobal));
    refused!(hipStreamSynchronize(launch.stream));
    let result = call!(hipLaunchCooperativeKernelMultiDevice(&mut launch.params(), 1, 0));
    check_eq!(result, hipErrorStreamCaptureInvalidated, "the launch reports the capture's state");
}

fn that_faults() {
    let (delay, fill) = (Kernel::register("delay", c"delay"), Kernel::register("basic", c"fill"));
    // The fault must come while the program waits, so that an abort is always in the same call.
    ok!(hipFuncGetAttributes(sink(), fill.0));
    delay.launch(
        1,
        1,
        NULL_STREAM,
        &args![1000_u32, attribute(hipDeviceAttributeWallClockRate, 0)],
    );
    fill.launch(1, 1, NULL_STREAM, &args![null_mut::<i32>(), 7]);
    expect!(hipErrorIllegalAddress, hipDeviceSynchronize());
}

/// CUDA stops at 65,535 blocks in y and z. What HIP does is up to the runtime.
fn grid_taller_than_16_bits() {
    let Launch { kernel, function, stream, .. } = Launch::of(c"no_arguments");
    let (y, args) = (65_537, args![0]);
    call!(hipLaunchKernel(kernel.0, dim3 { y, ..dim(1) }, dim(1), args.ptr(), 0, stream));
    call!(hipModuleLaunchKernel(function.0, 1, y, 1, 1, 1, 1, 0, stream, args.ptr(), null_mut()));
    ok!(hipStreamSynchronize(stream));
}
