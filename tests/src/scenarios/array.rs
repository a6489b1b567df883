//! Arrays and mipmaps, whose layout is the device's own.

use block::PITCH;

use crate::prelude::*;

const BYTE: hipChannelFormatDesc = one_channel(8, hipChannelFormatKindUnsigned);
const LINE: hipExtent = extent(16, 1, 1);
const ROWS: hipExtent = extent(16, 3, 1);

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::Images);
}

fn all(area: &mut Area) {
    area.case("describes_itself", describes_itself);
    area.case("of_the_driver_describes_itself", of_the_driver_describes_itself);
    area.case("of_each_shape", of_each_shape);
    area.case("holds_a_line", holds_a_line);
    area.case("holds_part_of_a_line", holds_part_of_a_line)
        .about("hipMemcpyToArray")
        .deviates(ROCM, "it copies whole rows only, and reports success");
    area.case("holds_a_line_on_the_device", holds_a_line_on_the_device).needs(&["hipMemcpyDtoA"]);
    area.case("holds_rows", holds_rows);
    area.case("holds_rows_from_an_offset", holds_rows_from_an_offset)
        .about("hipMemcpy2DToArray")
        .deviates(until(6, 0), "it starts from the wrong address");
    area.case("holds_rows_of_another", holds_rows_of_another);
    area.case("holds_slices", || holds_slices(hipArrayDefault));
    area.case("holds_layers", || holds_slices(hipArrayLayered));
    area.case("copy_out_of_bounds", copy_out_of_bounds);
    area.case("freed_twice", freed_twice).undefined(CUDA, "the handle is freed memory");
    area.case("mipmap_halves_at_each_level", mipmap_halves_at_each_level)
        .deviates(until(7, 2), "it has no mipmaps on Linux");
    area.case("mipmap_of_the_driver", mipmap_of_the_driver)
        .deviates(until(7, 2), "it has no mipmaps on Linux");
    area.case("mipmap_that_is_null", mipmap_that_is_null);
}

fn describes_itself() {
    let format = call!(hipCreateChannelDesc(16, 16, 0, 0, hipChannelFormatKindSigned));
    let array = Array::new_2d(format, 32, 8, hipArraySurfaceLoadStore);
    let info = out!(|format, extent, flags| hipArrayGetInfo(format, extent, flags, array.0));
    check_eq!(info, (format, extent(32, 8, 0), hipArraySurfaceLoadStore), "it is as it was made");
    check_eq!(out!(|format| hipGetChannelDesc(format, array.0)), format, "it has its format");
    let found = out!(|found: HIP_ARRAY_DESCRIPTOR| hipArrayGetDescriptor(found, array.0));
    check_eq!(
        (found.Format, found.NumChannels),
        (HIP_AD_FORMAT_SIGNED_INT16, 2),
        "the driver agrees"
    );
}

fn volume(width: usize, height: usize, depth: usize) -> HIP_ARRAY3D_DESCRIPTOR {
    let format = HIP_AD_FORMAT_FLOAT;
    HIP_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: format,
        NumChannels: 1,
        Flags: 0,
    }
}

fn of_the_driver_describes_itself() {
    ok!(hipSetDevice(0));
    let flat =
        HIP_ARRAY_DESCRIPTOR { Width: 32, Height: 8, Format: HIP_AD_FORMAT_HALF, NumChannels: 4 };
    let array = out!(|array| hipArrayCreate(array, &flat));
    check_eq!(out!(|found| hipArrayGetDescriptor(found, array)), flat, "it is as it was made");
    ok!(hipArrayDestroy(array));

    let deep = volume(32, 8, 4);
    let array = out!(|array| hipArray3DCreate(array, &deep));
    check_eq!(out!(|found| hipArray3DGetDescriptor(found, array)), deep, "it is as it was made");
    call!(hipArrayGetDescriptor(sink(), array));
    ok!(hipArrayDestroy(array));
}

/// Which shapes and formats exist is up to the runtime, so the snapshot alone tells.
fn of_each_shape() {
    for (size, flags) in [
        (extent(8, 0, 4), hipArrayLayered),
        (extent(8, 0, 4), hipArrayDefault),
        (extent(8, 8, 0), hipArrayLayered),
        (extent(8, 8, 6), hipArrayCubemap),
        (extent(8, 8, 0), hipArrayTextureGather),
        (extent(8, 8, 4), hipArrayTextureGather),
        (extent(0, 8, 0), hipArrayDefault),
    ] {
        call!(hipMalloc3DArray(sink(), &BYTE, size, flags));
    }
    for format in [
        hipChannelFormatDesc { y: 8, z: 8, ..BYTE },
        hipChannelFormatDesc { y: 16, ..BYTE },
        one_channel(8, hipChannelFormatKindFloat),
    ] {
        refused!(hipMallocArray(sink(), &format, 8, 8, hipArrayDefault));
    }
}

