//! Finding a kernel's name, for a report, in the code object that the runtime loaded.

use cpp_demangle::{DemangleOptions, Symbol};
use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, ReadRef};

use crate::memory::AddressSpace;
use crate::os::PAGE;

/// The name of the kernel whose descriptor is at `kernel_object`.
pub(super) fn kernel_name(space: AddressSpace, kernel_object: u64) -> Option<String> {
    let allocation = space.region(kernel_object, false).ok()?.addresses;
    // A loaded code object starts on a page, with its ELF header.
    let mut pages = (allocation.start / PAGE..=kernel_object / PAGE).rev().map(|page| page * PAGE);
    let base = pages.find(|page| space.read(*page) == Ok(elf::ELFMAG))?;
    let mut image = vec![0; (allocation.end - base) as usize];
    space.read_bytes(base, &mut image).ok()?;

    let symbol = descriptor_symbol(&image, kernel_object - base)?.strip_suffix(b".kd")?;
    let demangled = Symbol::new(symbol).ok().and_then(|s| s.demangle(&DemangleOptions::new()).ok());
    Some(demangled.unwrap_or_else(|| String::from_utf8_lossy(symbol).into_owned()))
}

/// The dynamic symbol at `offset`. Sections are not loaded, so the tables are found as a dynamic
/// linker finds them.
fn descriptor_symbol(image: &[u8], offset: u64) -> Option<&[u8]> {
    let segments = FileHeader64::<LE>::parse(image).ok()?.program_headers(LE, image).ok()?;
    let dynamic = segments.iter().find(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC)?;
    let count = dynamic.p_memsz.get(LE) as usize / size_of::<Dyn64<LE>>();
    let entries: &[Dyn64<LE>] = image.read_slice_at(dynamic.p_vaddr.get(LE), count).ok()?;
    let table = |tag: u32| {
        let entry = entries.iter().find(|entry| entry.d_tag.get(LE) == u64::from(tag))?;
        Some(entry.d_val.get(LE))
    };
    let hash: &elf::HashHeader<LE> = image.read_at(table(elf::DT_HASH)?).ok()?;
    let count = hash.chain_count.get(LE) as usize;
    let symbols: &[Sym64<LE>] = image.read_slice_at(table(elf::DT_SYMTAB)?, count).ok()?;
    let symbol = symbols.iter().find(|symbol| symbol.st_value.get(LE) == offset)?;
    let name = table(elf::DT_STRTAB)?.checked_add(symbol.st_name.get(LE).into())?;
    image.read_bytes_at_until(name..image.len() as u64, 0).ok()
}
