//! Memory that is allocated and freed in a stream's order.

use crate::prelude::*;

const BYTES: usize = 1 << 20;

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::MemoryPools);
}

fn all(area: &mut Area) {
    area.case("memory_holds_data", memory_holds_data);
    area.case("counts_and_trims_its_memory", counts_and_trims_its_memory);
    area.case("keeps_its_switches", keeps_its_switches);
    area.case("becomes_the_current_one", becomes_the_current_one);
    area.case("is_chosen_by_location", is_chosen_by_location).needs(&["hipMemSetMemPool"]);
    area.case("default_cannot_be_destroyed", || {
        expect!(hipErrorInvalidValue, hipMemPoolDestroy(default_pool()));
    })
    .deviates(until(6, 1), "it destroys the pool");
    area.case("free_of_null", || {
        expect!(hipSuccess, hipFreeAsync(null_mut(), Stream::create().0));
    })
    .deviates(until(6, 4), "unlike hipFree, it refuses null");
    area.case("free_of_other_memory", free_of_other_memory);
    area.case("sizes_at_the_limits", sizes_at_the_limits)
        .deviates(until(6, 1), "hipMallocFromPoolAsync reports success when it has no memory");
    area.case("has_a_maximum_size", has_a_maximum_size)
        .skip(until(5, 7), "its properties have no such member")
        .deviates(until(6, 1), "it ignores the property");
    area.case("keeps_a_block_that_another_stream_uses", keeps_a_block_that_another_stream_uses)
        .about("hipMallocAsync")
        .deviates(ROCM, "it hands the block out again to the stream that first had it");
    area.case("grants_access_to_a_peer", grants_access_to_a_peer)
        .gpus(2)
        .uses(Feature::PeerAccess)
        .deviates(since(6, 3), "access cannot be taken back")
        .deviates(until(6, 1), "it lets the pool's own device lose access");
}

fn default_pool() -> hipMemPool_t {
    out!(|pool| hipDeviceGetDefaultMemPool(pool, 0))
}

fn is_chosen_by_location() {
    let (pool, mut place) = (Pool::create(), Pool::properties().location);
    let (place, kind) = (&raw mut place, hipMemAllocationTypePinned);
    let current = || out!(|pool| hipMemGetMemPool(pool, place, kind));
    check_eq!(current(), default_pool(), "a device starts with its default pool");
    ok!(hipMemSetMemPool(place, kind, pool.0));
    check_eq!(current(), pool.0, "the choice reads back");
    check_eq!(out!(|pool| hipDeviceGetMemPool(pool, 0)), pool.0, "it is the device's pool");
}

fn memory_holds_data() {
    let (fill, stream) = (Kernel::register("basic", c"fill"), Stream::create());
    let memory = out!(|memory| hipMallocAsync(memory, 16, stream.0));
    fill.launch(1, 4, stream.0, &args![memory, 7]);
    check_eq!(download::<i32>(memory, 4), [7; 4], "a kernel can use the memory at once");
    check_eq!(pointer_attributes(memory).type_, hipMemoryTypeDevice, "it is device memory");
    ok!(hipFreeAsync(memory, stream.0));
    stream.synchronize();
}

fn counts_and_trims_its_memory() {
    let (pool, stream) = (Pool::create(), Stream::create());
    let set = |attribute, mut bytes: u64| {
        call!(hipMemPoolSetAttribute(pool.0, attribute, (&raw mut bytes).cast()))
    };
    set(hipMemPoolAttrReleaseThreshold, u64::MAX);
    check_eq!(pool.bytes(hipMemPoolAttrReleaseThreshold), u64::MAX, "the threshold reads back");
    let memory = pool.allocate(BYTES, stream.0);
    stream.synchronize();
    check_eq!(pool.bytes(hipMemPoolAttrUsedMemCurrent), BYTES as u64, "the memory is in use");

    ok!(hipFreeAsync(memory, stream.0));
    stream.synchronize();
    check_eq!(pool.bytes(hipMemPoolAttrUsedMemCurrent), 0, "it is no longer in use");
    check_eq!(pool.bytes(hipMemPoolAttrUsedMemHigh), BYTES as u64, "the peak is remembered");
    check!(pool.bytes(hipMemPoolAttrReservedMemCurrent) >= BYTES as u64, "the pool keeps it");
    ok!(hipMemPoolTrimTo(pool.0, 0));
    check_eq!(pool.bytes(hipMemPoolAttrReservedMemCurrent), 0, "trimming gives it back");
    check_eq!(
        set(hipMemPoolAttrUsedMemHigh, 1),
        hipErrorInvalidValue,
        "the peak can only be reset"
    );
    set(hipMemPoolAttrUsedMemHigh, 0);
    check_eq!(pool.bytes(hipMemPoolAttrUsedMemHigh), 0, "the peak is reset");
}

