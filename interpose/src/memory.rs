//! Reads of the program's memory that cannot fault, whatever an address or a length claims.

use std::arch::asm;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, ptr};

use hiptape_protocol::footprint::Simulator;

use crate::link::{Next, with_objects};

const PAGE: u64 = 4096;
/// With no limit on its size, the main stack is reported as reaching down to the heap.
const MAX_STACK_BYTES: u64 = 64 << 20;

/// The parts of the address space that stay mapped, as this library's constructor found them.
static PROGRAM: OnceLock<ProgramMemory> = OnceLock::new();
/// Whether the program has made a part of them, or of a stack, unreadable.
static HAS_GUARD_PAGES: AtomicBool = AtomicBool::new(false);

struct ProgramMemory {
    /// The executable's variables.
    variables: Range<u64>,
    heap_start: u64,
    is_simulated: bool,
}

impl ProgramMemory {
    fn contains(&self, range: &Range<u64>) -> bool {
        covers(&self.variables, range) || covers(&(self.heap_start..heap_end()), range)
    }
}

/// Learns where the program's variables and its heap are. Until then, each read of them is checked.
pub(crate) fn survey() {
    let variables = with_objects(|objects| objects.find_map(|program| Some(program.variables())))
        .unwrap_or_default();
    // A look-up takes the loader's lock, which no HIP call may wait for.
    let is_simulated = Simulator::find().is_some();
    // SAFETY: it has no preconditions. The program must not find the look-up's error.
    unsafe { libc::dlerror() };
    PROGRAM.get_or_init(|| ProgramMemory {
        is_simulated,
        variables: variables.start as u64..variables.end as u64,
        heap_start: heap_end(),
    });
}

/// Whether the GPU is the simulated one, whose stores are those of this process's threads.
pub(crate) fn is_simulated() -> bool {
    PROGRAM.get().is_some_and(|program| program.is_simulated)
}

fn heap_end() -> u64 {
    // SAFETY: with no increment, this only reads the C library's record of the break.
    unsafe { libc::sbrk(0) as u64 }
}

#[inline(always)]
fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The extent of a thread's stack.
pub(crate) struct Stack(Range<u64>);

impl Stack {
    pub(crate) fn of_this_thread() -> Stack {
        Stack(this_stack().unwrap_or_default())
    }

    /// A reader for one side of one call, whose frame is at `frame`.
    #[inline(always)]
    pub(crate) fn reader(&self, frame: u64) -> Memory {
        // A fibre or a signal handler runs on a stack of unknown extent.
        let is_known = self.0.contains(&frame) && !HAS_GUARD_PAGES.load(Relaxed);
        Memory { stack: if is_known { frame..self.0.end } else { 0..0 }, probed: 0..0 }
    }
}

fn this_stack() -> Option<Range<u64>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut bottom, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled, and destroyed once.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let top = bottom as u64 + size as u64;
    Some(top - MAX_STACK_BYTES.min(size as u64)..top)
}

/// One line of the kernel's list of this process's mappings.
pub(crate) struct Mapping {
    pub(crate) range: Range<u64>,
    pub(crate) is_readable: bool,
    /// Whether no other mapping shows what is written to it.
    pub(crate) is_private: bool,
}

/// The mappings that overlap a range.
pub(crate) fn mappings(range: &Range<u64>) -> Vec<Mapping> {
    let parse = |line: &str| {
        let (addresses, permissions) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        Some(Mapping {
            range: u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?,
            is_readable: permissions.starts_with('r'),
            is_private: permissions.get(3..4) == Some("p"),
        })
    };
    let list = fs::read("/proc/self/maps").unwrap_or_default();
    let list = String::from_utf8_lossy(&list);
    let all = list.lines().filter_map(parse);
    all.filter(|it| it.range.start < range.end && range.start < it.range.end).collect()
}

/// Notices guard pages in memory that is otherwise always readable.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn mprotect(address: *mut c_void, len: usize, protection: c_int) -> c_int {
    static NEXT: Next = Next::new(c"mprotect");
    if protection & (libc::PROT_READ | libc::PROT_WRITE) == 0 {
        // Allocators call this, so it cannot ask for the stack's extent, which allocates.
        let here = &raw const address as u64;
        let start = address as u64;
        if (here..here + MAX_STACK_BYTES / 8).contains(&start)
            || PROGRAM
                .get()
                .is_some_and(|program| program.contains(&(start..start.saturating_add(1))))
        {
            HAS_GUARD_PAGES.store(true, Relaxed);
        }
    }
    type Protect = unsafe extern "C" fn(*mut c_void, usize, c_int) -> c_int;
    // SAFETY: this is `mprotect`'s signature, and the arguments are the caller's.
    unsafe { transmute::<usize, Protect>(NEXT.address())(address, len, protection) }
}

