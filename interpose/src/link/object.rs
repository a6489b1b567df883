//! The objects that the dynamic loader has mapped, read from memory.
//!
//! Asking the loader would need `dlsym`, which this library replaces, and would disturb `dlerror`.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use object::read::elf::NoteIterator;
use object::{LittleEndian as LE, elf};

/// A loaded object, which stays mapped for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    /// What was added to the addresses in its file.
    base: usize,
    /// The path that it was loaded by; empty for the program.
    pub(crate) path: &'a CStr,
    segments: &'a [Elf64_Phdr],
}

/// A word that the loader fills with the address of a symbol.
pub(crate) struct Import<'a> {
    pub(crate) name: &'a CStr,
    pub(crate) slot: usize,
}

/// The loader's list of objects, which nothing can leave while this exists.
pub(crate) struct Objects(PhantomData<*const ()>);

/// Runs `inspect` under the loader's lock. It must not call the loader.
pub(crate) fn with_objects<T>(inspect: impl FnOnce(&Objects) -> T) -> T {
    let (mut inspect, mut answer) = (Some(inspect), None);
    iterate(&mut |_| {
        answer = inspect.take().map(|inspect| inspect(&Objects(PhantomData)));
        true
    });
    answer.expect("the program itself is always loaded")
}

type Visitor<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;

/// Visits the objects in the order of loading, until `visit` says to stop. The lock is recursive.
fn iterate(mut visit: Visitor<'_>) {
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer that it was given below.
        unsafe { (*visit.cast::<Visitor<'_>>())(&*info).into() }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

impl Objects {
    /// The first answer that `ask` gives, in the order of loading. This does not allocate.
    pub(crate) fn find_map<'a, T>(
        &'a self,
        mut ask: impl FnMut(Object<'a>) -> Option<T>,
    ) -> Option<T> {
        let mut answer = None;
        iterate(&mut |info| {
            // SAFETY: the name and the headers live as long as the object, which the lock keeps.
            answer = ask(unsafe {
                Object {
                    base: info.dlpi_addr as usize,
                    path: CStr::from_ptr(info.dlpi_name),
                    segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                }
            });
            answer.is_some()
        });
        answer
    }

    pub(crate) fn all(&self) -> Vec<Object<'_>> {
        let mut all = Vec::new();
        self.find_map(|object| {
            all.push(object);
            None::<()>
        });
        all
    }

    pub(crate) fn containing(&self, address: usize) -> Option<Object<'_>> {
        self.find_map(|object| object.extent().contains(&address).then_some(object))
    }

    /// This library.
    pub(crate) fn own(&self) -> Object<'_> {
        self.containing(iterate as *const () as usize).expect("this library is loaded")
    }

    /// `root` and all that it needs, in the order that the loader searches them.
    pub(crate) fn scope_of<'a>(&'a self, root: Object<'a>) -> Vec<Object<'a>> {
        let mut others = self.all();
        let mut scope = vec![root];
        let mut next = 0;
        while let Some(&object) = scope.get(next) {
            for name in object.needed() {
                if let Some(found) = others.iter().position(|other| other.answers_to(name)) {
                    scope.push(others.remove(found));
                }
            }
            next += 1;
        }
        scope
    }
}

