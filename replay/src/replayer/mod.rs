//! Runs a player under the recorder, and compares its tape with the original.

mod arrivals;
mod comparison;
mod explain;
mod pairing;
mod report;

use std::path::{self, Path};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use hiptape_record::{Recorded, Recording};
use hiptape_runtimes::{DeferredStop, Device, Launch, Runtime, Version};
use hiptape_trace::diff::Tolerance;
use hiptape_trace::{Note, Tape};

use self::comparison::Run;
pub(crate) use self::report::count;
pub use self::report::{Finding, FindingKind, Gap, Report};
use crate::player::{Event, Journal, Order};
use crate::recorded::Survey;
use crate::{Kernels, Options, code};

/// How often a player is started in the hope that the recorded addresses are free in it.
const ATTEMPTS: usize = 8;
/// Before it there is no virtual memory API, or one under which uploads do not arrive.
const FIRST_THAT_PLACES_MEMORY: Version = Version::new(6, 2, 0);
/// The most GPUs that the simulator has.
const MAX_GPUS: u32 = 16;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Where a tape is replayed.
#[derive(Clone, Debug)]
pub struct Target {
    /// The runtime under test.
    pub runtime: Runtime,
    /// The GPU under it.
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
}

impl Replayer {
    /// Reads a tape through once.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Replayer> {
        let tape = Tape::open(path)?;
        let survey = Survey::of(&tape);
        let damage: String = tape.damage().iter().map(|damage| format!("; {damage}")).collect();
        ensure!(survey.calls > 0, "{} holds no calls{damage}", tape.path().display());
        Ok(Replayer { tape, survey, options, tolerance: None })
    }

    /// Lets read-backs differ by this much. By default they must be the same to the bit.
    #[must_use]
    pub fn tolerance(self, tolerance: Option<Tolerance>) -> Replayer {
        Replayer { tolerance, ..self }
    }

    /// The tape.
    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    /// Makes the tape's calls again, and compares. The replay's own tape goes to `output`, if any.
    pub fn replay(
        &self,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report = Report::new(self, target);
        if let Some(gap) = self.unfit_code(target).or_else(|| self.unfit_runtime(target)) {
            return Ok(report.refused(gap));
        }
        let stop = DeferredStop::start();
        for _ in 0..ATTEMPTS {
            let folder = tempfile::TempDir::with_prefix("hiptape-")
                .context("cannot make a temporary folder")?;
            let folder = &path::absolute(folder.path())?;
            let journal = Journal::open(folder)?;
            let recorded = self.play(target, folder, &journal, progress)?;
            let events = Journal::read(folder)?;
            if events.contains(&Event::AddressesTaken) {
                continue;
            }
            let run = Run::new(recorded, events, journal.position())
                .with_context(|| format!("cannot replay on {}", target.runtime))?;
            run.compare(self, &mut report, &stop, progress)?;
            if let Some((output, tape)) = output.zip(run.tape()) {
                tape.write_subset(output, |_| true)?;
            }
            stop.check()?;
            return Ok(report);
        }
        bail!("the recorded addresses were in use in {ATTEMPTS} new processes")
    }

    /// What the launcher noted on the tape under this name.
    fn fact(&self, wanted: &str) -> Option<&str> {
        self.tape.notes().iter().find_map(|note| match note {
            Note::Fact { name, value } if name == wanted => Some(value.as_str()),
            _ => None,
        })
    }

    /// The first image that the target cannot run.
    fn unfit_code(&self, target: &Target) -> Option<Gap> {
        let mut images = self.survey.images.iter().filter(|it| self.options.reaches(it.call));
        images.find_map(|image| {
            let checked = code::bytes(&self.tape, &image.payload).and_then(|bytes| {
                match self.options.kernels {
                    Kernels::Recorded => code::check(&bytes, &target.runtime, &target.device),
                    Kernels::Stub => Ok(()),
                }
            });
            Some(Gap::at(image.call, &image.function, checked.err()?))
        })
    }

    fn unfit_runtime(&self, Target { runtime, .. }: &Target) -> Option<Gap> {
        let is_old = runtime.version().is_some_and(|version| version < FIRST_THAT_PLACES_MEMORY);
        (self.options.same_addresses && is_old).then(|| {
            Gap::general(format!(
                "{runtime} cannot place memory at given addresses; ROCm 6.2 and later can"
            ))
        })
    }

    fn play(
        &self,
        Target { runtime, device }: &Target,
        folder: &Path,
        journal: &Journal,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Recorded> {
        let order = Order {
            options: self.options.clone(),
            survey: self.survey.clone(),
            architecture: device.architecture().to_owned(),
            probing: Default::default(),
        };
        let arguments = order.place(folder, &path::absolute(self.tape.path())?)?;
        let mut launch = Launch::new(runtime, device, env::current_exe()?).args(arguments);
        // The user's word comes first, and then the recorded program's.
        if !matches!(device, Device::Sim { gpus: Some(_) })
            && let Some(gpus) =
                self.fact("gpus").and_then(|it| it.parse().ok()).or(self.survey.gpus())
        {
            launch = launch.gpus(MAX_GPUS.min(gpus));
        }
        let recording = Recording::new(launch.current_dir(folder), folder.join("replay.tape"));

        let stage = format!("replaying on {runtime}");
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
