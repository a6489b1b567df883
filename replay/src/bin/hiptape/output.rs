//! Where a verb's results go.

use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use hiptape_trace::write_json_line;

/// Prints a result as text or as JSON.
pub(crate) fn print(result: &(impl Display + serde::Serialize), json: bool) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(if json { write_json_line(out, result) } else { write!(out, "{result}") }?)
}

/// What names the file at `path`, if there is one, however it is reached.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Refuses an output that would replace the tape that is read, or whose folder is missing.
pub(crate) fn check_output(tape: &Path, output: &Path) -> Result<()> {
    ensure!(identity(output) != identity(tape), "{} is the tape that is read", output.display());
    let has_folder = path::absolute(output)?.parent().is_some_and(Path::is_dir);
    ensure!(has_folder, "the folder of {} does not exist", output.display());
    ensure!(!output.is_dir(), "{} is a folder", output.display());
    Ok(())
}

/// Also refuses, before any long work, a place that cannot take a tape.
pub(crate) fn check_new_tape(tape: &Path, output: &Path) -> Result<()> {
    check_output(tape, output)?;
    ensure!(output.is_file() || !output.exists(), "{} is not a regular file", output.display());
    tempfile::tempfile_in(path::absolute(output)?.with_file_name(""))
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(())
}
