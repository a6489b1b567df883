//! How a program uses HIP, and how like that is to the calls that show a change.

use std::collections::{BTreeMap, BTreeSet};

use hiptape_api::model::{self, Abi};
use serde::Serialize;

use crate::Change;
use crate::text::{self, Call};

/// The most ways of calling one function that are remembered, besides one of each outcome.
const MANNERS: usize = 256;
/// A size from which on a number is taken to be meant as too large.
const HUGE: i128 = 1 << 40;
/// The values that a case passes on purpose.
const ODD: [&str; 6] = ["null", "0", "negative", "huge", "hipStreamLegacy", "hipStreamPerThread"];
/// Parts of the names of parameters for which null or zero is an everyday value.
const OPTIONAL: [&str; 8] =
    ["stream", "flags", "sharedmem", "offset", "device", "dependencies", "event", "extra"];
/// How the names start of the functions that merely set a case up.
const SETUP: [&str; 6] =
    ["__hip", "hipInit", "hipMalloc", "hipMemcpy", "hipStreamCreate", "hipEventCreate"];

/// How likely a program is to meet a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// It calls the function as the case does: like arguments, in a like setting, with that result.
    Likely,
    /// It calls the function, and nothing rules the change out.
    Possible,
    /// The change takes an argument, an error or a setting that the program does not have.
    Unlikely,
}

/// The function that stands for all its variants: `hipMemcpy` for `hipMemcpy_spt`.
fn base(function: &str) -> &str {
    model::function(Abi::LATEST, function).map_or(function, |function| function.base)
}

/// A value without its particulars: `device` for `device#2+64`, `some` for most numbers.
fn shape(value: &str) -> &str {
    match value.parse::<i128>() {
        Ok(0) => "0",
        Ok(..0) => "negative",
        Ok(HUGE..) => "huge",
        Ok(_) => "some",
        Err(_) => value.split('#').next().unwrap_or(value),
    }
}

/// What the calls so far have brought about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Setting {
    in_capture: bool,
    after_failure: bool,
    on_several_devices: bool,
}

/// How a call was made, without what differs from program to program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Manner {
    /// The name and the [`shape`] of each argument and of their members.
    arguments: BTreeSet<(String, String)>,
    result: String,
    went_wrong: bool,
    setting: Setting,
}

/// Follows a series of calls.
#[derive(Debug, Default)]
struct Tracker {
    captures: usize,
    setting: Setting,
}

impl Tracker {
    fn step(&mut self, call: &Call) -> Manner {
        let arguments = text::parts(call.arguments).filter_map(|part| part.split_once(": "));
        let manner = Manner {
            arguments: arguments.map(|(name, value)| (name.into(), shape(value).into())).collect(),
            result: shape(call.result).to_owned(),
            went_wrong: call.failed() || !call.returned(),
            setting: self.setting,
        };
        match base(call.function) {
            "hipStreamEndCapture" => self.captures = self.captures.saturating_sub(1),
            _ if call.failed() => self.setting.after_failure |= call.result != "hipErrorNotReady",
            "hipStreamBeginCapture" | "hipStreamBeginCaptureToGraph" => self.captures += 1,
            "hipSetDevice" => self.setting.on_several_devices |= !call.arguments.ends_with(": 0"),
            _ => {}
        }
        self.setting.in_capture = self.captures > 0;
        manner
    }
}

/// How a program uses HIP. Its size does not grow with the number of calls.
#[derive(Debug, Default)]
pub struct Usage {
    functions: BTreeMap<String, Use>,
    tracker: Tracker,
}

#[derive(Debug, Default)]
struct Use {
    calls: u64,
    /// The variants that were called, by their own names.
    names: BTreeSet<String>,
    manners: BTreeSet<Manner>,
    /// The settings in which it was called, each with whether that went wrong.
    outcomes: BTreeSet<(Setting, bool)>,
}

/// What a program's calls say of one change.
pub(crate) struct Assessment {
    pub(crate) likelihood: Likelihood,
    /// How many functions lead up to the change in its case, and are not called by the program.
    pub(crate) unshared: usize,
    /// How often the program calls the change's function.
    pub(crate) calls: u64,
}

