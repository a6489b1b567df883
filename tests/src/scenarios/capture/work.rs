//! Each kind of work becomes a node, and runs when the graph does and not before.

use super::GLOBAL;
use crate::prelude::*;

const ROWS: hipExtent = extent(16, 3, 1);
const SLICES: hipExtent = extent(16, 3, 2);

pub(super) fn cases(area: &mut Area) {
    area.case("copies", copies);
    area.case("driver_copy_2d", driver_copy_2d).about("hipMemcpyParam2DAsync");
    area.case("driver_copy_3d", driver_copy_3d)
        .about("hipDrvMemcpy3DAsync")
        .deviates(ROCM, "the work runs at once, and is not captured");
    area.case("peer_copy", peer_copy).about("hipMemcpyPeerAsync");
    area.case("symbol_copies", symbol_copies).about("hipMemcpyToSymbolAsync");
    area.case("fills", fills);
    area.case("fill_2d", fill_2d)
        .about("hipMemset2DAsync")
        .deviates(until(6, 1), "it refuses the fill");
    area.case("fill_3d", fill_3d)
        .about("hipMemset3DAsync")
        .deviates(until(6, 1), "it drops the fill, and reports success");
    area.case("work_of_size_zero", work_of_size_zero);
    area.case("host_function", host_function).about("hipLaunchHostFunc");
    area.case("host_function_on_another_stream", host_function_on_another_stream)
        .about("hipLaunchHostFunc")
        .deviates(only(7, 0), "it refuses the function, and invalidates the capture");
    area.case("launch_between_events", launch_between_events)
        .about("hipExtLaunchKernel")
        .skip(CUDA, "the bridge records the events, so the graph is its own");
    area.case("external_wait", external_wait)
        .about("hipStreamWaitEvent")
        .deviates(until(6, 3), "ROCm 6.4 added the flag");
    area.case("allocation", allocation).about("hipMallocAsync").uses(Feature::MemoryPools);
    area.case("written_value", written_value)
        .about("hipStreamWriteValue32")
        .uses(Feature::StreamWaitValue)
        .deviates(ROCM, "the work runs at once, and is not captured");
    area.case("graph_launch", graph_launch)
        .about("hipGraphLaunch")
        .deviates(ROCM, "the work runs at once, and is not captured");
}

/// A stream to capture on, and a block of zeros for the captured work to change.
struct Bench {
    stream: Stream,
    to: DeviceBuffer,
}

impl Bench {
    fn create() -> Bench {
        Bench { stream: Stream::create(), to: block::zeroed() }
    }

    /// Checks that `work`, given the block and the stream, is put off until its graph is launched,
    /// and then leaves these bytes.
    #[track_caller]
    fn defers(&self, bytes: &[u8], work: impl FnOnce(*mut c_void, hipStream_t) -> hipError_t) {
        let graph = self.stream.capture(GLOBAL, || {
            check_eq!(work(self.to.ptr(), self.stream.0), hipSuccess, "the work is accepted");
        });
        check!(!graph.node_types().is_empty(), "the work becomes a node");
        check_eq!(self.to.take(), [0; block::BYTES], "nothing runs during the capture");
        graph.instantiate().run(self.stream.0);
        check_eq!(self.to.take(), bytes, "the graph does the work");
    }
}

fn copies() {
    let (bench, from) = (Bench::create(), block::numbered());
    let pinned = HostBuffer::pinned(&numbered(block::BYTES));
    let (from, pitch, kind) = (from.ptr(), block::PITCH, hipMemcpyDeviceToDevice);
    let line = block::copied(extent(16, 1, 1));
    bench.defers(&line, |to, stream| call!(hipMemcpyAsync(to, from, 16, kind, stream)));
    bench.defers(&line, |to, stream| call!(hipMemcpyDtoDAsync(to, from, 16, stream)));
    bench.defers(&line, |to, stream| call!(hipMemcpyHtoDAsync(to, pinned.ptr(), 16, stream)));
    bench.defers(&block::copied(ROWS), |to, stream| {
        call!(hipMemcpy2DAsync(to, pitch, from, pitch, ROWS.width, ROWS.height, kind, stream))
    });
    bench.defers(&block::copied(SLICES), |to, stream| {
        call!(hipMemcpy3DAsync(&block::copy(to, from, SLICES), stream))
    });
}

fn driver_copy_2d() {
    let (bench, from) = (Bench::create(), block::numbered());
    bench.defers(&block::copied(ROWS), |to, stream| {
        call!(hipMemcpyParam2DAsync(&block::driver_copy_2d(to, from.ptr(), ROWS).native(), stream))
    });
}

fn driver_copy_3d() {
    let (bench, from) = (Bench::create(), block::numbered());
    bench.defers(&block::copied(SLICES), |to, stream| {
        call!(hipDrvMemcpy3DAsync(&block::driver_copy(to, from.ptr(), SLICES).native(), stream))
    });
}

/// CUDA does not capture it either, so the snapshot alone tells what happens.
fn peer_copy() {
    let (stream, to, from) = (Stream::create(), block::zeroed(), block::numbered());
    ok!(hipStreamBeginCapture(stream.0, GLOBAL));
    call!(hipMemcpyPeerAsync(to.ptr(), 0, from.ptr(), 0, 16, stream.0));
    let mut graph = null_mut();
    if call!(hipStreamEndCapture(stream.0, &mut graph)) == hipSuccess {
        Graph(graph).node_types();
    }
    to.read();
}

fn symbol_copies() {
    let table = Program::register("globals").symbol::<[i32; 4]>(c"table");
    let (bench, from) = (Bench::create(), block::numbered());
    let kind = hipMemcpyDeviceToDevice;
    bench.defers(&block::copied(extent(8, 1, 1)), |to, stream| {
        ok!(hipMemcpyToSymbolAsync(table.ptr(), from.ptr(), 8, 4, kind, stream));
        call!(hipMemcpyFromSymbolAsync(to, table.ptr(), 8, 4, kind, stream))
    });
}

