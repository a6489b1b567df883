//! Turns the body of an entry or a return into values.

use super::schema::{Pointee, Shape, Signature, Slot};
use crate::wire::values::{Input, tag};
use crate::wire::{MAX_VALUES, Malformed};
use crate::{ArgumentLayout, Fields, KernelArgument, Member, Value};

pub(super) struct Decoder<'a> {
    input: Input<'a>,
    /// The values in arrays and structs so far.
    values: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(body: &'a [u8]) -> Decoder<'a> {
        Decoder { input: Input(body), values: 0 }
    }

    /// About how much memory the values so far take.
    pub(super) fn weight(&self) -> usize {
        self.values * size_of::<Member>()
    }

    pub(super) fn fields(&mut self, slots: &[Slot]) -> Result<Fields, Malformed> {
        self.count(slots.len())?;
        let mut members = Vec::with_capacity(slots.len());
        for slot in slots {
            if !slot.optional || self.input.flag()? {
                members.push(self.member(slot, false)?);
            }
        }
        Ok(Fields(members))
    }

    /// The result and the outputs.
    pub(super) fn outcome(&mut self, function: &Signature) -> Result<(Member, Fields), Malformed> {
        let result = self.member(&function.result, false)?;
        let mut outputs = Vec::new();
        while !self.input.0.is_empty() {
            self.count(1)?;
            let head = self.input.number()?;
            let slot = function.parameters.get((head >> 1) as usize);
            outputs
                .push(self.member(slot.ok_or(Malformed("an output has no name"))?, head & 1 == 1)?);
        }
        Ok((result, Fields(outputs)))
    }

    fn member(&mut self, slot: &Slot, unchanged: bool) -> Result<Member, Malformed> {
        let value = self.value(&slot.shape)?;
        Ok(Member { name: slot.name.clone(), nature: slot.nature, value, unchanged })
    }

    fn count(&mut self, values: usize) -> Result<(), Malformed> {
        self.values = self.values.saturating_add(values);
        if self.values > MAX_VALUES {
            return Err(Malformed("it is over the limit of 1,048,576 values"));
        }
        Ok(())
    }

    fn value(&mut self, shape: &Shape) -> Result<Value, Malformed> {
        let input = &mut self.input;
        Ok(match shape {
            Shape::Void => Value::Void,
            &Shape::Int { signed, role } => {
                let bits = if signed { input.signed()? as u64 } else { input.number()? };
                Value::Int { bits, signed, role }
            }
            Shape::F32 => Value::F32(f32::from_le_bytes(input.array()?)),
            Shape::F64 => Value::F64(f64::from_le_bytes(input.array()?)),
            Shape::Enum(names) => names.enumerator(input.number()?),
            Shape::Flags(names) => {
                let flags = names.flags(input.number()?);
                if let Value::Flags { names, .. } = &flags {
                    self.count(names.len() / 4)?;
                }
                flags
            }
            &Shape::Handle(kind, life) => Value::Handle { kind, life, value: input.number()? },
            Shape::Address => Value::Address(input.number()?),
            Shape::Token => Value::Token(input.number()?),
            Shape::Callback => Value::Callback(input.number()?),
            Shape::Bytes => Value::Bytes(input.counted()?.into()),
            Shape::Array(element) => Value::List(self.repeated(|this| this.value(element))?),
            Shape::Struct(slots) => Value::Struct(self.fields(slots)?),
            Shape::Behind(pointee) => match input.byte()? {
                tag::PRESENT => self.pointee(pointee)?,
                other => self.unfollowed(other)?,
            },
        })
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

    fn pointee(&mut self, pointee: &Pointee) -> Result<Value, Malformed> {
        Ok(match pointee {
            Pointee::One(shape) => self.value(shape)?,
            Pointee::Many(element) => Value::List(self.list(element)?),
            Pointee::Text => Value::Text(self.input.counted()?.into()),
            Pointee::Buffer => Value::Buffer(self.input.payload()?),
            Pointee::Image => Value::Image(self.input.payload()?),
            Pointee::Arguments => Value::Arguments(self.repeated(Self::argument)?),
        })
    }

    fn list(&mut self, element: &Shape) -> Result<Vec<Value>, Malformed> {
        let mut items = Vec::new();
        loop {
            self.count(1)?;
            match self.input.byte()? {
                tag::PRESENT => items.push(self.value(element)?),
                tag::END => return Ok(items),
                other => {
                    items.push(self.unfollowed(other)?);
                    return Ok(items);
                }
            }
        }
    }

    /// A count, and that many items.
    fn repeated<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let count = self.input.number()? as usize;
        self.count(count)?;
        (0..count).map(|_| item(self)).collect()
    }

    fn argument(&mut self) -> Result<KernelArgument, Malformed> {
        let input = &mut self.input;
        let layout = ArgumentLayout {
            offset: input.small_number()?,
            size: input.small_number()?,
            pointer: input.flag()?,
        };
        let value = if input.flag()? { Some(input.payload()?) } else { None };
        if value.as_ref().is_some_and(|value| value.size() != u64::from(layout.size)) {
            return Err(Malformed("a kernel argument is not of its declared size"));
        }
        Ok(KernelArgument { layout, value })
    }
}
