//! Finds out what a program does on a runtime: by running it there, or by replaying it.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hiptape::{Blame, Control, Finding, Options, Replayer, Target};
use hiptape_drift::{Column, RuntimeId, Setup, Snapshot};
use hiptape_record::Recording;
use hiptape_runtimes::cli::GpuOptions;
use hiptape_runtimes::{Error, Gpu, Launch, Runtime, Status};
use hiptape_trace::Tape;
use tempfile::TempDir;

use super::text::{self, Filter};
use crate::progress;

/// How many of the last lines that a program printed are shown where they may explain something.
const TAIL: usize = 10;

/// How to run the program.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct RunOptions {
    #[command(flatten)]
    filter: Filter,
    /// Give up on a run after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Keep the tapes in this folder
    #[arg(long, value_name = "DIR")]
    keep_tapes: Option<PathBuf>,
}

/// What came of trying a program on a runtime.
pub(super) struct Observation {
    pub(super) setup: Setup,
    /// The runtime that the calls were recorded on, if they were replayed.
    pub(super) recorded_on: Option<RuntimeId>,
    pub(super) result: Result<Snapshot, NoResult>,
    /// The end of what the program printed as errors, if it failed.
    pub(super) stderr: String,
}

/// Why a run says nothing about the runtime.
#[derive(Clone)]
pub(super) enum NoResult {
    /// The runtime does not know the GPU.
    Skipped(String),
    /// hiptape lacks something, or the program did not get to show its behaviour.
    Unknown(String),
}

/// One run of the program itself.
struct Run {
    runtime: Runtime,
    gpu: Gpu,
    status: Status,
    tapes: Result<Vec<Tape>, NoResult>,
    stderr: String,
    folder: TempDir,
}

/// Tries one program on one kind of GPU.
pub(super) struct Observer<'a> {
    name: &'a str,
    command: &'a [OsString],
    options: &'a RunOptions,
    gpu: GpuOptions,
    runtimes: &'a [Runtime],
    /// The latest run of the program, from which the other major versions are replayed.
    base: Option<Run>,
}

