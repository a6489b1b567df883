//! Host memory that the device can reach: pinned from the start, or registered later.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("pinned_keeps_its_flags", pinned_keeps_its_flags);
    area.case("pinned_with_extended_flags", pinned_with_extended_flags);
    area.case("pinned_by_its_other_names", pinned_by_its_other_names)
        .deviates(until(6, 1), "hipHostAlloc gives device memory");
    area.case("registered", registered);
    area.case("registered_twice", registered_twice)
        .deviates(until(7, 2), "it registers the memory again");
}

/// A page of ordinary host memory, which no other data shares.
fn page() -> &'static mut [i32] {
    #[repr(align(4096))]
    struct Page([i32; 1024]);
    &mut Box::leak(Box::new(Page([0; 1024]))).0
}

/// Has a kernel store 7 in the first element of some host memory.
#[track_caller]
fn store_from_device(fill: Kernel, start: *mut c_void) {
    let seen = out!(|seen| hipHostGetDevicePointer(seen, start, 0));
    fill.launch(1, 1, NULL_STREAM, &args![seen, 7]);
    ok!(hipDeviceSynchronize());
}

fn pinned_keeps_its_flags() {
    let fill = Kernel::register("basic", c"fill");
    for flags in [hipHostMallocMapped, hipHostMallocPortable | hipHostMallocWriteCombined] {
        let memory = HostBuffer::pinned_with_flags(&[0, 0], flags);
        let kept = out!(|kept| hipHostGetFlags(kept, memory.ptr()));
        check_eq!(kept & flags, flags, "the flags read back");
        store_from_device(fill, memory.at(1));
        check_eq!(memory.to_vec(), [0, 7], "the host sees what a kernel stored");
    }
    expect!(hipErrorInvalidValue, hipHostGetFlags(sink(), host_mut(page())));
    expect!(hipErrorInvalidValue, hipHostGetDevicePointer(sink(), host_mut(page()), 0));
}

fn pinned_with_extended_flags() {
    for flags in [hipHostMallocCoherent, hipHostMallocNonCoherent, hipHostMallocNumaUser] {
        let memory = HostBuffer::pinned_with_flags(&[0], flags);
        check_eq!(out!(|kept| hipHostGetFlags(kept, memory.ptr())), flags, "the flags read back");
    }
    let contradiction = hipHostMallocCoherent | hipHostMallocNonCoherent;
    expect!(hipErrorInvalidValue, hipHostMalloc(sink(), 4, contradiction));
    call!(hipHostMalloc(sink(), 4, hipHostMallocUncached));
    call!(hipHostRegister(host_mut(page()), 4096, hipExtHostRegisterUncached));
    call!(hipHostAlloc(sink(), 4, hipHostMallocCoherent));
    call!(hipHostAlloc(sink(), 4, hipHostMallocNumaUser));
}

fn pinned_by_its_other_names() {
    for start in [
        out!(|start| hipMallocHost(start, 64)),
        out!(|start| hipMemAllocHost(start, 64)),
        out!(|start| hipHostAlloc(start, 64, hipHostMallocDefault)),
    ] {
        check_eq!(pointer_attributes(start).type_, hipMemoryTypeHost, "the memory is pinned");
        expect!(hipSuccess, hipFreeHost(start));
    }
}

fn registered() {
    let (fill, page) = (Kernel::register("basic", c"fill"), page());
    let start = host_mut(page);
    ok!(hipHostRegister(start, 4096, hipHostRegisterMapped));
    check_eq!(pointer_attributes(start).type_, hipMemoryTypeHost, "the memory counts as pinned");
    call!(hipHostGetFlags(sink(), start));
    store_from_device(fill, start);
    check_eq!(page[0], 7, "the host sees what a kernel stored");
    ok!(hipHostUnregister(start));
    expect!(hipErrorHostMemoryNotRegistered, hipHostUnregister(start));
}

fn registered_twice() {
    let start = host_mut(page());
    ok!(hipHostRegister(start, 4096, hipHostRegisterDefault));
    expect!(
        hipErrorHostMemoryAlreadyRegistered,
        hipHostRegister(start, 4096, hipHostRegisterDefault)
    );
}
