//! Names the pointers inside payloads and kernel arguments.

use std::sync::Arc;

use hiptape_api::model::HandleKind;

use super::reduce::Reducer;
use super::term::{Data, Form, Measure, State, Term};
use super::{HOST, Normaliser, memory};
use crate::payload::Place;
use crate::wire::RANDOM_ADDRESSES;
use crate::wire::values::word;
use crate::{KernelArgument, Payload};

/// The most payloads whose bytes are kept, since loops copy the same ones again and again.
const MAX_RECENT: usize = 256;
const POINTER: usize = size_of::<u64>();

impl Reducer<'_> {
    /// An upload, a read-back or a buffer.
    pub(super) fn data(&mut self, payload: &Payload) -> Data {
        self.state.has_addresses = true;
        let fetched = self.fetch(payload);
        match payload.inline().or(fetched.as_deref()) {
            Some(bytes) => masked(payload, bytes, self.known_pointers(bytes, POINTER), false),
            None => Data::plain(payload.clone(), false),
        }
    }

    /// The bytes of a payload that is in blobs, and small enough to search. One that cannot be read
    /// is reported as the tape's damage.
    fn fetch(&mut self, payload: &Payload) -> Option<Arc<[u8]>> {
        let Normaliser { tape, search_limit, recent_payloads: recent, .. } = self.state;
        if !payload.is_stored() || payload.inline().is_some() || payload.size() > *search_limit {
            return None;
        }
        if let Some(bytes) = recent.get(payload) {
            return Some(bytes.clone());
        }
        let bytes: Arc<[u8]> = tape.bytes(payload).ok()?.into();
        if recent.len() == MAX_RECENT {
            recent.clear();
        }
        if payload.size() <= Normaliser::SEARCH_LIMIT {
            recent.insert(payload.clone(), bytes.clone());
        }
        Some(bytes)
    }

    pub(super) fn arguments(&mut self, arguments: &[KernelArgument]) -> Form {
        self.state.has_addresses = true;
        let mut pitches = Vec::new();
        let mut terms: Vec<_> = (arguments.iter())
            .map(|argument| {
                self.pitched = None;
                let term = Term(self.argument(argument));
                pitches.extend(self.pitched.map(|(pitch, _)| pitch));
                term
            })
            .collect();
        for term in &mut terms {
            if let Form::Data(data) = &term.0
                && let Some(bytes) = data.payload.inline().filter(|it| matches!(it.len(), 4 | 8))
                && let value = word(bytes, bytes.len())
                && let pitch = pitches.iter().copied().find(|pitch| pitch.size == value)
                && let unit @ Some(_) = pitch.or_else(|| self.fact_unit(value))
            {
                term.0 = Form::Measure(Measure { value, unit });
            }
        }
        Form::List(terms)
    }

    fn argument(&mut self, argument: &KernelArgument) -> Form {
        let Some(payload) = &argument.value else { return Form::Word("<unreadable>") };
        if let Place::Masked(words) = &payload.place {
            let pointers = words.iter().map(|&(at, word)| (at as usize, Term(self.embedded(word))));
            return Data { pointers: pointers.collect(), ..Data::plain(payload.clone(), true) }
                .into();
        }
        let Some(bytes) = payload.inline().filter(|bytes| bytes.len() >= POINTER) else {
            return Data::plain(payload.clone(), true).into();
        };
        if bytes.len() == POINTER {
            let value = word(bytes, POINTER);
            let is_address =
                argument.layout.pointer || self.state.memory.live().find(value).is_some();
            return match self.object_handle(value) {
                Some(handle) => handle,
                None if is_address => self.address(value),
                None => Data::plain(payload.clone(), true).into(),
            };
        }
        let mut pointers = self.known_pointers(bytes, 1);
        let known = pointers.len();
        // A struct may also hold host pointers, and its padding is often what a pointer left behind.
        for (position, chunk) in bytes.as_chunks::<POINTER>().0.iter().enumerate() {
            let (offset, value) = (position * POINTER, u64::from_le_bytes(*chunk));
            let next = pointers[..known].partition_point(|(other, _)| other + POINTER <= offset);
            let is_taken = pointers[..known].get(next).is_some_and(|it| it.0 < offset + POINTER);
            if RANDOM_ADDRESSES.contains(&value) && !is_taken {
                pointers.push((offset, Term(self.embedded(value))));
            }
        }
        pointers.sort_by_key(|(offset, _)| *offset);
        masked(payload, bytes, pointers, true).into()
    }

    /// A word in a struct that looks like an address.
    fn embedded(&self, word: u64) -> Form {
        match self.state.memory.live().find_or_end(word) {
            Some(found) => Form::Object(memory::object(found, word, self.call.index)),
            None => self.object_handle(word).unwrap_or_else(|| unknown_pointer(word)),
        }
    }

    /// The texture or surface object with this value; kernels take those as plain numbers.
    fn object_handle(&self, value: u64) -> Option<Form> {
        if !RANDOM_ADDRESSES.contains(&value) {
            return None;
        }
        let kinds = [HandleKind::Texture, HandleKind::Surface].into_iter();
        let mut found = kinds.filter_map(|kind| self.state.handles.find((kind, value)));
        found.find(|object| object.state == State::Live).map(Form::Object)
    }

    fn known_pointers(&self, bytes: &[u8], alignment: usize) -> Vec<(usize, Term)> {
        let found = self.state.memory.live().pointers_in(bytes, alignment);
        found
            .map(|(offset, address, allocation)| {
                (offset, Term(Form::Object(memory::object(allocation, address, self.call.index))))
            })
            .collect()
    }
}

/// A word that looks like a pointer, but into nothing that HIP knows.
fn unknown_pointer(value: u64) -> Form {
    // Few addresses end so low, but an `int` stored over an old pointer does, with padding after it.
    match value as u32 {
        number @ ..0x40_0000 => Form::Unsigned(number.into()),
        _ => HOST,
    }
}

fn masked(
    payload: &Payload,
    bytes: &[u8],
    pointers: Vec<(usize, Term)>,
    is_argument: bool,
) -> Data {
    let mut data = Data::plain(payload.clone(), is_argument);
    if !pointers.is_empty() {
        let mut masked = bytes.to_vec();
        pointers.iter().for_each(|(offset, _)| masked[*offset..][..POINTER].fill(0));
        (data.hash, data.pointers) = (u128::from_le_bytes(crate::wire::hash(&masked)), pointers);
    }
    data
}