impl<'a> Observer<'a> {
    pub(super) fn new(
        name: &'a str,
        command: &'a [OsString],
        options: &'a RunOptions,
        gpu: GpuOptions,
        runtimes: &'a [Runtime],
    ) -> Result<Observer<'a>> {
        runtimes.iter().try_for_each(|runtime| identify(runtime).map(drop))?;
        Ok(Observer { name, command, options, gpu, runtimes, base: None })
    }

    /// The runtimes, oldest first, since each is held to the one before it.
    pub(super) fn runtimes(&self) -> Vec<&'a Runtime> {
        let mut runtimes = Vec::from_iter(self.runtimes);
        runtimes.sort_by_key(|runtime| identify(runtime).ok());
        runtimes
    }

    /// Tries the program. With `afresh`, a replay does not reuse an earlier recording.
    pub(super) fn observe(&mut self, runtime: &Runtime, afresh: bool) -> Result<Observation> {
        let Some(run) = self.run(runtime)? else { return self.replay(runtime, afresh) };
        let observation = Observation {
            setup: setup(&run.runtime, &run.gpu)?,
            recorded_on: None,
            result: self.snapshot(&run, |_| Ok(Ok(Vec::new())))?,
            stderr: run.stderr.clone(),
        };
        self.base = run.tapes.is_ok().then_some(run).or(self.base.take());
        Ok(observation)
    }

    /// `None` if the program is linked to another major version, or loads a runtime of its own.
    fn run(&self, runtime: &Runtime) -> Result<Option<Run>> {
        let gpu = self.gpu.resolve_for(runtime, self.command)?;
        let folder =
            TempDir::with_prefix("hiptape-test-").context("cannot make a temporary folder")?;
        let launch = Launch::on(runtime, &gpu, &self.command[0])
            .args(&self.command[1..])
            // From ROCm 7 a kernel's fault is an error only where no core can be dumped.
            .core_limit(0)
            .time_limit(Duration::from_secs(self.options.time_limit.into()));
        let (status, tapes, stderr) = (Status::Exited(0), Ok(Vec::new()), String::new());
        let mut run = Run { runtime: runtime.clone(), gpu, status, tapes, stderr, folder };
        let recorded = match Recording::new(launch, run.folder.path().join("run.tape")).output() {
            Err(Error::WrongRuntime { .. }) => return Ok(None),
            Err(error @ Error::UnknownGpu { .. }) => {
                return Ok(Some(Run { tapes: Err(NoResult::Skipped(error.to_string())), ..run }));
            }
            // Only `run` and `record` pass on the status of a program, which this error would set.
            Err(Error::Start { program, source }) => {
                anyhow::bail!("cannot start {program:?}: {source}")
            }
            recorded => recorded?,
        };

        let outcome = &recorded.outcome;
        // Where no runtime was named, the program may have loaded its own.
        if let [library] = &outcome.loaded[..]
            && library.canonicalize().ok() != runtime.library().canonicalize().ok()
        {
            run.runtime = Runtime::open(library.parent().unwrap_or(library))?;
        }
        let tapes = recorded.tapes.iter().map(Tape::open).collect::<Result<Vec<_>, _>>()?;
        let doubt = match outcome.status {
            Status::TimedOut => Some(format!(
                "it ran for over {} s; --time-limit gives it longer",
                self.options.time_limit
            )),
            Status::Signalled(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP) => {
                Some("it was stopped from outside, perhaps for want of memory".to_owned())
            }
            _ if !recorded.called_hip => Some(format!("it made no HIP call ({})", outcome.status)),
            _ if tapes.is_empty() || !recorded.unfinished.is_empty() => {
                Some("the recorder failed".to_owned())
            }
            _ => tapes.iter().flat_map(Tape::doubts).next(),
        };
        let gap = outcome.gaps.first().map(|gap| format!("unsupported: {gap}"));
        run.status = outcome.status;
        run.tapes = gap.or(doubt).map_or(Ok(tapes), |why| Err(NoResult::Unknown(why)));
        if run.tapes.is_err() || !outcome.status.success() {
            let printed = String::from_utf8_lossy(&outcome.stderr);
            let lines: Vec<_> = printed.trim().lines().collect();
            run.stderr = lines[lines.len().saturating_sub(TAIL)..].join("\n");
        }
        self.keep(&recorded.tapes, &setup(&run.runtime, &run.gpu)?)?;
        Ok(Some(run))
    }

    fn keep(&self, tapes: &[PathBuf], setup: &Setup) -> Result<()> {
        let Some(folder) = &self.options.keep_tapes else { return Ok(()) };
        for (tape, number) in tapes.iter().zip(1..) {
            let suffix = if number == 1 { String::new() } else { format!(".{number}") };
            let path = folder.join(format!("{}@{}{suffix}.tape", self.name, setup.file_key()));
            (fs::create_dir_all(folder).and_then(|()| fs::copy(tape, &path)))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Records the program on a runtime that it can load: a chosen one, or else the one that it prefers.
    fn record_base(&self) -> Result<Run> {
        let mut skipped = None;
        for runtime in self.runtimes().into_iter().rev() {
            match self.run(runtime)? {
                Some(run) if matches!(run.tapes, Err(NoResult::Skipped(_))) => skipped = Some(run),
                Some(run) => return Ok(run),
                None => {}
            }
        }
        let own = self.run(&Runtime::preferred_for(self.command[0].as_ref())?)?;
        own.or(skipped).context("the program runs on none of these runtimes, nor on its own")
    }

    fn replay(&mut self, runtime: &Runtime, afresh: bool) -> Result<Observation> {
        let base = match self.base.take() {
            Some(base) if afresh => self.run(&base.runtime)?.unwrap_or(base),
            Some(base) => base,
            None => self.record_base()?,
        };
        let recorded_on = identify(&base.runtime)?;
        let knows_gpu =
            base.gpu.sim_arch().zip(runtime.version()).is_none_or(|(gpu, it)| gpu.is_known_to(it));
        let result = match knows_gpu {
            true => self.snapshot(&base, |tape| self.findings(tape, &base, runtime))?,
            false => Err(NoResult::Skipped(format!("{runtime} is too old to know {}", base.gpu))),
        };
        let description = Some(format!("a replay of its recording on {recorded_on}"));
        let observation = Observation {
            setup: setup(runtime, &base.gpu)?,
            recorded_on: Some(recorded_on),
            result: result.map(|snapshot| Snapshot { description, ..snapshot }),
            stderr: base.stderr.clone(),
        };
        self.base = Some(base);
        Ok(observation)
    }

    /// What a runtime does otherwise than a tape says.
    fn findings(
        &self,
        tape: &Tape,
        base: &Run,
        runtime: &Runtime,
    ) -> Result<Result<Vec<Finding>, NoResult>> {
        let mut options = Options::default();
        options.keep_going = true;
        let replayer = Replayer::open(tape.path(), options)?;
        let target = Target { runtime: runtime.clone(), device: base.gpu.device().clone() };
        let control = Control::Runtime(base.runtime.clone());
        let mut report = progress::shown(|shown| replayer.check(&target, &control, None, shown))?;
        report.findings.retain(|finding| self.options.filter.keeps(finding));
        // A runtime is blamed only for what the same replay on the tape's own runtime does not show.
        let is_sound = report.unsupported.is_empty()
            && report.unchecked.iter().all(|it| !it.may_hide)
            && report.findings.iter().all(|it| it.certain && it.blame == Some(Blame::Release));
        if !is_sound {
            let why = format!("its replay does not settle the question\n{report}");
            return Ok(Err(NoResult::Unknown(why)));
        }
        Ok(Ok(report.findings))
    }

    fn snapshot(
        &self,
        run: &Run,
        findings: impl Fn(&Tape) -> Result<Result<Vec<Finding>, NoResult>>,
    ) -> Result<Result<Snapshot, NoResult>> {
        let tapes = match &run.tapes {
            Ok(tapes) => tapes,
            Err(why) => return Ok(Err(why.clone())),
        };
        let mut processes = Vec::new();
        for tape in tapes {
            match findings(tape)? {
                Ok(found) => processes.push(self.options.filter.process(tape, &found)?),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(Snapshot { text: text::snapshot(processes, run.status), description: None }))
    }
}

fn identify(runtime: &Runtime) -> Result<RuntimeId> {
    ensure!(!runtime.is_cuda(), "`test` runs on ROCm; use `hiptape replay TAPE --runtime cuda`");
    let version = runtime.version().with_context(|| {
        format!("snapshots are kept by version, and the library of {runtime} names none")
    })?;
    Ok(RuntimeId::identify(
        runtime.name(),
        Column::Rocm(version.major, version.minor, version.patch),
    ))
}

fn setup(runtime: &Runtime, gpu: &Gpu) -> Result<Setup> {
    let kind = hiptape_drift::Gpu::new(gpu.architecture(), gpu.device().is_simulated())?;
    Ok(Setup::new(identify(runtime)?, Some(kind)))
}
