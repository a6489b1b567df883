//! Which of the known changes a program is likely to meet, judged by the calls on its tape.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hiptape_api::model::{self, Abi};
use serde::Serialize;

use crate::render::count;
use crate::text::{self, Call};
use crate::{Change, Column, Drift, History};

/// The most ways of calling one function that are remembered.
const MANNERS: usize = 256;
/// A size from which on a number is taken to be meant as too large.
const HUGE: u64 = 1 << 40;

/// The function that stands for all its variants: `hipMemcpy` for `hipMemcpy_spt`.
fn base(function: &str) -> &str {
    model::function(Abi::LATEST, function).map_or(function, |function| function.base)
}

/// How a call was made, without what differs from program to program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Manner {
    /// As in `stream: stream`, `size: 0` or `kind: hipMemcpyDefault`.
    arguments: BTreeSet<String>,
    result: String,
    in_capture: bool,
    after_failure: bool,
}

/// What a series of calls has done so far.
#[derive(Debug, Default)]
struct State {
    captures: usize,
    failed: bool,
}

impl State {
    fn step(&mut self, call: &Call) -> Manner {
        let arguments = text::parts(call.arguments).filter_map(|part| part.split_once(": "));
        let manner = Manner {
            arguments: arguments.map(|(name, value)| format!("{name}: {}", shape(value))).collect(),
            result: shape(call.result).to_owned(),
            in_capture: self.captures > 0,
            after_failure: self.failed,
        };
        self.failed |= call.failed() && call.result != "hipErrorNotReady";
        match base(call.function) {
            "hipStreamBeginCapture" | "hipStreamBeginCaptureToGraph" if !call.failed() => {
                self.captures += 1
            }
            "hipStreamEndCapture" => self.captures = self.captures.saturating_sub(1),
            _ => {}
        }
        manner
    }
}

/// A value without its particulars: `device` for `device#2+64`, `some` for most numbers.
fn shape(value: &str) -> &str {
    match value.parse::<i128>() {
        Ok(0) => "0",
        Ok(..0) => "negative",
        Ok(number) if number >= HUGE.into() => "huge",
        Ok(_) => "some",
        Err(_) => value.split('#').next().unwrap_or(value),
    }
}

/// Whether an argument is of a kind that a case passes on purpose.
fn is_odd(argument: &str) -> bool {
    let odd = ["null", "0", "negative", "huge", "hipStreamLegacy", "hipStreamPerThread"];
    argument.split_once(": ").is_some_and(|(_, value)| odd.contains(&value))
}

/// How a program uses HIP. Its size does not grow with the number of calls.
#[derive(Debug, Default)]
pub struct Usage {
    functions: BTreeMap<String, Use>,
    state: State,
}

#[derive(Debug, Default)]
struct Use {
    calls: u64,
    /// The variants that were called, by their own names.
    names: BTreeSet<String>,
    manners: BTreeSet<Manner>,
}

impl Usage {
    /// Adds a call, as a line of a tape's normalised text.
    pub fn add(&mut self, line: &str) {
        let Some(call) = Call::parse(line) else { return };
        let manner = self.state.step(&call);
        let usage = self.functions.entry(base(call.function).to_owned()).or_default();
        usage.calls += 1;
        usage.names.insert(call.function.to_owned());
        if usage.manners.len() < MANNERS {
            usage.manners.insert(manner);
        }
    }

    /// How likely the program is to meet a change, and how much of the case's lead-up it shares
    /// (in percent). `None` if it never calls the function.
    fn assess(&self, change: &Change) -> Option<(Likelihood, usize, u64)> {
        let function = base(&change.function);
        let usage = self.functions.get(function)?;
        let calls: Vec<_> = change.lead_up.iter().filter_map(|line| Call::parse(line)).collect();
        let mut state = State::default();
        let manners: Vec<_> = calls.iter().map(|call| (call, state.step(call))).collect();
        let trigger = manners.iter().rfind(|(call, _)| base(call.function) == function);

        let shared = calls.iter().filter(|call| self.functions.contains_key(base(call.function)));
        let shared = 100 * shared.count() / calls.len().max(1);
        let likelihood = trigger.and_then(|(call, trigger)| {
            let likelihood = usage.manners.iter().map(|own| resemblance(own, trigger)).min()?;
            // A variant mostly shares its code with the others, but only mostly.
            let same_name = usage.names.contains(call.function);
            Some(if same_name { likelihood } else { likelihood.max(Likelihood::Possible) })
        });
        Some((likelihood.unwrap_or(Likelihood::Possible), shared, usage.calls))
    }
}

