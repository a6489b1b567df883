//! Builds the first release from git, for a benchmark to run beside the current code.

use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) const COMMIT: &str = "fec3d0d";

/// Runs a cargo command that builds one program of that release, and returns the program's path.
pub(crate) fn build(command: &str) -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    std::fs::create_dir_all(&folder)?;
    let mut git = Command::new("git");
    git.args(["-C", concat!(env!("CARGO_MANIFEST_DIR"), "/.."), "archive", COMMIT]);
    let mut git = git.stdout(Stdio::piped()).spawn()?;
    let archive = git.stdout.take().ok_or_else(|| Error::other("git has no output"))?;
    let unpacked = Command::new("tar").arg("-xC").arg(&folder).stdin(archive).status()?;
    if !git.wait()?.success() || !unpacked.success() {
        return Err(Error::other(format!("this needs a clone whose history has {COMMIT}")));
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(command.split(' ')).current_dir(&folder).stderr(Stdio::inherit());
    cargo.args(["--locked", "--target-dir", "target", "--message-format", "json"]);
    let messages = cargo.output()?.stdout;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>();
    let program =
        messages.flatten().filter_map(|it| Some(it["executable"].as_str()?.into())).last();
    program.ok_or_else(|| Error::other("the first release did not build"))
}
