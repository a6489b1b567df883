//! The driver's state for this process, and the device files that lead to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Once, RwLock};

use crate::drm::RenderNode;
use crate::events::Events;
use crate::ioctl::Request;
use crate::memory::{Allocation, Allocations, Buffer, Kind, Memory};
use crate::os::{self, Errno, FileId, Result};
use crate::queue::Queues;
use crate::settings::{Feature, Gpu, Settings};
use crate::{drm, kfd};

/// Null, or a driver that is never freed.
static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

/// A device file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Node {
    /// `/dev/kfd`
    Kfd,
    /// `/dev/dri/renderD*`
    Render(Gpu),
}

/// Everything that the kernel would hold for this process.
pub(crate) struct Driver {
    pub(crate) settings: &'static Settings,
    pub(crate) memory: Memory,
    pub(crate) allocations: Allocations,
    pub(crate) events: Events,
    pub(crate) queues: Queues,
    render_nodes: Vec<RenderNode>,
    open_files: RwLock<BTreeMap<FileId, Node>>,
}

impl Driver {
    /// The driver, if this process has opened `/dev/kfd`.
    pub(crate) fn running() -> Option<&'static Self> {
        // SAFETY: the pointer is null or to a leaked driver.
        unsafe { DRIVER.load(Ordering::Acquire).as_ref() }
    }

    pub(crate) fn start() -> Result<&'static Self> {
        if let Some(driver) = Self::running() {
            return Ok(driver);
        }
        static FORK_HANDLER: Once = Once::new();
        // SAFETY: the handler only stores to an atomic.
        FORK_HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget)) });

        let settings = Settings::get()?;
        let driver = Box::leak(Box::new(Self {
            settings,
            memory: Memory::new(settings),
            allocations: Allocations::default(),
            events: Events::default(),
            queues: Queues::default(),
            render_nodes: settings.each_gpu().map(|_| RenderNode::default()).collect(),
            open_files: RwLock::default(),
        }));
        // Of two threads that race here, both go on with the winner's driver.
        _ = DRIVER.compare_exchange(ptr::null_mut(), driver, Ordering::AcqRel, Ordering::Acquire);
        Self::start()
    }

    /// The GPU that KFD's ioctls call `id`.
    pub(crate) fn gpu(&self, id: u32) -> Result<Gpu> {
        self.settings.each_gpu().find(|gpu| gpu.id() == id).ok_or(Errno::INVALID)
    }

    /// A file that stands for `node`, also when it is duplicated.
    pub(crate) fn open(&self, node: Node) -> Result<File> {
        let file = os::memory_file(c"hiptape-device")?;
        let id = FileId::of(file.as_raw_fd())?;
        self.open_files.write().unwrap().insert(id, node);
        Ok(file)
    }

    /// The device file behind a descriptor, if it is one.
    pub(crate) fn node(&self, fd: RawFd) -> Option<Node> {
        let id = FileId::of(fd).ok()?;
        self.open_files.read().unwrap().get(&id).copied()
    }

    /// The buffer behind a dma-buf, which may come from another process.
    pub(crate) fn import(&self, dma_buf: RawFd) -> Result<Arc<Buffer>> {
        self.memory.buffers.import(dma_buf, |label| {
            self.settings.require(Feature::Ipc)?;
            let on_device = label.allocation_flags & Allocation::DEVICE != 0;
            Ok(if on_device { Kind::Device(self.gpu(label.gpu_id)?) } else { Kind::Host })
        })
    }

    pub(crate) fn ioctl(&'static self, node: Node, request: &Request) -> Result {
        match node {
            Node::Kfd => kfd::ioctl(self, request),
            Node::Render(gpu) => drm::ioctl(self, gpu, &self.render_nodes[gpu.0], request),
        }
    }
}

/// A forked child has none of the GPU's threads. As with the real driver, it loses the parent's
/// device files, and gets a state of its own if it opens them again.
extern "C" fn forget() {
    DRIVER.store(ptr::null_mut(), Ordering::Release);
}