fn resemblance(own: &Manner, trigger: &Manner) -> Likelihood {
    let setting =
        own.in_capture >= trigger.in_capture && own.after_failure >= trigger.after_failure;
    let mut missing = trigger.arguments.difference(&own.arguments).peekable();
    let alike = missing.peek().is_none();
    let failed = |manner: &Manner| manner.result.starts_with("hipError");
    if !setting || missing.any(|argument| is_odd(argument)) || failed(trigger) && !failed(own) {
        Likelihood::Unlikely
    } else if alike && own.result == trigger.result {
        Likelihood::Likely
    } else {
        Likelihood::Possible
    }
}

/// How likely a program is to meet a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// It calls the function as the case does: like arguments, in a like setting, with that result.
    Likely,
    /// It calls the function, and nothing rules the change out.
    Possible,
    /// The change takes an argument, an error or a stream capture that the program does not have.
    Unlikely,
}

/// A change in a function that the program calls.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How likely the program is to meet it.
    pub likelihood: Likelihood,
    /// How often the program calls the function.
    pub calls: u64,
    /// The change.
    #[serde(flatten)]
    pub change: Change,
}

/// What an upgrade is known to change for a program.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Impact {
    /// The first version.
    pub from: Column,
    /// The second version.
    pub to: Column,
    /// The functions that it calls and the second version does not export.
    pub missing: Vec<String>,
    /// The changes, the likeliest first.
    pub findings: Vec<Finding>,
    /// The functions that it calls and no case shows on both versions. Nothing is known of them.
    pub unknown: Vec<String>,
}

impl Impact {
    /// Picks and ranks the changes between two versions.
    pub fn assess(history: &History, usage: &Usage, from: Column, to: Column) -> Impact {
        let mut ranked: Vec<_> = (Drift::between(history, from, to).changes.into_iter())
            .filter_map(|change| {
                let (likelihood, shared, calls) = usage.assess(&change)?;
                Some((100 - shared, Finding { likelihood, calls, change }))
            })
            .collect();
        ranked.sort_by_key(|(unshared, finding)| {
            (finding.likelihood, *unshared, finding.change.kind)
        });

        let names = || usage.functions.values().flat_map(|usage| &usage.names);
        let exported = history.exports(to);
        let is_missing = |name: &str| exported.as_ref().is_some_and(|all| !all.contains(name));
        let (before, after) = (history.functions(from), history.functions(to));
        let is_known = |name: &str| before.contains(name) && after.contains(name);
        Impact {
            from,
            to,
            missing: names().filter(|name| is_missing(name)).cloned().collect(),
            findings: ranked.into_iter().map(|(_, finding)| finding).collect(),
            unknown: names().filter(|name| !is_known(name) && !is_missing(name)).cloned().collect(),
        }
    }

    /// Whether anything is known to differ in the functions that the program calls.
    pub fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.findings.is_empty()
    }

    /// The report as text. Unless it is `full`, like changes stand once, and unlikely ones without
    /// their calls.
    pub fn text(&self, full: bool) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            if !self.missing.is_empty() {
                writeln!(f, "Not exported by {}\n  {}\n", self.to, self.missing.join("\n  "))?;
            }
            for group in self.findings.chunk_by(|a, b| a.likelihood == b.likelihood) {
                writeln!(f, "{:?}", group[0].likelihood)?;
                let with_calls = full || group[0].likelihood != Likelihood::Unlikely;
                for alike in group.chunk_by(|a, b| !full && a.change.is_like(&b.change)) {
                    let Finding { calls, change, .. } = &alike[0];
                    let calls = count(*calls as usize, "call");
                    writeln!(f, "  {} ({calls}): {}", change.function, change.headline())?;
                    let more = match alike.len() - 1 {
                        0 => String::new(),
                        others => format!(" and {others} more"),
                    };
                    writeln!(f, "    in {}{more}", change.place())?;
                    for line in change.diff_lines(full).iter().filter(|_| with_calls) {
                        writeln!(f, "    {line}")?;
                    }
                }
                writeln!(f)?;
            }
            if !self.unknown.is_empty() {
                writeln!(
                    f,
                    "No case shows these on both versions\n  {}\n",
                    self.unknown.join("\n  ")
                )?;
            }
            let changes = count(self.findings.len(), "known change");
            writeln!(
                f,
                "From {} to {}: {changes} in functions that this program calls.",
                self.from, self.to
            )
        })
    }
}
