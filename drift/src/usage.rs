//! How a program uses HIP.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Column;
use crate::change::base;
use crate::line::Call;
use crate::pattern::{Argument, Outcome, Pattern, State, Tracker};

/// The most ways of calling one function that are remembered, besides those with something new in them.
const PATTERNS: usize = 256;

/// How likely a program is to meet a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// It calls the function as the case does, and gets the result of one of the two versions.
    Likely,
    /// It calls the function, and nothing rules the change out.
    Possible,
    /// The change takes an argument, an error, a capture or a second GPU that the program does not have.
    Unlikely,
}

/// How a program uses HIP. Its size does not grow with the number of calls.
#[derive(Debug, Default)]
pub struct Usage {
    /// By the function that stands for all its variants.
    pub(crate) functions: BTreeMap<String, Use>,
    /// The version that the calls were recorded on, if that is known.
    pub(crate) recorded_on: Option<Column>,
    tracker: Tracker,
}

/// How a program uses one function.
#[derive(Debug, Default)]
pub(crate) struct Use {
    pub(crate) calls: u64,
    /// The variants that were called, as they are exported.
    pub(crate) symbols: BTreeSet<String>,
    pub(crate) patterns: BTreeSet<Pattern>,
    arguments: BTreeSet<Argument>,
    outcomes: BTreeSet<(State, Outcome)>,
}

impl Usage {
    /// No calls yet, of a program that was recorded on this version. Its results are then held
    /// against that side of a change alone.
    pub fn recorded_on(column: Column) -> Usage {
        Usage { recorded_on: Some(column), ..Usage::default() }
    }

    /// Adds a call, as a line of a tape's normalised text.
    pub fn add(&mut self, line: &str) {
        if let Some(call) = Call::parse(line) {
            self.record(&call, call.function, 0);
        }
    }

    /// Adds a call with what its line leaves out: the symbol that was called, such as
    /// `hipGetDevicePropertiesR0600`, and the number of its thread.
    pub fn add_call(&mut self, line: &str, symbol: &str, thread: u32) {
        if let Some(call) = Call::parse(line) {
            self.record(&call, symbol, thread);
        }
    }

    /// Starts on the calls of another process of the program.
    pub fn next_process(&mut self) {
        self.tracker = Tracker::default();
    }

    fn record(&mut self, call: &Call, symbol: &str, thread: u32) {
        let pattern = self.tracker.step(call, thread);
        let usage = self.functions.entry(base(call.function).to_owned()).or_default();
        usage.calls += 1;
        if !usage.symbols.contains(symbol) {
            usage.symbols.insert(symbol.to_owned());
        }
        if usage.patterns.contains(&pattern) {
            return;
        }
        let is_new = usage.outcomes.insert((pattern.state, pattern.outcome.clone()))
            || !pattern.arguments.is_subset(&usage.arguments);
        if is_new || usage.patterns.len() < PATTERNS {
            usage.arguments.extend(pattern.arguments.iter().cloned());
            usage.patterns.insert(pattern);
        }
    }

    /// The symbols that the program calls.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = &String> {
        self.functions.values().flat_map(|usage| &usage.symbols)
    }
}
