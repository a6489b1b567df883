//! What a program hands to `hipModuleLoadData` or registers as its fat binary.

use std::borrow::Cow;

use crate::source::{self, Source};
use crate::{CodeObject, Entry, Error, bundle, code_object, compressed};

/// The largest image that is accepted, packed or unpacked.
pub const MAX_IMAGE_BYTES: usize = 4 << 30;

/// The outermost form of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A bare ELF file.
    Elf,
    /// An offload bundle.
    Bundle,
    /// An offload bundle in a `CCOB` wrapper.
    CompressedBundle,
}

impl Format {
    fn detect(source: &mut impl Source) -> Result<Format, Error> {
        match &source.array(0)? {
            &object::elf::ELFMAG => Ok(Format::Elf),
            compressed::MAGIC => Ok(Format::CompressedBundle),
            _ if source.array(0).is_ok_and(|magic| magic == *bundle::MAGIC) => Ok(Format::Bundle),
            _ => Err(Error::UnknownFormat),
        }
    }
}

/// The size of an image, from its headers alone. `read` fills a buffer from an offset into the image,
/// and says whether it could.
pub fn image_size(mut read: impl FnMut(usize, &mut [u8]) -> bool) -> Result<usize, Error> {
    source::bounded(match Format::detect(&mut read)? {
        Format::Elf => code_object::size(&mut read)?,
        Format::Bundle => bundle::size(&bundle::table(&mut read)?),
        Format::CompressedBundle => {
            compressed::Header::read(&mut read)?.total.ok_or_else(|| {
                Error::Unsupported("a compressed bundle that does not state its size".into())
            })?
        }
    })
}

/// The ids of a bundle's entries, for which next to nothing is read or unpacked. `read` is as for
/// [`image_size`], and can give the first `available` bytes.
pub fn entry_ids(
    mut read: impl FnMut(usize, &mut [u8]) -> bool,
    available: usize,
) -> Result<Vec<String>, Error> {
    /// Room for the table of some 200 entries, and for the zstd block that it is in.
    const TABLE_BYTES: usize = 16 << 10;
    const PACKED_BYTES: usize = 132 << 10;
    let format = Format::detect(&mut read)?;
    let mut start =
        vec![0; available.min(if format == Format::Bundle { TABLE_BYTES } else { PACKED_BYTES })];
    if !read(0, &mut start) {
        return Err(Error::Truncated);
    }
    if format == Format::CompressedBundle {
        start = compressed::Header::read(&mut read)?.unpack_start(&start, TABLE_BYTES)?;
    }
    if !start.starts_with(bundle::MAGIC) {
        return Err(Error::UnknownFormat);
    }
    let rows = bundle::table(&mut source::from_slice(&start))?;
    let id = |row: bundle::Row| Some(String::from_utf8_lossy(start.get(row.id)?).into_owned());
    rows.into_iter().map(id).collect::<Option<_>>().ok_or(Error::Truncated)
}

/// An image, unpacked if it was compressed.
#[derive(Debug)]
pub struct Image<'a> {
    format: Format,
    unpacked: Cow<'a, [u8]>,
    rows: Vec<bundle::Row>,
}

impl<'a> Image<'a> {
    /// Reads an image's table of entries.
    pub fn parse(bytes: &'a [u8]) -> Result<Image<'a>, Error> {
        let format = Format::detect(&mut source::from_slice(bytes))?;
        let unpacked = match format {
            Format::Elf | Format::Bundle => Cow::Borrowed(bytes),
            Format::CompressedBundle => {
                Cow::Owned(compressed::Header::read(&mut source::from_slice(bytes))?.unpack(bytes)?)
            }
        };
        let rows = match format {
            Format::Elf => vec![bundle::Row { id: 0..0, content: 0..bytes.len() }],
            _ if unpacked.starts_with(bundle::MAGIC) => {
                bundle::table(&mut source::from_slice(&unpacked))?
            }
            _ => return Err(Error::damaged("a compressed bundle holds no bundle")),
        };
        if format != Format::Elf && bundle::size(&rows) > unpacked.len() {
            return Err(Error::Truncated);
        }
        Ok(Image { format, unpacked, rows })
    }

    /// The form that the image came in.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The image without its compression, which every runtime can load.
    pub fn unpacked(&self) -> &[u8] {
        &self.unpacked
    }

    /// Every member, of whatever kind. A bare ELF file is its own only member.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.rows.iter().map(|row| Entry {
            id: str::from_utf8(&self.unpacked[row.id.clone()]).unwrap_or_default(),
            bytes: &self.unpacked[row.content.clone()],
        })
    }

    /// The members that are AMDGPU code objects.
    pub fn code_objects(&self) -> impl Iterator<Item = CodeObject<'_>> {
        self.entries().filter_map(|entry| CodeObject::parse(entry.bytes).ok())
    }

    /// The code object for a GPU such as `gfx1030`. One built for that very GPU wins over a generic one.
    pub fn code_object_for(&self, architecture: &str) -> Option<CodeObject<'_>> {
        self.code_objects()
            .filter(|code| code.runs_on(architecture))
            .min_by_key(CodeObject::is_generic)
    }
}
