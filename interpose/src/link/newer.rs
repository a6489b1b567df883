//! Notices calls of a runtime's functions that are newer than the model.
//!
//! Their arguments are unknown, so they cannot be recorded. But the program's imports and look-ups of
//! them are led through *watchers*, which mark the tape at the first call and then jump on.

use std::arch::naked_asm;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::object::Objects;
use super::plugins::is_runtime;
use super::{Object, function_named, with_objects};
use crate::notice;
use crate::thread::{Errno, Thread};

const WATCHERS: usize = 1024;
/// The bytes from one watcher's entry to the next.
const ENTRY_BYTES: usize = 16;

struct Watched {
    name: CString,
    target: usize,
    was_called: AtomicBool,
}

static WATCHED: [OnceLock<Watched>; WATCHERS] = [const { OnceLock::new() }; WATCHERS];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The functions that a runtime exports and the model lacks.
pub(crate) fn newer_functions(runtime: Object<'_>) -> impl Iterator<Item = &CStr> {
    runtime.functions().map(|(name, _)| name).filter(|name| is_newer(name))
}

fn is_newer(name: &CStr) -> bool {
    let name_bytes = name.to_bytes();
    (name_bytes.starts_with(b"hip") || name_bytes.starts_with(b"__hip"))
        && function_named(name).is_none()
}

/// What to give a program that has looked `name` up and found `address`, if not that address.
pub(super) fn watch_lookup(name: &CStr, address: usize) -> Option<usize> {
    may_be_watched(name).then(|| watch(name, address))?
}

/// Whether a look-up of this name may need a watcher.
pub(super) fn may_be_watched(name: &CStr) -> bool {
    is_newer(name)
        && with_objects(|objects| {
            // The recorder looks like a runtime too, and has functions of its own.
            let own = objects.own().extent();
            let is_real = |it: Object<'_>| it.extent() != own && is_runtime(it);
            objects.find_map(|it| it.function(name).filter(|_| is_real(it))).is_some()
        })
}

/// Leads the imports of the objects that are new since the last time through watchers.
pub(crate) fn watch_imports() {
    /// The objects so far, by their start and their path.
    static SEEN: Mutex<BTreeSet<(usize, CString)>> = Mutex::new(BTreeSet::new());
    let Ok(mut seen) = SEEN.try_lock() else { return };
    let _errno = Errno::keep();
    let failure = with_objects(|objects| {
        let (all, own) = (objects.all(), objects.own().extent());
        let (runtimes, others): (Vec<_>, Vec<_>) =
            all.into_iter().filter(|it| it.extent() != own).partition(|&it| is_runtime(it));
        let identity = |object: &Object<'_>| (object.extent().start, object.path.to_owned());
        if runtimes.is_empty() || others.iter().all(|it| seen.contains(&identity(it))) {
            return None;
        }
        let names: BTreeSet<_> = runtimes.into_iter().flat_map(newer_functions).collect();
        let earlier = std::mem::replace(&mut *seen, others.iter().map(identity).collect());
        let new =
            others.into_iter().filter(|it| !names.is_empty() && !earlier.contains(&identity(it)));
        let mut imports = new.flat_map(Object::imports).filter(|it| names.contains(it.name));
        imports.find_map(|import| {
            Some((import.name.to_owned(), redirect(objects, import.name, import.slot).err()?))
        })
    });
    if let Some((name, error)) = failure {
        notice::loss(format!(
            "calls of {name:?}, which is too new to record, go unnoticed: {error}"
        ));
    }
}

fn redirect(objects: &Objects, name: &CStr, slot: usize) -> std::io::Result<()> {
    // This writes to read-only tables, with no moment at which their protection is wrong.
    let memory = File::options().read(true).write(true).open("/proc/self/mem")?;
    let mut target = [0; size_of::<usize>()];
    memory.read_exact_at(&mut target, slot as u64)?;
    // A slot that is bound lazily leads to the loader, which replaces the watcher after its one job.
    match usize::from_ne_bytes(target) {
        // The loader may be about to relocate it, on another thread.
        target if objects.containing(target).is_none() => Ok(()),
        target if entries_range().contains(&target) => Ok(()),
        target => {
            let entry = watch(name, target).ok_or(std::io::Error::other("there are too many"))?;
            memory.write_all_at(&entry.to_ne_bytes(), slot as u64)
        }
    }
}

/// The entry of a watcher that leads to `target`.
fn watch(name: &CStr, target: usize) -> Option<usize> {
    let is_it = |it: &OnceLock<Watched>| {
        it.get().is_some_and(|it| it.target == target && *it.name == *name)
    };
    let number = WATCHED.iter().position(is_it).or_else(|| {
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let watched = Watched { name: name.to_owned(), target, was_called: AtomicBool::new(false) };
        WATCHED.get(number)?.set(watched).ok().map(|()| number)
    })?;
    Some(entries_range().start + number * ENTRY_BYTES)
}

fn entries_range() -> std::ops::Range<usize> {
    let start = entries as *const () as usize;
    start..start + WATCHERS * ENTRY_BYTES
}

/// Marks the tape, and returns the function that the call is meant for.
extern "C" fn notice_call(number: usize) -> usize {
    let watched = WATCHED[number].get().expect("a watcher is set before its entry is given out");
    if !Thread::current().is_in_call.get() && !watched.was_called.swap(true, Ordering::Relaxed) {
        let (_errno, name) = (Errno::keep(), watched.name.to_string_lossy());
        notice::loss(format!(
            "the program called {name}, which is too new for this hiptape to record"
        ));
    }
    watched.target
}

/// An entry for each watcher. They keep every register that may hold an argument.
#[unsafe(naked)]
unsafe extern "C" fn entries() {
    naked_asm!(
        "2:",
        ".rept {watchers}",
        // mov r11d, NUMBER; jmp 3f; padding
        ".byte 0x41, 0xbb",
        ".long (. - 2b) / {entry_bytes}",
        ".byte 0xe9",
        ".long 3f - . - 4",
        ".fill {entry_bytes} - 11, 1, 0xcc",
        ".endr",
        "3:",
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
        "push \\register",
        ".endr",
        "sub rsp, 128",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 16 * \\number], xmm\\number",
        ".endr",
        "mov edi, r11d",
        "call {notice_call}",
        "mov r11, rax",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\number, [rsp + 16 * \\number]",
        ".endr",
        "add rsp, 128",
        ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
        "pop \\register",
        ".endr",
        "jmp r11",
        watchers = const WATCHERS,
        entry_bytes = const ENTRY_BYTES,
        notice_call = sym notice_call,
    )
}
