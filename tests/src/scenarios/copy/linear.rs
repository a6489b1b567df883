//! Copies in one dimension.

use crate::prelude::*;

const VALUES: [i32; 4] = [1, 2, 3, 4];
const BYTES: usize = size_of_val(&VALUES);

pub(super) fn cases(area: &mut Area) {
    area.case("in_each_direction", in_each_direction);
    area.case("in_each_direction_by_the_driver", by_the_driver);
    area.case("in_each_direction_on_a_stream", on_a_stream);
    area.case("large_and_unaligned", large_and_unaligned);
    area.case("of_nothing", of_nothing);
    area.case("past_the_end", past_the_end);
    area.case("with_the_wrong_direction", with_the_wrong_direction);
    area.case("without_compute_units", without_compute_units);
    area.case("batch", batch).needs(&["hipMemcpyBatchAsync"]);
}

fn buffers() -> [DeviceBuffer<i32>; 2] {
    [(); 2].map(|()| DeviceBuffer::zeroed(VALUES.len()))
}

fn in_each_direction() {
    let named = [
        hipMemcpyHostToDevice,
        hipMemcpyDeviceToDevice,
        hipMemcpyDeviceToHost,
        hipMemcpyHostToHost,
    ];
    for [up, across, down, within] in [named, [hipMemcpyDefault; 4]] {
        let ([first, second], mut back, mut last) = (buffers(), [0; 4], [0; 4]);
        ok!(hipMemcpy(first.ptr(), host(&VALUES), BYTES, up));
        ok!(hipMemcpy(second.ptr(), first.ptr(), BYTES, across));
        ok!(hipMemcpy(host_mut(&mut back), second.ptr(), BYTES, down));
        ok!(hipMemcpy(host_mut(&mut last), host(&back), BYTES, within));
        check_eq!(last, VALUES, "the values come back");
    }
}

fn by_the_driver() {
    let ([first, second], mut back) = (buffers(), [0; 4]);
    ok!(hipMemcpyHtoD(first.ptr(), host(&VALUES), BYTES));
    ok!(hipMemcpyDtoD(second.ptr(), first.ptr(), BYTES));
    ok!(hipMemcpyDtoH(host_mut(&mut back), second.ptr(), BYTES));
    check_eq!(back, VALUES, "the values come back");

    let (stream, from, to) =
        (Stream::create(), HostBuffer::pinned(&[5; 4]), HostBuffer::pinned(&[0; 4]));
    ok!(hipMemcpyHtoDAsync(first.ptr(), from.ptr(), BYTES, stream.0));
    ok!(hipMemcpyDtoDAsync(second.ptr(), first.ptr(), BYTES, stream.0));
    ok!(hipMemcpyDtoHAsync(to.ptr(), second.ptr(), BYTES, stream.0));
    stream.synchronize();
    check_eq!(to.to_vec(), [5; 4], "the values come back on a stream");
}

fn on_a_stream() {
    let journal = Journal::create();
    let (stream, [first, second]) = (Stream::create(), buffers());
    let (from, to) = (HostBuffer::pinned(&VALUES), HostBuffer::pinned(&[0; 4]));
    let gate = journal.hold(stream.0);
    ok!(hipMemcpyAsync(first.ptr(), from.ptr(), BYTES, hipMemcpyHostToDevice, stream.0));
    ok!(hipMemcpyAsync(second.ptr(), first.ptr(), BYTES, hipMemcpyDeviceToDevice, stream.0));
    ok!(hipMemcpyAsync(to.ptr(), second.ptr(), BYTES, hipMemcpyDeviceToHost, stream.0));
    check_eq!(to.to_vec(), [0; 4], "copies of pinned memory wait their turn");
    gate.open();
    stream.synchronize();
    check_eq!(to.to_vec(), VALUES, "the values come back");

    let mut back = [0; 4];
    ok!(hipMemcpyWithStream(
        host_mut(&mut back),
        second.ptr(),
        BYTES,
        hipMemcpyDeviceToHost,
        stream.0
    ));
    check_eq!(back, VALUES, "hipMemcpyWithStream is done when it returns");
}

