//! `cargo xtask workloads`

mod programs;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use hiptape_runtimes::SimArch;

use self::programs::{Program, WORKLOADS, Workload};
use crate::suite;

/// The lines of a failed step's output that are shown.
const LAST_LINES: usize = 15;

/// Fetch other projects' programs, check their answers on the simulator, and record, replay and
/// bisect them
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the workloads whose name holds this
    #[arg(default_value = "")]
    filter: String,
    /// Run on these GPUs [default: each workload's own list]
    #[arg(long, value_name = "GPU", value_parser = gpu)]
    sim_arch: Vec<SimArch>,
    /// Stop after this step
    #[arg(long, value_enum, default_value = "bisect")]
    until: Step,
    /// Take each step this many times, and give its least processor time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    repeat: u8,
    /// Take an unoptimised hiptape, which builds sooner
    #[arg(long)]
    debug: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
enum Step {
    Run,
    Record,
    Replay,
    Bisect,
}

fn gpu(name: &str) -> Result<SimArch, String> {
    SimArch::named(name).ok_or_else(|| format!("use one of: {}", SimArch::names()))
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let chosen: Vec<_> = WORKLOADS.iter().filter(|it| it.name.contains(&args.filter)).collect();
    let names = Vec::from_iter(WORKLOADS.iter().map(|workload| workload.name)).join(", ");
    ensure!(!chosen.is_empty(), "no workload's name holds {:?}; there are {names}", args.filter);
    let hiptape = suite::build_program("hiptape", !args.debug)?;
    let mut failures = 0;
    for workload in chosen {
        let program = (workload.fetch)().with_context(|| format!("fetching {}", workload.name))?;
        let asked = Vec::from_iter(args.sim_arch.iter().map(|gpu| gpu.name()));
        for gpu in if asked.is_empty() { workload.gpus } else { &asked } {
            let (hiptape, program) = (&hiptape, &program);
            let trial = Trial { hiptape, workload, program, gpu, repeat: args.repeat };
            match trial.run_until(args.until) {
                Ok(costs) => println!("passed  {} on {gpu}: {costs}", workload.name),
                Err(error) => {
                    println!("FAILED  {} on {gpu}: {error:#}", workload.name);
                    failures += 1;
                }
            }
        }
    }
    Ok(ExitCode::from(u8::from(failures > 0)))
}

/// A workload on one GPU.
struct Trial<'a> {
    hiptape: &'a Path,
    workload: &'a Workload,
    program: &'a Program,
    gpu: &'a str,
    repeat: u8,
}

impl Trial<'_> {
    /// Takes the steps up to `last`, and says what they cost.
    fn run_until(&self, last: Step) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let tape = folder.path().join("workload.tape");
        let steps = <Step as clap::ValueEnum>::value_variants();
        let (mut costs, mut run) = (Vec::new(), 0.0);
        for &step in steps.iter().filter(|&&step| step <= last) {
            let mut seconds = f64::MAX;
            for _ in 0..self.repeat {
                seconds = seconds.min(self.take(step, &tape)?);
            }
            costs.push(match step {
                Step::Run => {
                    run = seconds;
                    format!("run {seconds:.1} s")
                }
                Step::Record => {
                    let megabytes = tape.metadata()?.len() as f64 / 1e6;
                    format!("record {:.2}x, tape {megabytes:.2} MB", seconds / run)
                }
                Step::Replay => format!("replay {:.2}x", seconds / run),
                Step::Bisect => format!("bisect {:.2}x", seconds / run),
            });
        }
        Ok(costs.join(", "))
    }

    /// Takes one step, and gives its processor time in seconds.
    fn take(&self, step: Step, tape: &Path) -> Result<f64> {
        let before = seconds_of_children();
        let output = self.command(step, tape).stdin(Stdio::null()).output()?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let problem = if !output.status.success() {
            output.status.to_string()
        } else if step <= Step::Record && !(self.workload.is_right)(&stdout) {
            "a wrong answer".into()
        } else {
            return Ok(seconds_of_children() - before);
        };
        bail!("{step:?} gave {problem}\n{}\n{}", last_lines(&stdout), last_lines(&stderr))
    }

    fn command(&self, step: Step, tape: &Path) -> Command {
        let mut command = Command::new(self.hiptape);
        match step {
            Step::Run => command.arg("run"),
            Step::Record => command.args(["record", "-o"]).arg(tape),
            Step::Replay => command.arg("replay").arg(tape),
            Step::Bisect => command.arg("bisect").arg(tape),
        };
        command.args(["--device", "sim"]);
        let runtimes =
            if step == Step::Bisect { &["6.4.3", "7.2.4"][..] } else { &[self.workload.runtime] };
        command.args(runtimes.iter().flat_map(|runtime| ["--runtime", runtime]));
        if step == Step::Bisect {
            command.args(self.workload.accepted.iter().flat_map(|it| ["--accept", it]));
        }
        if step <= Step::Record {
            let Program { command_line, environment, folder } = self.program;
            // The later steps take the GPU from the tape.
            command.args(["--sim-arch", self.gpu, "--"]).args(command_line).current_dir(folder);
            command.envs(environment.iter().cloned());
        }
        command
    }
}

/// The processor time of all the children that have ended, and of theirs.
fn seconds_of_children() -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6)
        .sum()
}

fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
}
