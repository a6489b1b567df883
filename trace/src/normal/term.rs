//! Values in normal form.

use std::sync::Arc;

use crate::{Name, Payload};

/// A value in normal form. It prints as text, and serialises as JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Term(pub(crate) Form);

/// Named terms, in declaration order.
pub type Members = Vec<(Name, Term)>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Null,
    /// Stands for a value that is not shown, such as `host` or `<callback>`.
    Word(&'static str),
    /// Stands for a value of the machine or the moment. A struct's text leaves such members out.
    Reduced(&'static str),
    Unsigned(u64),
    Signed(i64),
    Hex(u64),
    F32(f32),
    F64(f64),
    Name(Name),
    Flags {
        is_zero: bool,
        names: Vec<Name>,
        unnamed: u64,
    },
    Text(Vec<u8>),
    /// A number that follows from one that the device chose.
    Measure(Measure),
    Object(Object),
    Data(Box<Data>),
    List(Vec<Term>),
    Struct(Members),
}

/// A number that the device chose, such as a pitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit {
    pub(crate) name: &'static str,
    /// Not zero.
    pub(crate) size: u64,
}

/// A number, perhaps counted in a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measure {
    pub(crate) value: u64,
    pub(crate) unit: Option<Unit>,
}

impl Measure {
    /// The whole units, and the rest.
    pub(crate) fn parts(self) -> (u64, u64) {
        self.unit.map_or((0, self.value), |unit| (self.value / unit.size, self.value % unit.size))
    }
}

/// A handle, or an address in an allocation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Object {
    pub(crate) identity: Arc<Identity>,
    pub(crate) offset: Measure,
    pub(crate) state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// This call is the first to name it.
    New,
    Live,
    /// It has been freed or destroyed.
    Ended,
}

/// What all mentions of a handle or an allocation share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Identity {
    pub(crate) kind: &'static str,
    /// Its number among those of its kind, from 1.
    pub(crate) number: u64,
    /// Its number among all, from 0.
    pub(crate) serial: usize,
    /// The index of the call that first named it.
    pub(crate) made_by: u64,
    /// A kernel's name.
    pub(crate) label: Option<Arc<[u8]>>,
}

/// Bytes, with the pointers among them named.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Data {
    pub(crate) payload: Payload,
    /// The hash of the bytes with the pointers zeroed.
    pub(crate) hash: u128,
    /// The pointers, by their offsets.
    pub(crate) pointers: Vec<(usize, Term)>,
    /// Whether it is a kernel argument, and so perhaps one number.
    pub(crate) is_argument: bool,
}

impl Data {
    /// Bytes in which no pointer is sought.
    pub(crate) fn plain(payload: Payload, is_argument: bool) -> Data {
        Data { hash: payload.hash(), payload, pointers: Vec::new(), is_argument }
    }
}

impl From<Data> for Form {
    fn from(data: Data) -> Form {
        Form::Data(Box::new(data))
    }
}

impl Term {
    /// Whether a struct says as much without this member: it is all zero, or is not shown.
    pub(crate) fn is_blank(&self) -> bool {
        match &self.0 {
            Form::Null | Form::Reduced(_) | Form::Unsigned(0) | Form::Signed(0) | Form::Hex(0) => {
                true
            }
            Form::F32(number) => number.to_bits() == 0,
            Form::F64(number) => number.to_bits() == 0,
            Form::Flags { is_zero, .. } => *is_zero,
            Form::Text(text) => text.is_empty(),
            Form::Data(data) => {
                !data.is_argument
                    && data.payload.inline().is_some_and(|bytes| bytes.iter().all(|&it| it == 0))
            }
            Form::List(items) => items.iter().all(Term::is_blank),
            Form::Struct(members) => members.iter().all(|(_, term)| term.is_blank()),
            _ => false,
        }
    }

    /// Visits the handles and addresses in it, in order.
    pub(crate) fn objects<'a>(&'a self, visit: &mut impl FnMut(&'a Object)) {
        match &self.0 {
            Form::Object(object) => visit(object),
            Form::Data(data) => data.pointers.iter().for_each(|(_, term)| term.objects(visit)),
            Form::List(items) => items.iter().for_each(|term| term.objects(visit)),
            Form::Struct(members) => members.iter().for_each(|(_, term)| term.objects(visit)),
            _ => {}
        }
    }

    /// As [`objects`](Self::objects), to change them.
    pub(crate) fn objects_mut(&mut self, visit: &mut impl FnMut(&mut Object)) {
        match &mut self.0 {
            Form::Object(object) => visit(object),
            Form::Data(data) => data.pointers.iter_mut().for_each(|(_, it)| it.objects_mut(visit)),
            Form::List(items) => items.iter_mut().for_each(|it| it.objects_mut(visit)),
            Form::Struct(members) => members.iter_mut().for_each(|(_, it)| it.objects_mut(visit)),
            _ => {}
        }
    }
}

/// Hands out identities.
#[derive(Default)]
pub(super) struct Identities {
    /// How many of each kind there are.
    counts: Vec<(&'static str, u64)>,
    total: usize,
}

impl Identities {
    pub(super) fn next(
        &mut self,
        kind: &'static str,
        made_by: u64,
        label: Option<Arc<[u8]>>,
    ) -> Arc<Identity> {
        let position =
            self.counts.iter().position(|&(known, _)| known == kind).unwrap_or_else(|| {
                self.counts.push((kind, 0));
                self.counts.len() - 1
            });
        self.counts[position].1 += 1;
        self.total += 1;
        let (number, serial) = (self.counts[position].1, self.total - 1);
        Arc::new(Identity { kind, number, serial, made_by, label })
    }
}

/// A value that is known only by its text.
impl From<Name> for Term {
    fn from(text: Name) -> Term {
        Term(Form::Name(text))
    }
}
