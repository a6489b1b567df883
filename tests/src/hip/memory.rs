//! Linear memory, with elements of a plain type such as `u8`, `i32` or `f32`.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use hiptape_api::sys::*;

/// Device memory.
pub struct DeviceBuffer<T = u8> {
    start: *mut c_void,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> DeviceBuffer<T> {
    /// Room for `len` elements, with unknown contents: write them before a snapshot reads them.
    #[track_caller]
    pub fn new(len: usize) -> Self {
        let start = out!(|start| hipMalloc(start, len * size_of::<T>()));
        DeviceBuffer { start, len, element: PhantomData }
    }

    /// A copy of `values`.
    #[track_caller]
    pub fn from_slice(values: &[T]) -> Self {
        let buffer = Self::new(values.len());
        buffer.write(values);
        buffer
    }

    /// `len` zeros. They are copied in, which spares the runtime its fill kernel.
    #[track_caller]
    pub fn zeroed(len: usize) -> Self {
        Self::from_slice(&vec![T::zeroed(); len])
    }

    /// The address of the first element.
    pub fn ptr(&self) -> *mut c_void {
        self.start
    }

    /// The address of an element.
    pub fn at(&self, index: usize) -> *mut c_void {
        self.start.wrapping_byte_add(index * size_of::<T>())
    }

    /// The size in bytes.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Copies `values` to the start of the buffer.
    #[track_caller]
    pub fn write(&self, values: &[T]) {
        let bytes = size_of_val(values);
        ok!(hipMemcpy(self.start, values.as_ptr().cast(), bytes, hipMemcpyHostToDevice));
    }

    /// Copies the whole buffer back.
    #[track_caller]
    pub fn read(&self) -> Vec<T> {
        download(self.start, self.len)
    }

    /// Copies the whole buffer back, and leaves zeros in it.
    #[track_caller]
    pub fn take(&self) -> Vec<T> {
        let values = self.read();
        self.write(&vec![T::zeroed(); self.len]);
        values
    }

    /// Gives up the memory without freeing it.
    pub fn release(self) -> *mut c_void {
        ManuallyDrop::new(self).start
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        expect!(hipSuccess, hipFree(self.start));
    }
}

/// Copies `len` elements from any device address.
#[track_caller]
pub fn download<T: Pod>(address: *const c_void, len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    let bytes = size_of_val(values.as_slice());
    ok!(hipMemcpy(values.as_mut_ptr().cast(), address, bytes, hipMemcpyDeviceToHost));
    values
}

/// Pinned or managed memory. The host uses it as a slice, whenever the device is not working on it.
pub struct HostBuffer<T = u8> {
    start: *mut T,
    len: usize,
    managed: bool,
}

impl<T: Pod> HostBuffer<T> {
    /// A copy of `values` in pinned memory.
    #[track_caller]
    pub fn pinned(values: &[T]) -> Self {
        Self::pinned_with_flags(values, hipHostMallocDefault)
    }

    /// A copy of `values` in pinned memory that was allocated with these flags.
    #[track_caller]
    pub fn pinned_with_flags(values: &[T], flags: u32) -> Self {
        Self::fill(out!(|start| hipHostMalloc(start, size_of_val(values), flags)), values, false)
    }

    /// A copy of `values` in managed memory.
    #[track_caller]
    pub fn managed(values: &[T]) -> Self {
        let start = out!(|start| hipMallocManaged(start, size_of_val(values), hipMemAttachGlobal));
        Self::fill(start, values, true)
    }

    fn fill(start: *mut c_void, values: &[T], managed: bool) -> Self {
        assert!(!start.is_null(), "the allocation succeeded but gave no memory");
        let mut buffer = HostBuffer { start: start.cast(), len: values.len(), managed };
        buffer.copy_from_slice(values);
        buffer
    }

    /// The address of the first element.
    pub fn ptr(&self) -> *mut c_void {
        self.start.cast()
    }

    /// The address of an element.
    pub fn at(&self, index: usize) -> *mut c_void {
        self.start.wrapping_add(index).cast()
    }

    /// The size in bytes.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Gives up the memory without freeing it.
    pub fn release(self) -> *mut c_void {
        ManuallyDrop::new(self).ptr()
    }
}

impl<T: Pod> Deref for HostBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the buffer owns `len` elements that the host can reach, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T: Pod> DerefMut for HostBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl<T> Drop for HostBuffer<T> {
    fn drop(&mut self) {
        if self.managed {
            expect!(hipSuccess, hipFree(self.start.cast()));
        } else {
            expect!(hipSuccess, hipHostFree(self.start.cast()));
        }
    }
}
