//! Texture and surface objects.

use super::{FLOAT, PITCH, small_array};
use crate::prelude::*;

const TEXELS: [f32; 8] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::Images);
}

fn all(area: &mut Area) {
    area.case("object_describes_itself", describes_itself)
        .undefined(CUDA, "the border colour reads back as stray bytes");
    area.case("object_of_the_driver_describes_itself", of_the_driver_describes_itself);
    area.case("object_on_linear_memory", on_linear_memory);
    area.case("object_of_size_zero", of_size_zero)
        .deviates(until(6, 4), "it refuses an empty image");
    area.case("object_that_cannot_be_sampled", that_cannot_be_sampled);
    area.case("linear_width_limit", linear_width_limit)
        .needs(&["hipDeviceGetTexture1DLinearMaxWidth"]);
    area.case("objects_show_their_texels", show_their_texels)
        .skip(CUDA, "the kernel reads AMD's image descriptors");
}

fn array_resource(array: &Array) -> hipResourceDesc {
    let mut resource = hipResourceDesc { resType: hipResourceTypeArray, ..Default::default() };
    resource.res.array.array = array.0;
    resource
}

fn rows_resource(start: *mut c_void, pitch: usize) -> hipResourceDesc {
    let mut resource = hipResourceDesc { resType: hipResourceTypePitch2D, ..Default::default() };
    resource.res.pitch2D = hipResourceDesc_res_pitch2D {
        devPtr: start,
        desc: FLOAT,
        width: 4,
        height: 2,
        pitchInBytes: pitch,
    };
    resource
}

fn line_resource(start: *mut c_void, bytes: usize) -> hipResourceDesc {
    let mut resource = hipResourceDesc { resType: hipResourceTypeLinear, ..Default::default() };
    resource.res.linear =
        hipResourceDesc_res_linear { devPtr: start, desc: FLOAT, sizeInBytes: bytes };
    resource
}

fn describes_itself() {
    let array = small_array();
    let sampling = hipTextureDesc {
        addressMode: [hipAddressModeMirror; 3],
        filterMode: hipFilterModeLinear,
        normalizedCoords: 1,
        ..Default::default()
    };
    let view = hipResourceViewDesc {
        format: hipResViewFormatFloat1,
        width: 4,
        height: 2,
        ..Default::default()
    };
    let texture = Texture(out!(|texture| hipCreateTextureObject(
        texture,
        &array_resource(&array),
        &sampling,
        &view
    )));
    let resource = out!(|found: hipResourceDesc| hipGetTextureObjectResourceDesc(found, texture.0));
    check_eq!(resource.resType, hipResourceTypeArray, "the resource reads back");
    check_eq!(
        out!(|found| hipGetTextureObjectTextureDesc(found, texture.0)),
        sampling,
        "the sampling reads back"
    );
    check_eq!(
        out!(|found| hipGetTextureObjectResourceViewDesc(found, texture.0)),
        view,
        "the view reads back"
    );
}

fn of_the_driver_describes_itself() {
    let array = small_array();
    let mut resource = HIP_RESOURCE_DESC { resType: HIP_RESOURCE_TYPE_ARRAY, ..Default::default() };
    resource.res.array.hArray = array.0;
    let sampling = HIP_TEXTURE_DESC { filterMode: HIP_TR_FILTER_MODE_LINEAR, ..Default::default() };
    let view = HIP_RESOURCE_VIEW_DESC {
        format: HIP_RES_VIEW_FORMAT_FLOAT_1X32,
        width: 4,
        height: 2,
        ..Default::default()
    };
    let texture = out!(|texture| hipTexObjectCreate(texture, &resource, &sampling, &view));
    let found = out!(|found: HIP_RESOURCE_DESC| hipTexObjectGetResourceDesc(found, texture));
    check_eq!(found.resType, resource.resType, "the resource reads back");
    let found = out!(|found: HIP_TEXTURE_DESC| hipTexObjectGetTextureDesc(found, texture));
    check_eq!(found.filterMode, sampling.filterMode, "the sampling reads back");
    let found =
        out!(|found: HIP_RESOURCE_VIEW_DESC| hipTexObjectGetResourceViewDesc(found, texture));
    check_eq!((found.format, found.width), (view.format, 4), "the view reads back");
    ok!(hipTexObjectDestroy(texture));
}

fn show_their_texels() {
    let read = Kernel::register("texture", c"read_texels");
    let (array, rows, seen) =
        (small_array(), DeviceBuffer::<u8>::new(2 * PITCH), DeviceBuffer::<f32>::zeroed(8));
    ok!(hipMemcpy2DToArray(array.0, 0, 0, host(&TEXELS), 16, 16, 2, hipMemcpyHostToDevice));
    ok!(hipMemcpy2D(rows.ptr(), PITCH, host(&TEXELS), 16, 16, 2, hipMemcpyHostToDevice));
    let shows_texels = |object: *mut c_void, what| {
        read.launch(2, 4, NULL_STREAM, &args![object, seen.ptr()]);
        check_eq!(seen.take(), TEXELS, "a kernel reads {what}");
    };
    shows_texels(Texture::on(&array_resource(&array)).0.cast(), "a texture on an array");
    shows_texels(Texture::on(&rows_resource(rows.ptr(), PITCH)).0.cast(), "a texture on rows");
    let surface = out!(|surface| hipCreateSurfaceObject(surface, &array_resource(&array)));
    shows_texels(surface.cast(), "a surface");
    ok!(hipDestroySurfaceObject(surface));
}

fn on_linear_memory() {
    let (memory, sampling) = (DeviceBuffer::<u8>::new(4 * PITCH), hipTextureDesc::default());
    Texture::on(&line_resource(memory.ptr(), PITCH));
    for misaligned in [line_resource(memory.at(4), PITCH), rows_resource(memory.ptr(), 20)] {
        refused!(hipCreateTextureObject(sink(), &misaligned, &sampling, null()));
    }
    expect!(
        hipErrorInvalidValue,
        hipCreateSurfaceObject(sink(), &line_resource(memory.ptr(), PITCH))
    );
}

fn of_size_zero() {
    let memory = DeviceBuffer::<u8>::new(2 * PITCH);
    for (width, height) in [(0, 2), (4, 0)] {
        let mut resource =
            HIP_RESOURCE_DESC { resType: HIP_RESOURCE_TYPE_PITCH2D, ..Default::default() };
        resource.res.pitch2D = HIP_RESOURCE_DESC_res_pitch2D {
            devPtr: memory.ptr(),
            format: HIP_AD_FORMAT_FLOAT,
            numChannels: 1,
            width,
            height,
            pitchInBytes: PITCH,
        };
        expect!(hipSuccess, hipTexObjectCreate(sink(), &resource, &Default::default(), null()));
    }
}

/// Only floats can be interpolated, and only integers normalised.
fn that_cannot_be_sampled() {
    let (integers, floats) =
        (Array::new_2d(one_channel(32, hipChannelFormatKindSigned), 4, 2, 0), small_array());
    let interpolated = hipTextureDesc { filterMode: hipFilterModeLinear, ..Default::default() };
    call!(hipCreateTextureObject(sink(), &array_resource(&integers), &interpolated, null()));
    let normalised = hipTextureDesc { readMode: hipReadModeNormalizedFloat, ..Default::default() };
    call!(hipCreateTextureObject(sink(), &array_resource(&floats), &normalised, null()));
}

fn linear_width_limit() {
    check!(
        out!(|width| hipDeviceGetTexture1DLinearMaxWidth(width, &FLOAT, 0)) > 0,
        "a line has room"
    );
}
