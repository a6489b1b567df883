//! Ways to see whether work ran, and in what order.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use hiptape_api::sys::*;

use super::{Args, DeviceBuffer, Graph, HostBuffer, Kernel, Program, dim};

/// A number on the device that kernels append digits to: 12 says that 1 ran, and then 2.
pub struct Journal {
    number: DeviceBuffer<i32>,
    append: Kernel,
    hold: Kernel,
}

impl Journal {
    /// An empty journal. It registers kernels, so make it before any other call.
    #[track_caller]
    pub fn create() -> Journal {
        let program = Program::register("order");
        let (append, hold) = (program.kernel(c"append"), program.kernel(c"hold"));
        Journal { number: DeviceBuffer::zeroed(1), append, hold }
    }

    /// The address of the number.
    pub fn ptr(&self) -> *mut c_void {
        self.number.ptr()
    }

    /// Launches a kernel that appends a digit.
    #[track_caller]
    pub fn append(&self, digit: i32, stream: hipStream_t) {
        self.append.launch(1, 1, stream, &args![self.ptr(), digit]);
    }

    /// The parameters of a kernel node that appends a digit. They stay valid.
    pub fn params(&self, digit: i32) -> hipKernelNodeParams {
        self.append.node_params(1, Box::leak(Box::new(args![self.ptr(), digit])))
    }

    /// Adds a node that appends a digit.
    #[track_caller]
    pub fn add(&self, digit: i32, graph: &Graph, after: &[hipGraphNode_t]) -> hipGraphNode_t {
        graph.add_kernel(after, &self.params(digit))
    }

    /// Keeps a stream busy until the gate is opened.
    #[track_caller]
    pub fn hold(&self, stream: hipStream_t) -> Gate {
        let flag = HostBuffer::pinned_with_flags(&[0], hipHostMallocCoherent);
        self.hold.launch(1, 1, stream, &args![flag.ptr()]);
        Gate(flag)
    }

    /// The digits so far. The journal starts afresh.
    #[track_caller]
    pub fn take(&self) -> i32 {
        self.number.take()[0]
    }
}

/// What a kernel from [`Journal::hold`] waits for.
pub struct Gate(HostBuffer<i32>);

impl Gate {
    /// Lets the stream go on.
    pub fn open(&self) {
        // SAFETY: the flag is aligned and alive, and the host touches it nowhere else.
        unsafe { AtomicI32::from_ptr(self.0.ptr().cast()) }.store(1, Ordering::Release);
    }
}

impl Kernel {
    /// The parameters of a node that runs one block of the kernel.
    pub fn node_params(self, threads: u32, args: &Args) -> hipKernelNodeParams {
        hipKernelNodeParams {
            func: self.0.cast_mut(),
            gridDim: dim(1),
            blockDim: dim(threads),
            kernelParams: args.ptr(),
            ..Default::default()
        }
    }
}

/// Counts how often HIP calls back. It lives as long as the process, as a late call needs.
#[derive(Clone, Copy)]
pub struct Counter(&'static AtomicU32);

impl Counter {
    /// A host function that counts on the counter that it is given.
    pub const HOST_FUNCTION: hipHostFn_t = Some(count);
    /// A stream callback that does the same, if it is told of success.
    pub const CALLBACK: hipStreamCallback_t = Some(count_success);

    /// A counter at zero.
    pub fn create() -> Counter {
        Counter(Box::leak(Box::default()))
    }

    /// The data to pass with one of the two functions.
    pub fn ptr(self) -> *mut c_void {
        self.0.as_ptr().cast()
    }

    /// The parameters of a host node that counts.
    pub fn params(self) -> hipHostNodeParams {
        hipHostNodeParams { fn_: Self::HOST_FUNCTION, userData: self.ptr() }
    }

    /// The calls so far.
    pub fn get(self) -> u32 {
        self.0.load(Ordering::Acquire)
    }
}

unsafe extern "C" fn count(counter: *mut c_void) {
    // SAFETY: HIP hands back what `Counter::ptr` gave, which is never freed.
    unsafe { AtomicU32::from_ptr(counter.cast()) }.fetch_add(1, Ordering::Release);
}

unsafe extern "C" fn count_success(_: hipStream_t, status: hipError_t, counter: *mut c_void) {
    if status == hipSuccess {
        // SAFETY: as in `count`.
        unsafe { count(counter) }
    }
}
