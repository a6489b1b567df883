//! What a launch hands to its kernel.

use super::entry::Launch;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("arguments_as_pointers_or_packed", as_pointers_or_packed);
    area.case("arguments_missing", missing)
        .about("hipModuleLaunchKernel")
        .deviates(until(5, 7), "it follows the null pointer");
    area.case("arguments_set_up_one_by_one", set_up_one_by_one);
    area.case("configuration_is_a_stack", configuration_is_a_stack);
    area.case("dynamic_shared_memory", dynamic_shared_memory);
    area.case("partial_last_block", || partial_last_block(false));
    area.case("partial_last_block_captured", || partial_last_block(true))
        .about("hipExtModuleLaunchKernel")
        .deviates(until(7, 0), "the node drops the partial block");
}

/// The arguments of `add_mixed`, as the kernel lays them out.
#[repr(C)]
struct Packed {
    tiny: i8,
    before_large: [u8; 7],
    large: i64,
    small: i16,
    before_sum: [u8; 6],
    sum: *mut c_void,
}

/// Launches one thread with arguments as pointers, packed, or both.
fn launch(function: Function, pointers: *mut *mut c_void, packed: *mut *mut c_void) -> hipError_t {
    call!(hipModuleLaunchKernel(function.0, 1, 1, 1, 1, 1, 1, 0, NULL_STREAM, pointers, packed))
}

fn as_pointers_or_packed() {
    let (module, sum) = (Module::load("launch"), DeviceBuffer::<i64>::zeroed(1));
    let add = module.function(c"add_mixed");
    let pointers = args![1_i8, 1_i64 << 40, 300_i16, sum.ptr()];
    launch(add, pointers.ptr(), null_mut());
    check_eq!(sum.take(), [(1 << 40) + 301], "arguments arrive through pointers");

    let mut packed = Packed {
        tiny: 2,
        before_large: [0; 7],
        large: 1 << 41,
        small: 400,
        before_sum: [0; 6],
        sum: sum.ptr(),
    };
    let mut size = size_of::<Packed>();
    let mut extra = [
        HIP_LAUNCH_PARAM_BUFFER_POINTER,
        (&raw mut packed).cast(),
        HIP_LAUNCH_PARAM_BUFFER_SIZE,
        (&raw mut size).cast(),
        HIP_LAUNCH_PARAM_END,
    ];
    launch(add, null_mut(), extra.as_mut_ptr());
    check_eq!(sum.take(), [(1 << 41) + 402], "arguments arrive packed");
    check_eq!(
        launch(add, pointers.ptr(), extra.as_mut_ptr()),
        hipErrorInvalidValue,
        "both at once are refused"
    );
}

fn missing() {
    let module = Module::load("launch");
    let without_arguments = |name| launch(module.function(name), null_mut(), null_mut());
    check_eq!(without_arguments(c"no_arguments"), hipSuccess, "a kernel may need none");
    check_eq!(
        without_arguments(c"measure"),
        hipErrorInvalidValue,
        "one that needs some is refused"
    );
    ok!(hipDeviceSynchronize());
}

fn set_up_one_by_one() {
    let (count, total) =
        (Kernel::register("launch", c"count_threads"), DeviceBuffer::<i32>::zeroed(1));
    ok!(hipConfigureCall(dim(2), dim(3), 0, NULL_STREAM));
    ok!(hipSetupArgument(host(&[total.ptr()]), 8, 0));
    ok!(hipSetupArgument(host(&[10]), 4, 8));
    ok!(hipLaunchByPtr(count.0));
    check_eq!(total.read(), [60], "six threads get both arguments");
}

/// A compiler pushes for `<<<>>>`, and pops in the stub. An argument may launch a kernel in between.
fn configuration_is_a_stack() {
    ok!(__hipPushCallConfiguration(dim(1), dim(2), 3, NULL_STREAM));
    ok!(__hipPushCallConfiguration(dim(4), dim(5), 6, hipStreamPerThread));
    let pop = || {
        out!(|grid, block, shared, stream| __hipPopCallConfiguration(grid, block, shared, stream))
    };
    check_eq!(pop(), (dim(4), dim(5), 6, hipStreamPerThread), "the inner one comes first");
    check_eq!(pop(), (dim(1), dim(2), 3, NULL_STREAM), "the outer one is intact");
}

fn dynamic_shared_memory() {
    let reverse = Kernel::register("launch", c"reverse");
    let values = DeviceBuffer::from_slice(&Vec::from_iter(0..128));
    ok!(hipLaunchKernel(
        reverse.0,
        dim(1),
        dim(128),
        args![values.ptr()].ptr(),
        values.bytes(),
        NULL_STREAM
    ));
    check_eq!(values.read(), Vec::from_iter((0..128).rev()), "threads share the memory");
}

/// `hipExtModuleLaunchKernel` counts threads, which need not fill the last block.
fn partial_last_block(captured: bool) {
    let Launch { function, stream, .. } = Launch::of(c"count_threads");
    let (stream, total) = (Stream(stream), DeviceBuffer::<i32>::zeroed(1));
    let args = args![total.ptr(), 1];
    let launch = || {
        let (args, none) = (args.ptr(), null_mut());
        ok!(hipExtModuleLaunchKernel_cxx(
            function.0,
            10,
            1,
            1,
            4,
            1,
            1,
            0,
            stream.0,
            args,
            null_mut(),
            none,
            none,
            0
        ));
    };
    if captured {
        stream.capture(hipStreamCaptureModeGlobal, launch).instantiate().run(stream.0);
    } else {
        launch();
    }
    check_eq!(total.read(), [10], "exactly the threads asked for run");
}
