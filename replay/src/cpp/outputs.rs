//! What a reproducer keeps and checks of what a call returned.

use std::mem;

use anyhow::Result;
use hiptape_api::model::{Effect, Field, Life, MemoryKind, Nature, Role, Type};
use hiptape_trace::{AttachmentKind, Member, Value};

use super::globals::Variable;
use super::{Statement, syntax};
use crate::Kernels;
use crate::recorded::{BlockInfo, Handle, Origin, is_literal};
use crate::symptom::Symptom;

impl Statement<'_> {
    /// The global variable that a call writes a new handle or allocation straight to.
    pub(super) fn destination(&mut self, field: &Field, argument: &Value) -> Option<Variable> {
        let (Value::Out { room: None, .. }, Type::Pointer { to, .. }) = (argument, field.ty) else {
            return None;
        };
        let output = self.call.outputs.get(field.name).filter(|_| self.call.succeeded())?;
        let ty = syntax::pointee(field.spelling, to);
        match *output {
            Value::Address(address) if !is_literal(address) => {
                let kind = self.function.effects.iter().find_map(|effect| match effect {
                    Effect::Allocates { kind, .. } => Some(kind),
                    _ => None,
                })?;
                let variable = self.globals.declare(kind.name(), "void*");
                self.returned.insert(address, Returned::Kept(variable.name.clone()));
                Some(variable)
            }
            _ => {
                let (handle, _) = Handle::of(output).filter(|&(_, life)| life == Life::Create)?;
                Some(self.keep_handle(handle, &ty))
            }
        }
    }

    pub(super) fn keep_handle(&mut self, handle: Handle, ty: &str) -> Variable {
        let variable = self.globals.declare(handle.kind.name(), ty);
        self.returned.insert(handle.value, Returned::Kept(variable.name.clone()));
        self.new_handles.push((handle, variable.clone()));
        variable
    }

    /// Takes in the output behind a parameter that was given as `argument`.
    pub(super) fn output(&mut self, field: &Field, argument: &str, output: &Member) {
        // What a call left alone is the program's own, as is the configuration that it gets back.
        let is_echo = output.unchanged || self.function.name == "__hipPopCallConfiguration";
        let nature = match (field.nature, self.symptom) {
            (Nature::Fact, Some(Symptom::Device | Symptom::Pool)) => Nature::Exact,
            _ if is_echo => Nature::Volatile,
            (nature, _) => nature,
        };
        let value = &output.value;
        match (field.ty, argument.strip_prefix('&')) {
            _ if argument.starts_with('(') => {}
            (Type::Pointer { to, count: None, .. }, Some(place)) => {
                self.examine(place, &syntax::pointee(field.spelling, to), to, nature, value);
            }
            _ => self.examine(argument, field.spelling, field.ty, nature, value),
        }
    }

    /// Keeps the handles and addresses in a place, and checks its numbers.
    fn examine(&mut self, place: &str, spelling: &str, ty: &Type, nature: Nature, value: &Value) {
        match (ty, value) {
            (Type::Struct(record), Value::Struct(members)) => {
                for member in members.iter() {
                    // What a pointer in a struct leads to is the runtime's, and may not be there.
                    let field = record.field(&member.name);
                    if let Some(field) = field.filter(|it| !matches!(it.ty, Type::Pointer { .. })) {
                        let nature = if nature == Nature::Exact { field.nature } else { nature };
                        let place = format!("{place}.{}", field.name);
                        self.examine(&place, field.spelling, field.ty, nature, &member.value);
                    }
                }
            }
            (Type::Pointer { to, count: Some(_), .. }, Value::List(items)) => {
                let element = syntax::pointee(spelling, to);
                for (index, item) in items.iter().enumerate() {
                    self.examine(&format!("{place}[{index}]"), &element, to, nature, item);
                }
            }
            (_, &Value::Address(address)) => {
                self.returned.entry(address).or_insert_with(|| Returned::In(place.to_owned()));
            }
            (_, Value::Handle { .. }) if let Some((handle, life)) = Handle::of(value) => {
                let known = self.globals.handles.get(&handle).filter(|it| it.ty == spelling);
                let variable = match known.filter(|_| life != Life::Create) {
                    _ if !self.call.succeeded() => return,
                    // Another runtime may list the same handles in another order.
                    Some(_) if place.ends_with(']') => return,
                    Some(variable) => variable.clone(),
                    None => self.keep_handle(handle, spelling),
                };
                self.lines.push(format!("{} = {place};", variable.name));
            }
            _ if nature == Nature::Exact => {
                let check = self.check(place, spelling, ty, value);
                self.lines.extend(check.map(|check| check + ";"));
            }
            _ => {}
        }
    }

    /// An expression that compares a number or text with the recorded one.
    pub(super) fn check(
        &mut self,
        what: &str,
        spelling: &str,
        ty: &Type,
        value: &Value,
    ) -> Option<String> {
        let check = match (ty, value) {
            (Type::Int { role: Role::Pitch, .. }, _) => return None,
            (Type::Int { .. } | Type::Enum { .. } | Type::Flags { .. }, _) => "CHECK_NUMBER",
            (Type::Text, Value::Text(_)) => "CHECK_TEXT",
            _ => return None,
        };
        Some(format!("{check}({what}, {})", self.scalar(spelling, ty, value)?))
    }

    /// Names the handles and blocks that the call made.
    pub(super) fn leave(&mut self) {
        self.globals.handles.extend(mem::take(&mut self.new_handles));
        let mut ledger = mem::take(&mut self.globals.ledger);
        ledger.leave(self.call, self.function, |BlockInfo { origin, anchor, .. }| {
            match (origin, self.returned.remove(&anchor)) {
                (_, Some(Returned::Kept(name))) => name,
                (Origin::Memory(MemoryKind::Registered), _) | (_, None) => {
                    self.globals.host_address(anchor)
                }
                (_, Some(Returned::In(place))) => {
                    let name = self.globals.declare(MemoryKind::Device.name(), "void*").name;
                    self.lines.push(format!("{name} = {place};"));
                    name
                }
            }
        });
        self.globals.ledger = ledger;
    }

    /// Checks the bytes that arrived with the call, unless they hold addresses or stubs made them.
    pub(super) fn check_read_backs(&mut self) -> Result<()> {
        let read_backs =
            self.call.attachments.iter().filter(|it| it.kind == AttachmentKind::ReadBack);
        for read_back in read_backs.filter(|it| it.payload.is_stored()) {
            let bytes = self.bytes(&read_back.payload)?;
            let has_addresses = self.globals.ledger.pointers_in(&bytes, 8).next().is_some();
            if self.loader.kernels == Kernels::Recorded && !has_addresses {
                let (start, shape) = (
                    self.globals.address(read_back.region.address),
                    syntax::shape(&read_back.region),
                );
                self.lines
                    .push(format!("CHECK_NUMBER(hash_of({start}, {shape}), {});", fnv1a(&bytes)));
            }
        }
        Ok(())
    }
}

/// Where a handle or an address is after the call that returned it.
pub(super) enum Returned {
    /// In this global variable.
    Kept(String),
    /// In this local place.
    In(String),
}

/// What `hash_of` computes.
fn fnv1a(bytes: &[u8]) -> u32 {
    bytes
        .iter()
        .fold(2_166_136_261, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619))
}
