//! The two ways through a tape's calls: one that lends each, and one that gives it away.

use hiptape_api::model::{self, Function};

use super::Tape;
use super::decode::Decoder;
use super::merge::Merge;
use super::schema::{Shape, Signature};
use super::thread_calls::RawCall;
use crate::wire::Malformed;
use crate::wire::values::Input;
use crate::{AttachmentKind, Call, CallId, Fields, Name, Region};

/// A function's last call is kept for its next one only if it takes no more memory than this.
const MAX_KEPT_WEIGHT: usize = 16 << 10;
/// The most bytes in the events of a call that is counted without being decoded.
const MAX_PLAIN_BYTES: usize = 512;

/// A tape's calls, read as they are asked for. See [`Tape::calls`].
pub struct Calls {
    scan: Scan,
}

impl Iterator for Calls {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        loop {
            if let Some(call) = self.scan.next_call()?.into_call() {
                return Some(call);
            }
        }
    }
}

/// A pass over a tape's calls that decodes only those that are asked for. See [`Tape::scan`].
pub struct Scan {
    tape: Tape,
    merge: Merge,
    state: State,
}

#[derive(Default)]
struct State {
    next_index: u64,
    /// By the tape's number for a function, its last call that was decoded.
    decoded: Vec<Option<Box<Decoded>>>,
    /// The one among them that is too large to keep.
    oversized: Option<usize>,
    /// Counts the calls that were decoded anew.
    revision: u64,
}

/// A call, with the bodies that it was decoded from.
struct Decoded {
    call: Call,
    entry: Vec<u8>,
    exit: Vec<u8>,
    revision: u64,
}

/// A call that has not been decoded.
pub struct ScannedCall<'a> {
    tape: &'a Tape,
    raw: RawCall<'a>,
    signature: &'a Signature,
    state: &'a mut State,
}

impl Scan {
    pub(super) fn new(tape: &Tape, merge: Merge) -> Scan {
        Scan { tape: tape.clone(), merge, state: State::default() }
    }

    /// The next call.
    #[inline]
    pub fn next_call(&mut self) -> Option<ScannedCall<'_>> {
        let schema = &self.tape.index().schema;
        let signature = loop {
            self.merge.advance().then_some(())?;
            let raw = self.merge.current()?;
            match schema.function(raw.outline.function) {
                Ok(signature) => break signature,
                Err(malformed) => self.tape.report_lost_calls(raw.thread, malformed),
            }
        };
        self.state.next_index += 1;
        let raw = self.merge.current()?;
        Some(ScannedCall { tape: &self.tape, raw, signature, state: &mut self.state })
    }

    /// Lends each remaining call to `visit`. Unlike [`Tape::calls`], this seldom allocates.
    pub fn for_each(mut self, mut visit: impl FnMut(&Call)) {
        while let Some(call) = self.next_call() {
            call.decode().map(&mut visit);
        }
    }

    /// Passes over the calls before this index.
    #[must_use]
    pub fn starting_at(mut self, index: u64) -> Scan {
        while self.state.next_index < index && self.next_call().is_some() {}
        self
    }

    /// The remaining calls, each decoded and given away.
    pub fn calls(self) -> Calls {
        Calls { scan: self }
    }
}

impl<'a> ScannedCall<'a> {
    /// As [`Call::index`].
    pub fn index(&self) -> u64 {
        self.state.next_index - 1
    }

    /// As [`Call::id`].
    pub fn id(&self) -> CallId {
        CallId { thread: self.raw.thread, ordinal: self.raw.outline.context.ordinal }
    }

