//! Copies in two and three dimensions.

use block::PITCH;

use crate::prelude::*;

const ROWS: hipExtent = extent(16, 3, 1);
const SLICES: hipExtent = extent(16, 3, 2);

pub(super) fn cases(area: &mut Area) {
    area.case("rows", rows);
    area.case("rows_to_another_pitch", rows_to_another_pitch);
    area.case("rows_of_width_zero", rows_of_width_zero)
        .deviates(until(6, 0), "it checks the other arguments of an empty copy");
    area.case("rows_that_do_not_fit", rows_that_do_not_fit);
    area.case("rows_into_managed_memory", rows_into_managed_memory)
        .uses(Feature::ManagedMemory)
        .deviates(until(6, 0), "it counts the offset twice, and finds no room");
    area.case("rows_with_pitch_zero", rows_with_pitch_zero).about("hipMemcpyParam2D");
    area.case("slices", slices);
    area.case("slices_from_a_position", slices_from_a_position);
    area.case("slices_that_do_not_fit", slices_that_do_not_fit);
    area.case("slices_in_a_batch", slices_in_a_batch).needs(&["hipMemcpy3DBatchAsync"]);
}

fn rows() {
    let (stream, from, to) = (Stream::create(), block::numbered(), block::zeroed());
    let arrived = |by| check_eq!(to.take(), block::copied(ROWS), "{by} copies the rows");
    let (hipExtent { width, height, .. }, kind) = (ROWS, hipMemcpyDeviceToDevice);
    ok!(hipMemcpy2D(to.ptr(), PITCH, from.ptr(), PITCH, width, height, kind));
    arrived("hipMemcpy2D");
    ok!(hipMemcpy2DAsync(to.ptr(), PITCH, from.ptr(), PITCH, width, height, kind, stream.0));
    arrived("hipMemcpy2DAsync");

    let copy = block::driver_copy_2d(to.ptr(), from.ptr(), ROWS).native();
    ok!(hipMemcpyParam2D(&copy));
    arrived("hipMemcpyParam2D");
    ok!(hipMemcpyParam2DAsync(&copy, stream.0));
    arrived("hipMemcpyParam2DAsync");
    ok!(hipDrvMemcpy2DUnaligned(&copy));
    arrived("hipDrvMemcpy2DUnaligned");
}

fn rows_to_another_pitch() {
    let (memory, mut back, mut last) = (DeviceBuffer::<u8>::zeroed(8), [0_u8; 6], [0_u8; 4]);
    ok!(hipMemcpy2D(memory.ptr(), 4, host(&[1_u8, 2, 3, 4]), 2, 2, 2, hipMemcpyHostToDevice));
    ok!(hipMemcpy2D(host_mut(&mut back), 3, memory.ptr(), 4, 2, 2, hipMemcpyDeviceToHost));
    ok!(hipMemcpy2D(host_mut(&mut last), 2, host(&back), 3, 2, 2, hipMemcpyHostToHost));
    check_eq!(memory.read(), [1, 2, 0, 0, 3, 4, 0, 0], "the rows are spread on the device");
    check_eq!((back, last), ([1, 2, 0, 3, 4, 0], [1, 2, 3, 4]), "they are gathered on the host");
}

fn rows_of_width_zero() {
    let (from, to, kind) = (block::numbered(), block::zeroed(), hipMemcpyDeviceToDevice);
    expect!(hipSuccess, hipMemcpy2D(null_mut(), PITCH, null(), PITCH, 0, 4, kind));
    expect!(hipSuccess, hipMemcpy2D(to.ptr(), 0, from.ptr(), 0, 0, 4, kind));
    expect!(hipSuccess, hipMemcpy2D(to.ptr(), PITCH, from.ptr(), PITCH, 16, 0, kind));
    expect!(
        hipSuccess,
        hipMemcpy2DAsync(null_mut(), PITCH, null(), PITCH, 0, 4, kind, NULL_STREAM)
    );
    expect!(hipSuccess, hipMemcpy2DAsync(to.ptr(), 0, from.ptr(), 0, 0, 4, kind, NULL_STREAM));
    check_eq!(to.read(), [0; block::BYTES], "nothing is copied");
}

fn rows_that_do_not_fit() {
    let (from, to, kind) = (block::numbered(), block::zeroed(), hipMemcpyDeviceToDevice);
    expect!(hipErrorInvalidPitchValue, hipMemcpy2D(to.ptr(), 8, from.ptr(), PITCH, 16, 2, kind));
    expect!(hipErrorInvalidPitchValue, hipMemcpy2D(to.ptr(), PITCH, from.ptr(), 8, 16, 2, kind));
    expect!(hipErrorInvalidValue, hipMemcpy2D(to.ptr(), PITCH, from.ptr(), PITCH, 16, 13, kind));
    check_eq!(to.read(), [0; block::BYTES], "a refused copy moves nothing");
}

