//! The exported functions of a library that the loader has just mapped.
//!
//! An auditor is shown bindings made through the PLT or `dlsym`, but not those of code built with
//! `-fno-plt`, as conda-forge's is. Changing the export itself, before anything is bound to it,
//! catches them all.

use std::collections::HashMap;
use std::fs::File;
use std::{mem, ptr};

use object::elf::{FileHeader64, PF_R, PF_W, PF_X, PT_LOAD, SHT_DYNSYM, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, ReadCache};

use crate::library::Library;

const PAGE_BYTES: usize = 4096;

pub(super) struct Exports {
    load_bias: usize,
    /// Where the symbol table is in memory, and how its pages are protected.
    table: usize,
    protection: i32,
    /// Each function's place in the table, and its address.
    functions: HashMap<Vec<u8>, (usize, usize)>,
}

impl Exports {
    /// The exports whose names start with `prefix`.
    pub(super) fn of(library: &Library, prefix: &str) -> Option<Self> {
        let data = &ReadCache::new(File::open(library.path()).ok()?);
        let header = FileHeader64::<LE>::parse(data).ok()?;
        let sections = header.sections(LE, data).ok()?;
        let symbols = sections.symbols(LE, data, SHT_DYNSYM).ok()?;
        let table = sections.section(symbols.section()).ok()?.sh_addr(LE);
        let names = sections.section(symbols.string_section()).ok()?.data(LE, data).ok()?;
        let names = object::StringTable::new(names, 0, names.len() as u64);

        let segment = header.program_headers(LE, data).ok()?.iter().find(|segment| {
            let start = segment.p_vaddr(LE);
            segment.p_type(LE) == PT_LOAD && (start..start + segment.p_memsz(LE)).contains(&table)
        })?;
        let rights = [(PF_R, libc::PROT_READ), (PF_W, libc::PROT_WRITE), (PF_X, libc::PROT_EXEC)];
        let granted = rights.into_iter().filter(|(flag, _)| segment.p_flags(LE) & flag != 0);

        let load_bias = library.load_bias;
        let defined = symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_undefined(LE));
        let functions = defined.filter_map(|(index, symbol)| {
            let name = symbol.name(LE, names).ok()?.strip_prefix(prefix.as_bytes())?;
            Some((name.to_owned(), (index, load_bias + symbol.st_value(LE) as usize)))
        });
        Some(Self {
            load_bias,
            table: load_bias + table as usize,
            protection: granted.map(|(_, right)| right).sum(),
            functions: functions.collect(),
        })
    }

    /// The address of the function that is `name` after the prefix.
    pub(super) fn address(&self, name: &str) -> Option<usize> {
        self.functions.get(name.as_bytes()).map(|&(_, address)| address)
    }

    /// Makes look-ups of `name` in this process find `address`, if the system lets us.
    ///
    /// # Safety
    ///
    /// The library must still be mapped, and `address` must be a function of the same type.
    pub(super) unsafe fn redirect(&self, name: &str, address: usize) {
        let Some(&(index, _)) = self.functions.get(name.as_bytes()) else { return };
        let value =
            self.table + index * size_of::<Sym64<LE>>() + mem::offset_of!(Sym64<LE>, st_value);
        let page = ptr::with_exposed_provenance_mut(value / PAGE_BYTES * PAGE_BYTES);
        // SAFETY: `value` is an aligned field of the library's private mapping of its symbol table.
        unsafe {
            if libc::mprotect(page, PAGE_BYTES, self.protection | libc::PROT_WRITE) == 0 {
                *ptr::with_exposed_provenance_mut(value) = address.wrapping_sub(self.load_bias);
                libc::mprotect(page, PAGE_BYTES, self.protection);
            }
        }
    }
}
