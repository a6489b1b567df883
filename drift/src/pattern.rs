//! How a call was made, without what differs from program to program.

use std::collections::{BTreeMap, BTreeSet};

use hiptape_api::model::{Effect, Field, HandleKind, Property, Role, Type};

use crate::line::{self, Call};
use crate::roles::{self, has_effect};

/// A size from which on a number is taken to be meant as too large.
const HUGE: i128 = 1 << 40;
/// A device ordinal from which on no machine has that device.
const NO_SUCH_DEVICE: i128 = 64;
/// Arguments are followed this deep into structs and arrays.
const MAX_DEPTH: usize = 8;
/// The shapes that a case passes on purpose.
const ODD: [&str; 9] = [
    "null",
    "0",
    "negative",
    "huge",
    "unnamed",
    "stale",
    "<unknown>",
    "hipStreamLegacy",
    "hipStreamPerThread",
];

/// An argument, or a member of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Argument {
    /// Its name, as in `params.extent.width`.
    pub(crate) path: String,
    /// Its value without the particulars: `device` for `device#2+64`, `some` for most numbers.
    pub(crate) shape: String,
    pub(crate) weight: Weight,
}

/// How much an argument's value can say about a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// Programs differ in it as a matter of course, as in a kernel's arguments or the choice of stream.
    Incidental,
    /// An enumerator or flags, which choose what the call does.
    Selector,
    /// Any other sound value.
    Plain,
    /// A value that is rarely passed by accident, such as a null address or a size of zero.
    Odd,
}

/// What the calls before it have brought about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct State {
    pub(crate) in_capture: bool,
    /// Whether a call has failed since the last error was read.
    pub(crate) after_failure: bool,
    /// Whether a query has answered "not ready" since then.
    pub(crate) after_not_ready: bool,
    pub(crate) on_several_devices: bool,
    /// Whether the call names a stream that was made on another device than the current one.
    pub(crate) with_stream_of_other_device: bool,
}

impl State {
    fn conditions(self) -> [bool; 5] {
        [
            self.in_capture,
            self.after_failure,
            self.after_not_ready,
            self.on_several_devices,
            self.with_stream_of_other_device,
        ]
    }

    /// Whether all that holds in `needed` holds here.
    pub(crate) fn includes(self, needed: State) -> bool {
        self.conditions().into_iter().zip(needed.conditions()).all(|(own, needed)| own >= needed)
    }
}

/// How a call was made, and how it went.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub(crate) arguments: BTreeSet<Argument>,
    pub(crate) outcome: Outcome,
    pub(crate) state: State,
}

/// How a call went.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Outcome {
    pub(crate) result: String,
    pub(crate) went_wrong: bool,
}

impl Outcome {
    pub(crate) fn of(call: &Call) -> Outcome {
        let result = shape(call.result, None).to_owned();
        Outcome { result, went_wrong: call.failed() || !call.returned() }
    }
}

impl Pattern {
    /// The shapes at a path. There are several if it leads through an array.
    pub(crate) fn shapes<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().filter(move |it| it.path == path).map(|it| it.shape.as_str())
    }

    pub(crate) fn of_weight(&self, weight: Weight) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(move |argument| argument.weight == weight)
    }
}

/// Follows a series of calls.
#[derive(Debug, Default)]
pub(crate) struct Tracker {
    captures: usize,
    on_several_devices: bool,
    threads: BTreeMap<u32, Thread>,
    /// The live streams that were made on another device than the first, with that device.
    streams: BTreeMap<String, u32>,
}

#[derive(Debug, Default)]
struct Thread {
    device: u32,
    after_failure: bool,
    after_not_ready: bool,
}

impl Tracker {
    pub(crate) fn step(&mut self, call: &Call, thread: u32) -> Pattern {
        let thread = self.threads.entry(thread).or_default();
        let is_stream = |(_, value): &(&str, &str)| value.starts_with("stream#");
        let stream = line::members(call.arguments).find(is_stream).map(|(_, name)| name);
        let home = stream.map(|name| self.streams.get(name).copied().unwrap_or(0));
        let state = State {
            in_capture: self.captures > 0,
            after_failure: thread.after_failure,
            after_not_ready: thread.after_not_ready,
            on_several_devices: self.on_several_devices,
            with_stream_of_other_device: home.is_some_and(|home| home != thread.device),
        };

        let model = roles::model(call.function);
        let has = |test: fn(&Effect) -> bool| has_effect(call.function, test);
        if model.is_some_and(|function| function.has(Property::ReadsLastError)) {
            let keeps = !model.is_some_and(|function| function.has(Property::ClearsLastError));
            thread.after_failure &= keeps;
            thread.after_not_ready &= keeps;
        } else if call.result == "hipErrorNotReady" {
            thread.after_not_ready = true;
        } else {
            thread.after_failure |= call.failed();
        }
        if has(|it| matches!(it, Effect::EndsCapture { .. })) {
            self.captures = self.captures.saturating_sub(1);
        } else if !call.failed() {
            self.captures += usize::from(has(|it| matches!(it, Effect::BeginsCapture { .. })));
            if has(|it| matches!(it, Effect::SelectsDevice(_))) {
                let ordinal = line::members(call.arguments).find_map(|(_, it)| it.parse().ok());
                thread.device = ordinal.unwrap_or(thread.device);
                self.on_several_devices |= thread.device != 0;
            }
            let made = line::members(call.outputs).find(is_stream).filter(|_| thread.device != 0);
            self.streams.extend(made.map(|(_, name)| (name.to_owned(), thread.device)));
            if let Some(name) = stream.filter(|_| model.is_some_and(destroys_stream)) {
                self.streams.remove(name);
            }
        }

        let mut arguments = BTreeSet::new();
        let fields = model.map_or(&[][..], |function| function.params.fields);
        for (name, value) in line::members(call.arguments) {
            let ty = fields.iter().find(|field| field.name == name).map(|field| field.ty);
            add(&mut arguments, name.to_owned(), value, ty, MAX_DEPTH);
        }
        Pattern { arguments, outcome: Outcome::of(call), state }
    }
}

