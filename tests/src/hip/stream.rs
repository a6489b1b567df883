//! Streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;

use hiptape_api::sys::*;

use super::Graph;

/// The null stream.
pub const NULL_STREAM: hipStream_t = null_mut();

owner!(
    /// A stream.
    Stream(hipStream_t),
    hipStreamDestroy
);

impl Stream {
    /// A stream that synchronises with the null stream.
    #[track_caller]
    pub fn create() -> Stream {
        Stream(out!(|stream| hipStreamCreate(stream)))
    }

    /// A stream with these flags.
    #[track_caller]
    pub fn with_flags(flags: u32) -> Stream {
        Stream(out!(|stream| hipStreamCreateWithFlags(stream, flags)))
    }

    /// Waits for the stream's work.
    #[track_caller]
    pub fn synchronize(&self) {
        ok!(hipStreamSynchronize(self.0));
    }

    /// Makes the stream's later work wait for an event.
    #[track_caller]
    pub fn wait(&self, event: &Event) {
        ok!(hipStreamWaitEvent(self.0, event.0, 0));
    }

    /// The graph of what `work` puts on the stream.
    #[track_caller]
    pub fn capture(&self, mode: hipStreamCaptureMode, work: impl FnOnce()) -> Graph {
        ok!(hipStreamBeginCapture(self.0, mode));
        work();
        Graph(out!(|graph| hipStreamEndCapture(self.0, graph)))
    }
}

owner!(
    /// An event.
    Event(hipEvent_t),
    hipEventDestroy
);

impl Event {
    /// An event from `hipEventCreate`.
    #[track_caller]
    pub fn create() -> Event {
        Event(out!(|event| hipEventCreate(event)))
    }

    /// An event with these flags.
    #[track_caller]
    pub fn with_flags(flags: u32) -> Event {
        Event(out!(|event| hipEventCreateWithFlags(event, flags)))
    }

    /// Records the event on a stream.
    #[track_caller]
    pub fn record(&self, stream: hipStream_t) {
        ok!(hipEventRecord(self.0, stream));
    }

    /// Waits for the event.
    #[track_caller]
    pub fn synchronize(&self) {
        ok!(hipEventSynchronize(self.0));
    }

    /// The milliseconds from `start` to this event.
    #[track_caller]
    pub fn since(&self, start: &Event) -> f32 {
        out!(|elapsed| hipEventElapsedTime(elapsed, start.0, self.0))
    }
}

/// For a batch of memory operations: stores a word.
pub fn write_operation(address: *mut c_void, value: u32) -> hipStreamBatchMemOpParams {
    let mut write = hipStreamBatchMemOpParams::default();
    write.writeValue.operation = hipStreamMemOpWriteValue32;
    write.writeValue.address = address;
    write.writeValue.u.value = value;
    write
}

/// For a batch of memory operations: waits until a word compares so with a value.
pub fn wait_operation(
    address: *mut c_void,
    value: u32,
    comparison: u32,
) -> hipStreamBatchMemOpParams {
    let mut wait = hipStreamBatchMemOpParams::default();
    wait.waitValue.operation = hipStreamMemOpWaitValue32;
    wait.waitValue.address = address;
    wait.waitValue.u.value = value;
    wait.waitValue.flags = comparison;
    wait
}
