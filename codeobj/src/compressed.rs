//! The `CCOB` wrapper around a compressed bundle.

use std::io::Read;

use crate::Error;
use crate::source::Source;

pub(crate) const MAGIC: &[u8; 4] = b"CCOB";
const ZLIB: usize = 0;
const ZSTD: usize = 1;

pub(crate) struct Header {
    method: usize,
    /// The bytes before the compressed stream.
    len: usize,
    /// The header and the stream together. Version 1 does not say.
    pub(crate) total: Option<usize>,
    unpacked: usize,
}

impl Header {
    pub(crate) fn read(source: &mut impl Source) -> Result<Header, Error> {
        let (len, total, unpacked) = match source.size::<2>(4)? {
            1 => (20, None, source.size::<4>(8)?),
            2 => (24, Some(source.size::<4>(8)?), source.size::<4>(12)?),
            3 => (32, Some(source.size::<8>(8)?), source.size::<8>(16)?),
            version => {
                return Err(Error::Unsupported(format!(
                    "a compressed bundle of version {version}"
                )));
            }
        };
        if total.is_some_and(|total| total < len) {
            return Err(Error::damaged("a compressed bundle is smaller than its header"));
        }
        Ok(Header { method: source.size::<2>(6)?, len, total, unpacked })
    }

    /// The first bytes of the bundle inside, from the first bytes of the image.
    pub(crate) fn unpack_start(&self, start: &[u8], size: usize) -> Result<Vec<u8>, Error> {
        let stream = start.get(self.len..).ok_or(Error::Truncated)?;
        match self.method {
            ZLIB => Ok(miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, size)
                .unwrap_or_else(|partial| partial.output)),
            ZSTD => unpack_zstd(stream, size).map_err(Error::damaged),
            method => Err(Error::Unsupported(format!("compression method {method}"))),
        }
    }

    /// The bundle inside. Memory grows with what the stream yields, not with what the header claims.
    pub(crate) fn unpack(&self, image: &[u8]) -> Result<Vec<u8>, Error> {
        let stream =
            image.get(self.len..self.total.unwrap_or(image.len())).ok_or(Error::Truncated)?;
        let bundle = match self.method {
            ZLIB => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, self.unpacked)
                .map_err(Error::damaged)?,
            ZSTD => unpack_zstd(stream, self.unpacked).map_err(Error::damaged)?,
            method => return Err(Error::Unsupported(format!("compression method {method}"))),
        };
        if bundle.len() != self.unpacked {
            return Err(Error::damaged("a compressed bundle does not unpack to its stated size"));
        }
        Ok(bundle)
    }
}

/// What a frame unpacks to, up to one byte more than `size`.
pub(crate) fn unpack_zstd(stream: &[u8], size: usize) -> std::io::Result<Vec<u8>> {
    let mut decoder = zstd::Decoder::with_buffer(stream)?.single_frame();
    // Clang matches across architectures, so its window may span the bundle.
    decoder.window_log_max(31)?;
    let mut bundle = Vec::new();
    decoder.take(size as u64 + 1).read_to_end(&mut bundle)?;
    Ok(bundle)
}
