//! Records the calls of one thread.

use std::sync::Arc;

use hiptape_api::model::{Field, Function, Type};

use super::blobs::{Buffers, Content, reader};
use super::encode::{Encoder, length_of};
use super::kernels::KnownKernels;
use super::repeat::{LastCall, Noting};
use super::stream::Stream;
use super::{Program, Shared, lock};
use crate::wire::MAX_CALL_DEPTH;
use crate::wire::events::{Context, EventKind};
use crate::wire::values::{put_attachment_head, put_number, tag, word};
use crate::{AttachmentKind, CallId, HostCallback, Note, Region, Sample};

/// Writes one thread's calls. Each is on the tape, whatever happens to the process, as soon as its
/// method returns. Calls may nest.
///
/// Dropping it lets another thread use its part of the file; leaking it loses nothing.
pub struct ThreadWriter {
    shared: Arc<Shared>,
    /// `None` before the first call, and if the tape could not take another thread.
    stream: Option<Stream>,
    /// The calls that have been entered and not left; `None` for one that is not being recorded.
    running: Vec<Option<&'static Function>>,
    /// For each output of the running calls, its room, or else its value before the call.
    before: Vec<Option<u64>>,
    /// By the model's index.
    last_calls: Vec<Option<Box<LastCall>>>,
    kernels: KnownKernels,
    outermost: Outermost,
    returned_at: Option<u64>,
    /// The callbacks that are running, each with the number of its run.
    callbacks: Vec<(HostCallback, u64)>,
    callback_runs: u64,
    body: Vec<u8>,
    scratch: Vec<u8>,
}

/// How the entry of the outermost running call was written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outermost {
    Walked,
    /// With its inputs noted, in this chunk.
    Noted(u32),
    /// As a repeat of this function's last call. It is in neither `running` nor `before`.
    Repeated(usize),
}

