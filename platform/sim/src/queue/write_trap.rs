//! Sleeping until another thread writes to a page, by `userfaultfd`.
//!
//! Unlike a protected page and a signal handler, this leaves the program's signals alone. It needs
//! Linux 5.19, and containers often forbid it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::Mutex;
use std::time::Duration;

use crate::os;

const USER_MODE_ONLY: libc::c_int = 1;
const API_VERSION: u64 = 0xaa;
const FEATURE_PROTECT_SHARED_MEMORY: u64 = 1 << 12;
const REGISTER_FOR_WRITES: u64 = 1 << 1;

const IOCTL_API: u8 = 0x3f;
const IOCTL_REGISTER: u8 = 0x00;
const IOCTL_WRITE_PROTECT: u8 = 0x06;

/// Pages whose next write can be caught.
pub(super) struct WriteTrap {
    file: Option<File>,
    /// `None` once a range could not be added, as writes to it would go unseen.
    ranges: Mutex<Option<Vec<Range<u64>>>>,
}

/// Makes one of the three ioctls above, whose arguments are all `N` words.
fn control<const N: usize>(file: &File, number: u8, mut words: [u64; N]) -> bool {
    let code = libc::_IOWR::<[u64; N]>(0xaa, number.into());
    // SAFETY: the code gives the size of `words`, and these ioctls follow no pointer in them.
    unsafe { libc::ioctl(file.as_raw_fd(), code, words.as_mut_ptr()) == 0 }
}

impl WriteTrap {
    pub(super) fn new() -> Self {
        let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY;
        // SAFETY: the call takes only flags, and the descriptor is new.
        let file = unsafe { os::new_file(libc::syscall(libc::SYS_userfaultfd, flags) as _) };
        let handshake = [API_VERSION, FEATURE_PROTECT_SHARED_MEMORY, 0];
        let file = file.ok().filter(|file| control(file, IOCTL_API, handshake));
        Self { ranges: Mutex::new(file.as_ref().map(|_| Vec::new())), file }
    }

    /// Adds pages, with the trap set on them.
    pub(super) fn add(&self, pages: Range<u64>) {
        let Some(file) = &self.file else { return };
        let mut ranges = self.ranges.lock().unwrap();
        let registration = [pages.start, pages.end - pages.start, REGISTER_FOR_WRITES, 0];
        match &mut *ranges {
            Some(ranges) if control(file, IOCTL_REGISTER, registration) => {
                self.protect(&pages, true);
                ranges.push(pages);
            }
            _ => ranges.take().iter().flatten().for_each(|pages| _ = self.protect(pages, false)),
        }
    }

    /// Makes the next write stop its thread. Returns false if that is not possible.
    pub(super) fn set(&self) -> bool {
        let mut ranges = self.ranges.lock().unwrap();
        // Protecting fails for pages that the program has unmapped.
        ranges.as_mut().map(|ranges| ranges.retain(|pages| self.protect(pages, true))).is_some()
    }

    /// Lets writes through again, the stopped ones included.
    pub(super) fn release(&self) {
        for pages in self.ranges.lock().unwrap().iter().flatten() {
            self.protect(pages, false);
        }
    }

    fn protect(&self, pages: &Range<u64>, on: bool) -> bool {
        let words = [pages.start, pages.end - pages.start, on.into()];
        self.file.as_ref().is_some_and(|file| control(file, IOCTL_WRITE_PROTECT, words))
    }

    /// Sleeps for `timeout`, or until a write is caught. Returns whether one was.
    pub(super) fn wait(&self, timeout: Duration) -> bool {
        let fd = self.file.as_ref().map_or(-1, File::as_raw_fd);
        let mut poll = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        // SAFETY: both structures are valid for the call, and a negative descriptor is skipped.
        unsafe { libc::ppoll(&mut poll, 1, &timeout, ptr::null()) };
        let mut messages = [0; 256];
        poll.revents != 0
            && self.file.as_ref().is_some_and(|mut file| file.read(&mut messages).is_ok())
    }
}
