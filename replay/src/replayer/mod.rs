//! Runs a player under the recorder, and compares its tape with the original.

mod arrivals;
mod assuming;
mod comparison;
pub(crate) mod explain;
mod pairing;
mod peers;
mod report;
mod resource_limits;
mod run;
mod setting;
mod shortfall;

use std::path::{self, Path};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hiptape_record::{CodeFor, Recorded, Recording};
use hiptape_runtimes::{DeferredStop, Device, Runtime, SimArch};
use hiptape_trace::Tape;
use hiptape_trace::diff::Tolerance;

use self::peers::Peers;
pub use self::report::Report;
use self::run::Run;
pub(crate) use self::setting::sim_arch_for;
use self::shortfall::Diagnosis;
use crate::Options;
use crate::assumption::Doubts;
use crate::footprint::{HoldPlan, Probing};
use crate::player::{Event, Journal, Order, Seat};
use crate::recorded::Survey;

/// How often a player is started in the hope that the recorded addresses are free in it.
const ATTEMPTS: usize = 8;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Where a tape is replayed.
#[derive(Clone, Debug)]
pub struct Target {
    /// The runtime under test.
    pub runtime: Runtime,
    /// The GPU under it. [`Options::sim_arch`] says which one the simulator is.
    pub device: Device,
}

/// How far a long job is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done.
    pub stage: &'a str,
    /// How many of its steps are done.
    pub done: u64,
    /// How many it has.
    pub total: u64,
}

/// A tape, ready to be replayed any number of times.
#[derive(Clone)]
pub struct Replayer {
    pub(crate) tape: Tape,
    pub(crate) survey: Survey,
    pub(crate) options: Options,
    pub(crate) tolerance: Option<Tolerance>,
    pub(crate) sim_arch: SimArch,
    pub(crate) probing: Probing,
    /// Whether a replay's own tape holds device code, which the comparison does not need.
    stores_code: bool,
    /// Made when it is first needed, and shared by all clones.
    hold_plan: Arc<OnceLock<HoldPlan>>,
    pub(crate) diagnosis: Arc<Diagnosis>,
    peers: Arc<Peers>,
}

impl Replayer {
    /// Reads a tape through once.
    pub fn open(path: impl AsRef<Path>, mut options: Options) -> Result<Replayer> {
        let tape = Tape::open(path)?;
        options.kernels = options.kernels.for_tape(&tape);
        let survey = Survey::of(&tape);
        let damage: String = tape.damage().iter().map(|damage| format!("; {damage}")).collect();
        ensure!(survey.calls > 0, "{} holds no calls{damage}", tape.path().display());
        Ok(Replayer {
            peers: Peers::of(&tape, &survey)?.into(),
            sim_arch: options.sim_arch.unwrap_or_else(|| sim_arch_for(&tape, &survey)),
            tape,
            survey,
            options,
            tolerance: None,
            probing: Probing::Nothing,
            stores_code: false,
            hold_plan: Arc::default(),
            diagnosis: Arc::default(),
        })
    }

    /// Lets read-backs differ by this much. By default they must be the same to the bit.
    #[must_use]
    pub fn tolerance(mut self, tolerance: Option<Tolerance>) -> Replayer {
        self.tolerance = tolerance;
        self
    }

    /// The tape.
    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    pub(crate) fn hold_plan(&self) -> &HoldPlan {
        // Another process may be waiting for work that is held here.
        let plan = || if self.has_peers() { HoldPlan::default() } else { HoldPlan::of(&self.tape) };
        self.hold_plan.get_or_init(plan)
    }

    /// Makes the tape's calls again, and compares them with the tape. The replay's own tape goes to
    /// `output`, if any. [`check`](Self::check) also tells whether the release is to blame, and sees
    /// leaks and waits.
    pub fn replay(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report = self.replay_briefly(target, output, progress)?;
        explain::findings(&self.tape, &mut report.findings);
        Ok(report)
    }

    /// As [`replay`](Self::replay), but with no further pass over the tape to explain the findings.
    /// All repeats and controls go through here.
    pub(crate) fn replay_briefly(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report =
            self.replay_despite_shortfall(target, output, progress).map_err(|error| match self
                .low_limit()
            {
                Some(limit) => error.context(limit),
                None => error,
            })?;
        self.name_low_limit(&mut report);
        Ok(report)
    }

    fn replay_once(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report = self.blank_report(target);
        if !report.unsupported.is_empty() {
            return Ok(report);
        }
        let player = Replayer { stores_code: output.is_some(), ..self.clone() };
        let stop = DeferredStop::start();
        for _ in 0..ATTEMPTS {
            let folder = tempfile::TempDir::with_prefix("hiptape-")
                .context("cannot make a temporary folder")?;
            let folder = &path::absolute(folder.path())?;
            let journal = Journal::open(folder)?;
            let recorded = player.play_with_peers(target, folder, &journal, progress)?;
            let events = Journal::read(folder)?;
            if events.contains(&Event::AddressesTaken) {
                continue;
            }
            let run = Run::new(recorded, events, journal.position())
                .with_context(|| format!("cannot replay on {}", target.runtime))?;
            report.doubts = Doubts::of(&run.events);
            comparison::compare(&run, self, &mut report, &stop, progress)?;
            if let Some((output, tape)) = output.zip(run.tape) {
                tape.write_subset(output, |_| true)?;
            }
            stop.check()?;
            return Ok(report);
        }
        bail!("the recorded addresses were in use in {ATTEMPTS} new processes")
    }

    fn play(
        &self,
        target: &Target,
        folder: &Path,
        journal: &Journal,
        seat: Option<Seat>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Recorded> {
        let order = Order {
            seat,
            options: self.options.clone(),
            survey: self.survey.clone(),
            architecture: self.gpu(target).architecture().to_owned(),
            probing: self.probing.clone(),
        };
        let arguments = order.place(folder, &path::absolute(self.tape.path())?)?;
        let launch = self.launch(target)?.args(arguments).current_dir(folder);
        let code_for = if self.stores_code { CodeFor::All } else { CodeFor::None };
        let recording = Recording::new(launch, folder.join("replay.tape")).code_for(code_for);

        let stage = match self.probing {
            Probing::Hold(_) => format!("replaying on {} with work held", target.runtime),
            _ => format!("replaying on {}", target.runtime),
        };
        thread::scope(|scope| {
            let (finish, finished) = mpsc::channel();
            scope.spawn(move || _ = finish.send(recording.output()));
            loop {
                let done = journal.position().unwrap_or(0);
                progress(Progress { stage: &stage, done, total: self.survey.calls });
                match finished.recv_timeout(PROGRESS_INTERVAL) {
                    Err(RecvTimeoutError::Timeout) => {}
                    answer => return Ok(answer??),
                }
            }
        })
    }
}
