//! The JSON form. It leaves out no struct member and no element of a list.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::term::{Form, Term};
use super::{NormalCall, Transfer};
use crate::Name;

struct MemberMap<'a>(&'a [(Name, Term)]);

impl Serialize for MemberMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, term)| (&**name, term)))
    }
}

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Form::Null => serializer.serialize_none(),
            Form::Unsigned(number) => number.serialize(serializer),
            Form::Signed(number) => number.serialize(serializer),
            Form::F32(number) if number.is_finite() => number.serialize(serializer),
            Form::F64(number) if number.is_finite() => number.serialize(serializer),
            Form::Name(name) => name.serialize(serializer),
            Form::Text(text) => String::from_utf8_lossy(text).serialize(serializer),
            Form::List(items) => items.serialize(serializer),
            Form::Struct(members) => MemberMap(members).serialize(serializer),
            _ => serializer.collect_str(self),
        }
    }
}

impl Serialize for Transfer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("kind", self.kind.name())?;
        map.serialize_entry("place", &self.place)?;
        map.serialize_entry("size", &self.size)?;
        map.serialize_entry("bytes", &self.bytes)?;
        map.end()
    }
}

impl Serialize for NormalCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("index", &self.index)?;
        map.serialize_entry("thread", &self.thread)?;
        map.serialize_entry("function", &*self.function)?;
        map.serialize_entry("args", &MemberMap(&self.args))?;
        map.serialize_entry("result", &self.result.as_ref().map(Term::to_string))?;
        map.serialize_entry("outputs", &MemberMap(&self.outputs))?;
        if !self.data.is_empty() {
            map.serialize_entry("data", &self.data)?;
        }
        if self.in_callback {
            map.serialize_entry("in_callback", &true)?;
        }
        map.end()
    }
}
