//! Values that no tape holds in a form to compare, and that two replays on one device should share.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use hiptape_api::model::{self, Abi, Function, HandleKind, Nature, Property, Type};
use hiptape_trace::{Call, Value, normal};

use super::HeldCall;
use crate::finding::{EXIT, FindingKind};
use crate::recorded::walk;

/// The most different questions about the device whose answers are kept.
const MAX_QUESTIONS: usize = 10_000;

/// A call, and a field of it.
pub(crate) type Place = (u64, String);

/// One value of one replay.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) kind: FindingKind,
    pub(crate) function: String,
    pub(crate) value: String,
    /// Two readings are compared only if this agrees.
    pub(crate) setting: u64,
}

impl Reading {
    /// What must agree in two replays. Which signal a corrupted process dies of is chance.
    pub(crate) fn essence(&self) -> &str {
        let signal = self.value.find(" by ").filter(|_| self.kind == FindingKind::Exit);
        &self.value[..signal.unwrap_or(self.value.len())]
    }
}

/// The readings of one replay.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings {
    by_place: BTreeMap<Place, Reading>,
    /// The hashes of the questions that have been answered.
    asked: HashSet<u64>,
}

impl Readings {
    pub(crate) const ENDING: &str = "ending";
    /// The ending of a process that comes through the runtime's exit handlers.
    pub(crate) const NORMAL_EXIT: &str = "exited normally";

    pub(crate) fn get(&self, place: &Place) -> Option<&Reading> {
        self.by_place.get(place)
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(u64) -> bool) {
        self.by_place.retain(|(call, _), _| keeps(*call));
    }

    /// The places at which both replays have a reading in the same setting, and another value.
    pub(crate) fn disagreements<'a>(
        &'a self,
        other: &'a Readings,
    ) -> impl Iterator<Item = (&'a Place, [&'a Reading; 2])> {
        self.by_place.iter().filter_map(|(place, own)| {
            let other = other.get(place).filter(|it| it.setting == own.setting)?;
            (own.essence() != other.essence()).then_some((place, [own, other]))
        })
    }

    fn add(
        &mut self,
        kind: FindingKind,
        place: Place,
        function: &str,
        value: String,
        setting: u64,
    ) {
        self.by_place
            .insert(place, Reading { kind, function: function.to_owned(), value, setting });
    }

    /// Notes how the process ended after all its calls.
    pub(crate) fn add_ending(&mut self, calls: u64, fate: String) {
        self.add(FindingKind::Exit, (calls, Self::ENDING.to_owned()), EXIT, fate, 0);
    }

    /// Notes what a replayed call said of the device, the first time that it is asked.
    pub(crate) fn add_device_answers(
        &mut self,
        recorded: &Call,
        function: &Function,
        replayed: &Call,
    ) {
        // A linker's and a compiler's facts are the sizes of what they made.
        let makes_code = function.has(Property::Compiler)
            || function
                .params
                .fields
                .iter()
                .any(|it| matches!(it.ty, Type::Handle(HandleKind::Link, _)));
        if !makes_code
            && !function.has(Property::ReadsPoolCounter)
            && self.asked.len() < MAX_QUESTIONS
            && replayed
                .outputs
                .iter()
                .any(|it| it.nature == Nature::Fact || matches!(it.value, Value::Struct(_)))
            && self.asked.insert(question(recorded))
        {
            self.add_facts(FindingKind::Device, recorded, replayed);
        }
    }

    /// Notes the counter of a pool that a replayed call read, if it did.
    pub(crate) fn add_pool_answers(
        &mut self,
        recorded: &Call,
        function: &Function,
        replayed: &Call,
    ) {
        if function.has(Property::ReadsPoolCounter) {
            self.add_facts(FindingKind::Pool, recorded, replayed);
        }
    }

    fn add_facts(&mut self, kind: FindingKind, recorded: &Call, replayed: &Call) {
        let attribute = recorded.args.iter().find_map(|member| match &member.value {
            Value::Enum { name, .. } => name.as_deref(),
            _ => None,
        });
        for normal::Fact { path, value, is_member, .. } in normal::facts(replayed) {
            let (kind, field) = match is_member {
                true => (FindingKind::Property, path),
                false => (kind, attribute.map_or(path, str::to_owned)),
            };
            self.add(kind, (recorded.index, field), &recorded.function, value, 0);
        }
    }

    pub(crate) fn add_held(&mut self, held: &HeldCall) {
        let function = model::functions(Abi::LATEST)[held.function].name;
        let mut add = |kind, field: &str, value: &str| {
            self.add(kind, (held.call, field.to_owned()), function, value.to_owned(), held.since);
        };
        if let Some(has_waited) = held.has_waited {
            add(FindingKind::Wait, "waits", if has_waited { "yes" } else { "no" });
        }
        if let Some(result) = &held.result {
            add(FindingKind::Query, "pending_result", result);
        }
    }
}

/// A hash of a call's function and inputs.
fn question(call: &Call) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.function.hash(&mut hasher);
    walk(&call.args, |value| {
        if !matches!(value, Value::Out { .. }) {
            value.bits().hash(&mut hasher);
        }
    });
    hasher.finish()
}
