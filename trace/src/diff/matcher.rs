//! Compares two calls, term by term.

use std::hash::{DefaultHasher, Hash, Hasher};

use hiptape_api::model::{self, Abi, Effect, Function, MemoryKind};

use super::bytes::{self, Outcome};
use super::pairing::Pairing;
use super::{FieldDifference, Options};
use crate::AttachmentKind::ReadBack;
use crate::normal::term::{Data, Form, Measure, Object, State};
use crate::normal::{NormalCall, Term, Transfer};
use crate::payload::Place;
use crate::{Name, Tape};

pub(super) struct Matcher {
    tapes: [Tape; 2],
    pairing: Pairing,
    options: Options,
    /// Whether objects that are compared become partners.
    is_pairing: bool,
    /// Whether objects were compared that are not settled partners yet.
    met_strangers: bool,
    /// Whether read-backs go with the calls that asked for them.
    pub(super) has_moved_read_backs: bool,
}

/// The first place at which two calls differ.
pub(super) struct Mismatch<'a> {
    /// The way to it, innermost first.
    path: Vec<Step<'a>>,
    terms: [Option<&'a Term>; 2],
}

enum Step<'a> {
    Member(&'a str),
    Element(usize),
}

impl<'a> Mismatch<'a> {
    fn new(left: Option<&'a Term>, right: Option<&'a Term>) -> Box<Mismatch<'a>> {
        Box::new(Mismatch { path: Vec::new(), terms: [left, right] })
    }

    fn within(mut self: Box<Self>, step: Step<'a>) -> Box<Self> {
        self.path.push(step);
        self
    }
}

type Found<'a> = Option<Box<Mismatch<'a>>>;

impl Matcher {
    pub(super) fn new(left: &Tape, right: &Tape, options: &Options) -> Matcher {
        Matcher {
            tapes: [left.clone(), right.clone()],
            pairing: Pairing::default(),
            options: *options,
            is_pairing: true,
            met_strangers: false,
            has_moved_read_backs: false,
        }
    }

    /// Whether the program asked the same of both runtimes. This pairs nothing.
    pub(super) fn same_request(&mut self, left: &NormalCall, right: &NormalCall) -> bool {
        self.is_pairing = false;
        let same = left.name() == right.name() && self.arguments(left, right).is_none();
        self.is_pairing = true;
        same
    }

    /// Whether two calls agree, and all their objects are settled partners. This pairs nothing.
    pub(super) fn plainly_agree(&mut self, left: &NormalCall, right: &NormalCall) -> bool {
        (self.is_pairing, self.met_strangers) = (false, false);
        let agree = left.function == right.function
            && self.arguments(left, right).is_none()
            && !self.met_strangers
            && self.outcome(left, right).is_none();
        self.is_pairing = true;
        agree && !self.met_strangers
    }

