//! Headers are read through a function, since HIP takes images by a pointer with no length.

use crate::{Error, MAX_IMAGE_BYTES};

/// Fills a buffer from an offset into an image, and says whether it could.
pub(crate) trait Source: FnMut(usize, &mut [u8]) -> bool {
    fn array<const N: usize>(&mut self, offset: usize) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        if self(offset, &mut bytes) { Ok(bytes) } else { Err(Error::Truncated) }
    }

    /// A little-endian size or offset of `N` bytes. Sums of a few of them cannot overflow.
    fn size<const N: usize>(&mut self, offset: usize) -> Result<usize, Error> {
        let mut wide = [0; size_of::<usize>()];
        wide[..N].copy_from_slice(&self.array::<N>(offset)?);
        bounded(usize::from_le_bytes(wide))
    }
}

impl<F: FnMut(usize, &mut [u8]) -> bool> Source for F {}

pub(crate) fn bounded(size: usize) -> Result<usize, Error> {
    if size <= MAX_IMAGE_BYTES { Ok(size) } else { Err(Error::TooLarge) }
}

pub(crate) fn from_slice(image: &[u8]) -> impl Source {
    move |offset: usize, buffer: &mut [u8]| {
        let part = image.get(offset..).and_then(|rest| rest.get(..buffer.len()));
        part.map(|part| buffer.copy_from_slice(part)).is_some()
    }
}
