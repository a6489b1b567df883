//! `cargo xtask bundle`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use hiptape_drift::Store;

use crate::suite::Snapshots;
use crate::workspace;

const LIMIT: u64 = 40_000_000;
/// The GPUs that a bundle always has kernels for, unless it is told otherwise.
const ARCHITECTURES: [&str; 13] = [
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1150",
    "gfx1151", "gfx1200", "gfx1201", "nvptx",
];
/// Those that are newer than clang 19, and need a compiler from `HIPTAPE_CLANG`.
const NEWER_ARCHITECTURES: [&str; 3] = ["gfx950", "gfx1153", "gfx1250"];
/// Tells a person what the folder is, and a later `bundle` that it may be replaced.
const README: (&str, &str) = ("BUNDLE.txt", include_str!("bundle.txt"));

/// Make a folder that runs the suite on an AMD or NVIDIA machine with no cargo and no network
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to make [default: target/bundle]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// What to build the kernels for [default: NVIDIA, and each common AMD GPU that the compiler knows]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    arch: Vec<String>,
    /// Take unoptimised programs, which build sooner. They may pass 40 MB, and `impact` needs the checkout
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    snapshots: Snapshots,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let folder = args.output.clone().unwrap_or_else(|| workspace::root().join("target/bundle"));
    let parent = folder.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
    ensure_replaceable(&folder)?;

    let staging = tempfile::TempDir::with_prefix_in(".bundle-", parent)?;
    let draft = staging.path().join("new");
    fill(&draft, &args)?;
    let size = size_of_tree(&draft)?;
    let megabytes = size as f64 / 1e6;
    ensure!(
        size < LIMIT || args.debug,
        "the bundle takes {megabytes:.1} MB, and must stay under {}",
        LIMIT / 1_000_000
    );
    if folder.exists() {
        fs::rename(&folder, staging.path().join("old"))?;
    }
    fs::rename(&draft, &folder)?;
    eprintln!("the bundle takes {megabytes:.1} MB; {} says how to use it", README.0);
    println!("{}", folder.display());
    Ok(ExitCode::SUCCESS)
}

fn ensure_replaceable(folder: &Path) -> Result<()> {
    if !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        return Ok(());
    }
    ensure!(folder.join(README.0).exists(), "{} exists and is not a bundle", folder.display());
    ensure!(
        !Store::open(folder.join("snapshots"))?.has_news()?,
        "{0} holds results: take them in with `cargo xtask review --from {0}`, then remove it",
        folder.display()
    );
    Ok(())
}

fn fill(folder: &Path, args: &Args) -> Result<()> {
    let (from, to) = (args.snapshots.open()?, folder.join("snapshots"));
    fs::create_dir_all(&to)?;
    fs::write(folder.join(README.0), README.1)?;
    from.export(&Store::open(to)?)?;
    write_kernels(&folder.join("kernels"), &args.arch)?;
    for (built, name) in [("hiptape-suite", "run"), ("hiptape", "hiptape")] {
        let program = crate::suite::build_program(built, !args.debug)?;
        let mut strip = Command::new("strip");
        let status =
            strip.arg("-o").arg(folder.join(name)).arg(&program).stdin(Stdio::null()).status();
        ensure!(
            status.context("cannot start strip")?.success(),
            "cannot strip {}",
            program.display()
        );
    }
    Ok(())
}

fn write_kernels(folder: &Path, named: &[String]) -> Result<()> {
    let write = |name: &str| hiptape_kernels::write_bundles(name, &folder.join(name));
    if !named.is_empty() {
        return Ok(named.iter().try_for_each(|name| write(name))?);
    }
    ARCHITECTURES.into_iter().try_for_each(write)?;
    for name in NEWER_ARCHITECTURES.into_iter().filter(|name| write(name).is_err()) {
        if folder.join(name).exists() {
            fs::remove_dir_all(folder.join(name))?;
        }
        eprintln!("the compiler cannot build for {name}; HIPTAPE_CLANG can name a newer one");
    }
    Ok(())
}

fn size_of_tree(path: &Path) -> Result<u64> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}