impl Usage {
    /// Adds a call, as a line of a tape's normalised text.
    pub fn add(&mut self, line: &str) {
        let Some(call) = Call::parse(line) else { return };
        let manner = self.tracker.step(&call);
        let usage = self.functions.entry(base(call.function).to_owned()).or_default();
        usage.calls += 1;
        usage.names.insert(call.function.to_owned());
        if usage.outcomes.insert((manner.setting, manner.went_wrong))
            || usage.manners.len() < MANNERS
        {
            usage.manners.insert(manner);
        }
    }

    /// The functions that the program calls.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.functions.values().flat_map(|usage| &usage.names)
    }

    /// `None` if the program never calls the change's function.
    pub(crate) fn assess(&self, change: &Change) -> Option<Assessment> {
        let function = base(&change.function);
        let usage = self.functions.get(function)?;
        let calls: Vec<_> = change.lead_up.iter().filter_map(|line| Call::parse(line)).collect();
        let unshared: BTreeSet<_> = (calls.iter().map(|call| base(call.function)))
            .filter(|name| !SETUP.iter().any(|start| name.starts_with(start)))
            .filter(|&name| !self.functions.contains_key(name))
            .collect();

        let mut tracker = Tracker::default();
        let manners: Vec<_> = calls.iter().map(|call| (call, tracker.step(call))).collect();
        let trigger = manners.into_iter().rfind(|(call, _)| base(call.function) == function);
        let likelihood = trigger.and_then(|(call, manner)| {
            let trigger = Trigger::new(change, manner);
            let likelihood = usage.manners.iter().map(|own| trigger.resemblance(own)).min()?;
            // A variant mostly shares its code with the others, but only mostly.
            let certain = usage.names.contains(call.function) && unshared.is_empty();
            Some(if certain { likelihood } else { likelihood.max(Likelihood::Possible) })
        });
        let likelihood = likelihood.unwrap_or(Likelihood::Possible);
        Some(Assessment { likelihood, unshared: unshared.len(), calls: usage.calls })
    }
}

/// The call that shows a change.
struct Trigger<'a> {
    manner: Manner,
    /// The one argument that a probe varied, if its section's label starts with the name of one.
    varied: Option<&'a str>,
}

impl Trigger<'_> {
    fn new(change: &Change, mut manner: Manner) -> Trigger<'_> {
        // A probe leaves the calls that set it up out of its section, and its label tells of them.
        let label = change.section.as_deref().unwrap_or_default();
        manner.setting.in_capture |= label.ends_with("capture");
        manner.setting.after_failure &= change.function.contains("LastError");
        let is_varied = label.contains(' ') && !label.ends_with("capture");
        let varied = label.split(' ').next().and_then(|path| path.rsplit('.').next());
        Trigger { manner, varied: varied.filter(|_| is_varied) }
    }

    fn resemblance(&self, own: &Manner) -> Likelihood {
        let (needed, given) = (self.manner.setting, own.setting);
        let fits = given.in_capture >= needed.in_capture
            && given.after_failure >= needed.after_failure
            && given.on_several_devices >= needed.on_several_devices
            && own.went_wrong >= self.manner.went_wrong;
        let mut unmatched = self.manner.arguments.symmetric_difference(&own.arguments).peekable();
        let alike = unmatched.peek().is_none() && own.result == self.manner.result;
        if !fits || unmatched.any(|argument| self.depends_on(argument)) {
            Likelihood::Unlikely
        } else if alike {
            Likelihood::Likely
        } else {
            Likelihood::Possible
        }
    }

    /// Whether the change seems to turn on an argument that only one of the two calls has.
    fn depends_on(&self, argument @ (name, shape): &(String, String)) -> bool {
        if let Some(varied) = self.varied {
            return name == varied;
        }
        let name = name.to_lowercase();
        let is_everyday = ["null", "0"].contains(&shape.as_str())
            && OPTIONAL.iter().any(|part| name.contains(part));
        self.manner.arguments.contains(argument) && ODD.contains(&shape.as_str()) && !is_everyday
    }
}
