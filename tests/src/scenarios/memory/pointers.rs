//! What HIP knows about an address.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("attributes_of_each_kind", attributes_of_each_kind);
    area.case("attributes_of_ordinary_memory", attributes_of_ordinary_memory)
        .deviates(until(5, 7), "it refuses an address that it does not know");
    area.case("attributes_of_null", || {
        call!(hipPointerGetAttributes(sink(), null()));
        call!(hipPointerGetAttributes(null_mut(), DeviceBuffer::<u8>::new(4).ptr()));
    });
    area.case("attributes_of_freed_memory", attributes_of_freed_memory);
    area.case("attributes_one_at_a_time", attributes_one_at_a_time);
    area.case("attribute_of_ordinary_memory", || {
        let (kind, mut memory) = (HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, [0_u8; 256]);
        refused!(hipPointerGetAttribute(sink::<u32>().cast(), kind, host_mut(&mut memory)));
    })
    .deviates(since(7, 14), "it answers that the memory is unregistered");
    area.case("attributes_several_at_once", attributes_several_at_once);
    area.case("attribute_is_set", attribute_is_set)
        .deviates(until(6, 1), "it always reads back as 1");
}

fn attributes_of_each_kind() {
    let pinned = HostBuffer::pinned(&[0; 4]);
    let found = pointer_attributes(pinned.at(1));
    check_eq!((found.type_, found.hostPointer), (hipMemoryTypeHost, pinned.at(1)), "it is pinned");

    let device = DeviceBuffer::<i32>::new(4);
    let found = pointer_attributes(device.at(1));
    check_eq!(
        (found.type_, found.devicePointer),
        (hipMemoryTypeDevice, device.at(1)),
        "it is device memory"
    );

    let managed = HostBuffer::managed(&[0; 4]);
    let found = pointer_attributes(managed.at(1));
    check_eq!((found.type_, found.isManaged), (hipMemoryTypeManaged, 1), "it is managed");
}

fn attributes_of_ordinary_memory() {
    let mut found = hipPointerAttribute_t { type_: hipMemoryTypeArray, ..Default::default() };
    expect!(hipSuccess, hipPointerGetAttributes(&mut found, host(&[0])));
    check_eq!(found.type_, hipMemoryTypeUnregistered, "the memory is unregistered");
}

fn attributes_of_freed_memory() {
    let memory = DeviceBuffer::<u8>::new(256).release();
    ok!(hipFree(memory));
    call!(hipPointerGetAttributes(sink(), memory));
}

/// Each answer fits in eight bytes.
fn ask(attribute: hipPointer_attribute, address: *mut c_void) -> usize {
    let mut answer = 0_usize;
    call!(hipPointerGetAttribute((&raw mut answer).cast(), attribute, address));
    answer
}

fn attributes_one_at_a_time() {
    let (device, pinned) = (DeviceBuffer::<u8>::new(1000), HostBuffer::pinned(&[0_u8; 1000]));
    for start in [device.ptr(), pinned.ptr()] {
        let inside = start.wrapping_byte_add(10);
        let range = [HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, HIP_POINTER_ATTRIBUTE_RANGE_SIZE];
        check_eq!(range.map(|part| ask(part, inside)), [start.addr(), 1000], "the range is found");
        for attribute in [
            HIP_POINTER_ATTRIBUTE_CONTEXT,
            HIP_POINTER_ATTRIBUTE_MEMORY_TYPE,
            HIP_POINTER_ATTRIBUTE_DEVICE_POINTER,
            HIP_POINTER_ATTRIBUTE_HOST_POINTER,
            HIP_POINTER_ATTRIBUTE_BUFFER_ID,
            HIP_POINTER_ATTRIBUTE_IS_MANAGED,
            HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE,
            HIP_POINTER_ATTRIBUTE_MAPPED,
            HIP_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
            HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS,
            HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        ] {
            ask(attribute, inside);
        }
    }
}

fn attributes_several_at_once() {
    let memory = DeviceBuffer::<u8>::new(1000);
    let mut asked = [HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, HIP_POINTER_ATTRIBUTE_RANGE_SIZE];
    let mut answers = [0_usize; 2];
    let mut places = answers.each_mut().map(|answer| std::ptr::from_mut(answer).cast());
    ok!(hipDrvPointerGetAttributes(2, asked.as_mut_ptr(), places.as_mut_ptr(), memory.at(10)));
    check_eq!(answers, [memory.ptr().addr(), 1000], "the range is found");
}

fn attribute_is_set() {
    let (memory, synchronous) = (DeviceBuffer::<u8>::new(4), HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    for wanted in [1_u32, 0] {
        ok!(hipPointerSetAttribute(host(&[wanted]), synchronous, memory.ptr()));
        check_eq!(ask(synchronous, memory.ptr()), wanted as usize, "{wanted} reads back");
    }
}
