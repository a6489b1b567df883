//! Calls that a capture cannot hold, since they allocate, configure or wait.

use std::thread;

use super::{GLOBAL, status};
use crate::prelude::*;

const ALLOWED: &str = "it allows the call";

pub(super) fn cases(area: &mut Area) {
    let mut forbid = |name: &str, function, body: fn(), allowed: Option<On>| {
        let case = area.case(&format!("forbids_{name}"), body).about(function);
        allowed.map(|on| case.deviates(on, ALLOWED));
    };
    forbid("malloc", "hipMalloc", malloc, None);
    forbid("host_malloc", "hipHostMalloc", host_malloc, None);
    forbid("malloc_managed", "hipMallocManaged", malloc_managed, Some(until(6, 4)));
    forbid("advise", "hipMemAdvise", advise, Some(until(6, 4)));
    forbid("free", "hipFree", free, None);
    forbid("pool_create", "hipMemPoolCreate", pool_create, Some(until(6, 4)));
    forbid("pool_destroy", "hipMemPoolDestroy", pool_destroy, Some(until(6, 4)));
    forbid("set_pool", "hipDeviceSetMemPool", set_pool, Some(until(6, 4)));
    forbid("cache_config", "hipDeviceSetCacheConfig", cache_config, Some(until(6, 4)));
    forbid("bank_size", "hipDeviceSetSharedMemConfig", bank_size, Some(until(6, 4)));
    forbid("device_synchronize", "hipDeviceSynchronize", device_synchronize, Some(until(6, 1)));
    forbid("stream_synchronize", "hipStreamSynchronize", stream_synchronize, None);
    forbid("stream_query", "hipStreamQuery", stream_query, None);
    forbid("event_query", "hipEventQuery", event_query, Some(until(6, 4)));
    forbid("callback", "hipStreamAddCallback", callback, Some(until(6, 4)));
    forbid("copy_with_stream", "hipMemcpyWithStream", copy_with_stream, Some(until(6, 4)));

    area.case("relaxed_allows_allocation", relaxed_allows_allocation);
    area.case("relaxed_thread_may_allocate", relaxed_thread_may_allocate).about("hipMalloc");
    area.case("mode_decides_for_other_threads", mode_decides_for_other_threads).about("hipMalloc");
}

/// Makes a call during a global capture. The snapshot tells whether the capture survives it.
#[track_caller]
fn is_forbidden(attempt: impl FnOnce(hipStream_t) -> hipError_t) {
    let stream = Stream::create();
    ok!(hipStreamBeginCapture(stream.0, GLOBAL));
    check_eq!(attempt(stream.0), hipErrorStreamCaptureUnsupported, "a capture forbids the call");
    status(&stream);
    call!(hipStreamEndCapture(stream.0, sink()));
}

fn malloc() {
    is_forbidden(|_| call!(hipMalloc(sink(), 256)));
}

fn host_malloc() {
    is_forbidden(|_| call!(hipHostMalloc(sink(), 256, hipHostMallocDefault)));
}

fn malloc_managed() {
    is_forbidden(|_| call!(hipMallocManaged(sink(), 256, hipMemAttachGlobal)));
}

fn advise() {
    let memory = HostBuffer::managed(&[0_u8; 4096]).release();
    is_forbidden(|_| call!(hipMemAdvise(memory, 4096, hipMemAdviseSetReadMostly, 0)));
}

fn free() {
    let memory = DeviceBuffer::<u8>::new(256).release();
    is_forbidden(|_| call!(hipFree(memory)));
}

fn pool_create() {
    is_forbidden(|_| call!(hipMemPoolCreate(sink(), &Pool::properties())));
}

fn pool_destroy() {
    let pool = Pool::create().release();
    is_forbidden(|_| call!(hipMemPoolDestroy(pool)));
}

fn set_pool() {
    let pool = Pool::create().release();
    is_forbidden(|_| call!(hipDeviceSetMemPool(0, pool)));
}

fn cache_config() {
    is_forbidden(|_| call!(hipDeviceSetCacheConfig(hipFuncCachePreferShared)));
}

fn bank_size() {
    is_forbidden(|_| call!(hipDeviceSetSharedMemConfig(hipSharedMemBankSizeFourByte)));
}

fn device_synchronize() {
    is_forbidden(|_| call!(hipDeviceSynchronize()));
}

fn stream_synchronize() {
    is_forbidden(|stream| call!(hipStreamSynchronize(stream)));
}

fn stream_query() {
    is_forbidden(|stream| call!(hipStreamQuery(stream)));
}

/// The event has nothing to do with the capture.
fn event_query() {
    let (other, event) = (Stream::with_flags(hipStreamNonBlocking), Event::create());
    event.record(other.0);
    event.synchronize();
    is_forbidden(|_| call!(hipEventQuery(event.0)));
}

fn callback() {
    let calls = Counter::create();
    is_forbidden(|stream| call!(hipStreamAddCallback(stream, Counter::CALLBACK, calls.ptr(), 0)));
}

fn copy_with_stream() {
    let memory = DeviceBuffer::<i32>::new(1).release();
    is_forbidden(|stream| {
        call!(hipMemcpyWithStream(memory, host(&[1]), 4, hipMemcpyHostToDevice, stream))
    });
}

fn relaxed_allows_allocation() {
    let stream = Stream::create();
    let graph = stream.capture(hipStreamCaptureModeRelaxed, || {
        expect!(hipSuccess, hipMalloc(sink(), 256));
        expect!(hipSuccess, hipHostMalloc(sink(), 256, hipHostMallocDefault));
        expect!(hipSuccess, hipMallocManaged(sink(), 256, hipMemAttachGlobal));
        expect!(hipSuccess, hipMemPoolCreate(sink(), &Pool::properties()));
        expect!(hipSuccess, hipDeviceSetCacheConfig(hipFuncCachePreferShared));
    });
    check_eq!(graph.node_count(), 0, "none of the calls is captured");
}

/// Libraries do this around an allocation, in case their caller is capturing.
fn relaxed_thread_may_allocate() {
    let stream = Stream::create();
    let mut mode = hipStreamCaptureModeRelaxed;
    ok!(hipStreamBeginCapture(stream.0, GLOBAL));
    ok!(hipThreadExchangeStreamCaptureMode(&mut mode));
    check_eq!(mode, GLOBAL, "a thread starts in global mode");
    expect!(hipSuccess, hipMalloc(sink(), 256));
    ok!(hipThreadExchangeStreamCaptureMode(&mut mode));
    check_eq!(mode, hipStreamCaptureModeRelaxed, "the exchange gives the previous mode");
    expect!(hipSuccess, hipStreamEndCapture(stream.0, sink()));
}

fn mode_decides_for_other_threads() {
    let modes =
        [(hipStreamCaptureModeThreadLocal, hipSuccess), (GLOBAL, hipErrorStreamCaptureUnsupported)];
    let stream = Stream::create();
    for (mode, result) in modes {
        ok!(hipStreamBeginCapture(stream.0, mode));
        thread::scope(|scope| {
            scope.spawn(|| expect!(result, hipMalloc(sink(), 256)));
        });
        call!(hipStreamEndCapture(stream.0, sink()));
    }
}
