//! Stopping a thread of the program's when it touches a page, by `userfaultfd`.
//!
//! Unlike a protected page and a signal handler, this leaves the program's signals alone. It needs
//! Linux 5.19, and containers often forbid it.

use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::mm::{Advice, UserfaultfdFlags, madvise, userfaultfd};

const UFFD_USER_MODE_ONLY: UserfaultfdFlags = UserfaultfdFlags::from_bits_retain(1);
const UFFD_API: u64 = 0xaa;
const UFFD_FEATURE_THREAD_ID: u64 = 1 << 8;
const UFFD_FEATURE_MINOR_SHMEM: u64 = 1 << 10;
const UFFD_FEATURE_WP_HUGETLBFS_SHMEM: u64 = 1 << 12;

const UFFDIO_REGISTER_MODE_WP: u64 = 1 << 1;
const UFFDIO_REGISTER_MODE_MINOR: u64 = 1 << 2;

const UFFDIO_REGISTER: u8 = 0x00;
const UFFDIO_UNREGISTER: u8 = 0x01;
const UFFDIO_WAKE: u8 = 0x02;
const UFFDIO_WRITEPROTECT: u8 = 0x06;
const UFFDIO_API: u8 = 0x3f;

const MESSAGE_SIZE: usize = 32;
const THREAD_ID_OFFSET: usize = 24;

/// Catches accesses to mappings of shared memory. Methods that can fail say whether they worked.
pub(super) struct Userfaultfd(OwnedFd);

impl Userfaultfd {
    /// `None` if the host does not allow it.
    pub(super) fn open() -> Option<Self> {
        let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK | UFFD_USER_MODE_ONLY;
        // SAFETY: only this type uses the descriptor, and never to change a page's contents.
        let file = unsafe { userfaultfd(flags) };
        let features =
            UFFD_FEATURE_THREAD_ID | UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM;
        file.ok().map(Self).filter(|this| this.control(UFFDIO_API, [UFFD_API, features, 0]))
    }

    fn control<const N: usize>(&self, number: u8, mut words: [u64; N]) -> bool {
        let code = libc::_IOWR::<[u64; N]>(0xaa, number.into());
        // Two of the codes were defined as read-only.
        let code = if matches!(number, UFFDIO_UNREGISTER | UFFDIO_WAKE) {
            code & !(1 << 30)
        } else {
            code
        };
        // SAFETY: the code gives the size of `words`, and these ioctls follow no pointer in them.
        unsafe { libc::ioctl(self.0.as_raw_fd(), code, words.as_mut_ptr()) == 0 }
    }

    /// Prepares pages for [`Self::stop_writes`].
    pub(super) fn register_for_writes(&self, pages: &Range<u64>) -> bool {
        self.control(
            UFFDIO_REGISTER,
            [pages.start, pages.end - pages.start, UFFDIO_REGISTER_MODE_WP, 0],
        )
    }

    /// Stops threads that write to the pages, or lets them go on.
    pub(super) fn stop_writes(&self, pages: &Range<u64>, stop: bool) -> bool {
        self.control(UFFDIO_WRITEPROTECT, [pages.start, pages.end - pages.start, stop.into()])
    }

    /// Stops threads that touch the pages at all.
    pub(super) fn stop_accesses(&self, pages: &Range<u64>) -> bool {
        let len = pages.end - pages.start;
        self.control(UFFDIO_REGISTER, [pages.start, len, UFFDIO_REGISTER_MODE_MINOR, 0])
            // SAFETY: only shared memory can be registered so, and it keeps its contents.
            && unsafe { madvise(pages.start as _, len as usize, Advice::LinuxDontNeed).is_ok() }
    }

    /// Undoes [`Self::stop_accesses`].
    pub(super) fn allow_accesses(&self, pages: &Range<u64>) {
        for number in [UFFDIO_UNREGISTER, UFFDIO_WAKE] {
            self.control(number, [pages.start, pages.end - pages.start]);
        }
    }

    /// Sleeps until a thread is stopped, `wake` becomes readable, or `timeout` has passed.
    /// Returns the id of a newly stopped thread.
    pub(super) fn next_stopped(
        &self,
        timeout: Duration,
        wake: Option<BorrowedFd>,
    ) -> Option<libc::pid_t> {
        let files = [self.0.as_fd()].into_iter().chain(wake);
        let mut polled: Vec<_> =
            files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
        _ = poll(&mut polled, timeout.try_into().ok().as_ref());
        if polled[0].revents().is_empty() {
            return None;
        }
        let mut message = [0; MESSAGE_SIZE];
        rustix::io::read(&self.0, &mut message).ok()?;
        message[THREAD_ID_OFFSET..].first_chunk().copied().map(libc::pid_t::from_ne_bytes)
    }
}