fn keeps_its_switches() {
    let pool = Pool::create();
    for switch in [
        hipMemPoolReuseFollowEventDependencies,
        hipMemPoolReuseAllowOpportunistic,
        hipMemPoolReuseAllowInternalDependencies,
    ] {
        let state = || out!(|state: i32| hipMemPoolGetAttribute(pool.0, switch, state.cast()));
        check_eq!(state(), 1, "{switch:?} starts on");
        ok!(hipMemPoolSetAttribute(pool.0, switch, host_mut(&mut [0])));
        check_eq!(state(), 0, "{switch:?} can be turned off");
    }
}

fn becomes_the_current_one() {
    let current = || out!(|pool| hipDeviceGetMemPool(pool, 0));
    let (default, stream, pool) = (default_pool(), Stream::create(), Pool::create());
    check_eq!(current(), default, "the default pool is current at first");
    ok!(hipDeviceSetMemPool(0, pool.0));
    let memory = out!(|memory| hipMallocAsync(memory, BYTES, stream.0));
    check_eq!(pool.bytes(hipMemPoolAttrUsedMemCurrent), BYTES as u64, "hipMallocAsync uses it");
    ok!(hipFreeAsync(memory, stream.0));
    stream.synchronize();
    drop(pool);
    check_eq!(current(), default, "destroying it brings back the default");
}

fn free_of_other_memory() {
    let stream = Stream::create();
    expect!(hipSuccess, hipFreeAsync(DeviceBuffer::<u8>::new(256).release(), stream.0));
    stream.synchronize();
}

fn sizes_at_the_limits() {
    let (pool, stream) = (Pool::create(), Stream::create());
    check!(pool.allocate(0, stream.0).is_null(), "size zero gives no memory");
    expect!(hipErrorOutOfMemory, hipMallocAsync(sink(), 1 << 50, stream.0));
    expect!(hipErrorOutOfMemory, hipMallocFromPoolAsync(sink(), 1 << 50, pool.0, stream.0));
}

fn has_a_maximum_size() {
    let properties = hipMemPoolProps { maxSize: 32 * BYTES, ..Pool::properties() };
    let (pool, stream) = (Pool::with_properties(&properties), Stream::create());
    expect!(hipErrorOutOfMemory, hipMallocFromPoolAsync(sink(), 64 * BYTES, pool.0, stream.0));
    ok!(hipFreeAsync(pool.allocate(BYTES, stream.0), stream.0));
    stream.synchronize();
}

/// A block is allocated on one stream, and freed on a second that has yet to read it.
fn keeps_a_block_that_another_stream_uses() {
    let journal = Journal::create();
    let [first, second] = [(); 2].map(|()| Stream::with_flags(hipStreamNonBlocking));
    let seen = DeviceBuffer::<u8>::zeroed(4);
    let filled = |value| {
        let block = out!(|block| hipMallocAsync(block, 256, first.0));
        ok!(hipMemsetAsync(block, value, 256, first.0));
        first.synchronize();
        block
    };
    let block = filled(1);
    let gate = journal.hold(second.0);
    ok!(hipMemcpyAsync(seen.ptr(), block, 4, hipMemcpyDeviceToDevice, second.0));
    ok!(hipFreeAsync(block, second.0));
    check!(filled(2) != block, "the block is not handed out before its free has run");
    gate.open();
    second.synchronize();
    check_eq!(seen.read(), [1; 4], "the copy reads what the block held");
}

fn grants_access_to_a_peer() {
    let pool = Pool::create();
    let rights = |device| out!(|flags| hipMemPoolGetAccess(flags, pool.0, &mut on_device(device)));
    check_eq!(
        [0, 1].map(rights),
        [hipMemAccessFlagsProtReadWrite, hipMemAccessFlagsProtNone],
        "it starts private"
    );
    ok!(hipMemPoolSetAccess(pool.0, &access(1, hipMemAccessFlagsProtReadWrite), 1));
    check_eq!(rights(1), hipMemAccessFlagsProtReadWrite, "the peer gains access");
    expect!(hipSuccess, hipMemPoolSetAccess(pool.0, &access(1, hipMemAccessFlagsProtNone), 1));
    check_eq!(rights(1), hipMemAccessFlagsProtNone, "the peer loses it again");
    refused!(hipMemPoolSetAccess(pool.0, &access(0, hipMemAccessFlagsProtNone), 1));
}
