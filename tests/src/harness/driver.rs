//! Runs the processes of one case, and turns their tapes into its text.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hiptape_drift::text::{ABOUT, CRASHED, HUNG};
use hiptape_drift::{Absence, Column};
use hiptape_record::Recording;
use hiptape_runtimes::{Launch, Outcome, Status};
use hiptape_trace::{Tape, normal, signal_name};
use tempfile::TempDir;

use super::child::{Job, Message};
use super::starter::read_messages;
use super::target::Target;
use crate::case::{Case, On};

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
    /// The tapes of the processes that it started.
    pub(crate) children: Vec<Tape>,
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

    /// The snapshot of this process: its calls, its children's, its remarks, and how it ended.
    pub fn text(&self) -> String {
        let calls = |tape| normal::snapshot(tape, |_| true);
        // Children have no order but that of their process ids, which says nothing.
        let mut children: Vec<_> = self.children.iter().map(calls).collect();
        children.sort();
        let children = children.iter().map(|calls| format!("# in a child process:\n{calls}"));
        let calls: String = self.tape.iter().map(calls).chain(children).collect();
        let fatal = self.fatal_line();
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
    runs_undefined: bool,
}

impl<'a> Driver<'a> {
    pub(super) fn new(target: &'a Target, case: &'a Case, kernels: &'a Path) -> Result<Self> {
        let scratch = TempDir::with_prefix("hiptape-case-")?;
        Ok(Driver {
            target,
            case,
            kernels,
            scratch,
            started: 0,
            tapes: Vec::new(),
            runs_undefined: false,
        })
    }

    /// Has a script run even the parts that are declared to vary.
    pub(super) fn with_undefined(self) -> Self {
        Driver { runs_undefined: true, ..self }
    }

    /// Whether a script is to run even the parts that are declared to vary.
    pub(crate) fn runs_undefined(&self) -> bool {
        self.runs_undefined
    }

    /// Whether a statement holds for the runtime and the GPU under test.
    pub(crate) fn is_among(&self, on: On) -> bool {
        self.target.is_among(on)
    }

    /// The runtime under test.
    pub fn runtime(&self) -> Column {
        self.target.setup.column()
    }

    /// Runs the case's body with this argument, in a new process.
    pub fn run(&mut self, argument: &str) -> Result<Run> {
        let recorded = Recording::new(self.launch(argument)?, self.file("tape")).output()?;
        let mut run = self.collect(argument, recorded.outcome)?;
        let is_taped = recorded.called_hip != recorded.tapes.is_empty();
        ensure!(is_taped && recorded.unfinished.is_empty(), "the recorder failed: {}", run.stderr);

        let tapes = recorded.tapes.iter().map(Tape::open).collect::<Result<Vec<_>, _>>()?;
        let met_gap = matches!(run.end, End::Absent(Absence::Unsupported(_)));
        if let Some(doubt) = tapes.iter().flat_map(Tape::doubts).next().filter(|_| !met_gap) {
            run.end = End::Absent(Absence::Unsupported(doubt));
        }
        let mut tapes = tapes.into_iter();
        (run.tape, run.children) = (tapes.next(), tapes.collect());
        self.tapes.extend(recorded.tapes);
        Ok(run)
    }

    /// As [`run`](Self::run), without the recorder, so that the process does nothing but the case.
    pub fn run_unrecorded(&mut self, argument: &str) -> Result<Run> {
        let outcome = self.launch(argument)?.output()?;
        self.collect(argument, outcome)
    }

    /// A file of the latest process.
    fn file(&self, kind: &str) -> PathBuf {
        self.scratch.path().join(format!("{}.{kind}", self.started))
    }

    fn launch(&mut self, argument: &str) -> Result<Launch> {
        self.started += 1;
        let (starter, traits) = (&self.target.starter, &self.case.traits);
        let job = Job {
            area: self.case.area.to_owned(),
            case: self.case.name.clone(),
            argument: argument.to_owned(),
            column: self.runtime(),
            is_started_by_case: false,
            kernels: self.kernels.to_owned(),
        };
        let mut launch = starter
            .launch(&self.file("messages"), Some(job))?
            .gpus(traits.gpus())
            .current_dir(self.scratch.path())
            .time_limit(starter.time_limit + traits.sleep);
        for (name, value) in &traits.environment {
            launch = launch.env(name, value);
        }
        Ok(launch)
    }

    fn collect(&self, argument: &str, outcome: Outcome) -> Result<Run> {
        let messages = self.file("messages");
        let stderr = String::from_utf8_lossy(&outcome.stderr).into_owned();
        tracing::debug!(case = self.case.id(), argument, status = ?outcome.status, stderr);
        ensure!(messages.exists(), "the case did not start ({}): {stderr}", outcome.status);

        let mut run = Run {
            end: unfinished(outcome.status)?,
            tape: None,
            children: Vec::new(),
            notes: Vec::new(),
            failures: Vec::new(),
            stderr,
            remarks: Vec::new(),
        };
        for message in read_messages(&messages)? {
            self.take(message, &mut run);
        }
        if let Some(gap) = outcome.gaps.into_iter().next() {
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
            Message::Unsupported(gap) => run.end = End::Absent(Absence::Unsupported(gap)),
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
            libc::SIGKILL => bail!("the case was killed from outside, perhaps for want of memory"),
            libc::SIGTERM | libc::SIGINT | libc::SIGHUP => {
                bail!("the case was stopped from outside")
            }
            other => signal_name(other).map_or_else(|| format!("signal {other}"), str::to_owned),
        }),
    })
}
