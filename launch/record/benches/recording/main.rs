//! What recording costs. Each loop runs in a child process, in turn unrecorded and recorded.

mod workloads;

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use hiptape_record::Recording;
use hiptape_runtimes::cli::{DeviceOptions, RuntimeOption};
use hiptape_runtimes::{Launch, Outcome};
use hiptape_trace::Tape;

use crate::workloads::Workload;

/// Measure what recording costs
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    runtime: RuntimeOption,
    #[command(flatten)]
    device: DeviceOptions,
    /// The kernels' `basic.bundle`, on a machine that cannot build it
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
    #[arg(long, hide = true)]
    child: Option<Workload>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let (Some(workload), Some(bundle)) = (options.child, &options.bundle) {
        println!("{}", workload.run(bundle)?);
        return Ok(());
    }
    let runtime = options.runtime.resolve()?;
    let device = options.device.resolve(&runtime)?;
    let folder = tempfile::tempdir()?;
    let bundle = options.bundle.clone().unwrap_or_else(|| folder.path().join("basic.bundle"));
    if options.bundle.is_none() {
        fs::write(&bundle, hiptape_kernels::bundle("basic", device.architecture())?)?;
    }
    let launch = Launch::new(&runtime, &device, env::current_exe()?).arg("--bundle").arg(bundle);
    let bench = Bench {
        launch: launch.time_limit(Duration::from_secs(120)),
        tape: folder.path().join("bench.tape"),
    };

    println!("{runtime} on {device}");
    println!("{:<32}{:>12}{:>12}{:>8}{:>12}", "", "plain ns", "recorded ns", "ratio", "bytes/call");
    for (label, workload) in [
        ("hipGetDevice", Workload::Query),
        ("hipGetDevice, two threads", Workload::QueryInTwoThreads),
        ("launch", Workload::Launch),
        ("launch, changing arguments", Workload::LaunchChanging),
        ("launch, 1 GiB pinned", Workload::LaunchBesidePinned),
    ] {
        let (plain, recorded) = bench.side_by_side(workload, 9)?;
        let (ratio, bytes) = (recorded / plain, bench.bytes_per_call()?);
        println!("{label:<32}{plain:>12.1}{recorded:>12.1}{ratio:>7.2}x{bytes:>12.1}");
    }

    for (label, workload) in [
        ("100 launches on 256 MiB of managed memory", Workload::ManagedLaunches),
        ("200 jobs with a managed buffer each", Workload::FewJobs),
        ("2,000 such jobs", Workload::ManyJobs),
    ] {
        let (plain, recorded) = bench.side_by_side(workload, 3)?;
        println!(
            "{label} take {plain:.0} ms, and {recorded:.0} ms recorded: {:.1}x",
            recorded / plain
        );
    }

    let memcpy = bench.plain(Workload::Memcpy)?;
    let write = bench.plain(Workload::FileWrite)?;
    println!(
        "memcpy runs at {:.1} GB/s, and a write to a new file at {:.1} GB/s",
        1.0 / memcpy,
        1.0 / write
    );
    for (label, workload) in [("new", Workload::UploadNew), ("repeated", Workload::UploadSame)] {
        let (plain, recorded) = bench.side_by_side(workload, 3)?;
        let (speed, share) = (1.0 / (recorded - plain), memcpy / (recorded - plain));
        println!("uploads of {label} data are recorded at {speed:.1} GB/s, {share:.2}x memcpy");
    }

    for (label, workload) in [("1", Workload::MillionCalls), ("10", Workload::TenMillionCalls)] {
        let (plain, recorded) = bench.side_by_side(workload, 1)?;
        println!(
            "the recorder adds {:.0} KiB of memory over {label} million calls",
            recorded - plain
        );
    }
    Ok(())
}

struct Bench {
    launch: Launch,
    tape: PathBuf,
}

impl Bench {
    fn child(&self, workload: Workload) -> Result<Launch> {
        let name = workload.to_possible_value().context("a workload has no name")?;
        Ok(self.launch.clone().args(["--child", name.get_name()]))
    }

    fn plain(&self, workload: Workload) -> Result<f64> {
        figure(&self.child(workload)?.output()?)
    }

    /// The medians of the unrecorded and of the recorded runs.
    fn side_by_side(&self, workload: Workload, runs: usize) -> Result<(f64, f64)> {
        let (mut plain, mut recorded) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            plain.push(self.plain(workload)?);
            let recording = Recording::new(self.child(workload)?, &self.tape).output()?;
            ensure!(recording.tapes.len() == 1, "the loop was not recorded");
            recorded.push(figure(&recording.outcome)?);
        }
        plain.sort_by(f64::total_cmp);
        recorded.sort_by(f64::total_cmp);
        Ok((plain[runs / 2], recorded[runs / 2]))
    }

    /// Of the last tape, with its header and its code.
    fn bytes_per_call(&self) -> Result<f64> {
        let tape = Tape::open(&self.tape)?;
        Ok(tape.size() as f64 / tape.calls().count() as f64)
    }
}

fn figure(outcome: &Outcome) -> Result<f64> {
    ensure!(
        outcome.status.success(),
        "a loop {}: {}",
        outcome.status,
        String::from_utf8_lossy(&outcome.stderr)
    );
    Ok(str::from_utf8(&outcome.stdout)?.trim().parse()?)
}
