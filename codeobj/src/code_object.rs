//! An AMDGPU ELF file.

use std::mem::offset_of;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use crate::source::Source;
use crate::{Error, Kernel, metadata, target};

type Header = elf::FileHeader64<LE>;
type Section = elf::SectionHeader64<LE>;
type Segment = elf::ProgramHeader64<LE>;

const NT_AMDGPU_METADATA: u32 = 32;

/// The end of the last thing that an ELF file's headers point to.
pub(crate) fn size(source: &mut impl Source) -> Result<usize, Error> {
    let sections = source.size::<8>(offset_of!(Header, e_shoff))?;
    let section_count = source.size::<2>(offset_of!(Header, e_shnum))?;
    let segments = source.size::<8>(offset_of!(Header, e_phoff))?;
    let segment_count = source.size::<2>(offset_of!(Header, e_phnum))?;
    let sections = sections..sections + section_count * size_of::<Section>();
    let segments = segments..segments + segment_count * size_of::<Segment>();

    let mut end = size_of::<Header>().max(sections.end).max(segments.end);
    for at in sections.step_by(size_of::<Section>()) {
        if u32::from_le_bytes(source.array(at + offset_of!(Section, sh_type))?) != elf::SHT_NOBITS {
            let offset = source.size::<8>(at + offset_of!(Section, sh_offset))?;
            end = end.max(offset + source.size::<8>(at + offset_of!(Section, sh_size))?);
        }
    }
    for at in segments.step_by(size_of::<Segment>()) {
        let offset = source.size::<8>(at + offset_of!(Segment, p_offset))?;
        end = end.max(offset + source.size::<8>(at + offset_of!(Segment, p_filesz))?);
    }
    Ok(end)
}

/// The code for one GPU architecture.
#[derive(Clone, Copy, Debug)]
pub struct CodeObject<'a> {
    bytes: &'a [u8],
    header: &'a Header,
}

/// A device variable that the host can look up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Its size in bytes.
    pub size: u64,
}

impl<'a> CodeObject<'a> {
    /// Checks the ELF header, and reads nothing else yet.
    pub fn parse(bytes: &'a [u8]) -> Result<CodeObject<'a>, Error> {
        match Header::parse(bytes) {
            Ok(header) if header.e_machine(LE) == elf::EM_AMDGPU => {
                Ok(CodeObject { bytes, header })
            }
            _ => Err(Error::UnknownFormat),
        }
    }

    /// The whole file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The code object version, such as 4, 5 or 6.
    pub fn version(&self) -> u32 {
        u32::from(self.header.e_ident.abi_version) + 2
    }

    /// The architecture without its features, such as `gfx90a` or `gfx11-generic`. `None` for a GPU
    /// that is newer than this crate.
    pub fn architecture(&self) -> Option<&'static str> {
        target::name(self.header.e_flags(LE).to_le_bytes()[0])
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.architecture().is_some_and(|name| name.ends_with("-generic"))
    }

    /// Whether a GPU such as `gfx1030` or `gfx90a:xnack-` has this code's instruction set.
    pub fn runs_on(&self, architecture: &str) -> bool {
        let gpu = architecture.split_once(':').map_or(architecture, |(gpu, _features)| gpu);
        self.architecture()
            .is_some_and(|own| own == gpu || Some(own) == target::generic_family(gpu))
    }

    /// The kernels and their arguments, from the metadata notes.
    pub fn kernels(&self) -> Result<Vec<Kernel>, Error> {
        let notes = self.metadata_notes()?.into_iter();
        Ok(notes
            .map(metadata::kernels)
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The MessagePack of each metadata note.
    pub(crate) fn metadata_notes(&self) -> Result<Vec<&'a [u8]>, Error> {
        if self.version() < 3 {
            return Err(Error::Unsupported("the metadata of code object version 2".into()));
        }
        let mut found = Vec::new();
        let mut unread = self.bytes.len();
        for section in self.header.section_headers(LE, self.bytes).map_err(Error::damaged)? {
            let Some(notes) = section.notes(LE, self.bytes).map_err(Error::damaged)? else {
                continue;
            };
            // Sections that overlap could have one note read thousands of times.
            unread = unread
                .checked_sub(section.sh_size(LE) as usize)
                .ok_or(Error::damaged("notes overlap"))?;
            for note in notes {
                let note = note.map_err(Error::damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }

    /// The exported variables. Kernel descriptors are not among them.
    pub fn variables(&self) -> Result<Vec<Variable<'a>>, Error> {
        let sections = self.header.sections(LE, self.bytes).map_err(Error::damaged)?;
        let symbols = sections.symbols(LE, self.bytes, elf::SHT_DYNSYM).map_err(Error::damaged)?;
        let mut variables = Vec::new();
        for symbol in symbols
            .iter()
            .filter(|symbol| symbol.st_type() == elf::STT_OBJECT && !symbol.is_undefined(LE))
        {
            let name = symbols.symbol_name(LE, symbol).map_err(Error::damaged)?;
            if !name.ends_with(b".kd") {
                variables.push(Variable {
                    name: str::from_utf8(name).map_err(Error::damaged)?,
                    size: symbol.st_size(LE),
                });
            }
        }
        Ok(variables)
    }
}
