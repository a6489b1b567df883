//! The calls that may wait or queue work, each with what it needs made beforehand.

use hiptape_api::sys::hipMemcpyKind as Kind;

use crate::prelude::*;

/// Small enough for a runtime to copy it with a kernel or by the CPU.
const SMALL: usize = 64;
/// Large enough for a runtime to pin it, or to use a DMA engine.
const LARGE: usize = 2 << 20;

/// What the calls work on. It lasts as long as the process.
pub(super) struct Bench {
    pub(super) kernel: Kernel,
    /// The stream that a call is given. For a call that takes none, it synchronises with the null
    /// stream, as the streams of most programs do.
    pub(super) stream: hipStream_t,
    /// A stream that synchronises with no other.
    pub(super) unrelated: hipStream_t,
    /// What the kernel writes, which no call touches.
    pub(super) scratch: *mut c_void,
    device: *mut c_void,
    other_device: *mut c_void,
    pinned: *mut c_void,
    pageable: *mut c_void,
    managed: *mut c_void,
}

impl Bench {
    pub(super) fn create() -> &'static Bench {
        let device = || DeviceBuffer::<u8>::new(LARGE).release();
        Box::leak(Box::new(Bench {
            kernel: Kernel::register("basic", c"fill"),
            stream: Stream::create().release(),
            unrelated: Stream::with_flags(hipStreamNonBlocking).release(),
            scratch: device(),
            device: device(),
            other_device: device(),
            pinned: out!(|it| hipHostMalloc(it, LARGE, 0)),
            pageable: page_aligned(),
            managed: out!(|it| hipMallocManaged(it, LARGE, hipMemAttachGlobal)),
        }))
    }

    /// Launches a kernel that no call depends on.
    pub(super) fn work(&self, stream: hipStream_t) {
        self.kernel.launch(1, 1, stream, &args![self.scratch, 1]);
    }

    fn event(&self, flags: u32) -> hipEvent_t {
        let event = Event::with_flags(flags);
        event.record(self.stream);
        event.synchronize();
        event.release()
    }

    fn exec(&self) -> hipGraphExec_t {
        let graph = Graph::create();
        graph.add_kernel(&[], &self.kernel.node_params(1, &args![self.device, 1]));
        let exec = graph.instantiate();
        exec.run(self.stream);
        graph.release();
        exec.release()
    }

    fn pooled(&self) -> *mut c_void {
        let memory = out!(|it| hipMallocAsync(it, LARGE, self.stream));
        ok!(hipStreamSynchronize(self.stream));
        memory
    }
}

/// Ordinary memory whose place in its pages is the same in every run.
fn page_aligned() -> *mut c_void {
    let memory = vec![1_u8; LARGE + 4096].leak().as_mut_ptr();
    memory.wrapping_add(memory.align_offset(4096)).cast()
}

