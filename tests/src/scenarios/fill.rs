//! Filling memory with a value.

use block::PITCH;

use crate::prelude::*;

const LINE: hipExtent = extent(16, 1, 1);
const ROWS: hipExtent = extent(16, 3, 1);
const SLICES: hipExtent = extent(16, 3, 2);

pub(super) fn cases(area: &mut Area) {
    area.case("line", line);
    area.case("rows", rows);
    area.case("rows_by_the_driver", rows_by_the_driver).needs(&["hipMemsetD2D8"]);
    area.case("whole_slices", || slices(extent(PITCH, block::ROWS, 2)));
    area.case("part_of_each_slice", || slices(SLICES)).about("hipMemset3D");
    area.case("unaligned", unaligned);
    area.case("host_memory", host_memory);
    area.case("out_of_bounds", out_of_bounds);
}

/// Checks that a call filled a corner of the block with a pattern, and clears the block.
#[track_caller]
fn filled(memory: &DeviceBuffer, corner: hipExtent, pattern: &[u8], result: hipError_t) {
    check_eq!(result, hipSuccess, "the fill is accepted");
    check_eq!(memory.take(), block::filled(corner, pattern), "it fills its part and no more");
}

fn line() {
    let (stream, memory) = (Stream::create(), block::zeroed());
    let (to, on) = (memory.ptr(), stream.0);
    filled(&memory, LINE, &[7], call!(hipMemset(to, 0x107, 16)));
    filled(&memory, LINE, &[7], call!(hipMemsetAsync(to, 7, 16, on)));
    filled(&memory, LINE, &[7], call!(hipMemsetD8(to, 7, 16)));
    filled(&memory, LINE, &[7], call!(hipMemsetD8Async(to, 7, 16, on)));
    filled(&memory, LINE, &[1, 2], call!(hipMemsetD16(to, 0x0201, 8)));
    filled(&memory, LINE, &[1, 2], call!(hipMemsetD16Async(to, 0x0201, 8, on)));
    filled(&memory, LINE, &[1, 2, 3, 4], call!(hipMemsetD32(to, 0x0403_0201, 4)));
    filled(&memory, LINE, &[1, 2, 3, 4], call!(hipMemsetD32Async(to, 0x0403_0201, 4, on)));
}

fn rows() {
    let (stream, memory) = (Stream::create(), block::zeroed());
    filled(&memory, ROWS, &[7], call!(hipMemset2D(memory.ptr(), PITCH, 7, 16, 3)));
    filled(&memory, ROWS, &[7], call!(hipMemset2DAsync(memory.ptr(), PITCH, 7, 16, 3, stream.0)));
}

/// The width counts elements.
fn rows_by_the_driver() {
    let (stream, memory) = (Stream::create(), block::zeroed());
    let (to, on, word) = (memory.ptr(), stream.0, 0x0403_0201);
    filled(&memory, ROWS, &[7], call!(hipMemsetD2D8(to, PITCH, 7, 16, 3)));
    filled(&memory, ROWS, &[7], call!(hipMemsetD2D8Async(to, PITCH, 7, 16, 3, on)));
    filled(&memory, ROWS, &[1, 2], call!(hipMemsetD2D16(to, PITCH, 0x0201, 8, 3)));
    filled(&memory, ROWS, &[1, 2], call!(hipMemsetD2D16Async(to, PITCH, 0x0201, 8, 3, on)));
    filled(&memory, ROWS, &[1, 2, 3, 4], call!(hipMemsetD2D32(to, PITCH, word, 4, 3)));
    filled(&memory, ROWS, &[1, 2, 3, 4], call!(hipMemsetD2D32Async(to, PITCH, word, 4, 3, on)));
}

fn slices(corner: hipExtent) {
    let (stream, memory) = (Stream::create(), block::zeroed());
    let to = block::pitched(memory.ptr());
    filled(&memory, corner, &[7], call!(hipMemset3D(to, 7, corner)));
    filled(&memory, corner, &[7], call!(hipMemset3DAsync(to, 7, corner, stream.0)));
}

fn unaligned() {
    let memory = DeviceBuffer::<u8>::zeroed(40);
    ok!(hipMemset(memory.at(3), 7, 34));
    check_eq!(memory.read(), [&[0; 3][..], &[7; 34], &[0; 3]].concat(), "both ends are exact");
}

fn host_memory() {
    for memory in [HostBuffer::pinned(&[0_u8; 4]), HostBuffer::managed(&[0; 4])] {
        ok!(hipMemset(memory.at(1), 7, 2));
        ok!(hipDeviceSynchronize());
        check_eq!(memory.to_vec(), [0, 7, 7, 0], "the host sees the fill");
    }
    call!(hipMemset(host_mut(&mut [0_u8; 4]), 7, 4));
}

fn out_of_bounds() {
    let memory = block::zeroed();
    let to = memory.ptr();
    expect!(hipErrorInvalidValue, hipMemset(memory.at(1), 7, block::BYTES));
    expect!(hipErrorInvalidValue, hipMemsetD32(to, 7, block::BYTES));
    expect!(hipErrorInvalidValue, hipMemset2D(to, 8, 7, 16, 2));
    expect!(hipErrorInvalidValue, hipMemset2D(to, PITCH, 7, PITCH, 13));
    expect!(
        hipErrorInvalidValue,
        hipMemset3D(block::pitched(to), 7, extent(PITCH, block::ROWS, 4))
    );
    expect!(hipSuccess, hipMemset(null_mut(), 7, 0));
    expect!(hipSuccess, hipMemset2D(to, PITCH, 7, 0, 2));
    expect!(hipSuccess, hipMemset3D(block::pitched(to), 7, extent(16, 2, 0)));
    check_eq!(memory.read(), [0; block::BYTES], "nothing is filled");
}
