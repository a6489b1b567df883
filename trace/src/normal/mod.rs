//! The normal form: what a call says about the runtime, without the machine and the moment.
//!
//! Handles and addresses become names such as `stream#1` and `device#2+64`, also inside kernel
//! arguments and small payloads. Times, paths and device facts are reduced by their type in the
//! model, and polling loops collapse. Two runs of one program on one runtime then read the same.

mod display;
mod facts;
mod fold;
mod handles;
mod json;
mod loops;
mod memory;
mod normaliser;
mod origins;
mod pointers;
mod polls;
mod raw;
mod reduce;
mod snapshot;
pub(crate) mod term;
mod walker;

pub use self::facts::{Fact, facts};
pub use self::fold::{folded_snapshot, write_folded};
pub(crate) use self::normaliser::Normaliser;
pub(crate) use self::polls::{SharedCall, polled};
pub use self::raw::raw;
pub use self::snapshot::snapshot;
use self::term::{Form, Object};
pub use self::term::{Members, Term};
pub use self::walker::NormalCalls;
use crate::{AttachmentKind, Call, Name, Tape, without_revision};

/// Memory that HIP does not know. It has no number, since the allocator reuses it unseen.
const HOST: Form = Form::Word("host");
/// The name of a pitch that the device chose.
const PITCH: &str = "<pitch>";

/// A tape's calls in normal form.
///
/// Of the "not ready" answers in a polling loop, only the last for each stream or event is kept, and
/// that only if the loop ends with it. It may then come after other threads' later calls.
pub fn calls(tape: &Tape) -> NormalCalls {
    NormalCalls::new(tape)
}

/// A call in normal form. It prints as one line, and serialises as JSON.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NormalCall {
    /// The index of the call on its tape.
    pub index: u64,
    /// The number of its thread.
    pub thread: u32,
    /// The function, as it is exported.
    pub function: Name,
    /// The arguments, but for pointers that only receive an output.
    pub args: Members,
    /// The return value; `None` if the call never returned.
    pub result: Option<Term>,
    /// Whether it returned an error code.
    pub failed: bool,
    /// The outputs.
    pub outputs: Members,
    /// The bytes that it took from the host or brought to it.
    pub data: Vec<Transfer>,
    /// Whether a host callback made it.
    pub in_callback: bool,
}

/// Bytes that go with a call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transfer {
    /// Why they do.
    pub kind: AttachmentKind,
    /// Where they were.
    pub place: Term,
    /// How many there are.
    pub size: u64,
    /// The bytes if they are few, else their hash.
    pub bytes: Term,
}

impl NormalCall {
    /// The function as a program spells it, without the revision that HIP's headers append.
    pub fn name(&self) -> &str {
        without_revision(&self.function)
    }

    /// A call with no values yet.
    fn blank(call: &Call) -> NormalCall {
        NormalCall {
            index: call.index,
            thread: call.id.thread,
            function: call.function.clone(),
            args: Vec::new(),
            result: None,
            failed: call.failed(),
            outputs: Vec::new(),
            data: Vec::new(),
            in_callback: call.callback.is_some(),
        }
    }

    /// Visits the handles and addresses in it, in the order of its text.
    pub(crate) fn objects<'a>(&'a self, visit: &mut impl FnMut(&'a Object)) {
        self.args.iter().for_each(|(_, term)| term.objects(visit));
        self.result.iter().for_each(|term| term.objects(visit));
        self.outputs.iter().for_each(|(_, term)| term.objects(visit));
        for transfer in &self.data {
            transfer.place.objects(visit);
            transfer.bytes.objects(visit);
        }
    }

    fn objects_mut(&mut self, visit: &mut impl FnMut(&mut Object)) {
        self.args.iter_mut().for_each(|(_, term)| term.objects_mut(visit));
        self.result.iter_mut().for_each(|term| term.objects_mut(visit));
        self.outputs.iter_mut().for_each(|(_, term)| term.objects_mut(visit));
        for transfer in &mut self.data {
            transfer.place.objects_mut(visit);
            transfer.bytes.objects_mut(visit);
        }
    }
}
