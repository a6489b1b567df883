//! Buffers: the physical memory behind allocations.
//!
//! A buffer is a file in memory. The GPUs use a mapping of it at an address that the program never
//! learns, so device memory is as unreadable to the CPU as on a discrete GPU. The file also serves
//! as the buffer's dma-buf, and the host's kernel counts its references across processes.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, Once, Weak};
use std::{io, ptr};

use super::budget::{Budget, Charge};
use crate::ioctl::plain_structs;
use crate::os::{self, Errno, FileId, PAGE, Result};
use crate::report;
use crate::settings::{Gpu, Settings};

/// What a buffer is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A GPU's own memory.
    Device(Gpu),
    /// Host memory that the driver allocated.
    Host,
    /// Host memory that the program allocated.
    User,
    /// A GPU's doorbells.
    Doorbells,
}

plain_structs! {
    /// What every process that holds a buffer knows about it. It fills the file's last page.
    struct Label {
        magic: u64,
        gpu_id: u32,
        allocation_flags: u32,
        metadata_flags: u64,
        tiling: u64,
        runtime_flags: u32,
        metadata_size: u32,
        metadata: [u8; 256],
    }
}

const LABEL_MAGIC: u64 = u64::from_le_bytes(*b"hiptape1");

/// A buffer's file and the GPUs' mapping of it.
struct Storage {
    file: File,
    id: FileId,
    mmap_offset: u64,
    index: Arc<Mutex<Index>>,
}

/// Memory that can be mapped to GPUs.
pub(crate) struct Buffer {
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    /// Where the GPUs find the memory in this process.
    pub(crate) host: u64,
    /// `None` for the program's own memory.
    storage: Option<Storage>,
    _charge: Option<Charge>,
}

impl Buffer {
    fn storage(&self) -> Result<&Storage> {
        self.storage.as_ref().ok_or(Errno::NOT_PERMITTED)
    }

    /// The offset at which a device file maps the buffer.
    pub(crate) fn mmap_offset(&self) -> Result<u64> {
        Ok(self.storage()?.mmap_offset)
    }

    /// The descriptor of the buffer's file, or -1 if it has none.
    pub(crate) fn descriptor(&self) -> RawFd {
        self.storage.as_ref().map_or(-1, |storage| storage.file.as_raw_fd())
    }

    /// A new dma-buf for the buffer. Of `flags`, `O_CLOEXEC` counts.
    pub(crate) fn export(&self, flags: u32) -> Result<File> {
        let file = self.storage()?.file.try_clone()?;
        if flags & libc::O_CLOEXEC as u32 == 0 {
            // SAFETY: the descriptor is ours, and this only clears its flags.
            unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        }
        Ok(file)
    }

    fn label_address(&self) -> Result<*mut Label> {
        self.storage().map(|_| (self.host + self.size) as *mut Label)
    }

    pub(crate) fn label(&self) -> Result<Label> {
        // SAFETY: the mapping includes the label's page, and any bits are a label.
        Ok(unsafe { self.label_address()?.read_volatile() })
    }

    pub(crate) fn edit_label(&self, edit: impl FnOnce(&mut Label)) -> Result {
        let mut label = self.label()?;
        edit(&mut label);
        // SAFETY: the mapping includes the label's page, to which nothing holds a reference.
        unsafe { self.label_address()?.write_volatile(label) };
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(storage) = &self.storage else { return };
        let mut index = storage.index.lock().unwrap();
        index.by_offset.remove(&storage.mmap_offset);
        if index.by_file.get(&storage.id).is_some_and(|buffer| buffer.strong_count() == 0) {
            index.by_file.remove(&storage.id);
        }
        drop(index);
        // SAFETY: this is the buffer's own mapping, and its last user is gone.
        unsafe { libc::munmap(self.host as *mut _, (self.size + PAGE) as usize) };
    }
}

#[derive(Default)]
struct Index {
    by_offset: BTreeMap<u64, Weak<Buffer>>,
    by_file: BTreeMap<FileId, Weak<Buffer>>,
    last_offset: u64,
}

/// Makes buffers, and finds them again from what the program holds.
pub(crate) struct Buffers {
    pub(crate) device_budgets: Vec<Arc<Budget>>,
    pub(crate) host_budget: Arc<Budget>,
    index: Arc<Mutex<Index>>,
}

