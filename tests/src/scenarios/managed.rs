//! Memory that the host and the device share, and hints about where to keep it.

use crate::prelude::*;

const BYTES: usize = 4096;

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::ManagedMemory);
}

fn all(area: &mut Area) {
    area.case("is_shared_with_kernels", is_shared_with_kernels);
    area.case("remembers_advice", remembers_advice);
    area.case("remembers_its_prefetch", remembers_its_prefetch);
    area.case("takes_locations", takes_locations).needs(&["hipMemAdvise_v2"]);
    area.case("turns_coarse_grained", turns_coarse_grained);
    area.case("hints_outside_it", hints_outside_it);
    area.case("variable", variable);
    area.case("prefetches_a_batch", prefetches_a_batch).needs(&["hipMemPrefetchBatchAsync"]);
    area.case("discards_a_batch", discards_a_batch).needs(&["hipMemDiscardBatchAsync"]);
}

fn page() -> HostBuffer<i32> {
    HostBuffer::managed(&[1; BYTES / 4])
}

#[track_caller]
fn range_attribute(memory: &HostBuffer<i32>, attribute: hipMemRangeAttribute) -> i32 {
    out!(|value: i32| hipMemRangeGetAttribute(value.cast(), 4, attribute, memory.ptr(), BYTES))
}

fn is_shared_with_kernels() {
    let count = Kernel::register("launch", c"count_threads");
    let (stream, memory) = (Stream::create(), page());
    expect!(hipSuccess, hipStreamAttachMemAsync(stream.0, memory.ptr(), 0, hipMemAttachSingle));
    count.launch(1, 4, stream.0, &args![memory.ptr(), 10]);
    stream.synchronize();
    check_eq!(memory[0], 41, "each side sees what the other wrote");
    call!(hipStreamAttachMemAsync(stream.0, memory.ptr(), 4, hipMemAttachGlobal));
    call!(hipStreamAttachMemAsync(NULL_STREAM, memory.ptr(), 0, hipMemAttachSingle));
}

fn remembers_advice() {
    let memory = page();
    let advise = |advice| ok!(hipMemAdvise(memory.ptr(), BYTES, advice, 0));
    let mut asked = [
        hipMemRangeAttributeReadMostly,
        hipMemRangeAttributePreferredLocation,
        hipMemRangeAttributeAccessedBy,
    ];
    [hipMemAdviseSetReadMostly, hipMemAdviseSetPreferredLocation, hipMemAdviseSetAccessedBy]
        .into_iter()
        .for_each(advise);
    check_eq!(
        asked.map(|asked| range_attribute(&memory, asked)),
        [1, 0, 0],
        "the advice reads back"
    );

    [hipMemAdviseUnsetReadMostly, hipMemAdviseUnsetPreferredLocation].into_iter().for_each(advise);
    // The runtimes look at four places, whatever the count.
    let (mut answers, mut sizes) = ([7; 4], [4; 4]);
    let mut places = answers.each_mut().map(|answer| std::ptr::from_mut(answer).cast());
    let (places, sizes, asked) = (places.as_mut_ptr(), sizes.as_mut_ptr(), asked.as_mut_ptr());
    ok!(hipMemRangeGetAttributes(places, sizes, asked, 2, memory.ptr(), BYTES));
    check_eq!([answers[0], answers[1]], [0, hipInvalidDeviceId], "the advice is withdrawn");
}

/// Checks that a prefetch goes to its place and changes no data.
#[track_caller]
fn prefetches_to(place: i32, prefetch: impl FnOnce(*mut c_void, hipStream_t) -> hipError_t) {
    let (stream, memory) = (Stream::create(), page());
    check_eq!(prefetch(memory.ptr(), stream.0), hipSuccess, "the prefetch is accepted");
    stream.synchronize();
    let last = range_attribute(&memory, hipMemRangeAttributeLastPrefetchLocation);
    check_eq!((last, memory[0]), (place, 1), "the memory moves, with its contents");
}

