//! Versions, functions by name, and what profilers use.

use std::ffi::CStr;

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("versions", versions);
    area.case("proc_address", proc_address).needs(&["hipGetProcAddress"]);
    area.case("driver_entry_point", driver_entry_point).needs(&["hipGetDriverEntryPoint"]);
    area.case("profiler", || {
        call!(hipProfilerStart());
        call!(hipProfilerStop());
    });
    area.case("proc_address_per_thread", || {
        let name = c"hipGetDeviceCount".as_ptr();
        counts_devices(out!(|function| hipGetProcAddress_spt(name, function, 600, 0, sink())));
    })
    .needs(&["hipGetProcAddress_spt"]);
    area.case("built_in_profiler", built_in_profiler).needs(&["hipProfilerEnableExt"]);
    area.case("profiler_takes_a_callback", profiler_takes_a_callback)
        .needs(&["hipProfilerRegisterChunkCallbackExt"]);
    area.case("logging", || {
        ok!(hipExtSetLoggingParams(0, 0, 0));
        ok!(hipExtEnableLogging());
        ok!(hipExtDisableLogging());
    })
    .needs(&["hipExtEnableLogging"]);
    area.case("debuggers_hook", || call!(__hipOnError(null()))).needs(&["__hipOnError"]);
    area.case("tracer_names", || {
        check!(!call!(hipApiName(1)).is_null(), "the first function has a name");
        check!(!call!(hipGetCmdName(0x11f0)).is_null(), "a kernel launch has a name");
    });
    area.case("tracer_is_removed", || call!(hipRegisterTracerCallback(null())));
    area.case("precompiled_header", || call!(__hipGetPCH(sink(), sink())));
}

fn versions() {
    ok!(hipInit(0));
    expect!(hipErrorInvalidValue, hipInit(1));
    check!(out!(|version| hipRuntimeGetVersion(version)) > 0, "the runtime has a version");
    check!(out!(|version| hipDriverGetVersion(version)) > 0, "the driver has a version");
}

/// Calls what should be `hipGetDeviceCount`.
#[track_caller]
fn counts_devices(function: *mut c_void) {
    type Count = Option<unsafe extern "C" fn(*mut i32) -> hipError_t>;
    let mut count = 0;
    // SAFETY: HIP gave this address for a function of that type, or gave null.
    let result =
        unsafe { std::mem::transmute::<*mut c_void, Count>(function).map(|call| call(&mut count)) };
    check_eq!((result, count), (Some(hipSuccess), 1), "the function found counts the devices");
}

fn proc_address() {
    let find = |name: &CStr, version, flags| {
        let mut function = null_mut();
        call!(hipGetProcAddress(name.as_ptr(), &mut function, version, flags, sink()));
        function
    };
    counts_devices(find(c"hipGetDeviceCount", 600, 0));
    check!(find(c"hipNoSuchFunction", 600, 0).is_null(), "an unknown name finds nothing");
    check!(
        find(c"hipGetDeviceProperties", 500, 0) != find(c"hipGetDeviceProperties", 600, 0),
        "the version picks the layout of the device properties"
    );
    let per_thread = hipEnablePerThreadDefaultStream.into();
    let differs = find(c"hipMemcpy", 600, 0) != find(c"hipMemcpy", 600, per_thread);
    note!("the per-thread flag picks another function: {differs}");
}

fn driver_entry_point() {
    let (name, flags) = (c"hipGetDeviceCount".as_ptr(), hipEnableDefault.into());
    counts_devices(out!(|function| hipGetDriverEntryPoint(name, function, flags, sink())));
    counts_devices(out!(|function| hipGetDriverEntryPoint_spt(name, function, flags, sink())));

    let mut status = hipDriverEntryPointSuccess;
    call!(hipGetDriverEntryPoint(c"hipNoSuchFunction".as_ptr(), sink(), flags, &mut status));
    check_eq!(status, hipDriverEntryPointSymbolNotFound, "an unknown name is reported");
}

fn profiler_takes_a_callback() {
    extern "C" fn ignore() {}
    ok!(hipInit(0));
    ok!(hipProfilerRegisterChunkCallbackExt(ignore as *const c_void, null_mut()));
}

fn built_in_profiler() {
    ok!(hipInit(0));
    refused!(hipProfilerRegisterChunkCallbackExt(null(), null_mut()));
    let first = out!(|first| hipProfilerEnableExt(first, 0));
    ok!(hipDeviceSynchronize());
    let end = out!(|end| hipProfilerDisableExt(end));
    check!(end > first, "a call leaves a record");
    let total = out!(|total| hipProfilerGetRecordsExt(sink(), sink(), sink(), total));
    check!(total as u64 >= end - first, "the records can be read");
}
