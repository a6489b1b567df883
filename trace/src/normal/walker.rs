//! Takes a tape's calls through the normaliser, and spares it those that it need not see.

use std::sync::Arc;

use hiptape_api::model::{Direction, Effect, Function, Life, Type};

use super::NormalCall;
use super::normaliser::Normaliser;
use super::origins::LateReadBacks;
use super::polls::{Polls, SharedCall};
use crate::{Call, Scan, Tape};

/// A tape's calls in normal form. See [`calls`](super::calls).
pub struct NormalCalls {
    scan: Scan,
    normaliser: Normaliser,
    late_read_backs: Option<LateReadBacks>,
    polls: Polls,
    /// By the tape's number for a function.
    functions: Vec<FunctionState>,
    /// The indices of the first and the last call that are wanted.
    first: u64,
    last: u64,
}

#[derive(Default)]
struct FunctionState {
    /// Whether its calls can bear on later ones, once that has been asked.
    has_consequences: Option<bool>,
    last_call: Option<Repeatable>,
}

/// A call that changed no name, and so reads the same again while nothing else does.
struct Repeatable {
    call: Arc<NormalCall>,
    revision: u64,
    versions: [u64; 2],
    has_addresses: bool,
}

impl NormalCalls {
    pub(super) fn new(tape: &Tape) -> NormalCalls {
        NormalCalls {
            scan: tape.scan(),
            normaliser: Normaliser::new(tape),
            late_read_backs: None,
            polls: Polls::default(),
            functions: Vec::new(),
            first: 0,
            last: u64::MAX,
        }
    }

    /// Also reduces numbers that equal an earlier fact of the device.
    pub(super) fn following_facts(mut self) -> NormalCalls {
        self.normaliser.follows_facts = true;
        self
    }

    /// Gives each read-back to the call that asked for it, whichever call waited.
    pub(crate) fn with_read_backs_at_origins(self) -> NormalCalls {
        NormalCalls { late_read_backs: Some(LateReadBacks::of(&self.normaliser.tape)), ..self }
    }

    /// Starts with the call at this index. Of those before, it decodes only what makes or ends names.
    pub fn starting_at(self, first: u64) -> NormalCalls {
        NormalCalls { first, ..self }
    }

    /// Ends with the call at this index, and reads no further than it must.
    pub fn up_to(self, last: u64) -> NormalCalls {
        NormalCalls { last, ..self }
    }

    /// The next call. If `shares`, one that repeats its function's last call is that very call.
    pub(crate) fn next_shared(&mut self, shares: bool) -> Option<SharedCall> {
        loop {
            if let Some(call) = self.polls.ready.pop_front() {
                if (self.first..=self.last).contains(&call.index) {
                    return Some(call);
                }
                continue;
            }
            let Some(scanned) = self.scan.next_call() else {
                self.polls.end_one()?;
                continue;
            };
            let (index, function) = (scanned.index(), scanned.function_number());
            if self.functions.len() <= function {
                self.functions.resize_with(function + 1, FunctionState::default);
            }
            let (state, is_polling) = (&mut self.functions[function], self.polls.any_wait());
            if index > self.last && !is_polling {
                return None;
            }
            if index < self.first && !is_polling && !scanned.has_attachments() {
                let ask = || scanned.model().is_none_or(has_consequences);
                if !*state.has_consequences.get_or_insert_with(ask) {
                    continue;
                }
            }
            let Some((call, revision)) = scanned.decode_with_revision() else { continue };
            if let Some(late_read_backs) = &mut self.late_read_backs {
                late_read_backs.relocate(call);
            }
            let normal = match shares && call.attachments.is_empty() {
                true => state.normalise(&mut self.normaliser, call, revision),
                false => Arc::new(self.normaliser.normalise(call)),
            };
            let normal = SharedCall { index, function, call: normal };
            if is_polling || normal.call.failed {
                self.polls.add(call, self.normaliser.tape.abi(), normal);
            } else if index >= self.first {
                return Some(normal);
            }
        }
    }
}

impl Iterator for NormalCalls {
    type Item = NormalCall;

    fn next(&mut self) -> Option<NormalCall> {
        self.next_shared(false).map(|shared| Arc::unwrap_or_clone(shared.call))
    }
}

impl FunctionState {
    fn normalise(
        &mut self,
        normaliser: &mut Normaliser,
        call: &Call,
        revision: u64,
    ) -> Arc<NormalCall> {
        let versions = normaliser.versions();
        if let Some(last) = &self.last_call
            && (last.revision, last.versions[0]) == (revision, versions[0])
            && (last.versions[1] == versions[1] || !last.has_addresses)
            && (last.call.thread, last.call.in_callback)
                == (call.id.thread, call.callback.is_some())
        {
            return last.call.clone();
        }
        let normal = Arc::new(normaliser.normalise(call));
        self.last_call = (normaliser.versions() == versions).then(|| {
            let has_addresses = normaliser.has_addresses;
            Repeatable { call: normal.clone(), revision, versions, has_addresses }
        });
        normal
    }
}

/// Whether a function's calls can make or end a name, or start a polling loop.
fn has_consequences(function: &Function) -> bool {
    fn names_handle(ty: &Type, is_output: bool) -> bool {
        match ty {
            Type::Handle(_, life) => is_output || *life != Life::Use,
            Type::Pointer { to, direction, .. } => {
                names_handle(to, is_output || *direction != Direction::In)
            }
            Type::Array { of, .. } => names_handle(of, is_output),
            Type::Struct(record) => record.fields.iter().any(|it| names_handle(it.ty, is_output)),
            _ => false,
        }
    }
    let matters = |effect: &Effect| {
        use Effect::{Aliases, Allocates, Frees, Polls};
        matches!(effect, Allocates { .. } | Aliases { .. } | Frees(_) | Polls(_))
    };
    function.effects.iter().any(matters)
        || names_handle(function.result.ty, true)
        || function.params.fields.iter().any(|field| names_handle(field.ty, false))
}