impl Buffers {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            device_budgets: settings
                .each_gpu()
                .map(|_| Budget::new(settings.model.memory))
                .collect(),
            // The real driver keeps a sixteenth of the host's memory from being pinned.
            host_budget: Budget::new(os::host_memory() / 16 * 15),
            index: Arc::default(),
        }
    }

    /// A buffer of zeros. It takes host memory only as its pages are used.
    pub(crate) fn create(&self, kind: Kind, size: u64) -> Result<Arc<Buffer>> {
        let charge = match kind {
            Kind::Device(gpu) => self.device_budgets[gpu.0].charge(size)?,
            _ => self.host_budget.charge(size)?,
        };
        let create = || {
            let file = out_of_the_way(os::memory_file(c"hiptape-buffer")?);
            file.set_len(size + PAGE)?;
            self.adopt(file, kind, size, Some(charge))
        };
        // The simulated machine has the memory, so a refusal here is not the GPU's.
        create().map_err(|Errno(number)| {
            let cause = io::Error::from_raw_os_error(number);
            report::gap(format_args!("more memory than the host gives it: {cause}"))
        })
    }

    /// A buffer made of the program's pages at `address`, which must be mapped and writable.
    pub(crate) fn of_user_pages(&self, address: u64, size: u64) -> Result<Arc<Buffer>> {
        let _charge = Some(self.host_budget.charge(size)?);
        Ok(Arc::new(Buffer { kind: Kind::User, size, host: address, storage: None, _charge }))
    }

    /// A buffer of host memory that takes the place of the program's fresh pages at `address`.
    pub(crate) fn in_place_of_user_pages(&self, address: u64, size: u64) -> Result<Arc<Buffer>> {
        if !os::is_untouched(address, size) {
            return self.of_user_pages(address, size);
        }
        let buffer = self.create(Kind::Host, size)?;
        let (at, len) = (address as *mut _, size as usize);
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: zeros are replaced by zeros, in pages that the program unmaps as before.
        unsafe {
            if libc::mmap(at, len, protection, flags, buffer.descriptor(), 0) == libc::MAP_FAILED {
                return Err(Errno::last());
            }
            libc::madvise(at, len, libc::MADV_DONTFORK);
        }
        Ok(buffer)
    }

    /// Labels a buffer, which must happen before another process can import it.
    pub(crate) fn publish(buffer: &Buffer, gpu: Gpu, allocation_flags: u32) -> Result {
        buffer.edit_label(|label| {
            if label.magic != LABEL_MAGIC {
                *label = Label { magic: LABEL_MAGIC, gpu_id: gpu.id(), allocation_flags, ..*label };
            }
        })
    }

    /// The buffer behind a dma-buf, if this process has it already.
    pub(crate) fn find(&self, dma_buf: RawFd) -> Result<Option<Arc<Buffer>>> {
        let id = FileId::of(dma_buf)?;
        Ok(self.index.lock().unwrap().by_file.get(&id).and_then(Weak::upgrade))
    }

    /// The buffer behind a dma-buf. `kind` tells from its label what an unknown one is made of.
    pub(crate) fn import(
        &self,
        dma_buf: RawFd,
        kind: impl FnOnce(&Label) -> Result<Kind>,
    ) -> Result<Arc<Buffer>> {
        if let Some(buffer) = self.find(dma_buf)? {
            return Ok(buffer);
        }
        let file = out_of_the_way(os::duplicate(dma_buf, 0)?);
        let size = file.metadata()?.len().checked_sub(PAGE).ok_or(Errno::INVALID)?;
        let mut bytes = [0; size_of::<Label>()];
        file.read_exact_at(&mut bytes, size).map_err(|_| Errno::INVALID)?;
        // SAFETY: `bytes` is as long as a label, and any bits are one.
        let label = unsafe { bytes.as_ptr().cast::<Label>().read_unaligned() };
        if label.magic != LABEL_MAGIC || !size.is_multiple_of(PAGE) {
            return Err(Errno::INVALID);
        }
        self.adopt(file, kind(&label)?, size, None)
    }

    /// The buffer that holds `len` bytes at `offset` in a device file, and where in it they start.
    pub(crate) fn at_offset(&self, offset: u64, len: u64) -> Result<(Arc<Buffer>, u64)> {
        let found = (self.index.lock().unwrap().by_offset.range(..=offset).next_back())
            .and_then(|(start, buffer)| Some((buffer.upgrade()?, offset - start)));
        // libdrm takes a buffer's size from its file, which includes the label.
        found
            .filter(|(buffer, at)| at.saturating_add(len) <= buffer.size + PAGE)
            .ok_or(Errno::INVALID)
    }

    fn adopt(
        &self,
        file: File,
        kind: Kind,
        size: u64,
        charge: Option<Charge>,
    ) -> Result<Arc<Buffer>> {
        /// Runtimes keep a doorbell's place in its buffer in the low bits of the offset.
        const OFFSET_ALIGNMENT: u64 = 1 << 16;

        let id = FileId::of(file.as_raw_fd())?;
        let (len, protection) = ((size + PAGE) as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel chooses a free address.
        let host = unsafe {
            libc::mmap(ptr::null_mut(), len, protection, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if host == libc::MAP_FAILED {
            return Err(Errno::last());
        }
        // SAFETY: this is our new mapping. Dumping it would fill in every unused page.
        unsafe { libc::madvise(host, len, libc::MADV_DONTDUMP) };

        let mut index = self.index.lock().unwrap();
        let mmap_offset = (index.last_offset + 1).next_multiple_of(OFFSET_ALIGNMENT);
        index.last_offset = mmap_offset + size + PAGE;
        let storage = Some(Storage { file, id, mmap_offset, index: Arc::clone(&self.index) });
        let buffer = Arc::new(Buffer { kind, size, host: host as u64, storage, _charge: charge });
        index.by_offset.insert(mmap_offset, Arc::downgrade(&buffer));
        index.by_file.insert(id, Arc::downgrade(&buffer));
        Ok(buffer)
    }
}

/// Once buffers are many, moves a buffer's descriptor above those that programs expect to have
/// for themselves, raising the process's soft limit to make room.
fn out_of_the_way(file: File) -> File {
    const CROWDED: RawFd = 192;
    static RAISE_LIMIT: Once = Once::new();

    if file.as_raw_fd() < CROWDED {
        return file;
    }
    RAISE_LIMIT.call_once(|| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for both calls.
        unsafe {
            if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
                limit.rlim_cur = limit.rlim_max;
                libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
            }
        }
    });
    os::duplicate(file.as_raw_fd(), libc::FD_SETSIZE as RawFd).unwrap_or(file)
}