/// Makes what a call needs, and gives the call.
pub(super) type Prepare = fn(&'static Bench) -> Box<dyn FnOnce() -> hipError_t>;

/// The entry of a call: its function, what tells it from that function's others, and what it needs.
macro_rules! entry {
    ($function:ident $arguments:tt, $note:literal, |$bench:pat_param| $($name:ident = $made:expr),*) => {
        (concat!(stringify!($function), $note), |$bench| {
            $(let $name = $made;)*
            Box::new(move || call!($function $arguments))
        })
    };
}

const UP: Kind = hipMemcpyHostToDevice;
const DOWN: Kind = hipMemcpyDeviceToHost;
const ACROSS: Kind = hipMemcpyDeviceToDevice;
const SHARED: u32 = hipEventInterprocess | hipEventDisableTiming;

#[rustfmt::skip]
pub(super) const CALLS: &[(&str, Prepare)] = &[
    // Memory
    entry!(hipMalloc(sink(), LARGE), "", |_|),
    entry!(hipFree(it), "", |_| it = DeviceBuffer::<u8>::new(LARGE).release()),
    entry!(hipFree(null_mut()), " of null", |_|),
    entry!(hipFree(it), " of pool memory", |b| it = b.pooled()),
    entry!(hipFree(it), " of managed memory", |_| it = HostBuffer::managed(&[0]).release()),
    entry!(hipHostMalloc(sink(), LARGE, 0), "", |_|),
    entry!(hipHostFree(it), "", |_| it = out!(|it| hipHostMalloc(it, LARGE, 0))),
    entry!(hipHostRegister(it, LARGE, 0), "", |_| it = page_aligned()),
    entry!(hipHostUnregister(it), "", |_| it = page_aligned(), _done = ok!(hipHostRegister(it, LARGE, 0))),
    entry!(hipMallocManaged(sink(), LARGE, hipMemAttachGlobal), "", |_|),
    entry!(hipMemPrefetchAsync(b.managed, LARGE, 0, b.stream), "", |b|),
    entry!(hipMallocAsync(sink(), LARGE, b.stream), "", |b|),
    entry!(hipFreeAsync(it, b.stream), "", |b| it = b.pooled()),
    entry!(hipMemPoolTrimTo(it, 0), "", |_| it = out!(|it| hipDeviceGetDefaultMemPool(it, 0))),
    entry!(hipMemPoolDestroy(it), "", |_| it = Pool::create().release()),
    entry!(hipMemMap(at, GRANULE, 0, it, 0), "", |_| at = reserved().at(0), it = Physical::create().release()),
    entry!(hipMemUnmap(it, GRANULE), "", |_| it = mapped()),
    entry!(hipMemGetInfo(sink(), sink()), "", |_|),
    entry!(hipFreeArray(it), "", |_| it = Array::new_2d(one_channel(8, hipChannelFormatKindSigned), 8, 8, 0).release()),

    // Copies and fills
    entry!(hipMemcpy(b.device, b.pageable, SMALL, UP), " of 64 bytes from pageable memory", |b|),
    entry!(hipMemcpy(b.device, b.pageable, LARGE, UP), " of 2 MiB from pageable memory", |b|),
    entry!(hipMemcpy(b.pageable, b.device, SMALL, DOWN), " of 64 bytes to pageable memory", |b|),
    entry!(hipMemcpy(b.device, b.pinned, SMALL, UP), " of 64 bytes from pinned memory", |b|),
    entry!(hipMemcpy(b.pinned, b.device, SMALL, DOWN), " of 64 bytes to pinned memory", |b|),
    entry!(hipMemcpy(b.device, b.other_device, SMALL, ACROSS), " within the device", |b|),
    entry!(hipMemcpyWithStream(b.device, b.other_device, SMALL, ACROSS, b.stream), " within the device", |b|),
    entry!(hipMemcpyAsync(b.device, b.pageable, SMALL, UP, b.stream), " of 64 bytes from pageable memory", |b|),
    entry!(hipMemcpyAsync(b.device, b.pageable, LARGE, UP, b.stream), " of 2 MiB from pageable memory", |b|),
    entry!(hipMemcpyAsync(b.pageable, b.device, SMALL, DOWN, b.stream), " of 64 bytes to pageable memory", |b|),
    entry!(hipMemcpyAsync(b.device, b.pinned, SMALL, UP, b.stream), " of 64 bytes from pinned memory", |b|),
    entry!(hipMemcpyAsync(b.device, b.pinned, LARGE, UP, b.stream), " of 2 MiB from pinned memory", |b|),
    entry!(hipMemcpyAsync(b.pinned, b.device, SMALL, DOWN, b.stream), " of 64 bytes to pinned memory", |b|),
    entry!(hipMemcpyAsync(b.pinned, b.device, LARGE, DOWN, b.stream), " of 2 MiB to pinned memory", |b|),
    entry!(hipMemcpyAsync(b.device, b.other_device, SMALL, ACROSS, b.stream), " within the device", |b|),
    entry!(hipMemcpyAsync(b.pinned, b.pageable, SMALL, hipMemcpyHostToHost, b.stream), " within the host", |b|),
    entry!(hipMemcpy2DAsync(b.device, 256, b.pinned, 256, SMALL, 4, UP, b.stream), " from pinned memory", |b|),
    entry!(hipMemcpy2DAsync(b.device, 256, b.pageable, 256, SMALL, 4, UP, b.stream), " from pageable memory", |b|),
    entry!(hipMemset(b.device, 1, SMALL), "", |b|),
    entry!(hipMemset(b.pinned, 1, SMALL), " of pinned memory", |b|),
    entry!(hipMemsetAsync(b.device, 1, SMALL, b.stream), "", |b|),
    entry!(hipMemsetAsync(b.pinned, 1, SMALL, b.stream), " of pinned memory", |b|),
    entry!(hipMemsetAsync(b.managed, 1, SMALL, b.stream), " of managed memory", |b|),

    // Streams and events
    entry!(hipStreamCreate(sink()), "", |_|),
    entry!(hipStreamDestroy(it), " of an idle stream", |_| it = Stream::create().release()),
    entry!(hipStreamQuery(b.stream), "", |b|),
    entry!(hipStreamQuery(NULL_STREAM), " of the null stream", |_|),
    entry!(hipStreamSynchronize(b.stream), "", |b|),
    entry!(hipStreamSynchronize(NULL_STREAM), " of the null stream", |_|),
    entry!(hipStreamWaitEvent(b.stream, it, 0), " for a finished event", |b| it = b.event(0)),
    entry!(hipStreamWriteValue32(b.stream, b.device, 1, 0), "", |b|),
    entry!(hipLaunchHostFunc(b.stream, Counter::HOST_FUNCTION, it.ptr()), "", |b| it = Counter::create()),
    entry!(hipEventRecord(it, b.stream), "", |b| it = b.event(0)),
    entry!(hipEventRecord(it, b.stream), " without timing", |b| it = b.event(hipEventDisableTiming)),
    entry!(hipEventRecord(it, b.stream), " of an interprocess event", |b| it = b.event(SHARED)),
    entry!(hipEventSynchronize(it), " of a finished event", |b| it = b.event(0)),
    entry!(hipEventDestroy(it), "", |b| it = b.event(0)),
    entry!(hipEventDestroy(it), " of an interprocess event", |b| it = b.event(SHARED)),
    entry!(hipDeviceSynchronize(), "", |_|),

    // Code and graphs
    entry!(hipLaunchKernel(b.kernel.0, dim(1), dim(1), it.ptr(), 0, b.stream), "", |b| it = args![b.device, 1]),
    entry!(hipLaunchKernel(b.kernel.0, dim(1), dim(1), it.ptr(), 0, NULL_STREAM), " on the null stream", |b| it = args![b.device, 1]),
    entry!(hipLaunchCooperativeKernel(b.kernel.0, dim(1), dim(1), it.ptr(), 0, b.stream), "", |b| it = args![b.device, 1]),
    entry!(hipModuleLoadData(sink(), it), "", |_| it = code("order").as_ptr().cast()),
    entry!(hipModuleUnload(it), "", |_| it = Module::load("order").release()),
    entry!(hipGraphLaunch(it, b.stream), "", |b| it = b.exec()),
    entry!(hipGraphExecDestroy(it), "", |b| it = b.exec()),
];

fn reserved() -> &'static Reservation {
    Box::leak(Box::new(Reservation::new(1)))
}

fn mapped() -> *mut c_void {
    let memory = Box::leak(Box::new(Physical::create()));
    Box::leak(Box::new(reserved().map(0, memory))).0
}
