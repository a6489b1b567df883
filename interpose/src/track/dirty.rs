//! Which pages of an allocation were written, as Linux 6.7 and later can tell.
//!
//! The pages are write-protected through a userfaultfd in its asynchronous mode, in which the kernel
//! lifts the protection itself at the first write. No signal is raised and no thread is needed.
//!
//! That shows the stores of this process's threads, so it serves on the simulated GPU alone. A real
//! GPU's writes pass no CPU page table, and a change of protection would stop its queues.

use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use crate::memory::{is_simulated, mappings};

const PAGE: u64 = 4096;
/// Smaller allocations are hashed about as fast as they are scanned.
const MIN_BYTES: u64 = 1 << 20;

// From `linux/userfaultfd.h` and `linux/fs.h`. The structs have only 64-bit members.
const UFFD_USER_MODE_ONLY: i32 = 1;
const UFFD_API: u64 = 0xaa;
const UFFD_FEATURE_WP_UNPOPULATED: u64 = 1 << 13;
const UFFD_FEATURE_WP_ASYNC: u64 = 1 << 15;
const UFFDIO_API: u32 = 0xc018_aa3f;
const UFFDIO_REGISTER: u32 = 0xc020_aa00;
const UFFDIO_UNREGISTER: u32 = 0x8010_aa01;
const UFFDIO_REGISTER_MODE_WP: u64 = 1 << 1;
const PAGEMAP_SCAN: u32 = 0xc060_6610;
const PM_SCAN_WP_MATCHING: u64 = 1;
const PM_SCAN_CHECK_WPASYNC: u64 = 1 << 1;
const PAGE_IS_WRITTEN: u64 = 1 << 1;

/// `struct pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct ScanArguments {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

struct Files {
    faults: OwnedFd,
    pagemap: File,
}

impl Files {
    fn open() -> Option<Files> {
        // SAFETY: the call takes only flags, and a descriptor that it returns is ours.
        let faults = unsafe {
            let made = libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | UFFD_USER_MODE_ONLY);
            (made >= 0).then(|| OwnedFd::from_raw_fd(made as i32))?
        };
        let mut api = [UFFD_API, UFFD_FEATURE_WP_ASYNC | UFFD_FEATURE_WP_UNPOPULATED, 0];
        // SAFETY: this is a `struct uffdio_api`.
        unsafe { ioctl(&faults, UFFDIO_API, &mut api) }?;
        Some(Files { faults, pagemap: File::open("/proc/self/pagemap").ok()? })
    }
}

/// # Safety
/// `argument` must be the struct that `request` takes.
unsafe fn ioctl<T>(file: &impl AsRawFd, request: u32, argument: &mut T) -> Option<usize> {
    // SAFETY: the caller vouches for the argument.
    unsafe { libc::ioctl(file.as_raw_fd(), request.into(), argument) }.try_into().ok()
}

/// Starts the tracking of allocations, where that is possible.
#[derive(Default)]
pub(super) struct DirtyTracking {
    has_failed: bool,
    files: Option<Arc<Files>>,
}

impl DirtyTracking {
    pub(super) fn start(&mut self, range: &Range<u64>) -> Option<DirtyPages> {
        if !is_simulated() || self.has_failed || range.end - range.start < MIN_BYTES {
            return None;
        }
        if self.files.is_none() {
            self.files = Files::open().map(Arc::new);
            self.has_failed = self.files.is_none();
        }
        // A page at either end may be another allocation's too.
        let pages = range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE;
        let files = self.files.clone().filter(|_| is_private(&pages))?;
        let mut register = [pages.start, pages.end - pages.start, UFFDIO_REGISTER_MODE_WP, 0];
        // SAFETY: this is a `struct uffdio_register`.
        unsafe { ioctl(&files.faults, UFFDIO_REGISTER, &mut register) }?;
        let written = vec![1; ((pages.end - pages.start) / PAGE) as usize];
        Some(DirtyPages { files, pages, written, scans: 0 })
    }
}

/// Whether memory has no other mapping, through which it could be written unseen.
fn is_private(pages: &Range<u64>) -> bool {
    let mappings = mappings(pages);
    !mappings.is_empty() && mappings.iter().all(|mapping| mapping.is_private)
}

/// The whole pages of one allocation.
pub(super) struct DirtyPages {
    files: Arc<Files>,
    pages: Range<u64>,
    /// For each page, the last scan that found it written.
    written: Vec<u32>,
    scans: u32,
}

impl DirtyPages {
    /// Looks for written pages, and returns the number of this scan, from 1.
    pub(super) fn scan(&mut self) -> u32 {
        self.scans = self.scans.saturating_add(1);
        if self.mark_written().is_none() {
            self.written.fill(self.scans);
        }
        self.scans
    }

    fn mark_written(&mut self) -> Option<()> {
        // Each is a `struct page_region`.
        let mut regions = [[0_u64; 3]; 256];
        let mut start = self.pages.start;
        while start < self.pages.end {
            let mut arguments = ScanArguments {
                size: size_of::<ScanArguments>() as u64,
                flags: PM_SCAN_WP_MATCHING | PM_SCAN_CHECK_WPASYNC,
                start,
                end: self.pages.end,
                vec: regions.as_mut_ptr() as u64,
                vec_len: regions.len() as u64,
                category_mask: PAGE_IS_WRITTEN,
                return_mask: PAGE_IS_WRITTEN,
                ..ScanArguments::default()
            };
            // SAFETY: this is the request's struct, and `vec` has room for `vec_len` regions.
            let found = unsafe { ioctl(&self.files.pagemap, PAGEMAP_SCAN, &mut arguments) }?;
            for &[from, to, _] in regions.get(..found)? {
                let pages = self.index(from)?..self.index(to)?;
                self.written.get_mut(pages)?.fill(self.scans);
            }
            start = Some(arguments.walk_end).filter(|&end| end > start)?;
        }
        Some(())
    }

    fn index(&self, address: u64) -> Option<usize> {
        Some((address.checked_sub(self.pages.start)? / PAGE) as usize)
    }

    /// Whether any of a range may have been written since a scan.
    #[inline]
    pub(super) fn is_written(&self, range: Range<u64>, since: u32) -> bool {
        let pages = self.index(range.start).zip(self.index(range.end - 1));
        let scans = pages.and_then(|(first, last)| self.written.get(first..=last));
        // With `any`, the compiler would not use vector instructions.
        let is_later = |scans: &[u32]| scans.iter().fold(false, |any, &at| any | (at > since));
        since == u32::MAX || scans.is_none_or(is_later)
    }
}

impl Drop for DirtyPages {
    fn drop(&mut self) {
        let mut range = [self.pages.start, self.pages.end - self.pages.start];
        // SAFETY: this is a `struct uffdio_range`. The call fails harmlessly if the pages are gone.
        unsafe { ioctl(&self.files.faults, UFFDIO_UNREGISTER, &mut range) };
    }
}
