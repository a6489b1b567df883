//! Finds the calls that depend on an object which the program has destroyed.
//!
//! A runtime may then read freed memory. What lies there is the program's heap, which is on no tape.

use std::collections::HashMap;

use hiptape_api::model::{Effect, Function, HandleKind, Life};
use hiptape_trace::Call;

use crate::recorded::{Handle, walk};

#[derive(Default)]
pub(super) struct Lifetimes {
    /// The call that destroyed each handle whose value has not come back.
    destroyed: HashMap<Handle, u64>,
    /// The call that created each live stream.
    streams: HashMap<u64, u64>,
    /// The call that destroyed each stream, by the one that created it.
    ended_streams: HashMap<u64, u64>,
    /// The call that created the stream on which each event was last recorded.
    events: HashMap<u64, u64>,
    /// The first use of a destroyed handle, in words.
    pub(super) first_stale_use: Option<String>,
}

impl Lifetimes {
    /// The destroyed object that a call depends on, in words. The call is not yet followed.
    pub(super) fn destroyed_for(&self, call: &Call) -> Option<String> {
        let mut found = None;
        walk(&call.args, |value| {
            let Some((handle, Life::Use | Life::Destroy)) = Handle::of(value) else { return };
            let when = |at: u64| match call.index - at {
                1 => format!("one call earlier, at call {at}"),
                _ => format!("at call {at}"),
            };
            if let Some(&at) = self.destroyed.get(&handle) {
                found = Some(format!("the {} was destroyed {}", handle.kind.name(), when(at)));
            } else if handle.kind == HandleKind::Event
                && let Some(&at) =
                    self.events.get(&handle.value).and_then(|it| self.ended_streams.get(it))
            {
                found = Some(format!("the event's stream was destroyed {}", when(at)));
            }
        });
        found
    }

    pub(super) fn follow(&mut self, call: &Call, function: &Function) {
        let mut is_stale = false;
        walk(&call.args, |value| match Handle::of(value) {
            Some((handle, Life::Adopt)) => _ = self.destroyed.remove(&handle),
            Some((handle, _)) if self.destroyed.contains_key(&handle) => is_stale = true,
            Some((handle, Life::Destroy)) if call.succeeded() => {
                self.destroyed.insert(handle, call.index);
                self.events.remove(&handle.value);
                let created = self.streams.remove(&handle.value);
                self.ended_streams.extend(created.map(|created| (created, call.index)));
            }
            _ => {}
        });
        if is_stale && self.first_stale_use.is_none() {
            let Call { index, function, .. } = call;
            let text = |why| format!("call {index}, {function}, uses a destroyed handle: {why}");
            self.first_stale_use = self.destroyed_for(call).map(text);
        }
        Handle::for_each_returned(call, |handle, life| {
            self.destroyed.remove(&handle);
            if (handle.kind, life) == (HandleKind::Stream, Life::Create) {
                self.streams.insert(handle.value, call.index);
            }
        });
        for effect in function.effects.iter().filter(|_| call.succeeded()) {
            if let Effect::Records { event, stream } = effect
                && let Some(event) = call.load(event, 0)
            {
                match call.load(stream, 0).and_then(|stream| self.streams.get(&stream)) {
                    Some(&created) => self.events.insert(event, created),
                    None => self.events.remove(&event),
                };
            }
        }
    }
}
