//! Reduces the values of one call to terms.

use std::sync::Arc;

use hiptape_api::model::{Effect, Function, HandleKind, Life, Nature, Property, Role};

use super::normaliser::{Mention, Normaliser};
use super::term::{Form, Measure, Members, State, Term, Unit};
use super::{HOST, NormalCall, PITCH, Transfer, memory, raw};
use crate::{AttachmentKind, Call, Member, Value};

/// Linux maps nothing below this or from 2^47 up, so such a pointer is a constant of the program's.
const LOWEST_ADDRESS: u64 = 1 << 16;
const ADDRESS_LIMIT: u64 = 1 << 47;

pub(super) struct Reducer<'a> {
    pub(super) state: &'a mut Normaliser,
    pub(super) call: &'a Call,
    model: Option<&'static Function>,
    /// Whether the values are the call's outputs.
    is_output: bool,
    /// The pitch and the size of the allocation that the last address led into, if it is pitched.
    pub(super) pitched: Option<(Unit, u64)>,
}

impl<'a> Reducer<'a> {
    pub(super) fn new(
        state: &'a mut Normaliser,
        call: &'a Call,
        model: Option<&'static Function>,
    ) -> Reducer<'a> {
        Reducer { state, call, model, is_output: false, pitched: None }
    }

    pub(super) fn call(&mut self) -> NormalCall {
        let call = self.call;
        let mut normal = NormalCall::blank(call);
        let inputs = call.args.iter().filter(|arg| !matches!(arg.value, Value::Out { .. }));
        normal.args = self.members(inputs);
        self.is_output = true;
        normal.result = call.result.as_ref().map(|result| self.member(result));
        let is_meaningful = |output: &&Member| !normal.failed || explains_failure(call, output);
        normal.outputs = self.members(call.outputs.iter().filter(is_meaningful));
        for attachment in &call.attachments {
            // The others depend on the recorder and on the GPU, not on the runtime.
            if let AttachmentKind::Upload | AttachmentKind::ReadBack = attachment.kind {
                normal.data.push(Transfer {
                    kind: attachment.kind,
                    size: attachment.payload.size(),
                    place: Term(self.address(attachment.region.address)),
                    bytes: Term(self.data(&attachment.payload).into()),
                });
            }
        }
        normal
    }

    fn members<'m>(&mut self, members: impl Iterator<Item = &'m Member>) -> Members {
        let mut terms = Vec::with_capacity(members.size_hint().1.unwrap_or(0));
        terms.extend(members.map(|member| (member.name.clone(), self.member(member))));
        terms
    }

    fn member(&mut self, member: &Member) -> Term {
        let placeholder = match member.nature {
            _ if matches!(member.value, Value::Null | Value::Unreadable(_)) => None,
            Nature::Exact => None,
            _ if self.state.keeps_machine_values => None,
            Nature::Fact => Some("<fact>"),
            Nature::Time => Some("<time>"),
            Nature::File => Some("<path>"),
            Nature::Version => Some("<version>"),
            Nature::Volatile => Some("<varies>"),
        };
        Term(placeholder.map_or_else(|| self.value(&member.value), Form::Reduced))
    }

    fn value(&mut self, value: &Value) -> Form {
        match *value {
            Value::Int { bits, role, .. } => match self.measure(bits, role) {
                Some(measure) => Form::Measure(measure),
                None => raw::form(value),
            },
            Value::Handle { value: 0, .. } | Value::Token(0) | Value::Callback(0) => Form::Null,
            Value::Handle { kind, life, value } => self.handle(kind, life, value),
            Value::Address(address) => self.address(address),
            Value::Token(_) => Form::Word("<pointer>"),
            Value::Callback(_) => Form::Word("<callback>"),
            Value::Unreadable(_) => Form::Word("<unreadable>"),
            Value::Out { .. } => Form::Word("<out>"),
            Value::Image(_) => Form::Word("<code>"),
            Value::Buffer(ref payload) => self.data(payload).into(),
            Value::Arguments(ref arguments) => self.arguments(arguments),
            Value::List(ref items) => {
                Form::List(items.iter().map(|item| Term(self.value(item))).collect())
            }
            Value::Struct(ref fields) => Form::Struct(self.members(fields.iter())),
            _ => raw::form(value),
        }
    }

    /// An integer in terms of what the device chose, if it follows from that.
    fn measure(&self, value: u64, role: Role) -> Option<Measure> {
        let unit = match (role, self.pitched) {
            (Role::Pitch, Some((pitch, _))) if value == pitch.size => pitch,
            (Role::Size, Some((pitch, size))) if value == size && size > pitch.size => pitch,
            (Role::Size | Role::Plain, _) => self.fact_unit(value)?,
            _ => return None,
        };
        Some(Measure { value, unit: Some(unit) })
    }

    pub(super) fn fact_unit(&self, value: u64) -> Option<Unit> {
        let is_virtual = || self.model.is_some_and(|model| model.has(Property::SizesInGranules));
        match self.state.granularity {
            Some(unit) if value == unit.size => Some(unit),
            Some(unit) if value > unit.size && is_virtual() => Some(unit),
            _ => self.state.facts.contains(&value).then_some(Unit { name: "<fact>", size: value }),
        }
    }

    pub(super) fn address(&mut self, address: u64) -> Form {
        if address == 0 {
            return Form::Null;
        }
        self.state.has_addresses = true;
        let memory = &self.state.memory;
        let found = memory.live().find_or_end(address);
        self.pitched = found.and_then(|found| {
            let is_pitch = |unit: &Unit| unit.name == PITCH && address - found.start < found.size;
            found.data.unit.filter(is_pitch).map(|pitch| (pitch, found.size))
        });
        let name = found.map(|found| memory::object(found, address, self.call.index));
        match name.or_else(|| memory.stale_name(address, !self.call.succeeded())) {
            Some(object) => Form::Object(object),
            None if (LOWEST_ADDRESS..ADDRESS_LIMIT).contains(&address) => HOST,
            None => Form::Hex(address),
        }
    }

    fn handle(&mut self, kind: HandleKind, life: Life, value: u64) -> Form {
        if let Some((name, _)) = kind.constants().iter().find(|(_, constant)| *constant == value) {
            return Form::Word(name);
        }
        let key = (kind, value);
        let is_returned = self.is_output || life == Life::Adopt;
        self.state.mentions.push(Mention { key, life, is_returned });
        let is_created = self.is_output && life == Life::Create && self.call.succeeded();
        match self.state.handles.find(key) {
            Some(known) if !is_returned || (!is_created && known.state == State::Live) => {
                Form::Object(known)
            }
            None if !is_returned && value < LOWEST_ADDRESS => Form::Hex(value),
            None if !is_returned => Form::Word("<unknown>"),
            _ => {
                let label = if kind == HandleKind::Function { self.kernel_name() } else { None };
                let identity = self.state.identities.next(kind.name(), self.call.index, label);
                Form::Object(self.state.handles.insert(key, identity))
            }
        }
    }

    /// The name of the kernel that the call returns a handle of.
    fn kernel_name(&self) -> Option<Arc<[u8]>> {
        self.model?.effects.iter().find_map(|effect| match effect {
            Effect::NamesKernel { name, .. } => match self.call.at(name, 0)? {
                Value::Text(text) => Some(text.as_slice().into()),
                _ => None,
            },
            Effect::AliasesKernel { of, .. } => {
                let key = (HandleKind::Function, self.call.load(of, 0)?);
                self.state.handles.find(key)?.identity.label.clone()
            }
            _ => None,
        })
    }
}

/// Whether an output of a failed call means something.
fn explains_failure(call: &Call, output: &Member) -> bool {
    let is_reason = |other: &Member| matches!(other.value, Value::Enum { .. });
    match output.value {
        // Whether a zero is seen to be stored depends on what the program had there.
        _ if output.value.bits() == Some(0) => false,
        // Runtimes store uninitialised handles on failure. One that comes with a reason is the culprit.
        Value::Handle { life: Life::Use, .. } => call.outputs.iter().any(is_reason),
        Value::Handle { .. } => false,
        _ => true,
    }
}