fn holds_a_line() {
    let (array, values, mut back) = (Array::new_2d(BYTE, 16, 0, 0), numbered(16), vec![0_u8; 16]);
    ok!(hipMemcpyToArray(array.0, 0, 0, host(&values), 16, hipMemcpyHostToDevice));
    ok!(hipMemcpyHtoA(array.0, 12, host(&values), 4));
    ok!(hipMemcpyFromArray(host_mut(&mut back), array.0, 0, 0, 16, hipMemcpyDeviceToHost));
    check_eq!(back, [&values[..12], &values[..4]].concat(), "the line holds both copies");
    ok!(hipMemcpyAtoH(host_mut(&mut back), array.0, 10, 4));
    check_eq!(&back[..4], [11, 12, 1, 2], "the driver function reads at an offset");
}

fn holds_part_of_a_line() {
    let (array, mut back) = (Array::new_2d(BYTE, 4, 0, 0), [0_u8; 4]);
    ok!(hipMemcpyHtoA(array.0, 0, host(&back), 4));
    ok!(hipMemcpyToArray(array.0, 1, 0, host(&[7_u8; 2]), 2, hipMemcpyHostToDevice));
    ok!(hipMemcpyAtoH(host_mut(&mut back), array.0, 0, 4));
    check_eq!(back, [0, 7, 7, 0], "the bytes arrive");
}

fn holds_a_line_on_the_device() {
    let [first, second] = [(); 2].map(|()| Array::new_2d(BYTE, 32, 0, 0));
    let (from, to) = (block::numbered(), block::zeroed());
    ok!(hipMemcpyDtoA(first.0, 4, from.ptr(), 16));
    ok!(hipMemcpyAtoA(second.0, 8, first.0, 4, 16));
    ok!(hipMemcpyAtoD(to.ptr(), second.0, 8, 16));
    check_eq!(to.read(), block::copied(LINE), "the line passes through both arrays");

    let (stream, from, to) =
        (Stream::create(), HostBuffer::pinned(&[7_u8; 4]), HostBuffer::pinned(&[0_u8; 4]));
    ok!(hipMemcpyHtoAAsync(first.0, 0, from.ptr(), 4, stream.0));
    ok!(hipMemcpyAtoHAsync(to.ptr(), first.0, 0, 4, stream.0));
    stream.synchronize();
    check_eq!(to.to_vec(), [7; 4], "the bytes come back on a stream");
}

fn holds_rows() {
    let (stream, array) = (Stream::create(), Array::new_2d(BYTE, 32, 8, 0));
    let (values, mut back) = (numbered(block::BYTES), vec![0_u8; block::BYTES]);
    ok!(hipMemcpy2DToArray(array.0, 4, 1, host(&values), PITCH, 16, 3, hipMemcpyHostToDevice));
    ok!(hipMemcpy2DFromArray(
        host_mut(&mut back),
        PITCH,
        array.0,
        4,
        1,
        16,
        3,
        hipMemcpyDeviceToHost
    ));
    check_eq!(back, block::copied(ROWS), "the rows come back to the host");

    let (from, to, kind) = (block::numbered(), block::zeroed(), hipMemcpyDeviceToDevice);
    ok!(hipMemcpy2DToArrayAsync(array.0, 8, 4, from.ptr(), PITCH, 16, 3, kind, stream.0));
    ok!(hipMemcpy2DFromArrayAsync(to.ptr(), PITCH, array.0, 8, 4, 16, 3, kind, stream.0));
    check_eq!(to.read(), block::copied(ROWS), "the rows come back to the device");
}

fn holds_rows_from_an_offset() {
    let (array, from, mut back) = (Array::new_2d(BYTE, 4, 1, 0), block::numbered(), [0_u8; 4]);
    ok!(hipMemcpy2DToArray(array.0, 0, 0, from.at(PITCH), PITCH, 4, 1, hipMemcpyDeviceToDevice));
    ok!(hipMemcpy2DFromArray(host_mut(&mut back), 4, array.0, 0, 0, 4, 1, hipMemcpyDeviceToHost));
    check_eq!(back, [65, 66, 67, 68], "the copy starts inside the allocation");
}

