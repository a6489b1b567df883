//! The names of errors, and each thread's last error.

use std::ffi::{CStr, c_char};
use std::thread;

use hiptape_api::model::Abi;

use crate::prelude::*;

/// More memory than any GPU has.
const TOO_MUCH: usize = 1 << 60;

pub(super) fn cases(area: &mut Area) {
    const OVERWRITTEN: &str = "every call overwrites the last error, even with success";
    area.case("names", names);
    area.case("descriptions", descriptions);
    area.case("unknown_code", unknown_code);
    area.case("last_is_cleared_by_get_and_not_by_peek", cleared_by_get_and_not_by_peek);
    area.case("last_belongs_to_its_thread", belongs_to_its_thread);
    area.case("last_outlives_a_success", outlives_a_success)
        .about("hipGetLastError")
        .deviates(until(6, 4), OVERWRITTEN);
    area.case("last_after_a_module_failure", after_a_module_failure).about("hipGetLastError");
    area.case("last_is_never_not_ready", is_never_not_ready)
        .about("hipGetLastError")
        .deviates(until(6, 4), "it keeps hipErrorNotReady like an error");
    area.case("last_of_the_extension_is_the_last_result", extension_is_the_last_result)
        .needs(&["hipExtGetLastError"]);
}

fn text(text: *const c_char) -> String {
    // SAFETY: HIP's names and descriptions are static C strings.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Each error once, though some have two names.
fn errors() -> Vec<hipError_t> {
    let known = enum_of(Abi::LATEST, "hipGetErrorName", "hip_error").values;
    let mut errors: Vec<_> = known.iter().map(|&(_, code)| hipError_t(code as u32)).collect();
    errors.dedup();
    errors
}

fn names() {
    for error in errors() {
        call!(hipGetErrorName(error));
    }
    let name = out!(|name| hipDrvGetErrorName(hipErrorInvalidValue, name));
    check!(text(name).to_lowercase().contains("invalid"), "the driver function names the error");
}

fn descriptions() {
    for error in errors() {
        call!(hipGetErrorString(error));
    }
    let description = out!(|description| hipDrvGetErrorString(hipErrorOutOfMemory, description));
    check_eq!(text(description), "out of memory", "the driver function describes the error");
}

fn unknown_code() {
    let unknown = hipError_t(12345);
    check!(!call!(hipGetErrorName(unknown)).is_null(), "an unknown code still has a name");
    check!(!call!(hipGetErrorString(unknown)).is_null(), "an unknown code still has a description");
    expect!(hipErrorInvalidValue, hipDrvGetErrorName(unknown, sink()));
    expect!(hipErrorInvalidValue, hipDrvGetErrorString(unknown, sink()));
}

fn cleared_by_get_and_not_by_peek() {
    expect!(hipSuccess, hipPeekAtLastError());
    expect!(hipErrorOutOfMemory, hipMalloc(sink(), TOO_MUCH));
    expect!(hipErrorInvalidDevice, hipSetDevice(99));
    expect!(hipErrorInvalidDevice, hipPeekAtLastError());
    expect!(hipErrorInvalidDevice, hipPeekAtLastError());
    expect!(hipErrorInvalidDevice, hipGetLastError());
    expect!(hipSuccess, hipGetLastError());
}

fn belongs_to_its_thread() {
    expect!(hipErrorInvalidDevice, hipSetDevice(99));
    thread::scope(|scope| {
        scope.spawn(|| {
            expect!(hipSuccess, hipGetLastError());
            expect!(hipErrorOutOfMemory, hipMalloc(sink(), TOO_MUCH));
        });
    });
    expect!(hipErrorInvalidDevice, hipGetLastError());
}

fn outlives_a_success() {
    expect!(hipErrorOutOfMemory, hipMalloc(sink(), TOO_MUCH));
    ok!(hipSetDevice(0));
    expect!(hipErrorOutOfMemory, hipPeekAtLastError());
    expect!(hipErrorOutOfMemory, hipGetLastError());
}

/// Libraries try to load optional modules, and leave the failure for the program to find. In CUDA
/// that is a driver call, which has no last error.
fn after_a_module_failure() {
    expect!(hipErrorFileNotFound, hipModuleLoad(sink(), c"no-such-module".as_ptr()));
    let _memory = DeviceBuffer::<u8>::new(256);
    call!(hipGetLastError());
}

fn is_never_not_ready() {
    let journal = Journal::create();
    let (stream, event) = (Stream::create(), Event::create());
    let gate = journal.hold(stream.0);
    event.record(stream.0);
    expect!(hipErrorNotReady, hipStreamQuery(stream.0));
    expect!(hipSuccess, hipGetLastError());
    expect!(hipErrorNotReady, hipEventQuery(event.0));
    expect!(hipSuccess, hipGetLastError());
    gate.open();
    stream.synchronize();
}

fn extension_is_the_last_result() {
    expect!(hipErrorInvalidDevice, hipSetDevice(99));
    expect!(hipErrorInvalidDevice, hipExtGetLastError());
    expect!(hipSuccess, hipExtGetLastError());
    call!(hipGetLastError());

    expect!(hipErrorInvalidDevice, hipSetDevice(99));
    ok!(hipSetDevice(0));
    expect!(hipSuccess, hipExtGetLastError());
}
