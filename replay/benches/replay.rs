//! What a replay costs, against the program that was recorded and against the first release.

#[path = "../../trace/benches/support/first_release.rs"]
mod first_release;

use std::mem::MaybeUninit;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use hiptape_runtimes::{Device, RuntimeSpec};

const RUNTIME: &str = "7.2.4";
/// Each time is the least of this many.
const RUNS: usize = 3;
/// The programs in this folder, each with a number of rounds, and the calls that those come to.
const LOOPS: [(&str, &str, &str); 4] = [
    ("launches", "200", "6,400"),
    ("launches", "2000", "64,000"),
    ("mixed", "10000", "100,000"),
    ("mixed", "100000", "1,000,000"),
];

fn main() -> Result<()> {
    let released = first_release::build("build --release -p hiptape --bin hiptape")?;
    let current = Path::new(env!("CARGO_BIN_EXE_hiptape"));
    let runtime = RUNTIME.parse::<RuntimeSpec>()?.resolve()?;
    let folder = tempfile::tempdir()?;

    let then = first_release::COMMIT;
    println!("loop          calls  program ms  replay ms   ratio  {then} ms   speed");
    for (name, rounds, calls) in LOOPS {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/{name}.hip"));
        let program = hiptape_kernels::program(source, &runtime, Device::SIM.architecture(), &[])?;
        let command = |hiptape: &Path, verb: &str| {
            let mut command = Command::new(hiptape);
            command.args(verb.split(' ')).args(["--runtime", RUNTIME, "--device", "sim"]);
            command.current_dir(&folder);
            command
        };
        // Each release replays a tape of its own.
        for (hiptape, verb) in [(current, "record -o now.tape"), (&released, "record -o then.tape")]
        {
            milliseconds(command(hiptape, verb).arg("--").arg(&program).arg(rounds))?;
        }
        let mut commands = [
            command(current, "run"),
            command(current, "replay now.tape"),
            command(&released, "replay then.tape"),
        ];
        commands[0].arg("--").arg(&program).arg(rounds);
        let mut least = [f64::MAX; 3];
        for _ in 0..RUNS {
            for (least, command) in least.iter_mut().zip(&mut commands) {
                *least = least.min(milliseconds(command)?);
            }
        }
        let [run, now, then] = least;
        let (ratio, speed) = (now / run, then / now);
        println!(
            "{name:<9}{calls:>10}{run:>12.0}{now:>11.0}{ratio:>7.2}x{then:>12.0}{speed:>7.2}x"
        );
    }
    Ok(())
}

/// The processor time of a command that must succeed, with that of all its processes.
fn milliseconds(command: &mut Command) -> Result<f64> {
    let before = of_children();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(of_children() - before)
}

fn of_children() -> f64 {
    let mut usage = MaybeUninit::uninit();
    // SAFETY: the call fills in the structure, and cannot fail for this kind of usage.
    let usage: libc::rusage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let times = [usage.ru_utime, usage.ru_stime];
    times.iter().map(|time| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3).sum()
}