fn holds_rows_of_another() {
    let [first, second] = [(); 2].map(|()| Array::new_2d(BYTE, 32, 8, 0));
    let (from, to, kind) = (block::numbered(), block::zeroed(), hipMemcpyDeviceToDevice);
    ok!(hipMemcpy2DToArray(first.0, 0, 0, from.ptr(), PITCH, 16, 3, kind));
    ok!(hipMemcpy2DArrayToArray(second.0, 4, 1, first.0, 0, 0, 16, 3, kind));
    ok!(hipMemcpy2DFromArray(to.ptr(), PITCH, second.0, 4, 1, 16, 3, kind));
    check_eq!(to.read(), block::copied(ROWS), "the rows pass through both arrays");
}

fn holds_slices(flags: u32) {
    let (array, size) = (Array::new_3d(BYTE, extent(32, 8, 4), flags), extent(16, 3, 2));
    let (values, to) = (numbered(block::BYTES), block::zeroed());
    let (copy, inside, none) =
        (block::copy(to.ptr(), host(&values), size), position(4, 1, 1), Default::default());
    ok!(hipMemcpy3D(&hipMemcpy3DParms { dstArray: array.0, dstPos: inside, dstPtr: none, ..copy }));
    ok!(hipMemcpy3D(&hipMemcpy3DParms { srcArray: array.0, srcPos: inside, srcPtr: none, ..copy }));
    check_eq!(to.read(), block::copied(size), "the slices come back");
}

fn copy_out_of_bounds() {
    let (array, memory, kind) =
        (Array::new_2d(BYTE, 16, 4, 0), block::zeroed(), hipMemcpyDeviceToDevice);
    expect!(
        hipErrorInvalidValue,
        hipMemcpy2DToArray(array.0, 1, 0, memory.ptr(), PITCH, 16, 4, kind)
    );
    expect!(
        hipErrorInvalidValue,
        hipMemcpy2DFromArray(memory.ptr(), PITCH, array.0, 0, 1, 16, 4, kind)
    );
    expect!(
        hipErrorInvalidPitchValue,
        hipMemcpy2DToArray(array.0, 0, 0, memory.ptr(), 8, 16, 4, kind)
    );
    call!(hipMemcpy2DToArray(array.0, 0, 0, memory.ptr(), PITCH, 0, 4, kind));
    call!(hipMemcpy2DFromArray(memory.ptr(), PITCH, array.0, 0, 0, 16, 0, kind));
}

fn freed_twice() {
    let array = Array::new_2d(BYTE, 16, 4, 0).release();
    ok!(hipFreeArray(array));
    refused!(hipFreeArray(array));
}

fn mipmap_halves_at_each_level() {
    let mipmap = out!(|mipmap| hipMallocMipmappedArray(mipmap, &BYTE, extent(32, 8, 0), 3, 0));
    let level = out!(|level| hipGetMipmappedArrayLevel(level, mipmap, 1));
    let size = out!(|size: hipExtent| hipArrayGetInfo(sink(), size, sink(), level));
    check_eq!((size.width, size.height), (16, 4), "level 1 is half the size");
    expect!(hipErrorInvalidValue, hipGetMipmappedArrayLevel(sink(), mipmap, 5));
    ok!(hipFreeMipmappedArray(mipmap));
}

fn mipmap_of_the_driver() {
    let mipmap = out!(|mipmap| hipMipmappedArrayCreate(mipmap, &mut volume(32, 8, 0), 2));
    let level = out!(|level| hipMipmappedArrayGetLevel(level, mipmap, 0));
    let found = out!(|found: HIP_ARRAY_DESCRIPTOR| hipArrayGetDescriptor(found, level));
    check_eq!((found.Width, found.Height), (32, 8), "level 0 is the full size");
    ok!(hipMipmappedArrayDestroy(mipmap));
}

fn mipmap_that_is_null() {
    refused!(hipGetMipmappedArrayLevel(sink(), null(), 0));
    refused!(hipMipmappedArrayGetLevel(sink(), null_mut(), 0));
    refused!(hipMipmappedArrayDestroy(null_mut()));
    call!(hipFreeMipmappedArray(null_mut()));
}
