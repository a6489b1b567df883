//! Stopping a thread of the program's when it touches a page, by `userfaultfd`.
//!
//! Unlike a protected page and a signal handler, this leaves the program's signals alone. It needs
//! Linux 5.19, and containers often forbid it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr;
use std::time::Duration;

use crate::os;

const USER_MODE_ONLY: libc::c_int = 1;
const API_VERSION: u64 = 0xaa;
const FEATURE_THREAD_ID: u64 = 1 << 8;
const FEATURE_MINOR_FAULTS: u64 = 1 << 10;
const FEATURE_PROTECT_SHARED_MEMORY: u64 = 1 << 12;

const ON_PROTECTED_WRITES: u64 = 1 << 1;
const ON_MINOR_FAULTS: u64 = 1 << 2;

const REGISTER: u8 = 0x00;
const UNREGISTER: u8 = 0x01;
const WAKE: u8 = 0x02;
const WRITE_PROTECT: u8 = 0x06;
const HANDSHAKE: u8 = 0x3f;

const MESSAGE_SIZE: usize = 32;
const THREAD_ID_OFFSET: usize = 24;

/// Catches accesses to mappings of shared memory. Methods that can fail say whether they worked.
pub(super) struct Userfault(File);

impl Userfault {
    /// `None` if the host does not allow it.
    pub(super) fn open() -> Option<Self> {
        let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY;
        // SAFETY: the call takes only flags, and the descriptor is new.
        let file = unsafe { os::new_file(libc::syscall(libc::SYS_userfaultfd, flags) as RawFd) };
        let features = FEATURE_THREAD_ID | FEATURE_MINOR_FAULTS | FEATURE_PROTECT_SHARED_MEMORY;
        file.ok().map(Self).filter(|this| this.control(HANDSHAKE, [API_VERSION, features, 0]))
    }

    fn control<const N: usize>(&self, number: u8, mut words: [u64; N]) -> bool {
        let code = libc::_IOWR::<[u64; N]>(0xaa, number.into());
        // Two of the codes were defined as read-only.
        let code = if matches!(number, UNREGISTER | WAKE) { code & !(1 << 30) } else { code };
        // SAFETY: the code gives the size of `words`, and these ioctls follow no pointer in them.
        unsafe { libc::ioctl(self.0.as_raw_fd(), code, words.as_mut_ptr()) == 0 }
    }

    /// Prepares pages for [`Self::stop_writes`].
    pub(super) fn register_for_writes(&self, pages: &Range<u64>) -> bool {
        self.control(REGISTER, [pages.start, pages.end - pages.start, ON_PROTECTED_WRITES, 0])
    }

    /// Stops threads that write to the pages, or lets them go on.
    pub(super) fn stop_writes(&self, pages: &Range<u64>, stop: bool) -> bool {
        self.control(WRITE_PROTECT, [pages.start, pages.end - pages.start, stop.into()])
    }

    /// Stops threads that touch the pages at all.
    pub(super) fn stop_accesses(&self, pages: &Range<u64>) -> bool {
        let len = pages.end - pages.start;
        self.control(REGISTER, [pages.start, len, ON_MINOR_FAULTS, 0])
            // SAFETY: only shared memory can be registered so, and it keeps its contents.
            && unsafe { libc::madvise(pages.start as _, len as usize, libc::MADV_DONTNEED) == 0 }
    }

    /// Undoes [`Self::stop_accesses`].
    pub(super) fn allow_accesses(&self, pages: &Range<u64>) {
        for number in [UNREGISTER, WAKE] {
            self.control(number, [pages.start, pages.end - pages.start]);
        }
    }

    /// Sleeps until a thread is stopped, `wake` becomes readable, or `timeout` has passed.
    /// Returns the id of a newly stopped thread.
    pub(super) fn next_stopped(
        &self,
        timeout: Duration,
        wake: Option<&File>,
    ) -> Option<libc::pid_t> {
        let mut polled = [Some(&self.0), wake].map(|file| libc::pollfd {
            fd: file.map_or(-1, File::as_raw_fd),
            events: libc::POLLIN,
            revents: 0,
        });
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        // SAFETY: both arguments are valid for the call, and a negative descriptor is skipped.
        unsafe { libc::ppoll(polled.as_mut_ptr(), 2, &timeout, ptr::null()) };
        if polled[0].revents == 0 {
            return None;
        }
        let mut message = [0; MESSAGE_SIZE];
        (&self.0).read_exact(&mut message).ok()?;
        message[THREAD_ID_OFFSET..].first_chunk().copied().map(libc::pid_t::from_ne_bytes)
    }
}
