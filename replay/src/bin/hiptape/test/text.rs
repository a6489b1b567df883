//! The snapshot of a recording.

use std::collections::BTreeMap;

use anyhow::Result;
use hiptape::{Finding, FindingKind};
use hiptape_api::model::{self, Abi, Type};
use hiptape_drift::text::{CRASHED, HUNG};
use hiptape_runtimes::Status;
use hiptape_trace::normal::{self, NormalCall, Term};
use hiptape_trace::{AttachmentKind, Ending, Name, Tape, is_registration, printable, signal_name};

/// What to leave out of a snapshot.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Filter {
    /// Leave the calls of this function out of the snapshot; may be repeated
    #[arg(long, value_name = "FUNCTION", value_parser = function, value_delimiter = ',')]
    ignore: Vec<&'static str>,
    /// Leave out the data that is read back and the kernels' arguments, as for a program with random input
    #[arg(long)]
    ignore_data: bool,
}

fn function(name: &str) -> Result<&'static str, String> {
    let mut all = model::functions(Abi::LATEST).iter();
    let found = all.find(|function| function.name.eq_ignore_ascii_case(name.trim()));
    found.map(|function| function.base).ok_or_else(|| "HIP has no such function".to_owned())
}

/// One process's part of a snapshot.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process {
    is_child: bool,
    rank: Option<u32>,
    text: String,
}

impl Filter {
    /// Whether a finding of a replay is about something that the snapshot holds.
    pub(super) fn keeps(&self, finding: &Finding) -> bool {
        let is_data = finding.field.starts_with(AttachmentKind::ReadBack.name());
        finding.kind != FindingKind::Value
            || !(self.ignores(&finding.function) || self.ignore_data && is_data)
    }

    fn ignores(&self, function: &str) -> bool {
        model::function(Abi::LATEST, function).is_some_and(|it| self.ignore.contains(&it.base))
    }

    /// The lines of a tape, as they would be with what a replay on another runtime `found`.
    pub(super) fn process(&self, tape: &Tape, found: &[Finding]) -> Result<Process> {
        let is_fatal = |it: &&Finding| {
            matches!(it.kind, FindingKind::Crash | FindingKind::Hang | FindingKind::Aftermath)
        };
        let death = found.iter().find(is_fatal);
        let mut by_call = BTreeMap::<_, Vec<_>>::new();
        found.iter().for_each(|finding| by_call.entry(finding.call).or_default().push(finding));

        // The call that never returned, or else the last.
        let mut last = None::<(bool, u64, String)>;
        let mut text = normal::folded_snapshot(tape, |call| {
            if death.is_some_and(|death| call.index > death.call) {
                return false;
            }
            self.trim(call);
            // A registration has no line of its own.
            let has_line =
                !is_registration(&call.function) || death.is_some_and(|it| it.call == call.index);
            let own = has_line.then(|| by_call.remove(&call.index)).flatten().unwrap_or_default();
            own.iter().for_each(|finding| apply(finding, call));
            let order = (call.result.is_none(), call.index);
            if last.as_ref().is_none_or(|&(is_stuck, index, _)| (is_stuck, index) < order) {
                last = Some((order.0, order.1, call.name().to_owned()));
            }
            call.result.is_none() || !own.is_empty() || !self.ignores(&call.function)
        })?;

        // What belongs to no line, such as the end of the process, must show all the same.
        for Finding { function, field, replayed, .. } in by_call.into_values().flatten() {
            text += &format!("! {}\n", printable(&format!("{function}, {field}: {replayed}")));
        }
        let place = match last {
            Some((true, _, function)) => format!("in {function}"),
            Some((false, _, function)) => format!("after {function}"),
            None => "before any call".to_owned(),
        };
        match (death, tape.ending()) {
            (Some(death), _) => {
                let signal = death.replayed.split(' ').find(|word| word.starts_with("SIG"));
                text += &match (signal, death.kind) {
                    (Some(signal), _) => format!("{CRASHED} with {signal} {place}"),
                    (None, FindingKind::Hang) => format!("{HUNG} {place}"),
                    (None, FindingKind::Crash) => format!("{CRASHED} {place}"),
                    (None, _) => format!("! the replay ended {place}"),
                };
            }
            (None, Some(Ending::Signalled(signal))) => {
                text += &format!("{} {place}", crashed(signal));
            }
            _ => {}
        }
        let (is_child, rank) = (tape.ending().is_none(), tape.membership().rank);
        Ok(Process { is_child, rank, text: text.trim_end().to_owned() })
    }

    /// Drops what is the program's own doing, and changes with each build or input of it.
    fn trim(&self, call: &mut NormalCall) {
        call.data.retain(|it| it.kind == AttachmentKind::ReadBack && !self.ignore_data);
        if let Some(function) =
            model::function(Abi::LATEST, &call.function).filter(|_| self.ignore_data)
        {
            call.args.retain(|(name, _)| {
                let ty = function.params.field(name).map(|field| field.ty);
                !matches!(ty, Some(Type::KernelArguments { .. } | Type::KernelExtra { .. }))
            });
        }
    }
}

fn crashed(signal: i32) -> String {
    let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned);
    format!("{CRASHED} with {name}")
}

/// Gives a call the outcome that it had in a replay.
fn apply(finding: &Finding, call: &mut NormalCall) {
    let term = |text: &str| Term::from(Name::from(printable(text).to_string()));
    let result = match finding.kind {
        FindingKind::Crash | FindingKind::Hang => None,
        FindingKind::Absent => Some(term("not exported")),
        FindingKind::Value if finding.field == "result" => Some(term(&finding.replayed)),
        _ => return call.outputs.push((finding.field.as_str().into(), term(&finding.replayed))),
    };
    (call.result, call.outputs, call.data) = (result, Vec::new(), Vec::new());
}

/// The snapshot of a whole run. Its processes stand in an order that does not depend on which of
/// them started first.
pub(super) fn snapshot(mut processes: Vec<Process>, status: Status) -> String {
    processes.sort();
    let has_main = processes.iter().any(|process| !process.is_child);
    let ending = match status {
        Status::Exited(code) if code != 0 => format!("\n! exited with status {code}"),
        Status::Signalled(signal) if !has_main => format!("\n{} outside HIP", crashed(signal)),
        _ => String::new(),
    };
    let is_one = processes.len() == 1;
    let sections = processes.iter().zip(1..).map(|(process, number)| {
        let ending = if number == 1 { ending.as_str() } else { "" };
        let label = if is_one { String::new() } else { format!("## process {number}\n") };
        format!("{label}{}{ending}", process.text)
    });
    sections.collect::<Vec<_>>().join("\n").trim().to_owned()
}
