//! Edits an ELF file's import tables so that an older glibc satisfies them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::{SHT_DYNSYM, VER_NDX_GLOBAL, VERSYM_VERSION};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, Pod, U32};

use crate::elf::{Header, glibc_version};
use crate::version::Version;

/// glibc 2.38 gave `strtol`, `sscanf` and their kin this prefix when they learnt to read `0b101`.
const C23_PREFIX: &str = "__isoc23_";

/// The first version of glibc on x86-64. Each of its libraries defines it.
const BASE_VERSION: &[u8] = b"GLIBC_2.2.5";

/// Bytes to write at an offset in the file.
type Edit = (u64, Vec<u8>);

/// Binds each import from a glibc newer than `glibc` to the older function of the same name.
pub(super) fn to_version(path: &Path, glibc: Version) -> io::Result<()> {
    let edits = edits(&fs::read(path)?, glibc).map_err(io::Error::other)?;
    let file = File::options().write(true).open(path)?;
    edits.iter().try_for_each(|(offset, bytes)| file.write_all_at(bytes, *offset))
}

fn edits(data: &[u8], glibc: Version) -> object::Result<Vec<Edit>> {
    let sections = Header::parse(data)?.sections(LE, data)?;
    let symbols = sections.symbols(LE, data, SHT_DYNSYM)?;
    let (Some((mut libraries, _)), Some((symbol_versions, _))) =
        (sections.gnu_verneed(LE, data)?, sections.gnu_versym(LE, data)?)
    else {
        return Ok(Vec::new());
    };

    let mut base = None;
    let mut too_new = Vec::new();
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            match version.name(LE, symbols.strings())? {
                BASE_VERSION => base = Some(version),
                name if glibc_version(name) > Some(glibc) => too_new.push(version),
                _ => {}
            }
        }
    }
    let Some(base) = base else { return Ok(Vec::new()) };

    let mut edits = Vec::new();
    for version in &too_new {
        edits.push(edit(data, &version.vna_name, base.vna_name));
        edits.push(edit(data, &version.vna_hash, base.vna_hash));
    }
    for (symbol, version) in symbols.iter().zip(symbol_versions) {
        let index = version.0.get(LE) & VERSYM_VERSION;
        if too_new.iter().any(|version| version.vna_other.get(LE) == index) {
            edits.push(edit(data, &version.0, object::U16::new(LE, VER_NDX_GLOBAL)));
            if symbol.name(LE, symbols.strings())?.starts_with(C23_PREFIX.as_bytes()) {
                // The old name is the tail of the new one.
                let tail = symbol.st_name(LE) + C23_PREFIX.len() as u32;
                edits.push(edit(data, &symbol.st_name, U32::new(LE, tail)));
            }
        }
    }
    Ok(edits)
}

/// The edit that sets `field`, which lies within `data`, to `value`.
fn edit<T: Pod>(data: &[u8], field: &T, value: T) -> Edit {
    let offset = std::ptr::from_ref(field).addr() - data.as_ptr().addr();
    (offset as u64, object::bytes_of(&value).to_vec())
}

/// The newest glibc version that a library defines symbols of.
pub(super) fn newest_defined(path: &Path) -> io::Result<Option<Version>> {
    let newest = |data: &[u8]| -> object::Result<_> {
        let sections = Header::parse(data)?.sections(LE, data)?;
        let Some((mut versions, strings)) = sections.gnu_verdef(LE, data)? else { return Ok(None) };
        let strings = sections.strings(LE, data, strings)?;
        let mut newest = None;
        while let Some((_, mut names)) = versions.next()? {
            if let Some(name) = names.next()? {
                newest = newest.max(glibc_version(name.name(LE, strings)?));
            }
        }
        Ok(newest)
    };
    newest(&fs::read(path)?).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use object::read::elf::SectionHeader;

    use super::*;
    use crate::elf::Imports;

    #[test]
    fn only_the_import_tables_change() {
        let (program, copy) =
            (std::env::current_exe().unwrap(), tempfile::NamedTempFile::new().unwrap());
        fs::copy(&program, &copy).unwrap();
        let old = Version::new(2, 17, 0);
        to_version(copy.path(), old).unwrap();
        assert!(Imports::of(&program).unwrap().glibc > Some(old));
        assert!(Imports::of(copy.path()).unwrap().glibc <= Some(old));

        let (before, after) = (&*fs::read(program).unwrap(), &*fs::read(copy).unwrap());
        let sections = Header::parse(before).unwrap().sections(LE, before).unwrap();
        for section in sections.iter() {
            let name = String::from_utf8_lossy(sections.section_name(LE, section).unwrap());
            let is_import_table = [".dynsym", ".gnu.version", ".gnu.version_r"].contains(&&*name);
            assert!(
                is_import_table || section.data(LE, before) == section.data(LE, after),
                "{name}"
            );
        }
    }
}
