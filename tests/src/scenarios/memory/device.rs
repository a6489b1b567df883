//! Device memory.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("knows_its_range", knows_its_range);
    area.case("of_size_zero", of_size_zero);
    area.case("of_each_kind", of_each_kind)
        // Without it, releases up to 6.1 give no fine-grained memory to a GPU on PCIe.
        .env("HSA_FORCE_FINE_GRAIN_PCIE", "1");
    area.case("contiguous", || holds_data(hipDeviceMallocContiguous))
        .deviates(until(6, 1), "ROCm 6.2 added the flag");
    area.case("with_a_pitch", with_a_pitch);
    area.case("freed_wrongly", freed_wrongly)
        .deviates(ROCM, "either function frees either kind, by any address inside it");
    area.case("free_waits_for_the_device", || {
        check!(free_waits(|_| DeviceBuffer::<u8>::new(256).release()), "hipFree waits");
    })
    .about("hipFree")
    .sleeps(2);
    area.case("free_of_pool_memory_does_not_wait", || {
        let allocate = |stream| out!(|start| hipMallocAsync(start, 256, stream));
        check!(!free_waits(allocate), "hipFree does not wait");
    })
    .about("hipFree")
    .uses(Feature::MemoryPools)
    .sleeps(2)
    .deviates(until(6, 4), "it waits for the device, whatever the memory");
}

fn knows_its_range() {
    let memory = DeviceBuffer::<u8>::new(1000);
    let range = out!(|start, size| hipMemGetAddressRange(start, size, memory.at(999)));
    check_eq!(range, (memory.ptr(), 1000), "the last byte leads to the allocation");
    refused!(hipMemGetAddressRange(sink(), sink(), memory.at(1000)));
    let (free, total) = out!(|free, total| hipMemGetInfo(free, total));
    check!(free < total, "some memory is in use");
}

fn of_size_zero() {
    check!(out!(|start| hipMalloc(start, 0)).is_null(), "no device memory is given");
    check!(out!(|start| hipHostMalloc(start, 0, 0)).is_null(), "no pinned memory is given");
    call!(hipMallocManaged(sink(), 0, hipMemAttachGlobal));
    call!(hipMallocPitch(sink(), sink(), 0, 4));
    call!(hipMallocPitch(sink(), sink(), 4, 0));
    call!(hipMalloc3D(sink(), extent(4, 4, 0)));
    expect!(hipSuccess, hipFree(null_mut()));
    expect!(hipSuccess, hipHostFree(null_mut()));
}

fn holds_data(flags: u32) {
    let start = out!(|start| hipExtMallocWithFlags(start, 8, flags));
    check_eq!(out!(|size| hipMemPtrGetInfo(start, size)), 8, "the memory has its size");
    pointer_attributes(start);
    ok!(hipMemcpy(start, host(&[1, 2]), 8, hipMemcpyDefault));
    check_eq!(download::<i32>(start, 2), [1, 2], "the memory holds data");
    ok!(hipFree(start));
}

fn of_each_kind() {
    holds_data(hipDeviceMallocDefault);
    holds_data(hipDeviceMallocFinegrained);
    holds_data(hipDeviceMallocUncached);
    expect!(hipErrorInvalidValue, hipExtMallocWithFlags(sink(), 16, hipMallocSignalMemory));
    ok!(hipFree(out!(|signal| hipExtMallocWithFlags(signal, 8, hipMallocSignalMemory))));
}

fn with_a_pitch() {
    const WIDTH: usize = 100;
    let rows = numbered(WIDTH * 6);
    let holds_rows = |start: *mut c_void, pitch: usize| {
        check!(pitch >= WIDTH, "a row fits in the pitch");
        let mut back = vec![0_u8; rows.len()];
        ok!(hipMemcpy2D(start, pitch, host(&rows), WIDTH, WIDTH, 6, hipMemcpyHostToDevice));
        ok!(hipMemcpy2D(host_mut(&mut back), WIDTH, start, pitch, WIDTH, 6, hipMemcpyDeviceToHost));
        check_eq!(back, rows, "the memory holds every row");
        ok!(hipFree(start));
    };
    let (start, pitch) = out!(|start, pitch| hipMallocPitch(start, pitch, WIDTH, 6));
    holds_rows(start, pitch);
    let (start, pitch) = out!(|start, pitch| hipMemAllocPitch(start, pitch, WIDTH, 6, 4));
    holds_rows(start, pitch);
    let volume = out!(|volume: hipPitchedPtr| hipMalloc3D(volume, extent(WIDTH, 3, 2)));
    check_eq!((volume.xsize, volume.ysize), (WIDTH, 3), "the volume has its extent");
    holds_rows(volume.ptr, volume.pitch);
    expect!(hipErrorInvalidValue, hipMemAllocPitch(sink(), sink(), WIDTH, 6, 3));
}

fn freed_wrongly() {
    expect!(hipErrorInvalidValue, hipFree(host_mut(&mut [0])));
    let memory = DeviceBuffer::<u8>::new(256).release();
    ok!(hipFree(memory));
    expect!(hipErrorInvalidValue, hipFree(memory));
    expect!(hipErrorInvalidValue, hipHostFree(DeviceBuffer::<u8>::new(256).release()));
    call!(hipFree(HostBuffer::pinned(&[0]).release()));
    expect!(
        hipErrorInvalidValue,
        hipFree(DeviceBuffer::<u8>::new(256).release().wrapping_byte_add(16))
    );
}

/// Whether `hipFree` returns only after a slow kernel that has nothing to do with the memory.
fn free_waits(allocate: impl FnOnce(hipStream_t) -> *mut c_void) -> bool {
    let delay = Kernel::register("delay", c"delay");
    let rate = attribute(hipDeviceAttributeWallClockRate, 0).cast_unsigned();
    let [owner, busy] = [hipStreamNonBlocking; 2].map(Stream::with_flags);
    let memory = allocate(owner.0);
    owner.synchronize();
    delay.launch(1, 1, busy.0, &args![2000_u32, rate]);
    ok!(hipFree(memory));
    let waited = call!(hipStreamQuery(busy.0)) == hipSuccess;
    busy.synchronize();
    waited
}
