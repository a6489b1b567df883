//! Runs the processes of one case, and turns their tapes into its text.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hiptape_drift::text::{ABOUT, CRASHED, HUNG};
use hiptape_drift::{Absence, Column};
use hiptape_record::Recording;
use hiptape_runtimes::Status;
use hiptape_trace::{Tape, normal};
use tempfile::TempDir;

use super::child::{Job, Message};
use super::target::{Target, read_messages};
use crate::case::Case;

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The body returned, or stopped at a failed assertion.
    Finished,
    /// It was killed by the signal of this name, or the runtime called `exit`.
    Crashed(String),
    /// It ran out of time.
    Hung,
    /// It skipped itself, called an absent function, or met a gap of the simulator or the bridge.
    /// Its tape says nothing about the runtime.
    Absent(Absence),
}

/// One process of a case.
pub struct Run {
    /// How it ended.
    pub end: End,
    /// Its tape, unless it made no HIP call.
    pub tape: Option<Tape>,
    /// What it said with `note!`, in order. Notes survive a crash.
    pub notes: Vec<String>,
    /// Its failed assertions.
    pub failures: Vec<String>,
    /// What it printed as errors.
    pub stderr: String,
    /// The snapshot's lines for its notes and failures.
    remarks: Vec<String>,
}

impl Run {
    /// The line that names a crash or a hang and its last call, as in
    /// `! crashed with SIGSEGV in hipFree`.
    pub fn fatal_line(&self) -> Option<String> {
        let how = match &self.end {
            End::Crashed(cause) => format!("{CRASHED} with {cause}"),
            End::Hung => HUNG.to_owned(),
            End::Finished | End::Absent(_) => return None,
        };
        let calls = self.tape.iter().flat_map(normal::calls);
        Some(match calls.max_by_key(|call| (call.result.is_none(), call.index)) {
            Some(call) if call.result.is_none() => format!("{how} in {}", call.function),
            Some(call) => format!("{how} after {}", call.function),
            None => format!("{how} before any call"),
        })
    }

    /// The snapshot of this process: its calls, its remarks, and how it ended.
    pub fn text(&self) -> String {
        let calls = self.tape.as_ref().map(|tape| normal::snapshot(tape, |_| true));
        let (calls, fatal) = (calls.unwrap_or_default(), self.fatal_line());
        let remarks = self.remarks.iter().chain(&fatal).map(String::as_str);
        calls.lines().chain(remarks).collect::<Vec<_>>().join("\n")
    }
}

/// What a case did, where it has a result.
pub(super) struct Observation {
    pub(super) text: String,
    /// Its failed assertions, and a crash or a hang.
    pub(super) failures: Vec<String>,
    pub(super) stderr: String,
}