/// A reader that remembers what it has found readable. It must not outlive a call into the runtime.
#[derive(Default)]
pub(crate) struct Memory {
    stack: Range<u64>,
    probed: Range<u64>,
}

impl Memory {
    /// Reads memory that the caller has lent to this call, so that no other thread may unmap it.
    #[inline(always)]
    pub(crate) fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        let Some(end) = address.checked_add(into.len() as u64) else { return false };
        if !(covers(&self.stack, &(address..end)) || self.probe(address..end)) {
            return false;
        }
        let source = address as *const u8;
        // SAFETY: the bytes were just found readable. The common sizes need no call to `memcpy`.
        unsafe {
            match into.len() {
                0 => {}
                4 => ptr::copy(source, into.as_mut_ptr(), 4),
                8 => ptr::copy(source, into.as_mut_ptr(), 8),
                len => ptr::copy(source, into.as_mut_ptr(), len),
            }
        }
        true
    }

    /// Reads memory that another thread may be unmapping.
    pub(crate) fn read_shared(&mut self, address: u64, into: &mut [u8]) -> bool {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: into.len() };
        // SAFETY: the kernel checks the source, and the target is ours.
        let copied = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
        // The call cannot reach a driver's own pages, and sandboxes forbid it.
        copied == into.len() as isize || self.read(address, into)
    }

    /// A little-endian integer of up to eight bytes.
    #[inline]
    pub(crate) fn integer(&mut self, address: u64, bytes: usize) -> Option<u64> {
        let mut value = [0; 8];
        self.read(address, value.get_mut(..bytes)?).then(|| u64::from_le_bytes(value))
    }

    /// A copy of `len` bytes, which is allocated only once they are known to be there.
    pub(crate) fn bytes(&mut self, address: u64, len: usize) -> Option<Vec<u8>> {
        let mut bytes =
            self.probe(address..address.checked_add(len as u64)?).then(|| vec![0; len])?;
        self.read(address, &mut bytes).then_some(bytes)
    }

    /// NUL-terminated text, without the NUL.
    pub(crate) fn text(&mut self, mut address: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let mut piece = [0; 128];
            let piece = &mut piece[..(PAGE - address % PAGE).min(128) as usize];
            self.read(address, piece).then_some(())?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Some(text);
            }
            address += piece.len() as u64;
        }
    }

    #[inline(never)]
    fn probe(&mut self, range: Range<u64>) -> bool {
        let is_programs = || PROGRAM.get().is_some_and(|program| program.contains(&range));
        if covers(&self.probed, &range) || (!HAS_GUARD_PAGES.load(Relaxed) && is_programs()) {
            return true;
        }
        let Some(end) = range.end.checked_next_multiple_of(PAGE) else { return false };
        let pages = range.start / PAGE * PAGE..end;
        let readable = pages
            .clone()
            .step_by(PAGE as usize)
            .all(|page| self.probed.contains(&page) || is_readable(page));
        if readable {
            self.probed = pages;
        }
        readable
    }
}

/// `rt_sigprocmask` reads its mask before it rejects an unknown action, and so tells in a cheap
/// system call, with no effect, whether a page can be read.
fn is_readable(page: u64) -> bool {
    let result: i64;
    // SAFETY: the call fails whatever the address, and changes only the registers that are named.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") libc::SYS_rt_sigprocmask => result,
            in("rdi") -1i64,
            in("rsi") page,
            in("rdx") 0u64,
            in("r10") size_of::<u64>(),
            out("rcx") _,
            out("r11") _,
            options(nostack, readonly),
        );
    }
    result == -i64::from(libc::EINVAL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_stop_at_a_guard_page() {
        // SAFETY: this maps two fresh pages, fills the first and closes the second.
        let guard = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let pages =
                libc::mmap(ptr::null_mut(), 2 * PAGE as usize, libc::PROT_WRITE, flags, -1, 0);
            pages.write_bytes(b'x', PAGE as usize);
            assert_eq!(libc::mprotect(pages.add(PAGE as usize), PAGE as usize, libc::PROT_NONE), 0);
            pages as u64 + PAGE
        };
        let mut memory = Memory::default();
        assert_eq!(memory.bytes(guard - 2, 2).unwrap(), b"xx");
        assert_eq!(memory.bytes(guard - 2, 3), None);
        assert_eq!(memory.bytes(guard - 2, 1 << 40), None);
        assert_eq!(memory.text(guard - 300), None);
        assert!(!memory.read_shared(guard - 2, &mut [0; 3]));
        for garbage in [0, 1, 0xdead_beef_dead_beef, u64::MAX - 8, u64::MAX] {
            assert_eq!(memory.integer(garbage, 8), None);
        }
    }
}
