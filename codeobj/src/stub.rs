//! Stand-ins for device code: empty kernels for another GPU, and images with no kernels.
//!
//! A code object is patched in place, so that its kernels' names and arguments and its variables stay
//! as they were, and no compiler is needed.

use std::mem::offset_of;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol, elf};

use crate::bundle::{HOST_ENTRY, entry_id};
use crate::{
    CUDA_SOURCE_ID, CodeObject, Entry, Error, Format, Image, machine, metadata, write_bundle,
};

type Header = elf::FileHeader64<LittleEndian>;
type Section = elf::SectionHeader64<LittleEndian>;

/// `ELFOSABI_AMDGPU_HSA`
const OS_ABI_HSA: u8 = 64;
/// `EI_ABIVERSION` of code object version 5, the newest that every catalogue runtime loads.
const ABI_VERSION_5: u8 = 3;
/// The same of version 4.
const ABI_VERSION_4: u8 = 2;

/// The parts of a kernel descriptor, by offset.
mod descriptor {
    pub(super) const SIZE: usize = 64;
    pub(super) const SCRATCH_BYTES: usize = 4;
    /// From the descriptor to the first instruction.
    pub(super) const ENTRY: usize = 16;
    /// From here on it asks for registers and their initial values.
    pub(super) const RESOURCES: usize = 44;
    pub(super) const PROPERTIES: usize = 56;
    pub(super) const WAVE32: u16 = 1 << 10;
}

/// An image like `image`, in which each kernel is for `architecture` and ends at once. It is made from
/// the code for one of the GPUs that the image `ran_on`, if there is any.
pub fn stub(image: &Image<'_>, ran_on: &[&str], architecture: &str) -> Result<Vec<u8>, Error> {
    let ran = |code: &CodeObject<'_>| ran_on.iter().any(|gpu| code.runs_on(gpu));
    let original = (image.code_objects().min_by_key(|code| !ran(code)))
        .ok_or_else(|| Error::Unsupported("a stub of an image with no AMDGPU code".into()))?;
    let machine = machine(architecture)
        .ok_or_else(|| Error::Unsupported(format!("a stub for {architecture}")))?;
    let mut stub = patch(original.bytes(), machine, architecture)
        .ok_or_else(|| Error::Unsupported("a stub of so old or so damaged a code object".into()))?;
    for note in original.metadata_notes()? {
        let at = note.as_ptr().addr() - original.bytes().as_ptr().addr();
        if let Some(rewritten) = metadata::for_stubs(note)? {
            stub[at..][..note.len()].copy_from_slice(&rewritten);
        }
    }
    Ok(match image.format() {
        Format::Elf => stub,
        _ => write_bundle(&[HOST_ENTRY, Entry { id: &entry_id(architecture), bytes: &stub }]),
    })
}

/// A fat binary with no kernels, to register in place of one that is never used. For a GPU that is
/// not known to be AMD's, it holds empty source for the CUDA bridge.
pub fn empty_fat_binary(architecture: &str) -> Vec<u8> {
    let (id, bytes) = match machine(architecture) {
        Some(machine) => (entry_id(architecture), empty_code_object(machine)),
        None => (CUDA_SOURCE_ID.to_owned(), b"\n".to_vec()),
    };
    write_bundle(&[HOST_ENTRY, Entry { id: &id, bytes: &bytes }])
}