    pub(super) fn arguments<'a>(
        &mut self,
        left: &'a NormalCall,
        right: &'a NormalCall,
    ) -> Found<'a> {
        self.members(&left.args, &right.args, false)
    }

    /// Compares the results, the outputs and the data.
    pub(super) fn outcome<'a>(&mut self, left: &'a NormalCall, right: &'a NormalCall) -> Found<'a> {
        let result = self.optional(left.result.as_ref(), right.result.as_ref());
        let result = result.map(|found| found.within(Step::Member("result")));
        let outputs = self.members(&left.outputs, &right.outputs, false);
        let found = result.or(outputs);
        if found.is_some() || self.options.skip_data || self.is_overtaken(left, right) {
            found
        } else {
            self.data(&left.data, &right.data)
        }
    }

    /// Whether one tape lacks a copy's read-back. That is so if a later copy to the same place came
    /// before any wait, and the wait may be another thread's.
    fn is_overtaken(&self, left: &NormalCall, right: &NormalCall) -> bool {
        let only_reads_back = |call: &NormalCall| call.data.iter().all(|it| it.kind == ReadBack);
        let is_copy = |function: &Function| {
            let has = |test: fn(&Effect) -> bool| function.effects.iter().any(test);
            has(|it| matches!(it, Effect::Writes(_))) && has(|it| matches!(it, Effect::Enqueues(_)))
        };
        self.has_moved_read_backs
            && left.data.is_empty() != right.data.is_empty()
            && only_reads_back(left)
            && only_reads_back(right)
            && model::function(Abi::LATEST, &left.function).is_some_and(is_copy)
    }

    /// Notes the objects that a call made, once it has been compared or found to have no partner.
    pub(super) fn note_births(&mut self, side: usize, call: &NormalCall, is_paired: bool) {
        let mut birth = None;
        call.objects(&mut |object| {
            if object.state == State::New {
                let birth = *birth.get_or_insert_with(|| request_hash(call, &|_| 0) as u32);
                self.pairing.note_birth(side, object, birth, is_paired);
            }
        });
    }

    /// A hash that calls with the [same request](Self::same_request) share.
    pub(super) fn key(&self, side: usize, call: &NormalCall) -> u64 {
        request_hash(call, &|object| self.pairing.shared_number(side, object))
    }

    /// Puts a mismatch in words; with `numbered`, its names have their numbers.
    pub(super) fn describe(&self, mismatch: &Mismatch, numbered: bool) -> FieldDifference {
        let mut path = String::new();
        for step in mismatch.path.iter().rev() {
            match step {
                Step::Member(name) if path.is_empty() => path.push_str(name),
                Step::Member(name) => path.extend([".", name]),
                Step::Element(position) => path.push_str(&format!("[{position}]")),
            }
        }
        let [left, right] = mismatch.terms.map(|term| match term {
            Some(term) if numbered => term.to_string(),
            Some(term) => format!("{term:#}"),
            None if path == "result" => "never returned".into(),
            None => "nothing".into(),
        });
        let detail = match mismatch.terms {
            [Some(Term(Form::Object(_))), Some(Term(Form::Object(_)))] if left == right => {
                Some("they were made by different calls".into())
            }
            _ => None,
        };
        FieldDifference { path, left, right, detail }
    }

    /// Says where the bytes of a mismatch first differ. This reads them, so it may be slow.
    pub(super) fn locate(&self, mismatch: &Mismatch) -> Option<String> {
        match mismatch.terms {
            [Some(Term(Form::Data(a))), Some(Term(Form::Data(b)))] if !a.is_argument => {
                match self.compare_bytes(a, b) {
                    Outcome::Differs(place) => Some(place),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether a mismatch is of hashes alone, and the bytes behind them might agree after all.
    pub(super) fn needs_bytes(&self, mismatch: &Mismatch) -> bool {
        let [Some(Term(Form::Data(a))), Some(Term(Form::Data(b)))] = mismatch.terms else {
            return false;
        };
        let may_agree = match a.is_argument {
            true => a.payload.size() >= size_of::<u64>() as u64,
            false => self.options.tolerance.is_some(),
        };
        may_agree
            && a.payload.size() == b.payload.size()
            && !(a.payload.is_stored() && b.payload.is_stored())
    }

    fn compare_bytes(&self, left: &Data, right: &Data) -> Outcome {
        let has_pointers = !left.pointers.is_empty() || !right.pointers.is_empty();
        if has_pointers || left.payload.size() != right.payload.size() {
            return Outcome::Unknown;
        }
        bytes::compare(&self.tapes, [&left.payload, &right.payload], self.options.tolerance)
    }

    fn data<'a>(&mut self, left: &'a [Transfer], right: &'a [Transfer]) -> Found<'a> {
        (0..left.len().max(right.len())).find_map(|position| {
            let (a, b) = (left.get(position), right.get(position));
            let found = match (a, b) {
                (Some(a), Some(b)) if a.kind == b.kind => {
                    self.terms(&a.place, &b.place).or_else(|| self.terms(&a.bytes, &b.bytes))?
                }
                _ => Mismatch::new(a.map(|it| &it.bytes), b.map(|it| &it.bytes)),
            };
            Some(found.within(Step::Member(a.or(b)?.kind.name())))
        })
    }

    /// Compares by name. In a struct, which may differ between ABIs, a blank member may be missing.
    fn members<'a>(
        &mut self,
        left: &'a [(Name, Term)],
        right: &'a [(Name, Term)],
        in_struct: bool,
    ) -> Found<'a> {
        let in_step = left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.0 == b.0);
        let mut first = None;
        let mut compare = |name: &'a Name, a: Option<&'a Term>, b: Option<&'a Term>| {
            let is_missing = a.is_none() || b.is_none();
            if !(is_missing && in_struct && a.or(b).is_some_and(Term::is_blank))
                && let Some(found) = self.optional(a, b)
            {
                first.get_or_insert_with(|| found.within(Step::Member(name)));
            }
        };
        if in_step {
            left.iter().zip(right).for_each(|((name, a), (_, b))| compare(name, Some(a), Some(b)));
        } else {
            let mut others: std::collections::HashMap<_, _> =
                right.iter().map(|(name, term)| (name, term)).collect();
            left.iter().for_each(|(name, a)| compare(name, Some(a), others.remove(name)));
            for (name, b) in right.iter().filter(|(name, _)| others.contains_key(name)) {
                compare(name, None, Some(b));
            }
        }
        first
    }

    fn optional<'a>(&mut self, left: Option<&'a Term>, right: Option<&'a Term>) -> Found<'a> {
        match (left, right) {
            (Some(a), Some(b)) => self.terms(a, b),
            (None, None) => None,
            _ => Some(Mismatch::new(left, right)),
        }
    }

    fn terms<'a>(&mut self, left: &'a Term, right: &'a Term) -> Found<'a> {
        let same = match (&left.0, &right.0) {
            (Form::Struct(a), Form::Struct(b)) => return self.members(a, b, true),
            (Form::List(a), Form::List(b)) => {
                // Goes on past a mismatch, to pair all the objects.
                return (0..a.len().max(b.len())).fold(None, |first, position| {
                    let found = self.optional(a.get(position), b.get(position));
                    first.or_else(|| found.map(|found| found.within(Step::Element(position))))
                });
            }
            (Form::Object(a), Form::Object(b)) => self.objects(a, b),
            (Form::Data(a), Form::Data(b)) => self.payloads(a, b),
            (Form::Measure(a), Form::Measure(b)) => measures_agree(*a, *b),
            (Form::F32(a), Form::F32(b)) => a.to_bits() == b.to_bits(),
            (Form::F64(a), Form::F64(b)) => a.to_bits() == b.to_bits(),
            (a, b) => a == b || number(a).is_some_and(|value| Some(value) == number(b)),
        };
        (!same).then(|| Mismatch::new(Some(left), Some(right)))
    }

    fn objects(&mut self, left: &Object, right: &Object) -> bool {
        let (a, b) = (&left.identity, &right.identity);
        let is_placed = self.options.is_memory_placed
            && [a.kind, b.kind] == [MemoryKind::Device, MemoryKind::Reserved].map(MemoryKind::name);
        let are_partners = (a.kind == b.kind || is_placed)
            && (self.pairing.are_settled(left, right) || a.label == b.label)
            && self.pairing.allows(left, right);
        self.met_strangers |= !self.pairing.are_settled(left, right);
        if are_partners && self.is_pairing {
            self.pairing.pair(left, right);
        }
        are_partners
            && measures_agree(left.offset, right.offset)
            && (left.state == State::Ended) == (right.state == State::Ended)
    }

    fn payloads(&mut self, left: &Data, right: &Data) -> bool {
        let same_pointers = left.pointers.len() == right.pointers.len()
            && (left.pointers.iter().zip(&right.pointers))
                .all(|(a, b)| a.0 == b.0 && self.terms(&a.1, &b.1).is_none());
        // A masked payload's hash leaves its pointers out.
        let is_whole = |data: &Data| !matches!(data.payload.place, Place::Masked(_));
        (same_pointers && left.hash == right.hash)
            || (is_whole(left) && is_whole(right) && left.payload.hash() == right.payload.hash())
            || (self.options.tolerance.is_some()
                && !left.is_argument
                && matches!(self.compare_bytes(left, right), Outcome::Close))
    }
}

