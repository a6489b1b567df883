//! Arrays. A case that makes one `uses(Feature::Images)`.

use std::ptr::null;

use hiptape_api::sys::*;

/// An extent.
pub const fn extent(width: usize, height: usize, depth: usize) -> hipExtent {
    hipExtent { width, height, depth }
}

/// The format of elements with one channel.
pub const fn one_channel(bits: i32, kind: hipChannelFormatKind) -> hipChannelFormatDesc {
    hipChannelFormatDesc { x: bits, y: 0, z: 0, w: 0, f: kind }
}

owner!(
    /// An array.
    Array(hipArray_t),
    hipFreeArray
);

impl Array {
    /// An array from `hipMallocArray`. A height of zero gives one dimension.
    #[track_caller]
    pub fn new_2d(format: hipChannelFormatDesc, width: usize, height: usize, flags: u32) -> Array {
        Array(out!(|array| hipMallocArray(array, &format, width, height, flags)))
    }

    /// An array from `hipMalloc3DArray`.
    #[track_caller]
    pub fn new_3d(format: hipChannelFormatDesc, extent: hipExtent, flags: u32) -> Array {
        Array(out!(|array| hipMalloc3DArray(array, &format, extent, flags)))
    }
}

owner!(
    /// A texture object.
    Texture(hipTextureObject_t),
    hipDestroyTextureObject
);

impl Texture {
    /// A texture that gives texels as they are.
    #[track_caller]
    pub fn on(resource: &hipResourceDesc) -> Texture {
        Texture(out!(|texture| hipCreateTextureObject(
            texture,
            resource,
            &Default::default(),
            null()
        )))
    }
}