/// Runtimes stage, pin or copy by kernel according to the size.
fn large_and_unaligned() {
    for bytes in [16_385, (1 << 20) + 3] {
        let (values, memory) = (numbered(bytes), DeviceBuffer::<u8>::new(bytes + 1));
        ok!(hipMemcpy(memory.at(1), host(&values), bytes, hipMemcpyHostToDevice));
        check_eq!(download::<u8>(memory.at(1), bytes), values, "{bytes} bytes come back");
    }
}

fn of_nothing() {
    let memory = DeviceBuffer::from_slice(&VALUES);
    expect!(hipSuccess, hipMemcpy(null_mut(), null(), 0, hipMemcpyHostToDevice));
    expect!(hipSuccess, hipMemcpyAsync(null_mut(), null(), 0, hipMemcpyDeviceToHost, NULL_STREAM));
    expect!(hipSuccess, hipMemcpy(memory.ptr(), memory.ptr(), BYTES, hipMemcpyDeviceToDevice));
    check_eq!(memory.read(), VALUES, "a copy onto itself changes nothing");
}

fn past_the_end() {
    let (memory, mut back) = (DeviceBuffer::<i32>::zeroed(4), [0; 4]);
    expect!(
        hipErrorInvalidValue,
        hipMemcpy(memory.at(1), host(&VALUES), BYTES, hipMemcpyHostToDevice)
    );
    expect!(
        hipErrorInvalidValue,
        hipMemcpy(host_mut(&mut back), memory.at(1), BYTES, hipMemcpyDeviceToHost)
    );
    check_eq!(memory.read(), [0; 4], "a refused copy moves nothing");
}

/// The documentation leaves this open, and programs do it by mistake.
fn with_the_wrong_direction() {
    let ([first, second], mut back) = (buffers(), [0; 4]);
    call!(hipMemcpy(first.ptr(), host(&VALUES), BYTES, hipMemcpyDeviceToHost));
    call!(hipMemcpy(second.ptr(), first.ptr(), BYTES, hipMemcpyHostToDevice));
    call!(hipMemcpy(host_mut(&mut back), second.ptr(), BYTES, hipMemcpyHostToDevice));
    call!(hipMemcpy(host_mut(&mut back), host(&VALUES), BYTES, hipMemcpyDeviceToDevice));
    call!(hipMemcpyDtoD(second.ptr(), host(&VALUES).cast_mut(), BYTES));
    call!(hipMemcpyHtoD(second.ptr(), first.ptr(), BYTES));
    call!(hipMemcpyDtoH(second.ptr(), first.ptr(), BYTES));
}

fn without_compute_units() {
    let (from, to) = (DeviceBuffer::from_slice(&VALUES), DeviceBuffer::<i32>::zeroed(4));
    expect!(hipSuccess, hipMemcpy(to.ptr(), from.ptr(), BYTES, hipMemcpyDeviceToDeviceNoCU));
    check_eq!(to.read(), VALUES, "the values arrive");
}

fn batch() {
    let (stream, from, to) =
        (Stream::create(), DeviceBuffer::from_slice(&VALUES), DeviceBuffer::<i32>::zeroed(4));
    let (mut targets, mut sources, mut sizes) =
        ([to.at(0), to.at(3)], [from.at(2), from.at(0)], [8, 4]);
    let (targets, sources, sizes) =
        (targets.as_mut_ptr(), sources.as_mut_ptr(), sizes.as_mut_ptr());
    let mut order =
        hipMemcpyAttributes { srcAccessOrder: hipMemcpySrcAccessOrderStream, ..Default::default() };
    call!(hipMemcpyBatchAsync(targets, sources, sizes, 2, &mut order, &mut 0, 1, sink(), stream.0));
    call!(hipMemcpyBatchAsync(
        targets,
        sources,
        sizes,
        2,
        null_mut(),
        null_mut(),
        0,
        sink(),
        stream.0
    ));
    check_eq!(to.read(), [3, 4, 0, 1], "the batch makes both copies");
}
