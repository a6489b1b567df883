//! Services of the host's kernel.
//!
//! rustix makes system calls itself, so they do not come back through this library's hooks.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::fs::MemfdFlags;
pub(crate) use rustix::io::Errno;
use rustix::mm::MsyncFlags;

/// The page size of both the host and the GPU.
pub(crate) const PAGE: u64 = 4096;

/// How the names of the simulator's threads start. Threads that they start inherit the name.
pub(crate) const THREAD_PREFIX: &str = "gpu-sim-";

pub(crate) type Result<T = ()> = std::result::Result<T, Errno>;

/// The calling thread's `errno`.
pub(crate) fn errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}

pub(crate) fn set_errno(errno: Errno) {
    // SAFETY: libc gives each thread a valid `errno`.
    unsafe { *libc::__errno_location() = errno.raw_os_error() };
}

/// A descriptor that the program passed to the call that is being served.
pub(crate) fn borrow<'call>(fd: RawFd) -> Result<BorrowedFd<'call>> {
    // SAFETY: the program lends it for the call. One that is not open only makes system calls fail.
    if fd < 0 { Err(Errno::BADF) } else { Ok(unsafe { BorrowedFd::borrow_raw(fd) }) }
}

/// An empty file in memory, closed on `exec`.
pub(crate) fn memory_file(name: &CStr) -> Result<OwnedFd> {
    rustix::fs::memfd_create(name, MemfdFlags::CLOEXEC)
}

/// Names a file, whichever descriptor or process refers to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId {
    device: u64,
    pub(crate) inode: u64,
}

impl FileId {
    pub(crate) fn of(fd: impl AsFd) -> Result<Self> {
        rustix::fs::fstat(fd).map(|status| Self { device: status.st_dev, inode: status.st_ino })
    }
}

/// A value of `sysconf`, or 0 if the system does not know it.
pub(crate) fn configured(name: c_int) -> u64 {
    // SAFETY: `sysconf` accepts any name.
    u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0)
}

/// Bytes of memory in the host.
pub(crate) fn host_memory() -> u64 {
    configured(libc::_SC_PHYS_PAGES) * PAGE
}

/// Checks that a range of whole pages is mapped and can be read, and says whether it can be
/// written too. Permissions are tried at its two ends, which spares touching every page.
pub(crate) fn probe_pages(start: u64, len: u64) -> Result<bool> {
    // SAFETY: an asynchronous `msync` only checks the range.
    unsafe { rustix::mm::msync(start as *mut c_void, len as usize, MsyncFlags::ASYNC) }
        .map_err(|_| Errno::FAULT)?;
    let ends = [start, start + len - PAGE];
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0);
    if ends.iter().any(|page| futex_faults(*page, libc::FUTEX_CMP_REQUEUE, 0)) {
        return Err(Errno::FAULT);
    }
    Ok(ends.iter().any(|page| !futex_faults(*page, libc::FUTEX_WAKE_OP, add_zero)))
}

/// Has the kernel access a word, through a futex operation that leaves its value as it is.
fn futex_faults(word: u64, operation: c_int, argument: c_int) -> bool {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks the address. At worst a thread waiting on it wakes spuriously.
    let result = unsafe { libc::syscall(libc::SYS_futex, word, operation, 0, 0, word, argument) };
    result < 0 && errno() == Errno::FAULT
}

/// Whether a range of whole pages is mapped, but none of them has been used yet.
pub(crate) fn is_untouched(start: u64, len: u64) -> bool {
    let mut resident = vec![0; len.div_ceil(PAGE) as usize];
    // SAFETY: `resident` has a byte for each page.
    let mapped =
        unsafe { libc::mincore(start as *mut _, len as usize, resident.as_mut_ptr()) == 0 };
    mapped && resident.iter().all(|page| page & 1 == 0)
}

/// The time on one of the host's clocks, or `None` if there is no such clock.
pub(crate) fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    let found = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    found.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// The kernel's id of the calling thread.
pub(crate) fn thread_id() -> libc::pid_t {
    rustix::thread::gettid().as_raw_pid()
}

/// How long a thread of this process has run, or `None` if it has ended.
pub(crate) fn processor_time(thread: libc::pid_t) -> Option<Duration> {
    const OF_ONE_THREAD: libc::clockid_t = 0b110;
    read_clock(!thread << 3 | OF_ONE_THREAD)
}

/// Starts a thread that stands for hardware: it takes none of the program's signals, and it
/// wakes promptly.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let mut blocked = MaybeUninit::uninit();
    let mut previous = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises `blocked`, and `previous` is valid for the write.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), previous.as_mut_ptr());
    }
    let thread = thread::Builder::new().name(format!("{THREAD_PREFIX}{name}")).spawn(|| {
        ask_for_prompt_wakeups();
        body();
    });
    // SAFETY: the first `pthread_sigmask` initialised `previous`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), std::ptr::null_mut()) };
    thread.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::AGAIN))
}

/// Makes the calling thread's short sleeps end on time. From Linux 6.12, a short time slice also
/// lets it run ahead of a thread that spins on its result, without giving it a larger share.
fn ask_for_prompt_wakeups() {
    const TIMER_SLACK_NS: u64 = 1000;
    const TIME_SLICE_NS: u64 = 100_000;

    _ = rustix::thread::set_current_timer_slack(TIMER_SLACK_NS.try_into().ok());
    // SAFETY: the calls affect only this thread, and `attributes`, all integers, is valid for both.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&attributes);
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0
            && attributes.sched_policy == libc::SCHED_OTHER as u32
        {
            attributes.sched_runtime = TIME_SLICE_NS;
            // The threads that help with a long kernel are better off with ordinary slices.
            attributes.sched_flags |= libc::SCHED_FLAG_RESET_ON_FORK as u64;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
