//! Buffers: the physical memory behind allocations.
//!
//! A buffer is a file in memory. The GPUs use a mapping of it at an address that the program never
//! learns, so the CPU reaches device memory only if the runtime maps it. The file also serves as
//! the buffer's dma-buf, and the host's kernel counts its references across processes.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr;
use std::sync::{Arc, Mutex, Once, Weak};

use bytemuck::{Pod, Zeroable};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::budget::{Budget, Charge};
use crate::os::{self, Errno, FileId, PAGE, Result};
use crate::report;
use crate::settings::{Gpu, Settings};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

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

/// What every process that holds a buffer knows about it. It fills the file's last page.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Label {
    magic: u64,
    pub(crate) gpu_id: u32,
    pub(crate) allocation_flags: u32,
    pub(crate) metadata_flags: u64,
    pub(crate) tiling: u64,
    pub(crate) runtime_flags: u32,
    pub(crate) metadata_size: u32,
    pub(crate) metadata: [u8; 256],
}

const LABEL_MAGIC: u64 = u64::from_le_bytes(*b"hiptape1");

/// A buffer's file and the GPUs' mapping of it.
struct Storage {
    file: OwnedFd,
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
        self.storage.as_ref().ok_or(Errno::PERM)
    }

    /// The offset at which a device file maps the buffer.
    pub(crate) fn mmap_offset(&self) -> Result<u64> {
        Ok(self.storage()?.mmap_offset)
    }

    /// The buffer's file.
    pub(crate) fn file(&self) -> Result<BorrowedFd<'_>> {
        Ok(self.storage()?.file.as_fd())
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
        _ = unsafe { mm::munmap(self.host as *mut _, (self.size + PAGE) as usize) };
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
            rustix::fs::ftruncate(&file, size + PAGE)?;
            self.adopt(file, kind, size, Some(charge))
        };
        // The simulated machine has the memory, so a refusal here is not the GPU's.
        create().map_err(|cause| {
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
        // SAFETY: zeros are replaced by zeros, in pages that the program unmaps as before.
        unsafe {
            mm::mmap(at, len, READ_WRITE, MapFlags::SHARED | MapFlags::FIXED, buffer.file()?, 0)?;
            _ = mm::madvise(at, len, Advice::LinuxDontFork);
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
    pub(crate) fn find(&self, dma_buf: FileId) -> Option<Arc<Buffer>> {
        self.index.lock().unwrap().by_file.get(&dma_buf).and_then(Weak::upgrade)
    }

    /// The buffer behind a dma-buf. `kind` tells from its label what an unknown one is made of.
    pub(crate) fn import(
        &self,
        dma_buf: BorrowedFd,
        kind: impl FnOnce(&Label) -> Result<Kind>,
    ) -> Result<Arc<Buffer>> {
        if let Some(buffer) = self.find(FileId::of(dma_buf)?) {
            return Ok(buffer);
        }
        let file = out_of_the_way(fcntl_dupfd_cloexec(dma_buf, 0)?);
        let len = rustix::fs::fstat(&file)?.st_size.cast_unsigned();
        let size = len.checked_sub(PAGE).ok_or(Errno::INVAL)?;
        let mut label = Label::zeroed();
        rustix::io::pread(&file, bytemuck::bytes_of_mut(&mut label), size)
            .map_err(|_| Errno::INVAL)?;
        if label.magic != LABEL_MAGIC || !size.is_multiple_of(PAGE) {
            return Err(Errno::INVAL);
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
            .ok_or(Errno::INVAL)
    }

    fn adopt(
        &self,
        file: OwnedFd,
        kind: Kind,
        size: u64,
        charge: Option<Charge>,
    ) -> Result<Arc<Buffer>> {
        /// Runtimes keep a doorbell's place in its buffer in the low bits of the offset.
        const OFFSET_ALIGNMENT: u64 = 1 << 16;

        let (id, len) = (FileId::of(&file)?, (size + PAGE) as usize);
        // SAFETY: the kernel chooses a free address.
        let host =
            unsafe { mm::mmap(ptr::null_mut(), len, READ_WRITE, MapFlags::SHARED, &file, 0)? };
        // SAFETY: this is our new mapping. Dumping it would fill in every unused page.
        _ = unsafe { mm::madvise(host, len, Advice::LinuxDontDump) };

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
fn out_of_the_way(file: OwnedFd) -> OwnedFd {
    const CROWDED: RawFd = 192;
    static RAISE_LIMIT: Once = Once::new();

    if file.as_raw_fd() < CROWDED {
        return file;
    }
    RAISE_LIMIT.call_once(|| {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    });
    fcntl_dupfd_cloexec(&file, libc::FD_SETSIZE as RawFd).unwrap_or(file)
}
