//! Handles for other processes.

use std::ptr::without_provenance_mut;

use crate::prelude::*;

const DESCRIPTOR: hipMemAllocationHandleType = hipMemHandleTypePosixFileDescriptor;

pub(super) fn cases(area: &mut Area) {
    area.case("export_memory", export_memory);
    area.case("export_event", export_event);
    area.case("open_own_memory", open_own_memory);
    area.case("open_own_event", open_own_event);
    area.two_processes("share_memory", lend_memory, borrow_memory);
    area.two_processes("share_an_event", lend_an_event, wait_for_a_borrowed_event);
    area.case("export_a_range", export_a_range).needs(&["hipMemGetHandleForAddressRange"]);
    area.case("export_physical_memory", || _ = export_physical_memory())
        .uses(Feature::VirtualMemory)
        .deviates(until(6, 1), "it has no shareable physical memory");
    area.case("import_physical_memory", import_physical_memory)
        .uses(Feature::VirtualMemory)
        .deviates(until(6, 1), "it has no shareable physical memory")
        .deviates(since(6, 3).until(7, 0), "it takes the descriptor for the address of one");
    area.case("export_a_pool", || _ = export_a_pool()).uses(Feature::MemoryPools);
    area.case("import_a_pool", import_a_pool).uses(Feature::MemoryPools);
}

fn shareable_event() -> Event {
    Event::with_flags(hipEventInterprocess | hipEventDisableTiming)
}

/// A file descriptor as the import functions take it.
fn as_handle(descriptor: i32) -> *mut c_void {
    without_provenance_mut(descriptor as usize)
}

/// The one flag of `hipIpcOpenMemHandle`, which is 0 in HIP 5 and 1 later.
fn lazy_peer_access() -> u32 {
    native_flag("hipIpcOpenMemHandle", "flags", "hipIpcMemLazyEnablePeerAccess")
}

fn export_memory() {
    let memory = DeviceBuffer::<u8>::new(4096);
    expect!(hipSuccess, hipIpcGetMemHandle(sink(), memory.ptr()));
    expect!(hipSuccess, hipIpcGetMemHandle(sink(), memory.at(256)));
    refused!(hipIpcGetMemHandle(sink(), host_mut(&mut [0])));
}

fn export_event() {
    let event = shareable_event();
    expect!(hipSuccess, hipIpcGetEventHandle(sink(), event.0));
    event.record(NULL_STREAM);
    event.synchronize();
    refused!(hipIpcGetEventHandle(sink(), Event::create().0));
}

fn open_own_memory() {
    let memory = DeviceBuffer::<u8>::new(4096);
    let handle = out!(|handle| hipIpcGetMemHandle(handle, memory.ptr()));
    refused!(hipIpcOpenMemHandle(sink(), handle, lazy_peer_access()));
    refused!(hipIpcCloseMemHandle(host_mut(&mut [0])));
}

fn open_own_event() {
    let event = shareable_event();
    let handle = out!(|handle| hipIpcGetEventHandle(handle, event.0));
    refused!(hipIpcOpenEventHandle(sink(), handle));
}

fn lend_memory(other: &mut Pipe) {
    let memory = DeviceBuffer::from_slice(&[1, 2]);
    other.send(out!(|handle: hipIpcMemHandle_t| hipIpcGetMemHandle(handle, memory.ptr())).reserved);
    other.receive::<u8>();
    check_eq!(memory.read(), [3, 2], "the other process's write arrives");
}

fn borrow_memory(other: &mut Pipe) {
    let handle = hipIpcMemHandle_t { reserved: other.receive() };
    let memory = out!(|memory| hipIpcOpenMemHandle(memory, handle, lazy_peer_access()));
    check_eq!(download::<i32>(memory, 2), [1, 2], "the memory has the other process's data");
    ok!(hipMemcpy(memory, host(&[3]), 4, hipMemcpyHostToDevice));
    ok!(hipIpcCloseMemHandle(memory));
    other.send(0_u8);
}

fn lend_an_event(other: &mut Pipe) {
    let (event, stream) = (shareable_event(), Stream::create());
    let handle = out!(|handle: hipIpcEventHandle_t| hipIpcGetEventHandle(handle, event.0));
    event.record(stream.0);
    other.send(handle.reserved);
    other.receive::<u8>();
}

fn wait_for_a_borrowed_event(other: &mut Pipe) {
    let handle = hipIpcEventHandle_t { reserved: other.receive() };
    let event = Event(out!(|event| hipIpcOpenEventHandle(event, handle)));
    event.synchronize();
    expect!(hipSuccess, hipEventQuery(event.0));
    drop(event);
    other.send(0_u8);
}

fn export_a_range() {
    let (memory, kind) = (DeviceBuffer::<u8>::new(GRANULE), hipMemRangeHandleTypeDmaBufFd);
    let descriptor =
        out!(|fd: i32| hipMemGetHandleForAddressRange(fd.cast(), memory.ptr(), GRANULE, kind, 0));
    check!(descriptor > 2, "the range has a file descriptor");
}

fn export_physical_memory() -> (Physical, i32) {
    let mut properties = Physical::properties();
    properties.u.requestedHandleType = DESCRIPTOR;
    let memory = Physical::with_properties(&properties);
    let descriptor =
        out!(|fd: i32| hipMemExportToShareableHandle(fd.cast(), memory.0, DESCRIPTOR, 0));
    check!(descriptor > 2, "the memory has a file descriptor");
    (memory, descriptor)
}

fn import_physical_memory() {
    let (memory, descriptor) = export_physical_memory();
    let imported = Physical(out!(|handle| hipMemImportFromShareableHandle(
        handle,
        as_handle(descriptor),
        DESCRIPTOR
    )));
    let range = Reservation::new(2);
    let (original, copy) = (range.map(0, &memory), range.map(1, &imported));
    ok!(hipMemcpy(original.0, host(&[7]), 4, hipMemcpyHostToDevice));
    check_eq!(download::<i32>(copy.0, 1), [7], "both handles name the same memory");
}

/// Gives the pool's descriptor, and the export of an allocation from it. Both stay alive.
fn export_a_pool() -> (i32, hipMemPoolPtrExportData) {
    let pool =
        Pool::with_properties(&hipMemPoolProps { handleTypes: DESCRIPTOR, ..Pool::properties() });
    let descriptor =
        out!(|fd: i32| hipMemPoolExportToShareableHandle(fd.cast(), pool.0, DESCRIPTOR, 0));
    let memory = pool.allocate(4096, NULL_STREAM);
    ok!(hipMemcpy(memory, host(&[7]), 4, hipMemcpyHostToDevice));
    pool.release();
    (descriptor, out!(|export| hipMemPoolExportPointer(export, memory)))
}

fn import_a_pool() {
    let (descriptor, mut export) = export_a_pool();
    let pool = out!(|pool| hipMemPoolImportFromShareableHandle(
        pool,
        as_handle(descriptor),
        DESCRIPTOR,
        0
    ));
    let memory = out!(|memory| hipMemPoolImportPointer(memory, pool, &mut export));
    check_eq!(download::<i32>(memory, 1), [7], "the import is the same memory");
}
