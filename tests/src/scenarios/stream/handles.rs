//! Handles that name no stream of the program's own: the built-in ones, and destroyed ones.

use crate::prelude::*;

const UNKNOWN_LEGACY: &str = "it does not know hipStreamLegacy";

pub(super) fn cases(area: &mut Area) {
    let built_in =
        [("null", Builtin::Null), ("legacy", Builtin::Legacy), ("per_thread", Builtin::PerThread)];
    area.cases("cannot_destroy", built_in, |stream| {
        expect!(hipErrorInvalidHandle, hipStreamDestroy(stream.handle()));
    })
    .with("legacy", |case| {
        case.deviates(until(6, 1), UNKNOWN_LEGACY).deviates(only(6, 3), "it takes 1 for an address")
    });
    area.cases("work_on", built_in, |stream| work_on(stream.handle()))
        .with("legacy", |case| case.deviates(until(6, 1), UNKNOWN_LEGACY));
    area.case("wait_for_an_event_on_legacy", wait_for_an_event_on_legacy)
        .deviates(until(6, 1), UNKNOWN_LEGACY)
        .deviates(since(6, 3), "the wait takes the event's stream, 1, for an address");
    area.case("wait_for_an_external_event", wait_for_an_external_event)
        .undefined(since(6, 4), "outside a capture it reads memory that was never set");
    area.group(|area| {
        area.cases("unknown_handle_in", USES, refuses_an_unknown_handle)
            .deviates(since(7, 0), "it no longer checks the handle");
        area.cases("unknown_handle_in", LAUNCHES, refuses_an_unknown_handle);
    })
    .skip(CUDA, "it does not check handles");
    area.case("use_after_destroy", use_after_destroy)
        .undefined(since(7, 0).and_cuda(), "it does not check the handle, and reads freed memory");
}

/// A call that takes a stream.
type Use = fn(hipStream_t) -> hipError_t;

/// A call from each area of the API.
const USES: [(&str, Use); 5] = [
    ("query", |stream| call!(hipStreamQuery(stream))),
    ("destroy", |stream| call!(hipStreamDestroy(stream))),
    ("event_record", |stream| call!(hipEventRecord(Event::create().0, stream))),
    ("begin_capture", |stream| call!(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal))),
    ("malloc_async", |stream| call!(hipMallocAsync(sink(), 256, stream))),
];

const LAUNCHES: [(&str, Use); 3] = [
    ("module_launch_together", |stream| {
        let module = Module::load("launch");
        let function = module.function(c"no_arguments").0;
        call!(hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, null_mut()))
    }),
    ("module_launch", |stream| {
        let module = Module::load("launch");
        let function = module.function(c"no_arguments").0;
        call!(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()))
    }),
    ("cooperative_launch", |stream| {
        let kernel = Kernel::register("launch", c"no_arguments");
        call!(hipLaunchCooperativeKernel(kernel.0, dim(1), dim(1), null_mut(), 0, stream))
    }),
];

#[derive(Clone, Copy)]
enum Builtin {
    Null,
    Legacy,
    PerThread,
}

impl Builtin {
    fn handle(self) -> hipStream_t {
        match self {
            Builtin::Null => NULL_STREAM,
            Builtin::Legacy => hipStreamLegacy,
            Builtin::PerThread => hipStreamPerThread,
        }
    }
}

fn refuses_an_unknown_handle(attempt: Use) {
    // No stream can be there: the address is never mapped.
    let unknown = std::ptr::without_provenance_mut(0x1000);
    check!(attempt(unknown) != hipSuccess, "the handle is refused");
}

fn work_on(stream: hipStream_t) {
    let journal = Journal::create();
    let result = HostBuffer::pinned(&[0]);
    ok!(hipMemsetAsync(journal.ptr(), 0, 4, stream));
    journal.append(1, stream);
    journal.append(2, stream);
    ok!(hipMemcpyAsync(result.ptr(), journal.ptr(), 4, hipMemcpyDeviceToHost, stream));
    ok!(hipStreamSynchronize(stream));
    expect!(hipSuccess, hipStreamQuery(stream));
    check_eq!(result[0], 12, "the work runs in order");
}

fn wait_for_an_event_on_legacy() {
    let (stream, event) = (Stream::with_flags(hipStreamNonBlocking), Event::create());
    expect!(hipSuccess, hipEventRecord(event.0, hipStreamLegacy));
    expect!(hipSuccess, hipStreamWaitEvent(stream.0, event.0, 0));
}

/// The flag has a meaning only during a capture.
fn wait_for_an_external_event() {
    let (stream, event) = (Stream::create(), Event::create());
    event.record(NULL_STREAM);
    call!(hipStreamWaitEvent(stream.0, event.0, hipEventWaitExternal));
}

fn use_after_destroy() {
    let kernel = Kernel::register("launch", c"no_arguments");
    let (event, calls) = (Event::create(), Counter::create());
    let graph = Graph::create();
    graph.add_empty(&[]);
    let exec = graph.instantiate();
    let stream = Stream::create().release();
    ok!(hipStreamDestroy(stream));

    refused!(hipStreamQuery(stream));
    refused!(hipStreamSynchronize(stream));
    refused!(hipStreamGetFlags(stream, sink()));
    refused!(hipStreamGetPriority(stream, sink()));
    refused!(hipStreamAddCallback(stream, Counter::CALLBACK, calls.ptr(), 0));
    refused!(hipLaunchHostFunc(stream, Counter::HOST_FUNCTION, calls.ptr()));
    refused!(hipStreamWaitEvent(stream, event.0, 0));
    refused!(hipEventRecord(event.0, stream));
    refused!(hipStreamIsCapturing(stream, sink()));
    refused!(hipStreamGetCaptureInfo(stream, sink(), sink()));
    refused!(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    refused!(hipGraphUpload(exec.0, stream));
    refused!(hipGraphLaunch(exec.0, stream));
    refused!(hipMallocAsync(sink(), 256, stream));
    refused!(hipLaunchCooperativeKernel(kernel.0, dim(1), dim(1), null_mut(), 0, stream));
    refused!(hipStreamDestroy(stream));
}
