//! Texture references: global variables that are bound to memory. CUDA 12 removed them.

use super::{FLOAT, PITCH, small_array};
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::Images).skip(CUDA, "it has no texture references");
}

fn all(area: &mut Area) {
    area.case("reference_is_bound_by_the_runtime", is_bound_by_the_runtime);
    area.case("reference_is_bound_by_the_driver", is_bound_by_the_driver);
    area.case("reference_tells_its_array", tells_its_array);
    area.case("reference_is_bound_to_a_mipmap", is_bound_to_a_mipmap)
        .deviates(until(7, 2), "it has no mipmaps on Linux");
    area.case("reference_is_set_to_a_mipmap", is_set_to_a_mipmap)
        .deviates(until(7, 2), "it has no mipmaps on Linux");
    area.case("reference_to_a_null_mipmap", to_a_null_mipmap);
    area.case("reference_keeps_its_sampling", keeps_its_sampling)
        .deviates(until(6, 3), "hipTexRefGetMaxAnisotropy always reports failure");
    area.case("reference_keeps_its_mipmap_sampling", keeps_its_mipmap_sampling)
        .deviates(ROCM, "the getters give the values, and then report failure");
    area.case("reference_border_colour", border_colour)
        .deviates(ROCM, "it does not keep the colour");
    area.case("reference_binding_of_null", binding_of_null);
    area.case("reference_array_binding_of_null", array_binding_of_null);
    area.case("reference_of_a_surface", of_a_surface);
}

/// A reference that is registered as a compiled program's is.
fn registered() -> *mut textureReference {
    let (program, reference, name) =
        (Program::register("texture"), sink::<textureReference>(), c"texture_reference".as_ptr());
    call!(__hipRegisterTexture(program.0, reference.cast(), name, name, 2, 0, 0));
    reference
}

/// The reference of a module, which stays loaded, set to read floats.
fn of_a_module() -> *mut textureReference {
    let module = Module::load("texture").release();
    let reference =
        out!(|reference| hipModuleGetTexRef(reference, module, c"texture_reference".as_ptr()));
    ok!(hipTexRefSetFormat(reference, HIP_AD_FORMAT_FLOAT, 1));
    reference
}

#[track_caller]
fn address(reference: *const textureReference) -> *mut c_void {
    out!(|address| hipTexRefGetAddress(address, reference))
}

fn mipmap() -> hipMipmappedArray_t {
    out!(|mipmap| hipMallocMipmappedArray(mipmap, &FLOAT, extent(4, 2, 0), 2, 0))
}

fn is_bound_by_the_runtime() {
    let (symbol, memory, array) = (registered(), DeviceBuffer::<u8>::new(4 * PITCH), small_array());
    let reference = out!(|reference| hipGetTextureReference(reference, symbol.cast()));
    ok!(hipBindTexture(sink(), reference, memory.ptr(), &FLOAT, PITCH));
    check_eq!(address(reference), memory.ptr(), "it is bound to the line");
    check_eq!(
        out!(|offset| hipGetTextureAlignmentOffset(offset, reference)),
        0,
        "the line is aligned"
    );
    ok!(hipBindTexture2D(sink(), reference, memory.at(PITCH), &FLOAT, 4, 2, PITCH));
    check_eq!(address(reference), memory.at(PITCH), "it is bound to the rows");
    ok!(hipBindTextureToArray(reference, array.0, &FLOAT));
    expect!(hipErrorInvalidValue, hipTexRefGetAddress(sink(), reference));
    ok!(hipUnbindTexture(reference));
}

fn is_bound_by_the_driver() {
    let (reference, memory) = (of_a_module(), DeviceBuffer::<u8>::new(4 * PITCH));
    ok!(hipTexRefSetAddress(sink(), reference, memory.ptr(), PITCH));
    check_eq!(address(reference), memory.ptr(), "it is bound to the line");
    let rows =
        HIP_ARRAY_DESCRIPTOR { Width: 4, Height: 2, Format: HIP_AD_FORMAT_FLOAT, NumChannels: 1 };
    ok!(hipTexRefSetAddress2D(reference, &rows, memory.at(PITCH), PITCH));
    check_eq!(address(reference), memory.at(PITCH), "it is bound to the rows");
    ok!(hipUnbindTexture(reference));
}

fn tells_its_array() {
    let (reference, array) = (of_a_module(), small_array());
    ok!(hipTexRefSetArray(reference, array.0, HIP_TRSA_OVERRIDE_FORMAT));
    check_eq!(
        out!(|bound| hipTexRefGetArray(bound, reference)),
        array.0,
        "it is bound to the array"
    );
    ok!(hipUnbindTexture(reference));
}

fn is_bound_to_a_mipmap() {
    let (reference, mipmap) = (registered(), mipmap());
    ok!(hipTexRefSetFlags(reference, HIP_TRSF_NORMALIZED_COORDINATES));
    ok!(hipBindTextureToMipmappedArray(reference, mipmap, &FLOAT));
    check_eq!(
        out!(|bound| hipTexRefGetMipMappedArray(bound, reference)),
        mipmap,
        "it is bound to the mipmap"
    );
}

