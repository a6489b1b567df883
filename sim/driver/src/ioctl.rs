//! Moving an ioctl's arguments between the caller and the driver.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{ptr, slice};

use bytemuck::{Pod, Zeroable};

use crate::os::Result;

/// A pointer in an ioctl's arguments to an array of the caller's.
#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct UserArray<T>(u64, PhantomData<T>);

impl<T: Pod> UserArray<T> {
    /// The array, which is empty if the pointer is null.
    ///
    /// # Safety
    ///
    /// `len` must be the length that the ioctl's caller gave, and the ioctl must still be running.
    pub(crate) unsafe fn get<'a>(self, len: usize) -> &'a mut [T] {
        // SAFETY: the ioctl's caller lends the array for the call.
        if self.0 == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.0 as _, len) } }
    }
}

/// A call of `ioctl`.
pub(crate) struct Request {
    code: u32,
    argument: *mut c_void,
}

impl Request {
    /// # Safety
    ///
    /// While the request lives, `argument` and the pointers in it must be valid as `code` requires.
    pub(crate) unsafe fn new(code: u32, argument: *mut c_void) -> Self {
        Self { code, argument }
    }

    /// The letter of the driver that the request is meant for.
    pub(crate) fn base(&self) -> u8 {
        (self.code >> 8) as u8
    }

    pub(crate) fn number(&self) -> u8 {
        self.code as u8
    }

    fn size(&self) -> usize {
        (self.code >> 16 & 0x3fff) as usize
    }

    /// Runs `handler` on a copy of the arguments, and copies the results back. Structures grow
    /// between releases, so the caller's may be shorter or longer than `A`.
    pub(crate) fn serve<A: Pod>(&self, handler: impl FnOnce(&mut A) -> Result) -> Result {
        const RETURNS_DATA: u32 = 1 << 31;
        let size = self.size().min(size_of::<A>());
        let mut arguments = A::zeroed();
        let bytes = bytemuck::bytes_of_mut(&mut arguments);
        // SAFETY: both sides hold `size` bytes.
        unsafe { ptr::copy(self.argument.cast(), bytes.as_mut_ptr(), size) };
        let result = handler(&mut arguments);
        if self.code & RETURNS_DATA != 0 {
            // SAFETY: both sides hold `size` bytes, and the code says the caller's are writable.
            unsafe {
                ptr::copy(bytemuck::bytes_of(&arguments).as_ptr(), self.argument.cast(), size)
            };
        }
        result
    }

    /// The array that follows a header of type `A`.
    pub(crate) fn trailing<A, T>(&self) -> UserArray<T> {
        UserArray(self.argument as u64 + size_of::<A>() as u64, PhantomData)
    }
}