    /// As [`Call::function`].
    pub fn function(&self) -> &'a Name {
        &self.signature.name
    }

    /// As [`Call::model`], in the tape's ABI.
    pub fn model(&self) -> Option<&'static Function> {
        self.signature.model_index.map(|index| model::functions(self.tape.abi())[index])
    }

    /// Whether memory goes with it.
    pub fn has_attachments(&self) -> bool {
        !self.raw.attachments.is_empty()
    }

    /// The tape's number for its function, which is small.
    pub(crate) fn function_number(&self) -> usize {
        self.raw.outline.function as usize
    }

    /// The tick at which it returned, if it returned the status 0 and so can be counted as it is. A call
    /// with much in it is left to be decoded, since that finds a breach of the limits.
    #[inline]
    pub(crate) fn plain_success(&self) -> Option<u64> {
        let RawCall { outline, entry, exit, attachments, .. } = self.raw;
        let is_plain = matches!(*self.signature.result.shape, Shape::Enum(_))
            && exit.first() == Some(&0)
            && entry.len() + exit.len() + attachments.len() <= MAX_PLAIN_BYTES;
        outline.returned.filter(|_| is_plain)
    }

    /// The call; `None` if it is damaged. It is decoded into the memory of its function's last call,
    /// and only as far as it differs from that.
    pub fn decode(self) -> Option<&'a Call> {
        self.decode_with_revision().map(|(call, _)| &*call)
    }

    /// Also a number that is the same as for the function's last call only if their arguments, result
    /// and outputs are. The caller may change the attachments.
    #[inline]
    pub(crate) fn decode_with_revision(self) -> Option<(&'a mut Call, u64)> {
        let (number, index) = (self.function_number(), self.index());
        let ScannedCall { tape, raw, signature, state } = self;
        if let Some(oversized) = state.oversized.take() {
            state.decoded[oversized] = None;
        }
        if state.decoded.len() <= number {
            state.decoded.resize_with(number + 1, || None);
        }
        let slot = &mut state.decoded[number];
        let is_new = slot.is_none();
        let kept = slot.get_or_insert_with(|| {
            let (entry, exit, revision) = Default::default();
            Box::new(Decoded { call: blank(signature), entry, exit, revision })
        });
        let has_returned = raw.outline.returned.is_some();
        let same = [
            !is_new && same_bytes(&kept.entry, raw.entry),
            same_bytes(&kept.exit, raw.exit) && kept.call.result.is_some() == has_returned,
        ];
        if same != [true; 2] {
            state.revision += 1;
            kept.revision = state.revision;
            let weight = decode_bodies(tape, raw, signature, same, &mut kept.call);
            if weight.is_none_or(|weight| weight > MAX_KEPT_WEIGHT) {
                state.oversized = Some(number);
            }
            if weight.is_none() {
                state.next_index -= 1;
                return None;
            }
            raw.entry.clone_into(&mut kept.entry);
            raw.exit.clone_into(&mut kept.exit);
        }
        if raw.attachments.len() > MAX_KEPT_WEIGHT / 8 {
            state.oversized = Some(number);
        }
        complete(tape, raw, index, &mut kept.call);
        Some((&mut kept.call, kept.revision))
    }

    /// The call, to keep; `None` if it is damaged.
    pub fn into_call(self) -> Option<Call> {
        let mut call = blank(self.signature);
        if decode_bodies(self.tape, self.raw, self.signature, [false; 2], &mut call).is_none() {
            self.state.next_index -= 1;
            return None;
        }
        complete(self.tape, self.raw, self.index(), &mut call);
        Some(call)
    }
}

/// Most bodies are a few bytes, for which a call to `memcmp` costs more than the loop.
#[inline]
fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a == b)
}

fn blank(signature: &Signature) -> Call {
    Call {
        index: 0,
        id: CallId { thread: 0, ordinal: 0 },
        function: signature.name.clone(),
        entered: 0,
        returned: None,
        args: Fields::default(),
        result: None,
        outputs: Fields::default(),
        attachments: Vec::new(),
        callback: None,
        callback_run: 0,
        depth: 0,
        model_index: signature.model_index,
    }
}

/// Decodes the entry and the return, but not one that `call` `has` already. Returns about how much
/// memory their values take, or reports the damage.
fn decode_bodies(
    tape: &Tape,
    raw: RawCall<'_>,
    signature: &Signature,
    [has_entry, has_exit]: [bool; 2],
    call: &mut Call,
) -> Option<usize> {
    let mut decode = || -> Result<usize, Malformed> {
        let [mut entry, mut exit] = [raw.entry, raw.exit].map(|it| Decoder::new(tape.index(), it));
        if !has_entry {
            entry.arguments(signature, &mut call.args)?;
        }
        if raw.outline.returned.is_none() {
            (call.result, call.outputs) = Default::default();
        } else if !has_exit {
            exit.outcome(signature, &mut call.result, &mut call.outputs)?;
        }
        Ok(raw.entry.len() + raw.exit.len() + entry.weight() + exit.weight())
    };
    decode().inspect_err(|&malformed| tape.report_lost_calls(raw.thread, malformed)).ok()
}

/// Fills in all but the values.
#[inline]
fn complete(tape: &Tape, raw: RawCall<'_>, index: u64, call: &mut Call) {
    let (outline, context) = (raw.outline, &raw.outline.context);
    (call.index, call.depth) = (index, outline.depth);
    call.id = CallId { thread: raw.thread, ordinal: context.ordinal };
    call.entered = tape.nanoseconds(outline.entered);
    call.returned = outline.returned.map(|tick| tape.nanoseconds(tick));
    call.callback = context.callback.map(|(callback, _)| callback);
    call.callback_run = context.callback.map_or(0, |(_, run)| run);
    if !raw.attachments.is_empty() || !call.attachments.is_empty() {
        attach(tape, raw, call);
    }
}

fn attach(tape: &Tape, raw: RawCall<'_>, call: &mut Call) {
    call.attachments.clear();
    let mut bodies = Input(raw.attachments);
    while let Ok(body) = bodies.counted() {
        match Input(body).attachment() {
            Ok(Some(mut code)) if code.kind == AttachmentKind::Code => {
                code.payload = tape.index().image(code.payload);
                code.region = Region::linear(code.region.address, code.payload.size());
                call.attachments.push(code);
            }
            Ok(attachment) => call.attachments.extend(attachment),
            Err(malformed) => tape.report_lost_calls(raw.thread, malformed),
        }
    }
}