/// A header, and empty tables of names and symbols. A runtime that has started refuses code without them.
fn empty_code_object(machine: u8) -> Vec<u8> {
    const NAMES: &[u8; 32] = b"\0.shstrtab\0.strtab\0.symtab\0\0\0\0\0\0";
    const SYMBOL: usize = size_of::<elf::Sym64<LittleEndian>>();
    const SYMBOLS_AT: usize = size_of::<Header>() + NAMES.len();
    const SECTIONS_AT: usize = SYMBOLS_AT + SYMBOL;
    // Each has its name's offset, its type, its place and its size.
    let sections = [
        (1, elf::SHT_STRTAB, size_of::<Header>(), NAMES.len()),
        (11, elf::SHT_STRTAB, size_of::<Header>(), 1),
        (19, elf::SHT_SYMTAB, SYMBOLS_AT, SYMBOL),
    ];
    let mut file = vec![0; SECTIONS_AT + (sections.len() + 1) * size_of::<Section>()];
    let mut put = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
    let identity = [elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT, OS_ABI_HSA, ABI_VERSION_4];
    put(0, &elf::ELFMAG);
    put(offset_of!(Header, e_ident.class), &identity);
    put(offset_of!(Header, e_type), &elf::ET_DYN.to_le_bytes());
    put(offset_of!(Header, e_machine), &elf::EM_AMDGPU.to_le_bytes());
    put(offset_of!(Header, e_version), &[elf::EV_CURRENT]);
    put(offset_of!(Header, e_shoff), &SECTIONS_AT.to_le_bytes());
    put(offset_of!(Header, e_flags), &[machine]);
    put(offset_of!(Header, e_ehsize), &[size_of::<Header>() as u8]);
    put(offset_of!(Header, e_phentsize), &[size_of::<elf::ProgramHeader64<LittleEndian>>() as u8]);
    put(offset_of!(Header, e_shentsize), &[size_of::<Section>() as u8]);
    put(offset_of!(Header, e_shnum), &[sections.len() as u8 + 1]);
    put(offset_of!(Header, e_shstrndx), &[1]);
    put(size_of::<Header>(), NAMES);
    for (number, (name, kind, place, size)) in (1..).zip(sections) {
        let at = SECTIONS_AT + number * size_of::<Section>();
        put(at + offset_of!(Section, sh_name), &[name]);
        put(at + offset_of!(Section, sh_type), &kind.to_le_bytes());
        put(at + offset_of!(Section, sh_offset), &place.to_le_bytes());
        put(at + offset_of!(Section, sh_size), &size.to_le_bytes());
        if kind == elf::SHT_SYMTAB {
            put(at + offset_of!(Section, sh_link), &[2]);
            put(at + offset_of!(Section, sh_info), &[1]);
            put(at + offset_of!(Section, sh_entsize), &SYMBOL.to_le_bytes());
        }
    }
    file
}

fn patch(original: &[u8], machine: u8, architecture: &str) -> Option<Vec<u8>> {
    let file = ElfFile64::<LittleEndian>::parse(original).ok()?;
    let abi_version = file.elf_header().e_ident.abi_version;
    let generation: u32 = architecture.get(3..architecture.len() - 2)?.parse().ok()?;
    let end_program: u32 = if generation >= 11 { 0xbfb0_0000 } else { 0xbf81_0000 };
    let properties = if generation >= 10 { descriptor::WAVE32 } else { 0 };
    let position = |address: u64| {
        file.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            let offset = address.checked_sub(segment.address()).filter(|&it| it < size)?;
            usize::try_from(start.checked_add(offset)?).ok()
        })
    };

    // Version 2 has no kernel descriptors.
    let mut stub = (abi_version > 0).then(|| original.to_vec())?;
    let mut put = |at: usize, bytes: &[u8]| {
        stub.get_mut(at..)?.get_mut(..bytes.len()).map(|place| place.copy_from_slice(bytes))
    };
    put(offset_of!(Header, e_ident.abi_version), &[abi_version.min(ABI_VERSION_5)])?;
    put(offset_of!(Header, e_flags), &u32::from(machine).to_le_bytes())?;
    for kernel in file.dynamic_symbols().filter(|it| it.name().is_ok_and(|it| it.ends_with(".kd")))
    {
        let at = position(kernel.address())?;
        let old = original.get(at..)?.get(..descriptor::SIZE)?;
        let entry = i64::from_le_bytes(*old[descriptor::ENTRY..].first_chunk()?);
        put(position(kernel.address().checked_add_signed(entry)?)?, &end_program.to_le_bytes())?;
        put(at + descriptor::SCRATCH_BYTES, &0_u32.to_le_bytes())?;
        put(at + descriptor::RESOURCES, &[0; descriptor::SIZE - descriptor::RESOURCES])?;
        put(at + descriptor::PROPERTIES, &properties.to_le_bytes())?;
    }
    Some(stub)
}