fn fills() {
    let bench = Bench::create();
    let line = |pattern: &[u8]| block::filled(extent(16, 1, 1), pattern);
    bench.defers(&line(&[7]), |to, stream| call!(hipMemsetAsync(to, 7, 16, stream)));
    bench.defers(&line(&[7]), |to, stream| call!(hipMemsetD8Async(to, 7, 16, stream)));
    bench.defers(&line(&[1, 2]), |to, stream| call!(hipMemsetD16Async(to, 0x0201, 8, stream)));
    bench.defers(&line(&[1, 2, 3, 4]), |to, stream| {
        call!(hipMemsetD32Async(to, 0x0403_0201, 4, stream))
    });
}

fn fill_2d() {
    Bench::create().defers(&block::filled(ROWS, &[7]), |to, stream| {
        call!(hipMemset2DAsync(to, block::PITCH, 7, ROWS.width, ROWS.height, stream))
    });
}

fn fill_3d() {
    let slices = extent(block::PITCH, block::ROWS, 2);
    Bench::create().defers(&block::filled(slices, &[7]), |to, stream| {
        call!(hipMemset3DAsync(block::pitched(to), 7, slices, stream))
    });
}

fn work_of_size_zero() {
    let (stream, to, from) = (Stream::create(), block::zeroed(), block::numbered());
    let (to, from, pitch, kind) = (to.ptr(), from.ptr(), block::PITCH, hipMemcpyDeviceToDevice);
    let count_nodes =
        |work: &dyn Fn() -> hipError_t| stream.capture(GLOBAL, || _ = work()).node_count();
    count_nodes(&|| call!(hipMemcpyAsync(to, from, 0, kind, stream.0)));
    count_nodes(&|| call!(hipMemcpy2DAsync(to, pitch, from, pitch, 0, 2, kind, stream.0)));
    count_nodes(&|| call!(hipMemcpy3DAsync(&block::copy(to, from, extent(16, 2, 0)), stream.0)));
    count_nodes(&|| call!(hipMemsetAsync(to, 7, 0, stream.0)));
    count_nodes(&|| call!(hipMemset2DAsync(to, pitch, 7, 16, 0, stream.0)));
    count_nodes(&|| call!(hipMallocAsync(sink(), 0, stream.0)));
}

fn host_function() {
    let (stream, calls) = (Stream::create(), Counter::create());
    let graph = stream.capture(GLOBAL, || {
        ok!(hipLaunchHostFunc(stream.0, Counter::HOST_FUNCTION, calls.ptr()));
    });
    check_eq!(graph.node_types(), [hipGraphNodeTypeHost], "the function becomes a node");
    check_eq!(calls.get(), 0, "it does not run during the capture");
    graph.instantiate().run(stream.0);
    check_eq!(calls.get(), 1, "the graph runs it");
}

fn allocation() {
    Bench::create().defers(&block::filled(extent(16, 1, 1), &[7]), |to, stream| {
        let scratch = out!(|scratch| hipMallocAsync(scratch, 16, stream));
        ok!(hipMemsetAsync(scratch, 7, 16, stream));
        ok!(hipMemcpyAsync(to, scratch, 16, hipMemcpyDeviceToDevice, stream));
        call!(hipFreeAsync(scratch, stream))
    });
}

fn written_value() {
    Bench::create().defers(&block::filled(extent(4, 1, 1), &[7]), |to, stream| {
        call!(hipStreamWriteValue32(stream, to, 0x0707_0707, 0))
    });
}

/// A graph that is launched on a capturing stream must not run at once.
fn graph_launch() {
    let journal = Journal::create();
    let (stream, inner) = (Stream::create(), Graph::create());
    journal.add(1, &inner, &[]);
    let exec = inner.instantiate();
    ok!(hipStreamBeginCapture(stream.0, GLOBAL));
    call!(hipGraphLaunch(exec.0, stream.0));
    call!(hipStreamEndCapture(stream.0, sink()));
    check_eq!(journal.take(), 0, "nothing runs during the capture");
}

fn host_function_on_another_stream() {
    let (stream, other, calls) =
        (Stream::create(), Stream::with_flags(hipStreamNonBlocking), Counter::create());
    let graph = stream.capture(GLOBAL, || {
        expect!(hipSuccess, hipLaunchHostFunc(other.0, Counter::HOST_FUNCTION, calls.ptr()));
    });
    other.synchronize();
    check_eq!((graph.node_count(), calls.get()), (0, 1), "the function runs outside the capture");
}

/// What becomes of the events is up to the runtime, so the snapshot alone tells.
fn launch_between_events() {
    let journal = Journal::create();
    let (stream, start, stop, step) =
        (Stream::create(), Event::create(), Event::create(), journal.params(1));
    let graph = stream.capture(GLOBAL, || {
        ok!(hipExtLaunchKernel(
            step.func,
            dim(1),
            dim(1),
            step.kernelParams,
            0,
            stream.0,
            start.0,
            stop.0,
            0
        ));
    });
    graph.node_types();
    graph.instantiate().run(stream.0);
    check_eq!(journal.take(), 1, "the kernel runs once, in the graph");
}

fn external_wait() {
    let (stream, event) = (Stream::create(), Event::create());
    event.record(stream.0);
    event.synchronize();
    let graph =
        stream.capture(GLOBAL, || ok!(hipStreamWaitEvent(stream.0, event.0, hipEventWaitExternal)));
    check_eq!(graph.node_types(), [hipGraphNodeTypeWaitEvent], "an external wait is a node");
}