impl<'a> Object<'a> {
    fn ranges(self, kind: u32) -> impl Iterator<Item = (Range<usize>, &'a Elf64_Phdr)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(move |segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment)
        })
    }

    /// The addresses from its first segment to the end of its last.
    pub(crate) fn extent(self) -> Range<usize> {
        let ranges = self.ranges(elf::PT_LOAD).map(|(range, _)| range);
        ranges.reduce(|first, last| first.start..last.end).unwrap_or_default()
    }

    /// The segment that holds its variables.
    pub(crate) fn variables(self) -> Range<usize> {
        let writable =
            self.ranges(elf::PT_LOAD).filter(|(_, segment)| segment.p_flags & elf::PF_W != 0);
        writable.last().map(|(range, _)| range).unwrap_or_default()
    }

    pub(crate) fn build_id(self) -> Option<&'a [u8]> {
        self.ranges(elf::PT_NOTE).find_map(|(range, segment)| {
            // SAFETY: a note segment lies inside a loaded one.
            let bytes = unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) };
            let notes =
                NoteIterator::<elf::FileHeader64<LE>>::new(LE, segment.p_align, bytes).ok()?;
            let mut notes = notes.map_while(Result::ok);
            let id = notes.find(|note| {
                note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
            });
            id.map(|note| note.desc())
        })
    }

    /// The values of the dynamic section's entries with this tag.
    fn dynamic(self, tag: u32) -> impl Iterator<Item = usize> {
        let entries = self.ranges(elf::PT_DYNAMIC).flat_map(|(range, _)| {
            // SAFETY: the dynamic segment is an array of tag and value pairs inside a loaded one.
            unsafe { slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) }
        });
        let entries = entries.take_while(|&&[found, _]| found != elf::DT_NULL as usize);
        entries.filter(move |&&[found, _]| found == tag as usize).map(|&[_, value]| value)
    }

    /// The loader relocates these entries in place, unless the section is read-only.
    fn table<T>(self, tag: u32) -> Option<*const T> {
        let address = self.dynamic(tag).next()?;
        Some((if address < self.base { self.base + address } else { address }) as *const T)
    }

    fn symbol_table(self) -> Option<Symbols<'a>> {
        let (symbols, strings) = (self.table(elf::DT_SYMTAB)?, self.table(elf::DT_STRTAB)?);
        Some(Symbols { symbols, strings, object: PhantomData })
    }

    fn strings(self, tag: u32) -> impl Iterator<Item = &'a CStr> {
        self.dynamic(tag).filter_map(move |offset| Some(self.symbol_table()?.string(offset)))
    }

    pub(crate) fn soname(self) -> Option<&'a CStr> {
        self.strings(elf::DT_SONAME).next()
    }

    fn needed(self) -> impl Iterator<Item = &'a CStr> {
        self.strings(elf::DT_NEEDED)
    }

    fn answers_to(self, name: &CStr) -> bool {
        let folder = self.path.to_bytes().strip_suffix(name.to_bytes());
        self.soname() == Some(name) || matches!(folder, Some([] | [.., b'/']))
    }

    /// The indices of the symbols that could have this name, or of all exported ones.
    fn candidates(self, name: Option<&CStr>) -> Range<usize> {
        // SAFETY: the tables have the layouts that the loader itself relies on.
        unsafe {
            let Some(header) = self.table::<u32>(elf::DT_GNU_HASH) else {
                return 0..self
                    .table::<u32>(elf::DT_HASH)
                    .map_or(0, |header| *header.add(1) as usize);
            };
            let [bucket_count, first, bloom_words] =
                [0, 1, 2].map(|word| *header.add(word) as usize);
            let buckets = slice::from_raw_parts(header.add(4 + 2 * bloom_words), bucket_count);
            let chain = match name {
                Some(name) => {
                    buckets.get(elf::gnu_hash(name.to_bytes()) as usize % bucket_count.max(1))
                }
                None => buckets.iter().max(),
            };
            let Some(chain) = chain.map(|&start| start as usize).filter(|&start| start != 0) else {
                return 0..0;
            };
            let mut last = chain;
            while *buckets.as_ptr_range().end.add(last - first) & 1 == 0 {
                last += 1;
            }
            (if name.is_some() { chain } else { first })..last + 1
        }
    }

    fn functions_among(self, indices: Range<usize>) -> impl Iterator<Item = (&'a CStr, usize)> {
        let table = self.symbol_table();
        indices.filter_map(move |index| {
            let (name, symbol) = table?.get(index);
            let is_function =
                symbol.st_shndx != elf::SHN_UNDEF && symbol.st_info & 0xf == elf::STT_FUNC;
            is_function.then(|| (name, self.base + symbol.st_value as usize))
        })
    }

    /// The address of a function that it exports. This does not allocate.
    pub(crate) fn function(self, name: &CStr) -> Option<usize> {
        let mut candidates = self.functions_among(self.candidates(Some(name)));
        candidates.find(|&(found, _)| found == name).map(|(_, address)| address)
    }

    /// The functions that it exports, with their addresses.
    pub(crate) fn functions(self) -> impl Iterator<Item = (&'a CStr, usize)> {
        self.functions_among(self.candidates(None))
    }

    pub(crate) fn imports(self) -> impl Iterator<Item = Import<'a>> {
        let table = self.symbol_table();
        let sections = [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)];
        let relocations = sections.into_iter().filter_map(move |(start, size)| {
            let count = self.dynamic(size).next()? / size_of::<elf::Rela64<LE>>();
            // SAFETY: the dynamic section gives the table's place and size.
            Some(unsafe { slice::from_raw_parts(self.table::<elf::Rela64<LE>>(start)?, count) })
        });
        relocations.flatten().filter_map(move |relocation| {
            let kind = relocation.r_type(LE, false);
            if !matches!(kind, elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_64)
            {
                return None;
            }
            let (name, _) = table?.get(relocation.r_sym(LE, false) as usize);
            Some(Import { name, slot: self.base + relocation.r_offset.get(LE) as usize })
        })
    }
}

/// An object's dynamic symbols. Indices and offsets must come from the same object's tables.
#[derive(Clone, Copy)]
struct Symbols<'a> {
    symbols: *const Elf64_Sym,
    strings: *const libc::c_char,
    object: PhantomData<Object<'a>>,
}

impl<'a> Symbols<'a> {
    fn string(self, offset: usize) -> &'a CStr {
        // SAFETY: the offset is one that the loader has accepted for this table.
        unsafe { CStr::from_ptr(self.strings.add(offset)) }
    }

    fn get(self, index: usize) -> (&'a CStr, &'a Elf64_Sym) {
        // SAFETY: the index is one that the loader has accepted for this table.
        let symbol = unsafe { &*self.symbols.add(index) };
        (self.string(symbol.st_name as usize), symbol)
    }
}
