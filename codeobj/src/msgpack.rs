//! Finds things in MessagePack.

use rmpv::ValueRef;

use crate::Error;

/// Real documents nest five deep, and the decoder counts each level twice.
const MAX_DEPTH: usize = 64;

/// The value at the start of `bytes`.
pub(crate) fn parse(mut bytes: &[u8]) -> Result<ValueRef<'_>, Error> {
    rmpv::decode::read_value_ref_with_max_depth(&mut bytes, MAX_DEPTH).map_err(Error::damaged)
}

/// The members of a map that have names.
pub(crate) fn members<'v, 'a>(
    map: &'v ValueRef<'a>,
) -> impl Iterator<Item = (&'v str, &'v ValueRef<'a>)> {
    let members = if let ValueRef::Map(members) = map { &members[..] } else { &[] };
    members.iter().filter_map(|(name, value)| Some((as_text(name)?, value)))
}

pub(crate) fn member<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    members(map).find(|(name, _)| *name == key).map(|(_, value)| value)
}

pub(crate) fn member_mut<'v, 'a>(
    map: &'v mut ValueRef<'a>,
    key: &str,
) -> Option<&'v mut ValueRef<'a>> {
    let ValueRef::Map(members) = map else { return None };
    members.iter_mut().find(|(name, _)| as_text(name) == Some(key)).map(|(_, value)| value)
}

pub(crate) fn as_text<'v>(value: &'v ValueRef<'_>) -> Option<&'v str> {
    match value {
        ValueRef::String(text) => text.as_str(),
        _ => None,
    }
}

pub(crate) fn text<'v>(map: &'v ValueRef<'_>, key: &str) -> Option<&'v str> {
    member(map, key).and_then(as_text)
}

pub(crate) fn list<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> &'v [ValueRef<'a>] {
    match member(map, key) {
        Some(ValueRef::Array(items)) => items,
        _ => &[],
    }
}

pub(crate) fn number(map: &ValueRef<'_>, key: &str) -> Result<usize, Error> {
    let value = member(map, key).and_then(ValueRef::as_u64);
    value
        .map(|value| value as usize)
        .ok_or_else(|| Error::Damaged(format!("the metadata lacks `{key}`")))
}