/// Whether two numbers are equal as they are, or in the units that their devices chose.
fn measures_agree(left: Measure, right: Measure) -> bool {
    left.value == right.value || left.parts() == right.parts()
}

/// The number that a form stands for, however it is written.
fn number(form: &Form) -> Option<i128> {
    match form {
        Form::Unsigned(value) | Form::Measure(Measure { value, .. }) => Some((*value).into()),
        Form::Signed(value) => Some((*value).into()),
        Form::Data(data) if data.is_argument => {
            let bytes = data.payload.inline().filter(|bytes| bytes.len() <= 8)?;
            Some(crate::wire::values::word(bytes, bytes.len()).into())
        }
        _ => None,
    }
}

/// Hashes a call's function and arguments, with each object as `name` gives it.
fn request_hash(call: &NormalCall, name: &dyn Fn(&Object) -> u32) -> u64 {
    let mut hasher = DefaultHasher::new();
    call.name().hash(&mut hasher);
    call.args.iter().for_each(|(_, term)| hash_term(term, name, &mut hasher));
    hasher.finish()
}

fn hash_term(term: &Term, name: &dyn Fn(&Object) -> u32, hasher: &mut DefaultHasher) {
    match &term.0 {
        Form::Null => 0_u8.hash(hasher),
        Form::Word(word) | Form::Reduced(word) => word.hash(hasher),
        Form::Unsigned(number) | Form::Hex(number) => number.hash(hasher),
        Form::Signed(number) => number.hash(hasher),
        Form::F32(number) => number.to_bits().hash(hasher),
        Form::F64(number) => number.to_bits().hash(hasher),
        Form::Name(text) => text.hash(hasher),
        Form::Flags { names, unnamed, .. } => (names, unnamed).hash(hasher),
        Form::Text(text) => text.hash(hasher),
        Form::Measure(measure) => measure.parts().hash(hasher),
        Form::Object(object) => {
            let identity = &object.identity;
            (identity.kind, &identity.label, name(object), object.offset.parts()).hash(hasher);
        }
        Form::Data(data) => {
            data.hash.hash(hasher);
            data.pointers.iter().for_each(|(_, pointer)| hash_term(pointer, name, hasher));
        }
        Form::List(items) => items.iter().for_each(|item| hash_term(item, name, hasher)),
        Form::Struct(members) => {
            for (_, member) in members.iter().filter(|(_, member)| !member.is_blank()) {
                hash_term(member, name, hasher);
            }
        }
    }
}
