//! Addresses and physical memory, managed apart.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::VirtualMemory);
}

fn all(area: &mut Area) {
    area.case("has_a_granularity", has_a_granularity);
    area.case("mapping_describes_itself", mapping_describes_itself);
    area.case("data_moves_with_its_memory", data_moves_with_its_memory)
        .deviates(until(6, 1), "it maps only a whole reservation");
    area.case("neighbours_form_one_range", neighbours_form_one_range)
        .deviates(until(6, 1), "it maps only a whole reservation");
    area.case("handle_is_found_by_address", handle_is_found_by_address);
    area.case("address_with_no_memory", address_with_no_memory);
    area.case("read_only_mapping", read_only_mapping);
    area.case("sizes_and_alignments", sizes_and_alignments)
        .deviates(until(6, 4), "it takes a bad size or alignment for a lack of memory");
    area.case("other_kinds_of_memory", other_kinds_of_memory);
    area.case("sparse_array", || _ = call!(hipMemMapArrayAsync(sink(), 1, NULL_STREAM)));
}

#[track_caller]
fn rights(mapping: &Mapping) -> hipMemAccessFlags {
    hipMemAccessFlags(out!(|flags| hipMemGetAccess(flags, &on_device(0), mapping.0)) as u32)
}

fn has_a_granularity() {
    for kind in [hipMemAllocationGranularityMinimum, hipMemAllocationGranularityRecommended] {
        let bytes =
            out!(|bytes| hipMemGetAllocationGranularity(bytes, &Physical::properties(), kind));
        check!(GRANULE.is_multiple_of(bytes), "2 MiB is a multiple of the granularity");
    }
}

fn mapping_describes_itself() {
    let (memory, range) = (Physical::create(), Reservation::new(1));
    let found = out!(|found: hipMemAllocationProp| hipMemGetAllocationPropertiesFromHandle(
        found, memory.0
    ));
    check_eq!(found.location, on_device(0), "the memory has its properties");
    let mapping = range.map(0, &memory);
    check_eq!(rights(&mapping), hipMemAccessFlagsProtReadWrite, "the access reads back");
    check_eq!(pointer_attributes(mapping.0).type_, hipMemoryTypeDevice, "it is device memory");
}

fn data_moves_with_its_memory() {
    let fill = Kernel::register("basic", c"fill");
    let (memory, range) = (Physical::create(), Reservation::new(2));
    let first = range.map(0, &memory);
    fill.launch(1, 4, NULL_STREAM, &args![first.0, 7]);
    ok!(hipDeviceSynchronize());
    drop(first);
    let second = range.map(1, &memory);
    check_eq!(download::<i32>(second.0, 4), [7; 4], "the data appears at the new address");
}

fn neighbours_form_one_range() {
    let (memory, range) = ([Physical::create(), Physical::create()], Reservation::new(2));
    let _mappings = [0, 1].map(|granule| range.map(granule, &memory[granule]));
    let seam = range.at(1).wrapping_byte_sub(4);
    expect!(hipSuccess, hipMemcpy(seam, host(&[1, 2]), 8, hipMemcpyHostToDevice));
    check_eq!(download::<i32>(range.at(1), 1), [2], "a copy crosses into the second mapping");
}

fn handle_is_found_by_address() {
    let (memory, range) = (Physical::create(), Reservation::new(1));
    let mapping = range.map(0, &memory);
    let found = out!(|found| hipMemRetainAllocationHandle(found, mapping.0));
    check_eq!(found, memory.0, "the address leads to the handle");
    drop(mapping);
    refused!(hipMemRetainAllocationHandle(sink(), range.at(0)));
}

fn read_only_mapping() {
    let (memory, range) = (Physical::create(), Reservation::new(1));
    let mapping = range.map(0, &memory);
    ok!(hipMemcpy(mapping.0, host(&[7]), 4, hipMemcpyHostToDevice));
    // An upload from pageable memory may return before its bytes have arrived.
    ok!(hipDeviceSynchronize());
    expect!(
        hipSuccess,
        hipMemSetAccess(mapping.0, GRANULE, &access(0, hipMemAccessFlagsProtRead), 1)
    );
    check_eq!(rights(&mapping), hipMemAccessFlagsProtRead, "the access reads back");
    check_eq!(download::<i32>(mapping.0, 1), [7], "the memory can still be read");
}

fn sizes_and_alignments() {
    expect!(hipErrorInvalidValue, hipMemCreate(sink(), GRANULE + 1, &Physical::properties(), 0));
    expect!(hipErrorInvalidValue, hipMemAddressReserve(sink(), GRANULE + 1, 0, null_mut(), 0));
    expect!(
        hipErrorInvalidValue,
        hipMemAddressReserve(sink(), GRANULE, 3 * GRANULE, null_mut(), 0)
    );
    expect!(hipSuccess, hipMemAddressReserve(sink(), GRANULE, 2, null_mut(), 0));
}

/// Later releases added these, so the snapshot alone tells.
fn other_kinds_of_memory() {
    let plain = Physical::properties();
    let location = hipMemLocation { type_: hipMemLocationTypeHost, id: 0 };
    call!(hipMemCreate(sink(), GRANULE, &hipMemAllocationProp { location, ..plain }, 0));
    let type_ = hipMemAllocationTypeUncached;
    call!(hipMemCreate(sink(), GRANULE, &hipMemAllocationProp { type_, ..plain }, 0));
}

/// Little is promised of a bare reservation, so the snapshot alone tells.
fn address_with_no_memory() {
    let range = Reservation::new(1);
    call!(hipMemGetAddressRange(sink(), sink(), range.at(0)));
    call!(hipMemGetAccess(sink(), &on_device(0), range.at(0)));
}
