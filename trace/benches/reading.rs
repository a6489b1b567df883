//! What `info`, `show` and `diff` cost on long tapes, beside what they cost in the first release.
//!
//! Each job runs in a child process of its own. That release has this benchmark too, with the same jobs.

#[path = "support/first_release.rs"]
mod first_release;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/trace/support.rs"]
mod support;

use std::error::Error;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use hiptape_trace::diff::{Options, compare};
use hiptape_trace::{Summary, Tape, normal};

use crate::support::{DEVICE, HANDLE, OUT, Recording};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Set in a child: the job, and then the two tapes as arguments.
const JOB: &str = "HIPTAPE_BENCH_JOB";
const JOBS: [&str; 4] = ["read both", "info", "show", "diff"];
const CALLS_PER_ROUND: u64 = 10;
/// Each time for the shorter tapes is the least of this many.
const RUNS: usize = 5;

fn main() -> Result<()> {
    if let Ok(job) = std::env::var(JOB) {
        let tapes = std::env::args_os().skip(1).map(Tape::open);
        return run_job(&job, &tapes.collect::<std::result::Result<Vec<_>, _>>()?);
    }
    let (current, released) = (
        std::env::current_exe()?,
        first_release::build("bench --no-run -p hiptape-trace --bench reading")?,
    );
    let [short, long] =
        [1_000_000, 10_000_000].map(|calls| [false, true].map(|it| record(calls, it)));
    println!(
        "{:<10}{:>14}{:>14}{:>10}{:>14}{:>12}",
        "",
        "1M calls, ms",
        first_release::COMMIT,
        "speed",
        "10M over 1M",
        "10M, MB"
    );
    for job in JOBS {
        let (mut now, mut then, mut total) = (f64::MAX, f64::MAX, 0.0);
        for _ in 0..RUNS {
            let seconds = measure(&current, job, &short)?.0;
            (now, total) = (now.min(seconds), total + seconds);
            then = then.min(measure(&released, job, &short)?.0);
        }
        // One long run meets as much of the machine's noise as the short ones do on average.
        let (longer, megabytes) = measure(&current, job, &long)?;
        let growth = longer / (total / RUNS as f64);
        let (speed, now, then) = (then / now, now * 1e3, then * 1e3);
        println!("{job:<10}{now:>14.0}{then:>14.0}{speed:>9.1}x{growth:>13.1}x{megabytes:>12.0}");
    }
    Ok(())
}

/// A job's processor seconds, and its peak memory in MB.
fn measure(benchmark: &Path, job: &str, recordings: &[Recording; 2]) -> Result<(f64, f64)> {
    let tapes = recordings.iter().map(|recording| &recording.path);
    let output = Command::new(benchmark).env(JOB, job).args(tapes).output()?;
    let text = String::from_utf8(output.stdout)?;
    let failure = || String::from_utf8_lossy(&output.stderr).into_owned();
    let (seconds, megabytes) = text.trim().split_once(' ').ok_or_else(failure)?;
    Ok((seconds.parse()?, megabytes.parse()?))
}

/// A loop of allocations, launches and events. The second tape has other addresses, and a few
/// inserted calls.
fn record(calls: u64, second: bool) -> Recording {
    let recording = Recording::new();
    let mut caller = recording.thread();
    let shift = u64::from(second) << 20;
    let (buffer, stream, event) = (DEVICE + shift, HANDLE + shift + 64, HANDLE + shift + 128);
    caller.stream(stream);
    caller.call("hipEventCreate", &[OUT], 0, &[event]);
    for round in 0..calls / CALLS_PER_ROUND {
        if second && round % 10_000 == 5000 {
            caller.ok("hipInit", &[0]);
        }
        caller.ok("hipSetDevice", &[0]);
        caller.call("hipGetDevice", &[OUT], 0, &[0]);
        caller.malloc(buffer, 4096);
        caller.ok("hipMemsetAsync", &[buffer, round % 256, 4096, stream]);
        caller.launch(&[&buffer.to_le_bytes(), &(round as u32).to_le_bytes()]);
        caller.ok("hipGetLastError", &[]);
        caller.ok("hipEventRecord", &[event, stream]);
        caller.ok("hipEventQuery", &[event]);
        caller.ok("hipStreamSynchronize", &[stream]);
        caller.ok("hipFree", &[buffer]);
    }
    recording
}

fn run_job(job: &str, tapes: &[Tape]) -> Result<()> {
    match job {
        "info" => _ = black_box(Summary::of(&tapes[0])),
        "show" => {
            let mut out = io::BufWriter::new(std::fs::File::create("/dev/null")?);
            normal::calls(&tapes[0]).try_for_each(|call| writeln!(out, "{call}"))?;
        }
        "diff" => {
            let report = compare(&tapes[0], &tapes[1], &Options::default());
            assert_eq!(report.total, report.compared / (10_000 * CALLS_PER_ROUND), "{report}");
        }
        _ => tapes.iter().for_each(|tape| tape.scan().for_each(|call| _ = black_box(call))),
    }
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    let kibibytes: f64 = peak.trim_end_matches("kB").trim().parse()?;
    println!("{} {}", time.tv_sec as f64 + time.tv_nsec as f64 / 1e9, kibibytes * 1024e-6);
    Ok(())
}
