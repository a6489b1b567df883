//! `cargo xtask dist`

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

use hiptape_runtimes::{Version, glibc_needed_by};

use crate::workspace;

const NAME: &str = concat!("hiptape-", env!("CARGO_PKG_VERSION"), "-x86_64-linux");

/// The glibc that docs/runtimes.md promises is enough: that of RHEL 9 and Ubuntu 22.04.
const GLIBC_FLOOR: Version = Version::new(2, 34, 0);

/// Each shell, and where it looks for completions under an install prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/hiptape"),
    ("fish", "share/fish/vendor_completions.d/hiptape.fish"),
    ("zsh", "share/zsh/site-functions/_hiptape"),
];

/// Make an archive with a `hiptape` that needs no checkout, and print its path
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to put the archive [default: target/dist]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = path::absolute(args.output.unwrap_or(workspace::root().join("target/dist")))?;
    fs::create_dir_all(&output).with_context(|| format!("cannot create {output:?}"))?;
    let staging = tempfile::tempdir_in(&output)?;
    fill(&staging.path().join(NAME))?;

    let file_name = format!("{NAME}.tar.gz");
    let mut tar = Command::new("tar");
    must(tar.args(["--owner=0", "--group=0", "-czf", &file_name, NAME]).current_dir(&staging))?;
    let archive = output.join(&file_name);
    fs::rename(staging.path().join(&file_name), &archive)?;
    println!("{}", archive.display());
    Ok(ExitCode::SUCCESS)
}

fn fill(prefix: &Path) -> anyhow::Result<()> {
    let install = ["install", "--path", "replay", "--locked", "--no-track", "--root"];
    must(workspace::cargo().args(install).arg(prefix))?;
    state_glibc(prefix)?;
    for (shell, file) in COMPLETIONS {
        let file = prefix.join(file);
        fs::create_dir_all(file.parent().unwrap_or(prefix))?;
        let mut hiptape = Command::new(prefix.join("bin/hiptape"));
        must(hiptape.args(["completions", shell]).stdout(File::create(file)?))?;
    }
    let mut copy = Command::new("cp");
    must(
        copy.args(["-R", "README.md", "LICENSE", "docs"])
            .arg(prefix)
            .current_dir(workspace::root()),
    )
}

/// Says in the archive which glibc it needs. That depends on the machine that builds it.
fn state_glibc(prefix: &Path) -> anyhow::Result<()> {
    let needed = glibc_needed_by(&prefix.join("bin/hiptape")).context("hiptape names no glibc")?;
    let statement = format!(
        "This build needs x86-64 Linux with glibc {}.{} or later.",
        needed.major, needed.minor
    );
    if needed > GLIBC_FLOOR {
        eprintln!("warning: {statement} Build it on Debian 12 for RHEL 9 and Ubuntu 22.04.");
    }
    Ok(fs::write(prefix.join("REQUIREMENTS"), statement + "\n")?)
}

fn must(command: &mut Command) -> anyhow::Result<()> {
    ensure!(workspace::succeeds(command)?, "`{}` failed", workspace::command_line(command));
    Ok(())
}