impl ThreadWriter {
    pub(super) fn new(shared: Arc<Shared>) -> ThreadWriter {
        ThreadWriter {
            shared,
            stream: None,
            running: Vec::new(),
            before: Vec::new(),
            last_calls: Vec::new(),
            kernels: KnownKernels::default(),
            outermost: Outermost::Walked,
            returned_at: None,
            callbacks: Vec::new(),
            callback_runs: 0,
            body: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Records that a call starts. `function` is of the tape's ABI, and `frame` holds its arguments.
    #[inline(always)]
    pub fn enter(
        &mut self,
        function: &'static Function,
        frame: &[u8],
        program: &mut impl Program,
    ) -> CallId {
        if let (Some(stream), Some(Some(last)), Outermost::Walked, []) = (
            &mut self.stream,
            self.last_calls.get(function.index),
            self.outermost,
            &self.running[..],
        ) && last.chunk.is_some()
            && last.chunk == stream.open_chunk()
            && last.entry.still_hold(frame, program)
        {
            self.outermost = Outermost::Repeated(function.index);
            let id = CallId { thread: stream.thread(), ordinal: stream.context().ordinal };
            stream.enter_again(last.number, self.shared.clock.now());
            return id;
        }
        self.walk_entry(function, frame, program)
    }

    #[inline(never)]
    fn walk_entry(
        &mut self,
        function: &'static Function,
        frame: &[u8],
        program: &mut impl Program,
    ) -> CallId {
        self.leave_the_shortcut();
        if self.stream.is_none() {
            self.stream = self.shared.open_stream(self.callbacks.last().copied());
        }
        let shared = &*self.shared;
        let (Some(stream), Some(plan), ..MAX_CALL_DEPTH) =
            (&mut self.stream, shared.plan(function), self.running.len())
        else {
            return self.skip_call();
        };
        if self.last_calls.len() <= function.index {
            self.last_calls.resize_with(function.index + 1, || None);
        }
        let last = self.last_calls[function.index]
            .get_or_insert_with(|| Box::new(LastCall::new(function, plan.number)));
        last.chunk = None;
        let noting = last.was_repeat && self.running.is_empty();
        let inputs = noting.then(|| last.entry.restart(function.params.fields, frame));
        let program = &mut Noting { program, kernels: &mut self.kernels, inputs };

        self.running.push(Some(function));
        let buffers = Buffers { out: &mut self.body, scratch: &mut self.scratch };
        let mut encoder = Encoder::new(shared, program, buffers, false);
        encoder.fields(function.params.fields, frame);
        if encoder.addresses.iter().any(|&byte| byte != 0) {
            encoder.out.append(&mut encoder.addresses);
        }
        for (_, field) in &plan.outputs {
            let before = match length_of(field.ty) {
                Some(length) => encoder.eval(length, frame),
                None => scalar_output(&mut encoder, field, frame),
            };
            self.before.push(before);
        }
        drop(encoder);
        let id = CallId { thread: stream.thread(), ordinal: stream.context().ordinal };
        stream.make_room(&shared.file, self.body.len());
        last.was_repeat = stream.enter(&shared.file, plan.number, shared.clock.now(), &self.body);
        self.outermost = match stream.open_chunk() {
            Some(chunk) if noting && last.was_repeat && last.entry.is_complete() => {
                last.before.clone_from(&self.before);
                Outermost::Noted(chunk)
            }
            _ => Outermost::Walked,
        };
        id
    }

    /// Makes a call that was entered as a repeat like any other.
    #[inline]
    fn leave_the_shortcut(&mut self) {
        if let Outermost::Repeated(index) = self.outermost
            && let Some(last) = &self.last_calls[index]
        {
            self.running.push(Some(last.function));
            self.before.extend(&last.before);
            self.outermost = Outermost::Walked;
        }
    }

    #[cold]
    fn skip_call(&mut self) -> CallId {
        if self.running.len() == MAX_CALL_DEPTH {
            let failure = format!("calls nested more than {MAX_CALL_DEPTH} deep are missing");
            self.shared.note(&Note::RecorderFailure(failure));
        }
        self.running.push(None);
        CallId { thread: u32::MAX, ordinal: 0 }
    }

    /// Takes the time of return now, so that attaching read-backs does not count as part of the call.
    #[inline]
    pub fn returned(&mut self) {
        self.returned_at = Some(self.shared.clock.now());
    }

    /// Records that the innermost call has returned `result`, and reads its outputs.
    #[inline(always)]
    pub fn leave(&mut self, frame: &[u8], result: &[u8], program: &mut impl Program) {
        let tick = self.returned_at.take().unwrap_or_else(|| self.shared.clock.now());
        if let (Some(stream), Outermost::Repeated(index)) = (&mut self.stream, self.outermost)
            && let Some(last) = &self.last_calls[index]
            && last.chunk == stream.open_chunk()
            && last.exit.still_hold(result, program)
        {
            self.outermost = Outermost::Walked;
            return stream.leave_again(tick);
        }
        self.walk_return(tick, frame, result, program);
    }

    #[inline(never)]
    fn walk_return(&mut self, tick: u64, frame: &[u8], result: &[u8], program: &mut impl Program) {
        self.leave_the_shortcut();
        let noted = std::mem::replace(&mut self.outermost, Outermost::Walked);
        let shared = &*self.shared;
        let Some(function) = self.running.pop().flatten() else { return };
        let (Some(stream), Some(plan), Some(last)) =
            (&mut self.stream, shared.plan(function), &mut self.last_calls[function.index])
        else {
            return;
        };
        let fields = std::slice::from_ref(function.result);
        let inputs = (noted != Outermost::Walked).then(|| last.exit.restart(fields, result));
        let program = &mut Noting { program, kernels: &mut self.kernels, inputs };
        let buffers = Buffers { out: &mut self.body, scratch: &mut self.scratch };
        let mut encoder = Encoder::new(shared, program, buffers, true);
        encoder.value(function.result.ty, result, frame, u64::MAX);
        let failed =
            matches!(*function.result.ty, Type::Enum { bytes, .. } if word(result, bytes) != 0);
        let first = self.before.len() - plan.outputs.len();
        for (&(position, field), &before) in plan.outputs.iter().zip(&self.before[first..]) {
            let bytes = &frame[field.offset..];
            let is_null = !matches!(field.ty, Type::Struct(_)) && word(bytes, 8) == 0;
            if is_null || !encoder.is_present(field, frame) {
                continue;
            }
            let after = scalar_output(&mut encoder, field, frame);
            let unchanged = after.is_some() && after == before;
            // What a failed call left alone is the program's garbage, not the runtime's answer.
            if failed && (unchanged || after.is_none()) {
                continue;
            }
            put_number(encoder.out, (position as u64) << 1 | u64::from(unchanged));
            match (field.ty, after) {
                (Type::Pointer { to, .. }, Some(bits)) => {
                    encoder.out.push(tag::PRESENT);
                    encoder.value(to, &bits.to_le_bytes(), frame, u64::MAX);
                }
                _ => encoder.value(field.ty, bytes, frame, before.unwrap_or(0)),
            }
        }
        drop(encoder);
        self.before.truncate(first);
        stream.leave(&shared.file, plan.number, tick, &self.body);
        last.chunk = stream
            .open_chunk()
            .filter(|&chunk| noted == Outermost::Noted(chunk) && last.exit.is_complete());
    }

    /// Records that an exception has left the innermost call, which therefore never returns.
    pub fn unwound(&mut self) {
        self.leave_the_shortcut();
        self.outermost = Outermost::Walked;
        self.returned_at = None;
        let Some(function) = self.running.pop().flatten() else { return };
        if let (Some(stream), Some(plan)) = (&mut self.stream, self.shared.plan(function)) {
            self.before.truncate(self.before.len() - plan.outputs.len());
            stream.push(&self.shared.file, EventKind::Unwound, &[]);
        }
    }

    /// Attaches the program's memory to the innermost call. `origin` is the earlier call that asked
    /// for the copy, if there is one. Returns false, and attaches nothing, if it cannot be read.
    pub fn attach(
        &mut self,
        kind: AttachmentKind,
        region: Region,
        origin: Option<CallId>,
        program: &mut impl Program,
    ) -> bool {
        self.attach_with(kind, None, region, origin, |mut offset, mut into| {
            while !into.is_empty() {
                let in_row = (region.width - offset % region.width).min(into.len() as u64);
                let (part, rest) = into.split_at_mut(in_row as usize);
                if !region.address_at(offset).is_some_and(|address| program.read(address, part)) {
                    return false;
                }
                (offset, into) = (offset + in_row, rest);
            }
            true
        })
    }

    /// Attaches bytes that the caller holds, and that stand for those at `address`.
    pub fn attach_bytes(&mut self, kind: AttachmentKind, address: u64, bytes: &[u8]) {
        let region = Region::linear(address, bytes.len() as u64);
        self.attach_with(kind, None, region, None, reader(bytes));
    }

    /// Attaches a sample of the memory at `address`.
    pub fn attach_sample(
        &mut self,
        sample: Sample,
        address: u64,
        bytes: &[u8],
        origin: Option<CallId>,
    ) {
        let region = Region::linear(address, bytes.len() as u64);
        self.attach_with(AttachmentKind::HostWrite, Some(sample), region, origin, reader(bytes));
    }

    fn attach_with(
        &mut self,
        kind: AttachmentKind,
        sample: Option<Sample>,
        region: Region,
        origin: Option<CallId>,
        read: impl FnMut(u64, &mut [u8]) -> bool,
    ) -> bool {
        self.leave_the_shortcut();
        let (Some(stream), Some(Some(_)), Some(size)) =
            (&mut self.stream, self.running.last(), region.size())
        else {
            return false;
        };
        let Shared { file, blobs, .. } = &*self.shared;
        self.body.clear();
        put_attachment_head(&mut self.body, kind, sample, region, origin);
        let content = if kind == AttachmentKind::Code { Content::Code } else { Content::Data };
        let buffers = Buffers { out: &mut self.body, scratch: &mut self.scratch };
        let readable = blobs.put(file, buffers, content, size, read);
        if readable {
            stream.push(file, EventKind::Attach, &self.body);
        }
        readable
    }

    /// Records that HIP runs one of the program's functions on this thread.
    pub fn begin_callback(&mut self, callback: HostCallback) {
        self.callback_runs += 1;
        self.callbacks.push((callback, self.callback_runs));
        self.record_callback();
    }

    /// Records that the function has returned.
    pub fn end_callback(&mut self) {
        self.callbacks.pop();
        self.record_callback();
    }

    fn record_callback(&mut self) {
        if let Some(stream) = &mut self.stream {
            let context = Context { callback: self.callbacks.last().copied(), ..stream.context() };
            stream.set_context(&self.shared.file, context);
        }
    }
}

/// What an output parameter points to now, if that is a single number.
#[inline(always)]
fn scalar_output(encoder: &mut Encoder<impl Program>, field: &Field, frame: &[u8]) -> Option<u64> {
    let Type::Pointer { to, count: None, .. } = field.ty else { return None };
    let size = if let Type::Int { bytes, .. } = **to { bytes } else { to.size() };
    let address = word(&frame[field.offset..], 8);
    if address == 0 || size > 8 { None } else { encoder.read_word(address, size) }
}

impl Drop for ThreadWriter {
    fn drop(&mut self) {
        if let Some(window) = self.stream.take().and_then(|stream| stream.close(&self.shared.file))
        {
            lock(&self.shared.idle_windows).push(window);
        }
    }
}
