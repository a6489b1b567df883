//! Turns the body of an entry or a return into values.
//!
//! Each value is decoded over an older one of the same place, whose memory and names it takes over.

use std::sync::Arc;

use super::index::Index;
use super::schema::{Pointee, Shape, Signature, Slot};
use crate::payload::Place;
use crate::wire::values::{Input, tag};
use crate::wire::{MAX_VALUES, Malformed};
use crate::{ArgumentLayout, Fields, KernelArgument, Member, Value};

type Decoded = Result<(), Malformed>;

/// The content of `$value`, which is first made an empty `$variant` unless it is one.
macro_rules! content {
    ($value:expr, $variant:path) => {{
        if !matches!($value, $variant(_)) {
            *$value = $variant(Default::default());
        }
        let $variant(content) = $value else { unreachable!("it has just been made one") };
        content
    }};
}

pub(super) struct Decoder<'a> {
    index: &'a Index,
    input: Input<'a>,
    /// The values in arrays and structs so far.
    values: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(index: &'a Index, body: &'a [u8]) -> Decoder<'a> {
        Decoder { index, input: Input(body), values: 0 }
    }

    /// About how much memory the values so far take.
    pub(super) fn weight(&self) -> usize {
        self.values * size_of::<Member>()
    }

    /// The body of an entry.
    pub(super) fn arguments(&mut self, function: &Signature, args: &mut Fields) -> Decoded {
        self.fields(&function.parameters, args)?;
        if self.input.0.is_empty() {
            return Ok(());
        }
        args.0.iter_mut().try_for_each(|member| self.addresses(&mut member.value))
    }

    /// The body of a return.
    pub(super) fn outcome(
        &mut self,
        function: &Signature,
        result: &mut Option<Member>,
        outputs: &mut Fields,
    ) -> Decoded {
        let result = result.get_or_insert_with(|| blank(&function.result));
        self.value(&function.result.shape, &mut result.value)?;
        let mut count = 0;
        while !self.input.0.is_empty() {
            self.count(1)?;
            let head = self.input.number()?;
            let slot = function.parameters.get((head >> 1) as usize);
            let slot = slot.ok_or(Malformed("an output has no name"))?;
            let output = member(slot, outputs, count);
            output.unchanged = head & 1 == 1;
            self.value(&slot.shape, &mut output.value)?;
            count += 1;
        }
        outputs.0.truncate(count);
        Ok(())
    }

    fn fields(&mut self, slots: &[Slot], fields: &mut Fields) -> Decoded {
        self.count(slots.len())?;
        fields.0.reserve_exact(slots.len().saturating_sub(fields.0.len()));
        let mut count = 0;
        for slot in slots {
            if !slot.optional || self.input.flag()? {
                self.value(&slot.shape, &mut member(slot, fields, count).value)?;
                count += 1;
            }
        }
        fields.0.truncate(count);
        Ok(())
    }

    fn count(&mut self, values: usize) -> Decoded {
        self.values = self.values.saturating_add(values);
        if self.values > MAX_VALUES {
            return Err(Malformed("it is over the limit of 1,048,576 values"));
        }
        Ok(())
    }

    /// Plain numbers are most values, so this much is inlined.
    #[inline(always)]
    fn value(&mut self, shape: &Shape, value: &mut Value) -> Decoded {
        match (shape, &mut *value) {
            (Shape::Int { signed: false, .. }, Value::Int { bits, .. })
            | (Shape::Handle(..), Value::Handle { value: bits, .. })
            | (Shape::Address, Value::Address(bits)) => *bits = self.input.number()?,
            (Shape::Int { .. }, Value::Int { bits, .. }) => *bits = self.input.signed()? as u64,
            _ => self.other_value(shape, value)?,
        }
        Ok(())
    }

    fn other_value(&mut self, shape: &Shape, value: &mut Value) -> Decoded {
        let input = &mut self.input;
        match shape {
            Shape::Void => *value = Value::Void,
            &Shape::Int { signed, role } => {
                let bits = if signed { input.signed()? as u64 } else { input.number()? };
                *value = Value::Int { bits, signed, role };
            }
            Shape::F32 => *value = Value::F32(f32::from_le_bytes(input.array()?)),
            Shape::F64 => *value = Value::F64(f64::from_le_bytes(input.array()?)),
            Shape::Enum(names) => match input.number()? {
                bits if matches!(*value, Value::Enum { value: old @ 0.., .. } if old as u64 == bits) =>
                    {}
                bits => *value = names.enumerator(bits),
            },
            Shape::Flags(names) => {
                let bits = input.number()?;
                if !matches!(*value, Value::Flags { bits: old, .. } if old == bits) {
                    *value = names.flags(bits);
                }
                if let Value::Flags { names, .. } = value {
                    self.count(names.len() / 4)?;
                }
            }
            &Shape::Handle(kind, life) => {
                *value = Value::Handle { kind, life, value: input.number()? };
            }
            Shape::Address => *value = Value::Address(input.number()?),
            Shape::Token => *value = Value::Token(input.number()?),
            Shape::Callback => *value = Value::Callback(input.number()?),
            Shape::Bytes => input.counted()?.clone_into(content!(value, Value::Bytes)),
            Shape::Array(element) => {
                let items = content!(value, Value::List);
                self.repeated(items, || Value::Void, |this, item| this.value(element, item))?;
            }
            Shape::Struct(slots) => self.fields(slots, content!(value, Value::Struct))?,
            Shape::Behind(pointee) => match input.byte()? {
                tag::PRESENT => self.pointee(pointee, value)?,
                other => *value = self.unfollowed(other)?,
            },
        }
        Ok(())
    }

    /// A pointer that was not followed.
    fn unfollowed(&mut self, tag: u8) -> Result<Value, Malformed> {
        let input = &mut self.input;
        Ok(match tag {
            tag::NULL => Value::Null,
            tag::UNREADABLE => Value::Unreadable(input.number()?),
            tag::OMITTED => Value::Omitted,
            tag::OUT => Value::Out { address: input.number()?, room: None },
            tag::OUT_ARRAY => Value::Out { address: input.number()?, room: Some(input.number()?) },
            _ => return Err(Malformed("a pointer has an unknown tag")),
        })
    }

    fn pointee(&mut self, pointee: &Pointee, value: &mut Value) -> Decoded {
        match pointee {
            Pointee::One(shape) => self.value(shape, value)?,
            Pointee::Many(element) => self.list(element, content!(value, Value::List))?,
            Pointee::Text => self.input.counted()?.clone_into(content!(value, Value::Text)),
            Pointee::Buffer => *value = Value::Buffer(self.input.payload()?),
            Pointee::Image => *value = Value::Image(self.index.image(self.input.payload()?)),
            Pointee::Arguments => {
                let layout = ArgumentLayout { offset: 0, size: 0, pointer: false };
                let blank = || KernelArgument { layout, value: None };
                self.repeated(content!(value, Value::Arguments), blank, Self::argument)?;
            }
        }
        Ok(())
    }

    fn list(&mut self, element: &Shape, items: &mut Vec<Value>) -> Decoded {
        let mut count = 0;
        loop {
            self.count(1)?;
            match self.input.byte()? {
                tag::PRESENT => self.value(element, item(items, count, || Value::Void))?,
                last => {
                    items.truncate(count);
                    if last != tag::END {
                        items.push(self.unfollowed(last)?);
                    }
                    return Ok(());
                }
            }
            count += 1;
        }
    }

    /// A count, and that many items.
    fn repeated<T>(
        &mut self,
        items: &mut Vec<T>,
        blank: impl Fn() -> T,
        decode: impl Fn(&mut Self, &mut T) -> Decoded,
    ) -> Decoded {
        let count = self.input.number()? as usize;
        self.count(count)?;
        items.truncate(count);
        items.reserve_exact(count.min(self.input.0.len()).saturating_sub(items.len()));
        (0..count).try_for_each(|position| decode(self, item(items, position, &blank)))
    }

    fn argument(&mut self, argument: &mut KernelArgument) -> Decoded {
        let input = &mut self.input;
        let (offset, size) = (input.small_number()?, input.small_number()?);
        argument.layout = ArgumentLayout { offset, size, pointer: input.flag()? };
        if !input.flag()? {
            argument.value = None;
        } else if !argument.value.as_ref().is_some_and(|old| input.skip_payload(old)) {
            argument.value = Some(input.payload()?);
        }
        if argument.value.as_ref().is_some_and(|value| value.size() != u64::from(size)) {
            return Err(Malformed("a kernel argument is not of its declared size"));
        }
        Ok(())
    }

    /// Gives each hashed kernel argument in `value` the addresses that were taken out of it.
    fn addresses(&mut self, value: &mut Value) -> Decoded {
        match value {
            Value::List(items) => items.iter_mut().try_for_each(|it| self.addresses(it)),
            Value::Struct(fields) => {
                fields.0.iter_mut().try_for_each(|it| self.addresses(&mut it.value))
            }
            Value::Arguments(arguments) => {
                let payloads = arguments.iter_mut().filter_map(|it| it.value.as_mut());
                for payload in payloads.filter(|it| !it.is_stored()) {
                    let addresses = self.input.addresses(payload.size())?;
                    if !addresses.is_empty() {
                        payload.place = Place::Masked(addresses);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn blank(slot: &Slot) -> Member {
    Member { name: slot.name.clone(), nature: slot.nature, value: Value::Void, unchanged: false }
}

/// The member at `position`, which is at most one past the end, as one of `slot`.
#[inline(always)]
fn member<'a>(slot: &Slot, fields: &'a mut Fields, position: usize) -> &'a mut Member {
    let member = item(&mut fields.0, position, || blank(slot));
    // No two slots share the memory of a name.
    if !Arc::ptr_eq(&member.name, &slot.name) {
        *member = blank(slot);
    }
    member
}

/// The item at `position`, which is at most one past the end.
#[inline(always)]
fn item<T>(items: &mut Vec<T>, position: usize, blank: impl FnOnce() -> T) -> &mut T {
    if position == items.len() {
        items.push(blank());
    }
    &mut items[position]
}
