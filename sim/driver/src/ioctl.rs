//! Moving an ioctl's arguments between the caller and the driver.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{ptr, slice};

use crate::os::Result;

/// A structure of the driver's ABI.
///
/// # Safety
///
/// Every bit pattern must be a valid value.
pub(crate) unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        // SAFETY: implementers accept any bits.
        unsafe { std::mem::zeroed() }
    }
}

/// Declares C structures whose fields are all [`Plain`].
macro_rules! plain_structs {
    ($($(#[$doc:meta])* struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub(crate) struct $name { $(pub(crate) $field: $type),* }

        // SAFETY: the bounds prove that every field accepts any bits.
        unsafe impl $crate::ioctl::Plain for $name where $($type: $crate::ioctl::Plain),* {}
    )*};
}
pub(crate) use plain_structs;

macro_rules! plain_integers {
    ($($type:ty),*) => {$(
        // SAFETY: any bits are an integer.
        unsafe impl Plain for $type {}
    )*};
}
plain_integers!(u8, u16, i32, u32, u64);

// SAFETY: an array is its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: this is an integer.
unsafe impl<T: Copy> Plain for UserArray<T> {}

/// A pointer in an ioctl's arguments to an array of the caller's.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct UserArray<T>(u64, PhantomData<T>);

impl<T: Plain> UserArray<T> {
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
    pub(crate) fn family(&self) -> u8 {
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
    pub(crate) fn serve<A: Plain>(&self, handler: impl FnOnce(&mut A) -> Result) -> Result {
        const RETURNS_DATA: u32 = 1 << 31;
        let size = self.size().min(size_of::<A>());
        let mut arguments = A::zeroed();
        // SAFETY: both sides hold `size` bytes, and `A` accepts any bits.
        unsafe { ptr::copy(self.argument.cast::<u8>(), (&raw mut arguments).cast(), size) };
        let result = handler(&mut arguments);
        if self.code & RETURNS_DATA != 0 {
            // SAFETY: both sides hold `size` bytes, and the code says the caller's are writable.
            unsafe { ptr::copy((&raw const arguments).cast::<u8>(), self.argument.cast(), size) };
        }
        result
    }

    /// The array that follows a header of type `A`.
    pub(crate) fn trailing<A, T>(&self) -> UserArray<T> {
        UserArray(self.argument as u64 + size_of::<A>() as u64, PhantomData)
    }
}
