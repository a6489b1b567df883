//! Contexts, which HIP keeps for programs written against CUDA's driver API.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("stack", stack);
    area.case("selects_the_device", selects_the_device)
        .gpus(2)
        .deviates(ROCM, "a new context is pushed, but its device is not selected");
    area.case("primary", primary);
    // Some releases assert in these.
    area.case("api_version", || in_context(|context| call!(hipCtxGetApiVersion(context, sink()))));
    area.case("flags", || in_context(|_| call!(hipCtxGetFlags(sink()))));
    area.case("synchronize", || in_context(|_| call!(hipCtxSynchronize())));
    area.case("cache_config", || {
        in_context(|_| {
            call!(hipCtxSetCacheConfig(hipFuncCachePreferL1));
            call!(hipCtxGetCacheConfig(sink()))
        });
    });
    area.case("shared_memory_config", || {
        in_context(|_| {
            call!(hipCtxSetSharedMemConfig(hipSharedMemBankSizeFourByte));
            call!(hipCtxGetSharedMemConfig(sink()))
        });
    });
}

fn current() -> hipCtx_t {
    out!(|context| hipCtxGetCurrent(context))
}

/// Asks a context something that HIP documents as possibly unsupported.
fn in_context(ask: impl FnOnce(hipCtx_t) -> hipError_t) {
    let context = Context::new(0);
    let result = ask(context.0);
    check!(
        [hipSuccess, hipErrorNotSupported].contains(&result),
        "it works, or says that it does not"
    );
}

fn stack() {
    let context = Context::new(0);
    check_eq!(current(), context.0, "a new context is current");
    check_eq!(out!(|device| hipCtxGetDevice(device)), 0, "it is on its device");
    check_eq!(out!(|popped| hipCtxPopCurrent(popped)), context.0, "it is on top of the stack");
    current();
    expect!(hipErrorInvalidContext, hipCtxPopCurrent(sink()));
    ok!(hipCtxPushCurrent(context.0));
    check_eq!(current(), context.0, "a pushed context is current");
}

fn selects_the_device() {
    let (first, _second) = (Context::new(0), Context::new(1));
    check_eq!(out!(|device| hipGetDevice(device)), 1, "a new context selects its device");
    ok!(hipCtxSetCurrent(first.0));
    check_eq!(out!(|device| hipGetDevice(device)), 0, "setting a context selects its device");
}

fn primary() {
    ok!(hipInit(0));
    ok!(hipDevicePrimaryCtxGetState(0, sink(), sink()));
    call!(hipDevicePrimaryCtxSetFlags(0, hipDeviceScheduleSpin));
    let retain = || out!(|context| hipDevicePrimaryCtxRetain(context, 0));
    let primary = retain();
    check_eq!(retain(), primary, "a device has one primary context");
    ok!(hipCtxSetCurrent(primary));
    check_eq!(current(), primary, "it can be made current");
    ok!(hipDevicePrimaryCtxGetState(0, sink(), sink()));
    expect!(hipSuccess, hipDevicePrimaryCtxRelease(0));
    expect!(hipSuccess, hipDevicePrimaryCtxReset(0));
}