fn remembers_its_prefetch() {
    for place in [0, hipCpuDeviceId] {
        prefetches_to(place, |start, stream| {
            call!(hipMemPrefetchAsync(start, BYTES, place, stream))
        });
    }
}

fn takes_locations() {
    let memory = page();
    ok!(hipMemAdvise_v2(memory.ptr(), BYTES, hipMemAdviseSetPreferredLocation, on_device(0)));
    check_eq!(
        range_attribute(&memory, hipMemRangeAttributePreferredLocation),
        0,
        "the advice reads back"
    );
    prefetches_to(0, |start, stream| {
        call!(hipMemPrefetchAsync_v2(start, BYTES, on_device(0), 0, stream))
    });
}

fn turns_coarse_grained() {
    let memory = page();
    let mode = || {
        hipMemRangeCoherencyMode(range_attribute(&memory, hipMemRangeAttributeCoherencyMode) as u32)
    };
    check_eq!(mode(), hipMemRangeCoherencyModeFineGrain, "it starts fine-grained");
    ok!(hipMemAdvise(memory.ptr(), BYTES, hipMemAdviseSetCoarseGrain, 0));
    check_eq!(mode(), hipMemRangeCoherencyModeCoarseGrain, "the advice changes that");
}

fn hints_outside_it() {
    let (memory, device) = (page(), DeviceBuffer::<u8>::new(BYTES));
    expect!(hipErrorInvalidValue, hipMemAdvise(memory.at(1), BYTES, hipMemAdviseSetReadMostly, 0));
    expect!(hipErrorInvalidValue, hipMemPrefetchAsync(memory.at(1), BYTES, 0, NULL_STREAM));
    call!(hipMemAdvise(device.ptr(), BYTES, hipMemAdviseSetReadMostly, 0));
    call!(hipMemRangeGetAttribute(
        sink::<i32>().cast(),
        4,
        hipMemRangeAttributeReadMostly,
        device.ptr(),
        BYTES
    ));
}

/// A `__managed__` variable is a pointer on the host, which the runtime sets.
fn variable() {
    let program = Program::register("managed");
    let (double, pointer) = (program.kernel(c"double_count"), sink::<*mut i32>());
    let (initial, name) = (host(&[5]), c"shared_count".as_ptr());
    call!(__hipRegisterManagedVar(program.0, pointer.cast(), initial, name, 4, 4));
    double.launch(1, 1, NULL_STREAM, &args![]);
    ok!(hipDeviceSynchronize());
    // SAFETY: the runtime has set the pointer by the first launch, and the device is idle.
    check_eq!(unsafe { **pointer }, 10, "the host sees the initial value, doubled");
}

fn prefetches_a_batch() {
    let (stream, memory) = (Stream::create(), page());
    let (ranges, sizes, place) =
        (&mut memory.ptr(), &mut { BYTES }, &mut Pool::properties().location);
    call!(hipMemPrefetchBatchAsync(ranges, sizes, 1, place, &mut 0, 1, 0, stream.0));
    stream.synchronize();
    check_eq!(memory[0], 1, "the data stays");
}

/// A device that cannot reach pageable memory may refuse these.
fn discards_a_batch() {
    let (stream, memory) = (Stream::create(), page());
    let (ranges, sizes, place) =
        (&mut memory.ptr(), &mut { BYTES }, &mut Pool::properties().location);
    let results = [
        call!(hipMemDiscardBatchAsync(ranges, sizes, 1, 0, stream.0)),
        call!(hipDrvMemDiscardBatchAsync(ranges, sizes, 1, 0, stream.0)),
        call!(hipMemDiscardAndPrefetchBatchAsync(ranges, sizes, 1, place, &mut 0, 1, 0, stream.0)),
        call!(hipDrvMemDiscardAndPrefetchBatchAsync(
            ranges, sizes, 1, place, &mut 0, 1, 0, stream.0
        )),
    ];
    check_eq!(results, [results[0]; 4], "each form gives the same result");
    stream.synchronize();
}
