//! Values to move about, and places to put them.

use std::ffi::{CString, c_char, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use hiptape_api::sys::*;
use tempfile::NamedTempFile;

use super::{DeviceBuffer, extent};

/// Somewhere to put an output that only the snapshot reads.
pub fn sink<T: Default>() -> *mut T {
    Box::into_raw(Box::default())
}

/// The address of ordinary host memory that a call reads.
pub fn host<T>(values: &[T]) -> *const c_void {
    values.as_ptr().cast()
}

/// The address of ordinary host memory that a call writes.
pub fn host_mut<T>(values: &mut [T]) -> *mut c_void {
    values.as_mut_ptr().cast()
}

/// Bytes that are never zero, and do not repeat at any power of two.
pub fn numbered(len: usize) -> Vec<u8> {
    (1..=251).cycle().take(len).collect()
}

/// A position, in bytes or elements.
pub const fn position(x: usize, y: usize, z: usize) -> hipPos {
    hipPos { x, y, z }
}

/// A GPU, where a call takes a location.
pub const fn on_device(id: i32) -> hipMemLocation {
    hipMemLocation { type_: hipMemLocationTypeDevice, id }
}

/// Access for a GPU to a pool or a mapping.
pub const fn access(device: i32, flags: hipMemAccessFlags) -> hipMemAccessDesc {
    hipMemAccessDesc { location: on_device(device), flags }
}

/// A temporary file for HIP to read or write.
pub struct Scratch {
    file: NamedTempFile,
    path: CString,
}

impl Scratch {
    /// A file with these contents.
    pub fn with(contents: &[u8]) -> Scratch {
        let mut file = NamedTempFile::new().expect("a temporary file can be made");
        file.write_all(contents).expect("the file can be written");
        let path = CString::new(file.path().as_os_str().as_bytes()).expect("a path has no NUL");
        Scratch { file, path }
    }

    /// The path, as HIP takes it.
    pub fn path(&self) -> *const c_char {
        self.path.as_ptr()
    }

    /// What the file holds now.
    pub fn text(&self) -> String {
        std::fs::read_to_string(&self.file).expect("the file is text")
    }
}

/// Rows and slices with no gaps, of a fixed size: a pitch from the runtime would tie a snapshot's
/// bytes to one GPU.
pub mod block {
    use super::*;

    /// The bytes from one row to the next.
    pub const PITCH: usize = 64;
    /// The rows in a slice.
    pub const ROWS: usize = 4;
    /// The size in bytes, rows and slices.
    pub const EXTENT: hipExtent = extent(PITCH, ROWS, 3);
    /// The size in bytes.
    pub const BYTES: usize = PITCH * ROWS * EXTENT.depth;

    /// A block of zeros on the device.
    #[track_caller]
    pub fn zeroed() -> DeviceBuffer {
        DeviceBuffer::zeroed(BYTES)
    }

    /// A block of [`numbered`](super::numbered) bytes on the device.
    #[track_caller]
    pub fn numbered() -> DeviceBuffer {
        DeviceBuffer::from_slice(&super::numbered(BYTES))
    }

    /// A block as the 3D functions take it.
    pub fn pitched(start: *const c_void) -> hipPitchedPtr {
        hipPitchedPtr { ptr: start.cast_mut(), pitch: PITCH, xsize: PITCH, ysize: ROWS }
    }

    /// A copy of a corner of one block to the same corner of another.
    pub fn copy(to: *mut c_void, from: *const c_void, extent: hipExtent) -> hipMemcpy3DParms {
        let (dst_ptr, src_ptr, kind) = (pitched(to), pitched(from), hipMemcpyDefault);
        hipMemcpy3DParms { dstPtr: dst_ptr, srcPtr: src_ptr, extent, kind, ..Default::default() }
    }

    /// As [`copy`], between device blocks, for the driver functions.
    pub fn driver_copy(to: *mut c_void, from: *mut c_void, extent: hipExtent) -> HIP_MEMCPY3D {
        HIP_MEMCPY3D {
            srcMemoryType: hipMemoryTypeDevice,
            srcDevice: from,
            srcPitch: PITCH,
            srcHeight: ROWS,
            dstMemoryType: hipMemoryTypeDevice,
            dstDevice: to,
            dstPitch: PITCH,
            dstHeight: ROWS,
            WidthInBytes: extent.width,
            Height: extent.height,
            Depth: extent.depth,
            ..Default::default()
        }
    }

    /// As [`driver_copy`], within the first slice.
    pub fn driver_copy_2d(to: *mut c_void, from: *mut c_void, extent: hipExtent) -> hip_Memcpy2D {
        hip_Memcpy2D {
            srcMemoryType: hipMemoryTypeDevice,
            srcDevice: from,
            srcPitch: PITCH,
            dstMemoryType: hipMemoryTypeDevice,
            dstDevice: to,
            dstPitch: PITCH,
            WidthInBytes: extent.width,
            Height: extent.height,
            ..Default::default()
        }
    }

    /// What a block of zeros holds once a corner of a numbered one is copied to it.
    pub fn copied(corner: hipExtent) -> Vec<u8> {
        within(corner, super::numbered(BYTES))
    }

    /// What a block of zeros holds once a corner is filled with a repeating pattern.
    pub fn filled(corner: hipExtent, pattern: &[u8]) -> Vec<u8> {
        within(corner, pattern.repeat(BYTES / pattern.len()))
    }

    fn within(corner: hipExtent, mut bytes: Vec<u8>) -> Vec<u8> {
        for (row, bytes) in bytes.chunks_mut(PITCH).enumerate() {
            let inside = row % ROWS < corner.height && row / ROWS < corner.depth;
            bytes[if inside { corner.width } else { 0 }..].fill(0);
        }
        bytes
    }
}