/// Starts the processes of one case. See [`Area::scripted`](crate::case::Area::scripted).
pub struct Driver<'a> {
    target: &'a Target,
    case: &'a Case,
    kernels: &'a Path,
    scratch: TempDir,
    started: usize,
    tapes: Vec<PathBuf>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(target: &'a Target, case: &'a Case, kernels: &'a Path) -> Result<Self> {
        let scratch = TempDir::with_prefix("hiptape-case-")?;
        Ok(Driver { target, case, kernels, scratch, started: 0, tapes: Vec::new() })
    }

    /// The runtime under test.
    pub fn runtime(&self) -> Column {
        self.target.column
    }

    /// Runs the case's body with this argument, in a new process.
    pub fn run(&mut self, argument: &str) -> Result<Run> {
        self.started += 1;
        let file = |kind| self.scratch.path().join(format!("{}.{kind}", self.started));
        let (messages, starter, traits) =
            (file("messages"), &self.target.starter, &self.case.traits);
        let job = Job {
            area: self.case.area.to_owned(),
            case: self.case.name.clone(),
            argument: argument.to_owned(),
            column: self.target.column,
            kernels: self.kernels.to_owned(),
        };
        let mut launch = starter
            .launch(&messages, Some(job))?
            .gpus(traits.gpus())
            .current_dir(self.scratch.path())
            .time_limit(starter.time_limit + traits.sleep);
        for (name, value) in &traits.environment {
            launch = launch.env(name, value);
        }
        let recorded = Recording::new(launch, file("tape")).output()?;
        let outcome = recorded.outcome;
        let stderr = String::from_utf8_lossy(&outcome.stderr).into_owned();
        tracing::debug!(case = self.case.id(), argument, status = ?outcome.status, stderr);
        ensure!(messages.exists(), "the case did not start ({}): {stderr}", outcome.status);

        let is_taped = recorded.called_hip != recorded.tapes.is_empty();
        ensure!(is_taped && recorded.unfinished.is_empty(), "the recorder failed: {stderr}");

        let mut run = Run {
            end: unfinished(outcome.status)?,
            tape: recorded.tapes.first().map(Tape::open).transpose()?,
            notes: Vec::new(),
            failures: Vec::new(),
            stderr,
            remarks: Vec::new(),
        };
        self.tapes.extend(recorded.tapes);
        for message in read_messages(&messages)? {
            self.take(message, &mut run);
        }
        let doubts = run.tape.iter().flat_map(Tape::doubts);
        if let Some(gap) = outcome.gaps.into_iter().chain(doubts).next() {
            run.end = End::Absent(Absence::Unsupported(gap));
        }
        Ok(run)
    }

    fn take(&self, message: Message, run: &mut Run) {
        match message {
            Message::Note(note) => {
                run.remarks.extend(note.lines().map(|line| format!("# {line}")));
                run.notes.push(note);
            }
            Message::Failure { detail, line } => {
                run.remarks.extend(line.map(|line| format!("! {line}")));
                run.failures.push(detail);
            }
            // A skip must not hide a failure that came before it.
            Message::Skip(reason) if run.failures.is_empty() => {
                run.end = End::Absent(Absence::Skipped(reason));
            }
            Message::Absent(function) if run.failures.is_empty() => {
                run.end = End::Absent(self.target.lacks(&function));
            }
            Message::Done if !matches!(run.end, End::Absent(_)) => run.end = End::Finished,
            _ => {}
        }
    }

    /// Runs the whole case. A script gives it no result by failing with an [`Absence`].
    pub(super) fn observe(&mut self) -> Result<Result<Observation, Absence>> {
        let mut observation = match &self.case.script {
            Some(script) => match script(self).map_err(anyhow::Error::downcast) {
                Ok(text) => Observation { text, failures: Vec::new(), stderr: String::new() },
                Err(absence) => return absence.map(Err),
            },
            None => match self.run("")? {
                Run { end: End::Absent(absence), .. } => return Ok(Err(absence)),
                run => {
                    let (text, fatal) = (run.text(), run.fatal_line());
                    let fatal = fatal.map(|line| line.replacen('!', "it", 1));
                    let failures = run.failures.into_iter().chain(fatal).collect();
                    Observation { text, failures, stderr: run.stderr }
                }
            },
        };
        ensure!(!observation.text.trim().is_empty(), "the case made no call and no note");
        let about = self.case.traits.about.map(|function| format!("{ABOUT}{function}\n"));
        observation.text = about.unwrap_or_default() + observation.text.trim();
        Ok(Ok(observation))
    }

    /// The tapes so far. They go when the driver does.
    pub(super) fn tapes(&self) -> &[PathBuf] {
        &self.tapes
    }
}

/// How a process ended if it never said that it was done.
fn unfinished(status: Status) -> Result<End> {
    Ok(match status {
        Status::TimedOut | Status::Signalled(libc::SIGALRM) => End::Hung,
        Status::Exited(code) => End::Crashed(format!("exit status {code}")),
        Status::Signalled(signal) => End::Crashed(match signal {
            libc::SIGSEGV => "SIGSEGV".to_owned(),
            libc::SIGABRT => "SIGABRT".to_owned(),
            libc::SIGBUS => "SIGBUS".to_owned(),
            libc::SIGFPE => "SIGFPE".to_owned(),
            libc::SIGILL => "SIGILL".to_owned(),
            libc::SIGKILL => bail!("the case was killed from outside, perhaps for want of memory"),
            libc::SIGTERM | libc::SIGINT | libc::SIGHUP => {
                bail!("the case was stopped from outside")
            }
            other => format!("signal {other}"),
        }),
    })
}