fn is_set_to_a_mipmap() {
    let (reference, mipmap) = (of_a_module(), mipmap());
    ok!(hipTexRefSetFlags(reference, HIP_TRSF_NORMALIZED_COORDINATES));
    ok!(hipTexRefSetMipmappedArray(reference, mipmap, HIP_TRSA_OVERRIDE_FORMAT));
    check_eq!(
        out!(|bound| hipTexRefGetMipMappedArray(bound, reference)),
        mipmap,
        "it is bound to the mipmap"
    );
}

fn keeps_its_sampling() {
    let (reference, flags) =
        (registered(), HIP_TRSF_READ_AS_INTEGER | HIP_TRSF_NORMALIZED_COORDINATES);
    ok!(hipTexRefSetFormat(reference, HIP_AD_FORMAT_SIGNED_INT16, 2));
    ok!(hipTexRefSetAddressMode(reference, 1, hipAddressModeMirror));
    ok!(hipTexRefSetFilterMode(reference, hipFilterModeLinear));
    ok!(hipTexRefSetFlags(reference, flags));
    ok!(hipTexRefSetMaxAnisotropy(reference, 4));

    let format = out!(|format, channels| hipTexRefGetFormat(format, channels, reference));
    check_eq!(format, (HIP_AD_FORMAT_SIGNED_INT16, 2), "the format reads back");
    check_eq!(
        out!(|mode| hipTexRefGetAddressMode(mode, reference, 1)),
        hipAddressModeMirror,
        "the address mode reads back"
    );
    check_eq!(
        out!(|mode| hipTexRefGetFilterMode(mode, reference)),
        hipFilterModeLinear,
        "the filter reads back"
    );
    check_eq!(out!(|kept| hipTexRefGetFlags(kept, reference)), flags, "the flags read back");
    let mut anisotropy = 0;
    expect!(hipSuccess, hipTexRefGetMaxAnisotropy(&mut anisotropy, reference));
    check_eq!(anisotropy, 4, "the anisotropy reads back");
}

fn keeps_its_mipmap_sampling() {
    let reference = registered();
    ok!(hipTexRefSetMipmapFilterMode(reference, hipFilterModeLinear));
    ok!(hipTexRefSetMipmapLevelBias(reference, 0.5));
    ok!(hipTexRefSetMipmapLevelClamp(reference, 1.0, 2.0));

    let (mut filter, mut bias, mut low, mut high) = Default::default();
    expect!(hipSuccess, hipTexRefGetMipmapFilterMode(&mut filter, reference));
    expect!(hipSuccess, hipTexRefGetMipmapLevelBias(&mut bias, reference));
    expect!(hipSuccess, hipTexRefGetMipmapLevelClamp(&mut low, &mut high, reference));
    check_eq!(
        (filter, bias, low, high),
        (hipFilterModeLinear, 0.5, 1.0, 2.0),
        "the settings read back"
    );
}

fn border_colour() {
    let (reference, mut colour, mut found) = (registered(), [0.25, 0.5, 0.75, 1.0], [0.0; 4]);
    ok!(hipTexRefSetBorderColor(reference, colour.as_mut_ptr()));
    ok!(hipTexRefGetBorderColor(found.as_mut_ptr(), reference));
    check_eq!(found, colour, "the colour reads back");
}

fn binding_of_null() {
    let (reference, memory) = (registered(), DeviceBuffer::<u8>::new(2 * PITCH));
    refused!(hipBindTexture2D(sink(), null(), memory.ptr(), &FLOAT, 4, 2, PITCH));
    refused!(hipBindTexture2D(sink(), reference, null(), &FLOAT, 4, 2, PITCH));
    refused!(hipGetTextureAlignmentOffset(sink(), null()));
}

fn array_binding_of_null() {
    let (reference, array) = (registered(), small_array());
    refused!(hipBindTextureToArray(null(), array.0, &FLOAT));
    refused!(hipBindTextureToArray(reference, null(), &FLOAT));
    refused!(hipBindTextureToArray(reference, array.0, null()));
}

/// HIP registers surface references, though nothing can bind one.
fn of_a_surface() {
    let (program, reference, name) = (
        Program::register("texture"),
        sink::<textureReference>().cast(),
        c"surface_reference".as_ptr(),
    );
    call!(__hipRegisterSurface(program.0, reference, name, name, 2, 0));
    check!(out!(|size| hipGetSymbolSize(size, reference)) > 0, "the reference is a symbol");
}

fn to_a_null_mipmap() {
    let reference = registered();
    refused!(hipBindTextureToMipmappedArray(reference, null(), &FLOAT));
    refused!(hipTexRefSetMipmappedArray(reference, null_mut(), HIP_TRSA_OVERRIDE_FORMAT));
    refused!(hipTexRefGetMipMappedArray(sink(), reference));
}
