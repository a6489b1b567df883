//! The tape's file, kept valid at every moment inside a process that may do anything to it.

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};

use memmap2::{MmapMut, MmapOptions};

use super::lock;
use crate::wire::frame::{Frame, Preamble, seal};

/// The descriptor moves at least this high, so that the program gets the numbers that it would have.
const HIGH_DESCRIPTOR: i32 = 700;

/// An append-only tape. After its first failure it says so, marks the tape, and writes no more.
pub(super) struct TapeFile {
    path: PathBuf,
    /// The device and inode.
    identity: (u64, u64),
    /// The process that may write; a forked child may not.
    owner: u32,
    salt: u32,
    failure: AtomicI32,
    open: Mutex<Open>,
}

struct Open {
    file: File,
    preamble: MmapMut,
}

impl TapeFile {
    /// Creates the file with its first frame, or leaves no file.
    pub(super) fn create(path: &Path, header: &Frame) -> io::Result<TapeFile> {
        let path = std::path::absolute(path)?;
        let file = options().create_new(true).mode(0o600).open(&path)?;
        Self::start(path.clone(), move_high(file), header).inspect_err(|_| {
            // The error that is returned says more than a failure to clean up would.
            let _ = std::fs::remove_file(&path);
        })
    }

    fn start(path: PathBuf, mut file: File, header: &Frame) -> io::Result<TapeFile> {
        // Tells `finish` that the tape is still being written. Some file systems have no locks.
        let _ = file.try_lock_shared();
        let salt = RandomState::new().hash_one(&path) as u32;
        let mut start = Preamble::encode(salt, 0);
        header.write_to(&mut start, salt)?;
        check_size_limit(start.len() as u64)?;
        file.write_all(&start)?;
        let metadata = file.metadata()?;
        let preamble = map(&file, 0, Preamble::SIZE)?;
        Ok(TapeFile {
            path,
            identity: (metadata.dev(), metadata.ino()),
            owner: std::process::id(),
            salt,
            failure: AtomicI32::new(0),
            open: Mutex::new(Open { file, preamble }),
        })
    }

    /// Appends a frame, and says whether it did.
    pub(super) fn append(&self, frame: &Frame) -> bool {
        self.append_then(frame, |_, _| Ok(())).is_some()
    }

    /// Appends a frame, and maps its body from the first multiple of `alignment` on. The body is
    /// really written, not left as a hole, so that a full disk fails here and not in a later store.
    pub(super) fn append_mapped(&self, frame: &Frame, alignment: u64) -> Option<MmapMut> {
        self.append_then(frame, |file, end| {
            let start = (end - frame.body.len() as u64).next_multiple_of(alignment);
            map(file, start, (end - start) as usize)
        })
    }

    /// The error that stopped the writing, if one did.
    pub(super) fn failure(&self) -> Option<io::Error> {
        let code = self.failure.load(Ordering::Relaxed);
        (code != 0).then(|| io::Error::from_raw_os_error(code))
    }

    fn append_then<T>(
        &self,
        frame: &Frame,
        then: impl FnOnce(&File, u64) -> io::Result<T>,
    ) -> Option<T> {
        if std::process::id() != self.owner {
            return None;
        }
        let mut open = lock(&self.open);
        if self.failure().is_some() {
            return None;
        }
        let outcome = self.write(&mut open, frame).and_then(|end| then(&open.file, end));
        outcome.inspect_err(|error| self.fail(&mut open, error)).ok()
    }

    fn write(&self, open: &mut Open, frame: &Frame) -> io::Result<u64> {
        let size = match self.size_if_ours(&open.file) {
            Some(size) => size,
            None => self.reopen(open)?,
        };
        check_size_limit(size + frame.size())?;
        frame.write_to(&open.file, self.salt)?;
        let end = open.file.stream_position()?;
        store_word(&mut open.preamble, Preamble::LENGTH_AT, seal(end));
        Ok(end)
    }

    fn size_if_ours(&self, file: &File) -> Option<u64> {
        let metadata = file.metadata().ok()?;
        ((metadata.dev(), metadata.ino()) == self.identity).then_some(metadata.len())
    }

    /// Replaces a descriptor that the program has closed, and may since have used for its own file.
    fn reopen(&self, open: &mut Open) -> io::Result<u64> {
        let file = move_high(options().open(&self.path)?);
        let size = self.size_if_ours(&file).ok_or(io::Error::from_raw_os_error(libc::ESTALE))?;
        let _not_ours_to_close = std::mem::replace(&mut open.file, file).into_raw_fd();
        Ok(size)
    }

    fn fail(&self, open: &mut Open, error: &io::Error) {
        let code = error.raw_os_error().unwrap_or(libc::EIO);
        self.failure.store(code, Ordering::Relaxed);
        store_word(&mut open.preamble, Preamble::FAILURE_AT, seal(code as u64));
        let path = self.path.display();
        let message =
            format!("hiptape: cannot write {path}: {error}; later calls are not recorded\n");
        // With stderr closed there is nobody to tell, and the tape is marked.
        let _ = io::stderr().write_all(message.as_bytes());
    }
}

/// Replaces eight bytes of a mapping in one store, after all stores before it.
#[inline(always)]
pub(super) fn store_word(mapping: &mut [u8], at: usize, word: u64) {
    let place = mapping[at..at + size_of::<u64>()].as_mut_ptr().cast::<u64>();
    assert!(place.is_aligned());
    // SAFETY: the place is aligned, in bounds and borrowed exclusively.
    unsafe { AtomicU64::from_ptr(place) }.store(word.to_le(), Ordering::Release);
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true);
    options
}

fn map(file: &File, offset: u64, size: usize) -> io::Result<MmapMut> {
    // SAFETY: each range of the file is mapped once, and no other writer goes back to it.
    unsafe { MmapOptions::new().offset(offset).len(size).map_mut(file) }
}

fn move_high(file: File) -> File {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) } {
        -1 => file,
        // SAFETY: the new descriptor has no other owner.
        high => unsafe { File::from_raw_fd(high) },
    }
}

/// Refuses to grow past `ulimit -f`, since the kernel would answer with a fatal SIGXFSZ.
fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`, which a failure leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}
