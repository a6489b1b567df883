//! What a tape holds, in brief.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::{Call, DataMode, Name, Note, Switches, Tape, Value, normal, printable};

/// The text form lists this many functions, and as many failures and calls that never returned.
const MAX_LISTED: usize = 10;

/// A tape in brief. It prints as text for a person, and serialises as JSON.
#[derive(Debug, Serialize)]
pub struct Summary {
    path: String,
    format: u32,
    size: u64,
    /// Whether it is undamaged, and the recorder lost nothing.
    whole: bool,
    data: &'static str,
    command: Vec<String>,
    pid: u32,
    /// Seconds since 1970.
    started: u64,
    duration_ns: u64,
    ending: Option<String>,
    recording: Option<String>,
    rank: Option<u32>,
    /// The other tapes of the recording.
    companions: Vec<String>,
    runtime: Runtime,
    architectures: Vec<String>,
    facts: BTreeMap<String, String>,
    switches: Option<BTreeMap<String, String>>,
    core_limit: Option<u64>,
    threads: usize,
    calls: u64,
    failed: u64,
    /// The polls that found work still running, which are no failures.
    not_ready: u64,
    functions: BTreeMap<String, u64>,
    failures: Vec<Failure>,
    never_returned: Vec<Unfinished>,
    unrecorded: Vec<String>,
    gaps: Vec<String>,
    recorder_failures: Vec<String>,
    damage: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Runtime {
    path: String,
    version: String,
    build_id: String,
    hip_major: u32,
}

/// The calls of one function that gave one error.
#[derive(Debug, Serialize)]
struct Failure {
    function: String,
    result: String,
    count: u64,
    first: u64,
}

#[derive(Debug, Serialize)]
struct Unfinished {
    index: u64,
    thread: u32,
    function: String,
}

/// What is learned from the calls.
#[derive(Default)]
struct Tally {
    /// By the tape's number for a function.
    functions: Vec<Option<(Name, u64)>>,
    failures: HashMap<(usize, Option<u64>), Failure>,
    never_returned: Vec<Unfinished>,
    failed: u64,
    not_ready: u64,
    last_time: u64,
}

impl Tally {
    /// The most kinds of failure, and the most calls that never returned, that are told apart.
    const MAX_ENTRIES: usize = 10_000;

    fn of(tape: &Tape) -> Tally {
        let (mut tally, mut scan) = (Tally::default(), tape.scan());
        let mut last_tick = 0;
        while let Some(call) = scan.next_call() {
            let (number, name) = (call.function_number(), call.function());
            if let Some(tick) = call.plain_success() {
                last_tick = last_tick.max(tick);
            } else {
                let Some(call) = call.decode() else { continue };
                tally.last_time = tally.last_time.max(call.returned.unwrap_or(call.entered));
                if !call.succeeded() {
                    tally.add_unsuccessful(number, call);
                }
            }
            if tally.functions.len() <= number {
                tally.functions.resize(number + 1, None);
            }
            tally.functions[number].get_or_insert_with(|| (name.clone(), 0)).1 += 1;
        }
        tally.last_time = tally.last_time.max(tape.nanoseconds(last_tick));
        tally
    }

    fn add_unsuccessful(&mut self, number: usize, call: &Call) {
        let function = || call.function.to_string();
        if call.was_not_ready() {
            self.not_ready += 1;
        } else if call.failed() {
            self.failed += 1;
            let key = (number, call.result().and_then(Value::bits));
            if let Some(failure) = self.failures.get_mut(&key) {
                failure.count += 1;
            } else if self.failures.len() < Self::MAX_ENTRIES {
                let result = normal::raw(call).result.map(|it| it.to_string()).unwrap_or_default();
                let failure = Failure { function: function(), result, count: 1, first: call.index };
                self.failures.insert(key, failure);
            }
        } else if self.never_returned.len() < Self::MAX_ENTRIES {
            let (index, thread) = (call.index, call.id.thread);
            self.never_returned.push(Unfinished { index, thread, function: function() });
        }
    }
}

impl Summary {
    /// Reads and checks the whole tape.
    pub fn of(tape: &Tape) -> Summary {
        let tally = Tally::of(tape);
        let mut functions = BTreeMap::new();
        for (name, count) in tally.functions.iter().flatten() {
            *functions.entry(name.to_string()).or_default() += count;
        }
        tape.verify_payloads();
        let mut failures: Vec<_> = tally.failures.into_values().collect();
        failures.sort_by_key(|failure| failure.first);
        let mut facts = BTreeMap::<String, String>::new();
        for note in tape.notes() {
            if let Note::Fact { name, value } = note
                && !Switches::has_fact(name)
            {
                let values = facts.entry(name.clone()).or_default();
                values.extend([if values.is_empty() { "" } else { ", " }, value]);
            }
        }
        let (header, switches) = (tape.header().clone(), tape.switches());
        Summary {
            path: tape.path().display().to_string(),
            format: tape.format(),
            size: tape.size(),
            whole: tape.damage().is_empty() && tape.recorder_failures().next().is_none(),
            data: if header.data == DataMode::Full { "full" } else { "hashes" },
            command: header.command,
            pid: header.pid,
            started: tape
                .started()
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs(),
            duration_ns: tally.last_time,
            ending: tape.ending().map(|ending| ending.to_string()),
            recording: tape.membership().recording.clone(),
            rank: tape.membership().rank,
            companions: tape.companions().iter().map(|it| it.display().to_string()).collect(),
            runtime: Runtime {
                path: header.library.path,
                version: header.library.version,
                build_id: header.library.build_id,
                hip_major: header.hip_major,
            },
            architectures: tape.architectures().map(String::from).collect(),
            facts,
            core_limit: switches.as_ref().map(|it| it.core_limit),
            switches: switches.map(|it| it.variables.into_iter().collect()),
            threads: tape.threads().len(),
            calls: functions.values().sum(),
            failed: tally.failed,
            not_ready: tally.not_ready,
            functions,
            failures,
            never_returned: tally.never_returned,
            unrecorded: tape.unrecorded().map(String::from).collect(),
            gaps: tape.gaps().map(String::from).collect(),
            recorder_failures: tape.recorder_failures().map(String::from).collect(),
            damage: tape.damage(),
        }
    }

