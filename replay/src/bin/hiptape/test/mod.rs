//! `hiptape test`

mod judge;
mod observe;
mod review;
mod summary;
mod text;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hiptape_drift::Store;
use hiptape_runtimes::cli::{DeviceOptions, GpuOptions, RuntimeOptions};
use hiptape_runtimes::{Runtime, SimArch};
use twox_hash::XxHash3_64;

use self::judge::Case;
use self::observe::{Observer, RunOptions};
use self::summary::Summary;
use crate::exit::Exit;
use crate::output::print;

/// A name that is made from a command is cut to this many bytes.
const MAX_NAME: usize = 64;

const EXAMPLES: &str = "\
Examples:
  hiptape test --runtime 6.4.3 --accept -- ./app          Make the first snapshot
  hiptape test --runtime 6.4.3 --runtime 7.2.4 -- ./app   Hold the program to it
  hiptape test --review                                   Read what differed, and decide
  hiptape test --runtime all --sim-arch gfx942 --sim-arch gfx1100 --junit out.xml -- ./app";

/// Hold a program's HIP calls and their results to snapshots, on any runtimes and GPUs
///
/// It exits with 0 if every run matches, with 1 if one differs or has no snapshot, and otherwise
/// with 2 if it could not tell for some run.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The snapshot folder, to be kept under version control
    #[arg(long, value_name = "DIR", default_value = "hiptape-snapshots")]
    snapshots: PathBuf,
    /// The name of the test [default: made from the command]
    #[arg(long, value_parser = checked_name)]
    name: Option<String>,
    #[command(flatten)]
    runtimes: RuntimeOptions,
    #[command(flatten)]
    device: DeviceOptions,
    /// Which GPU to simulate; may be repeated [default: one that suits the device code]
    #[arg(long, value_name = "ARCH", value_enum, ignore_case = true, value_delimiter = ',')]
    #[arg(env = "HIPTAPE_SIM_ARCH")]
    sim_arch: Vec<SimArch>,
    #[command(flatten)]
    run: RunOptions,
    /// Take what differs into the snapshots
    #[arg(long)]
    accept: bool,
    /// Run nothing: show what earlier runs left for a review, and on a terminal ask about each
    #[arg(long, conflicts_with_all = ["command", "junit", "json"])]
    review: bool,
    /// With --review, drop what waits
    #[arg(long, requires = "review", conflicts_with_all = ["accept", "command"])]
    reject: bool,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// The program and its arguments
    #[arg(required_unless_present = "review", trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    if args.review {
        let decision = (args.accept || args.reject).then_some(args.accept);
        return review::run(&store(&args.snapshots)?, args.name.as_deref(), decision);
    }
    let runtimes = match args.runtimes.runtimes.is_empty() {
        true => vec![Runtime::preferred_for(args.command[0].as_ref())?],
        false => args.runtimes.resolve()?,
    };
    fs::create_dir_all(&args.snapshots)
        .with_context(|| format!("cannot create {}", args.snapshots.display()))?;
    let name = args.name.clone().unwrap_or_else(|| default_name(&args.command));
    let mut case = Case::open(store(&args.snapshots)?, &name, args.accept)?;

    let mut summary = Summary::new(&name);
    let architectures = args.sim_arch.iter().copied().map(Some);
    for architecture in architectures.chain(args.sim_arch.is_empty().then_some(None)) {
        let mut gpu = GpuOptions::default();
        (gpu.device, gpu.sim_arch) = (args.device.clone(), architecture);
        let mut observer = Observer::new(&name, &args.command, &args.run, gpu, &runtimes)?;
        for runtime in observer.runtimes() {
            let row = case.judge(&mut observer, runtime)?;
            if !args.json {
                print!("{row}");
            }
            summary.push(row);
        }
    }
    print(&summary, args.json)?;
    if let Some(path) = &args.junit {
        hiptape_drift::cli::write(path, &summary.junit()?)?;
    }
    Ok(summary.verdict.into())
}

fn store(folder: &Path) -> Result<Store> {
    Ok(Store::open(folder)?.with_source("hiptape test"))
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

fn checked_name(name: &str) -> Result<String> {
    ensure!(
        !name.is_empty() && name.len() <= 2 * MAX_NAME && name.chars().all(is_plain),
        "a name has up to {} letters, digits and `._-`",
        2 * MAX_NAME
    );
    Ok(name.to_owned())
}

/// The words of a command, without the folders in them, which differ from machine to machine.
fn default_name(command: &[OsString]) -> String {
    let words = command.iter().map(|word| Path::new(word).file_name().unwrap_or(word));
    let whole = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let pieces = whole.split(|c| !is_plain(c)).map(|piece| piece.trim_start_matches(['-', '.']));
    let name = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("-");
    // Where more than the dashes of options is lost, a hash keeps two commands apart.
    let is_negative = |word: &str| word.starts_with('-') && word.parse::<f64>().is_ok();
    let is_faithful = whole.chars().all(|c| is_plain(c) || " =".contains(c))
        && !whole.split([' ', '=']).any(is_negative);
    match is_faithful && (1..=MAX_NAME).contains(&name.len()) {
        true => name,
        false => format!("{name:.MAX_NAME$}-{:08x}", XxHash3_64::oneshot(whole.as_bytes()) as u32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(command: &str) -> String {
        default_name(&Vec::from_iter(command.split(' ').map(OsString::from)))
    }

    #[test]
    fn a_name_tells_commands_apart_and_not_their_folders() {
        assert_eq!(name("./build/app"), "app");
        assert_eq!(
            name("/usr/bin/python3 /home/me/train.py --steps=3"),
            "python3-train.py-steps-3"
        );
        let long = "x".repeat(100);
        for (a, b) in [("app 1", "app -1"), ("app é", "app ü"), (&long, &format!("{long}y"))] {
            assert_ne!(name(a), name(b));
            assert!(checked_name(&name(b)).is_ok(), "{}", name(b));
        }
    }
}
