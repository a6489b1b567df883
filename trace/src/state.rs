//! State that HIP keeps between calls. The recorder follows it on live calls, and a replay on a tape's.

use std::collections::BTreeMap;

use hiptape_api::model::{Effect, Field, Function, HandleKind, Property, Role, Type};

/// The device of each context, by which a thread's current device is followed.
#[derive(Clone, Debug, Default)]
pub struct Contexts {
    devices: BTreeMap<u64, u32>,
}

impl Contexts {
    /// Whether [`follow`](Self::follow) has any use for the calls of a function.
    pub fn concern(function: &Function) -> bool {
        selects_device(function)
            || function.has(Property::SelectsContext)
            || function.has(Property::NamesContext)
    }

    /// Takes in a successful call of the thread whose `current` device this is. `value` gives a
    /// parameter, or for an output what the call stored there.
    pub fn follow(
        &mut self,
        function: &Function,
        current: &mut u32,
        mut value: impl FnMut(&Field) -> Option<u64>,
    ) {
        if !Self::concern(function) {
            return;
        }
        let (mut device, mut context) = (None, None);
        for param in function.params.fields {
            match param.ty {
                Type::Int { role: Role::Device, .. } => device = value(param).map(|it| it as u32),
                Type::Handle(HandleKind::Context, _)
                | Type::Pointer { to: Type::Handle(HandleKind::Context, _), .. } => {
                    context = value(param)
                }
                _ => {}
            }
        }
        if function.has(Property::NamesContext) {
            self.devices.extend(context.map(|context| (context, device.unwrap_or(*current))));
        } else {
            let of_context = context.and_then(|context| self.devices.get(&context).copied());
            *current = device.or(of_context).unwrap_or(*current);
        }
    }
}

fn selects_device(function: &Function) -> bool {
    function.effects.iter().any(|effect| matches!(effect, Effect::SelectsDevice(_)))
}

/// Which streams are being captured into a graph. `S` names a stream.
#[derive(Clone, Debug)]
pub struct Captures<S> {
    /// Each capturing stream, and each event recorded on one, with the stream that began the capture.
    streams: BTreeMap<S, S>,
    events: BTreeMap<u64, S>,
}

impl<S> Default for Captures<S> {
    fn default() -> Self {
        Captures { streams: BTreeMap::new(), events: BTreeMap::new() }
    }
}

impl<S: Copy + Ord> Captures<S> {
    /// Whether no stream is being captured.
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// The stream that began the capture that a stream is in.
    pub fn origin(&self, stream: S) -> Option<S> {
        self.streams.get(&stream).copied()
    }

    /// Begins a capture.
    pub fn begin(&mut self, stream: S) {
        self.streams.insert(stream, stream);
    }

    /// Takes in that an event was recorded on a stream.
    pub fn record_event(&mut self, event: u64, stream: S) {
        match self.origin(stream) {
            Some(origin) => self.events.insert(event, origin),
            None => self.events.remove(&event),
        };
    }

    /// A stream that waits for a captured event joins its capture.
    pub fn wait_for_event(&mut self, stream: S, event: u64) {
        if let Some(&origin) = self.events.get(&event) {
            self.streams.entry(stream).or_insert(origin);
        }
    }

    /// Ends the capture that began on a stream.
    pub fn end(&mut self, stream: S) {
        self.streams.retain(|_, origin| *origin != stream);
        self.events.retain(|_, origin| *origin != stream);
    }
}
