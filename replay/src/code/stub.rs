//! Empty kernels for another GPU.
//!
//! A code object is patched in place, so that its kernels' names and arguments and its variables stay
//! as they were, and no compiler is needed.

use std::mem::offset_of;

use hiptape_codeobj::{CodeObject, Entry, Format, machine, write_bundle};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol, elf};

type Header = elf::FileHeader64<LittleEndian>;

/// `EI_ABIVERSION` of code object version 5, the newest that every catalogue runtime loads.
const ABI_VERSION_5: u8 = 3;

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

/// An image in `format` that holds stubs of `original`'s kernels for `architecture`.
pub(super) fn image(
    original: &CodeObject<'_>,
    format: Format,
    architecture: &str,
) -> Result<Vec<u8>, String> {
    let machine =
        machine(architecture).ok_or_else(|| format!("there are no stubs for {architecture}"))?;
    let stub = patch(original.bytes(), machine, architecture)
        .ok_or("its code object is too old or too damaged to make stubs from")?;
    let id = format!("hipv4-amdgcn-amd-amdhsa--{architecture}");
    let host = Entry { id: "host-x86_64-unknown-linux--", bytes: &[] };
    Ok(match format {
        Format::Elf => stub,
        Format::Bundle | Format::CompressedBundle => {
            write_bundle(&[host, Entry { id: &id, bytes: &stub }])
        }
    })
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
