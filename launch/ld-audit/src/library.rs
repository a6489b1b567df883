//! A loaded library, as the loader shows it to an auditor.

use std::env;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf::{DT_NULL, DT_RUNPATH, DT_STRTAB};

/// The head of glibc's `struct link_map`. Its address is the cookie that the loader passes for it.
#[repr(C)]
pub(crate) struct Library {
    pub(crate) load_bias: usize,
    path: *const c_char,
    dynamic: *const DynamicEntry,
}

#[repr(C)]
struct DynamicEntry {
    tag: u64,
    value: usize,
}

impl Library {
    /// Where it was found. It is empty for the program itself.
    pub(crate) fn path(&self) -> &Path {
        // SAFETY: a link map's path is a C string that lives as long as the map.
        as_path(unsafe { CStr::from_ptr(self.path) })
    }

    /// The folders of its `DT_RUNPATH`, which the loader tries after `LD_LIBRARY_PATH`.
    pub(crate) fn runpath(&self) -> Option<Vec<PathBuf>> {
        let (strings, offset) = (self.entry(DT_STRTAB)?, self.entry(DT_RUNPATH)?);
        // The loader has added the bias already, unless the dynamic section is read-only.
        let strings = if strings < self.load_bias { strings + self.load_bias } else { strings };
        // SAFETY: `DT_RUNPATH` is the offset of a C string in the library's mapped string table.
        let list = unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(strings + offset)) };

        let is_program = self.path().as_os_str().is_empty();
        let file = if is_program { env::current_exe().ok()? } else { self.path().to_owned() };
        let origin = file.parent()?.to_str()?;
        let list = list.to_str().ok()?.replace("${ORIGIN}", origin).replace("$ORIGIN", origin);
        Some(env::split_paths(&list).collect())
    }

    fn entry(&self, tag: u32) -> Option<usize> {
        // SAFETY: the dynamic section is mapped, and is read no further than its `DT_NULL`.
        let entries = (0..).map(|index| unsafe { &*self.dynamic.add(index) });
        let mut entries = entries.take_while(|entry| entry.tag != u64::from(DT_NULL));
        entries.find(|entry| entry.tag == u64::from(tag)).map(|entry| entry.value)
    }
}

pub(crate) fn as_path(name: &CStr) -> &Path {
    OsStr::from_bytes(name.to_bytes()).as_ref()
}

pub(crate) fn is_hip_runtime(library: &Path) -> bool {
    is_named(library, "libamdhip64")
}

/// Goes by the start of the name, since wheels rename libraries: `libamdhip64-1a2b3c4d.so.6`.
pub(crate) fn is_named(library: &Path, stem: &str) -> bool {
    library.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes()))
}