fn destroys_stream(function: &hiptape_api::model::Function) -> bool {
    use hiptape_api::model::Life::Destroy;
    function
        .params
        .fields
        .iter()
        .any(|it| matches!(it.ty, Type::Handle(HandleKind::Stream, Destroy)))
}

fn add(all: &mut BTreeSet<Argument>, path: String, value: &str, ty: Option<&Type>, depth: usize) {
    let inner = match ty {
        Some(Type::Pointer { to: inner, .. } | Type::Array { of: inner, .. }) => Some(*inner),
        _ => ty,
    };
    let is_payload = matches!(ty, Some(Type::KernelArguments { .. } | Type::KernelExtra { .. }));
    let (members, elements) = (line::in_struct(value), line::in_array(value));
    if let Some(members) = members.filter(|_| depth > 0) {
        let fields: &[Field] =
            if let Some(Type::Struct(record)) = inner { record.fields } else { &[] };
        let given: BTreeMap<_, _> = line::members(members).collect();
        // A struct's text leaves out the members that are zero. Of a union, any may be meant.
        let blank = fields.iter().filter(|it| it.when.is_none() && !given.contains_key(it.name));
        let blank =
            blank.map(|it| (it.name, if matches!(it.ty, Type::Struct(_)) { "{}" } else { "0" }));
        for (name, value) in blank.chain(given.iter().map(|(&name, &value)| (name, value))) {
            let ty = fields.iter().find(|field| field.name == name).map(|field| field.ty);
            add(all, format!("{path}.{name}"), value, ty, depth - 1);
        }
    } else if let Some(elements) = elements.filter(|it| depth > 0 && it.starts_with('{')) {
        for element in line::items(elements) {
            let element = element.rsplit_once('}').map_or(element, |(it, _)| &element[..=it.len()]);
            add(all, path.clone(), element, inner, depth - 1);
        }
    } else {
        let shape = shape(value, ty);
        let is_nothing = ["null", "0"].contains(&shape);
        let weight = match ty {
            _ if is_payload => Weight::Incidental,
            Some(Type::Token | Type::Text | Type::Chars(_) | Type::Bytes(_)) => Weight::Incidental,
            Some(Type::Handle(HandleKind::Stream | HandleKind::Event, _))
                if is_nothing || ["stream", "event"].contains(&shape) =>
            {
                Weight::Incidental
            }
            Some(
                Type::Int { role: Role::Device | Role::Count, .. }
                | Type::Pointer { count: Some(_), .. },
            ) if is_nothing || shape == "some" => Weight::Incidental,
            Some(Type::Enum { .. } | Type::Flags { .. }) if shape != "unnamed" => Weight::Selector,
            _ if ODD.contains(&shape) => Weight::Odd,
            _ => Weight::Plain,
        };
        all.insert(Argument { path, shape: shape.to_owned(), weight });
    }
}

/// A value without its particulars.
fn shape<'a>(value: &'a str, ty: Option<&Type>) -> &'a str {
    let is_hexadecimal = value.starts_with("0x") || value.contains("|0x");
    match (value.parse::<i128>(), ty) {
        (Ok(0), _) => "0",
        (Ok(_), Some(Type::Enum { .. })) => "unnamed",
        (_, Some(Type::Flags { .. })) if is_hexadecimal => "unnamed",
        (_, Some(Type::Handle(..))) if is_hexadecimal => "<unknown>",
        (Ok(..0), _) => "negative",
        (Ok(HUGE..), _) | (Ok(NO_SUCH_DEVICE..), Some(Type::Int { role: Role::Device, .. })) => {
            "huge"
        }
        (Ok(_), _) => "some",
        _ if value.ends_with(" (stale)") => "stale",
        _ if value == "<unknown>" => value,
        _ if !value.starts_with(|c: char| c.is_ascii_alphabetic()) => "some",
        _ => value.split('#').next().unwrap_or(value),
    }
}
