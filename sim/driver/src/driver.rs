//! The driver's state for this process, and the device files that lead to it.

use std::collections::BTreeMap;
use std::os::fd::{OwnedFd, RawFd};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Once, RwLock};

use crate::events::Events;
use crate::memory::{Allocations, Buffer, Kind, Memory};
use crate::os::{self, Errno, FileId, Result};
use crate::queue::{HOLD_NEW_QUEUES, Queues};
use crate::render_node::RenderNode;
use crate::settings::{Feature, Gpu, Settings};
use crate::uapi::kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM;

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
    pub(crate) memory: &'static Memory,
    pub(crate) allocations: Allocations,
    pub(crate) events: &'static Events,
    pub(crate) queues: Queues,
    pub(crate) render_nodes: Vec<RenderNode>,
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
        // SAFETY: the handler only stores to atomics.
        FORK_HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget)) });

        let settings = Settings::get()?;
        settings.check_overrides()?;
        let memory = &*Box::leak(Box::new(Memory::new(settings)));
        let events = &*Box::leak(Box::default());
        let driver = Box::leak(Box::new(Self {
            settings,
            memory,
            allocations: Allocations::default(),
            events,
            queues: Queues::new(settings, memory, events),
            render_nodes: settings.each_gpu().map(|_| RenderNode::default()).collect(),
            open_files: RwLock::default(),
        }));
        // Of two threads that race here, both go on with the winner's driver.
        _ = DRIVER.compare_exchange(ptr::null_mut(), driver, Ordering::AcqRel, Ordering::Acquire);
        Self::start()
    }

    /// The GPU that KFD's ioctls call `id`.
    pub(crate) fn gpu(&self, id: u32) -> Result<Gpu> {
        self.settings.each_gpu().find(|gpu| gpu.id() == id).ok_or(Errno::INVAL)
    }

    /// A file that stands for `node`, also when it is duplicated.
    pub(crate) fn open(&self, node: Node) -> Result<OwnedFd> {
        let file = os::memory_file(c"hiptape-device")?;
        let id = FileId::of(&file)?;
        self.open_files.write().unwrap().insert(id, node);
        Ok(file)
    }

    /// The device file behind a descriptor, if it is one.
    pub(crate) fn node(&self, fd: RawFd) -> Option<Node> {
        self.node_of(FileId::of(os::borrow(fd).ok()?).ok()?)
    }

    pub(crate) fn node_of(&self, id: FileId) -> Option<Node> {
        self.open_files.read().unwrap().get(&id).copied()
    }

    /// The buffer behind a dma-buf, which may come from another process.
    pub(crate) fn import(&self, dma_buf: RawFd) -> Result<Arc<Buffer>> {
        self.memory.buffers.import(os::borrow(dma_buf)?, |label| {
            self.settings.require(Feature::Ipc)?;
            let on_device = label.allocation_flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM != 0;
            Ok(if on_device { Kind::Device(self.gpu(label.gpu_id)?) } else { Kind::Host })
        })
    }
}

/// A forked child has none of the GPU's threads. As with the real driver, it loses the parent's
/// device files, and gets a state of its own if it opens them again.
extern "C" fn forget() {
    DRIVER.store(ptr::null_mut(), Ordering::Release);
    HOLD_NEW_QUEUES.store(false, Ordering::Release);
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::{env, fs};

    use hiptape_protocol::gaps;

    use super::*;

    /// The test runs itself, since the panic ends the process.
    #[test]
    fn a_panic_on_one_of_the_gpus_threads_is_a_gap() {
        const IS_CHILD: &str = "PANIC_ON_A_QUEUE";

        if env::var_os(IS_CHILD).is_some() {
            Driver::start().unwrap();
            _ = os::spawn("queue", || panic!("no such packet")).unwrap().join();
            return;
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("a_panic_on_one_of").env(IS_CHILD, "1").env(gaps::VARIABLE, file.path());
        assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGABRT));
        let gap = fs::read_to_string(file).unwrap();
        assert!(gap.starts_with("the simulated GPU has a bug: it panicked at "), "{gap}");
        assert!(gap.ends_with("no such packet\n"), "{gap}");
    }
}