fn rows_into_managed_memory() {
    let (from, to) = (numbered(block::BYTES), HostBuffer::managed(&[0_u8; 2 * block::BYTES]));
    let (half, rows) = (to.at(block::BYTES), block::BYTES / PITCH);
    expect!(
        hipSuccess,
        hipMemcpy2D(half, PITCH, host(&from), PITCH, PITCH, rows, hipMemcpyDefault)
    );
    ok!(hipDeviceSynchronize());
    check_eq!(&to[block::BYTES..], &from[..], "the rows fill the second half");
}

/// To the driver functions, a pitch of zero means rows with no gaps.
fn rows_with_pitch_zero() {
    let (from, to) = (block::numbered(), block::zeroed());
    let copy = block::driver_copy_2d(to.ptr(), from.ptr(), ROWS);
    expect!(
        hipSuccess,
        hipMemcpyParam2D(&hip_Memcpy2D { srcPitch: 0, dstPitch: 0, ..copy }.native())
    );
    check_eq!(to.read(), block::copied(extent(48, 1, 1)), "the rows lie end to end");
}

fn slices() {
    let (stream, from, to) = (Stream::create(), block::numbered(), block::zeroed());
    let arrived = |by| check_eq!(to.take(), block::copied(SLICES), "{by} copies the slices");
    let copy = block::copy(to.ptr(), from.ptr(), SLICES);
    ok!(hipMemcpy3D(&copy));
    arrived("hipMemcpy3D");
    ok!(hipMemcpy3DAsync(&copy, stream.0));
    arrived("hipMemcpy3DAsync");

    let copy = block::driver_copy(to.ptr(), from.ptr(), SLICES).native();
    ok!(hipDrvMemcpy3D(&copy));
    arrived("hipDrvMemcpy3D");
    ok!(hipDrvMemcpy3DAsync(&copy, stream.0));
    arrived("hipDrvMemcpy3DAsync");
}

fn slices_from_a_position() {
    let (values, memory, mut back) =
        (numbered(block::BYTES), block::zeroed(), vec![0_u8; block::BYTES]);
    let inside = position(8, 1, 1);
    ok!(hipMemcpy3D(&hipMemcpy3DParms {
        dstPos: inside,
        ..block::copy(memory.ptr(), host(&values), SLICES)
    }));
    check_eq!(memory.read()[PITCH * block::ROWS + PITCH + 8], values[0], "the copy starts there");
    let copy = block::copy(host_mut(&mut back), memory.ptr(), SLICES);
    ok!(hipMemcpy3D(&hipMemcpy3DParms { srcPos: inside, ..copy }));
    check_eq!(back, block::copied(SLICES), "the slices come back from there");
}

fn slices_that_do_not_fit() {
    let (from, to) = (block::numbered(), block::zeroed());
    let copy = |extent| block::copy(to.ptr(), from.ptr(), extent);
    refused!(hipMemcpy3D(&copy(extent(PITCH + 1, 1, 1))));
    refused!(hipMemcpy3D(&copy(extent(16, 3, 4))));
    refused!(hipMemcpy3D(&hipMemcpy3DParms { dstPos: position(56, 0, 0), ..copy(SLICES) }));
    expect!(hipSuccess, hipMemcpy3D(&copy(extent(16, 3, 0))));
    check_eq!(to.read(), [0; block::BYTES], "nothing is copied");
}

fn slices_in_a_batch() {
    let (stream, from, to) = (Stream::create(), block::numbered(), block::zeroed());
    let operand = |ptr| {
        let mut operand =
            hipMemcpy3DOperand { type_: hipMemcpyOperandTypePointer, ..Default::default() };
        operand.op.ptr = hipMemcpy3DOperand_op_ptr {
            ptr,
            rowLength: PITCH,
            layerHeight: block::ROWS,
            locHint: on_device(0),
        };
        operand
    };
    let mut copy = hipMemcpy3DBatchOp {
        src: operand(from.ptr()),
        dst: operand(to.ptr()),
        extent: SLICES,
        srcAccessOrder: hipMemcpySrcAccessOrderStream,
        flags: 0,
    };
    ok!(hipMemcpy3DBatchAsync(1, &mut copy, sink(), 0, stream.0));
    check_eq!(to.read(), block::copied(SLICES), "the batch copies the slices");
}