    fn process_and_runtime(&self, f: &mut Formatter<'_>) -> fmt::Result {
        row(f, "program", self.command.join(" "))?;
        let ending = self.ending.as_deref().unwrap_or("its end was not seen");
        let seconds = self.duration_ns as f64 / 1e9;
        row(f, "process", format!("{}, {ending}; last call at {seconds:.3} s", self.pid))?;
        self.rank.iter().try_for_each(|rank| row(f, "rank", rank))?;
        if !self.companions.is_empty() {
            row(f, "other tapes", self.companions.len())?;
            list(f, self.companions.iter().cloned())?;
        }
        row(f, "library", &self.runtime.path)?;
        row(f, "HIP version", &self.runtime.version)?;
        row(f, "build id", &self.runtime.build_id)?;
        row(f, "architecture", self.architectures.join(", "))?;
        self.facts.iter().try_for_each(|(name, value)| row(f, name, value))?;
        for (name, value) in self.switches.iter().flatten() {
            row(f, "switch", format!("{name}={value}"))?;
        }
        match self.core_limit {
            None | Some(0) => Ok(()),
            Some(u64::MAX) => row(f, "core limit", "unlimited"),
            Some(bytes) => row(f, "core limit", format!("{bytes} bytes")),
        }
    }

    fn calls(&self, f: &mut Formatter<'_>) -> fmt::Result {
        row(f, "threads", self.threads)?;
        row(f, "calls", self.calls)?;
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        list(f, functions.iter().map(|(name, count)| format!("{count} {name}")))?;
        row(f, "failed", self.failed)?;
        let failures = self.failures.iter().map(|Failure { function, result, count, first }| {
            format!("{count} {function} -> {result}, first at call {first}")
        });
        list(f, failures)?;
        if self.not_ready > 0 {
            row(f, "not ready", self.not_ready)?;
        }
        if !self.never_returned.is_empty() {
            row(f, "never returned", self.never_returned.len())?;
        }
        let unfinished =
            self.never_returned.iter().map(|Unfinished { index, thread, function }| {
                format!("{function}, call {index} on thread {thread}")
            });
        list(f, unfinished)
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.process_and_runtime(f)?;
        self.calls(f)?;
        row(f, "unrecorded", self.unrecorded.join(", "))?;
        self.gaps.iter().try_for_each(|gap| row(f, "unsupported", gap))?;
        let Summary { format, size, data, .. } = self;
        row(f, "tape", format!("format {format}, {size} bytes, data: {data}"))?;
        row(f, "whole", if self.whole { "yes" } else { "no" })?;
        self.recorder_failures.iter().chain(&self.damage).try_for_each(|cause| row(f, "", cause))
    }
}

/// Prints a line of the table, unless it has no value.
fn row(f: &mut Formatter<'_>, name: &str, value: impl ToString) -> fmt::Result {
    match value.to_string() {
        value if value.is_empty() => Ok(()),
        value => writeln!(f, "{:<15} {}", printable(name).to_string(), printable(&value)),
    }
}

fn list(f: &mut Formatter<'_>, lines: impl ExactSizeIterator<Item = String>) -> fmt::Result {
    let others = lines.len().saturating_sub(MAX_LISTED);
    lines.take(MAX_LISTED).try_for_each(|line| row(f, "", format!("  {line}")))?;
    if others > 0 { row(f, "", format!("  and {others} more")) } else { Ok(()) }
}
