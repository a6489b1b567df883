//! One fetch: its progress display, its scratch folder and the tools that it runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{AtPath, Error, Result};
use crate::{cache, process};

/// How much of a failed tool's output goes into the message.
const LINES_QUOTED: usize = 12;

pub(super) struct Job {
    /// The folder to fill.
    pub(super) folder: PathBuf,
    /// For downloads and logs. It is removed with the job.
    pub(super) scratch: PathBuf,
    what: String,
    advice: &'static str,
    progress: ProgressBar,
}

impl Job {
    pub(super) fn start(
        what: &str,
        origin: &str,
        folder: &Path,
        advice: &'static str,
    ) -> Result<Self> {
        let scratch = folder.with_added_extension("partial");
        cache::make_empty(&scratch)?;
        eprintln!("Fetching {what} from {origin} into {}", folder.display());
        let style = ProgressStyle::with_template("  {spinner} {msg} ({elapsed})");
        let progress = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        progress.enable_steady_tick(Duration::from_millis(100));
        Ok(Self { folder: folder.to_owned(), scratch, what: what.to_owned(), advice, progress })
    }

    /// Shows what happens now: on the spinner at a terminal, else as a line.
    pub(super) fn step(&self, step: &str) {
        if self.progress.is_hidden() {
            eprintln!("  {step}");
        }
        self.progress.set_message(step.to_owned());
    }

    /// What is being fetched.
    pub(super) fn what(&self) -> &str {
        &self.what
    }

    /// Does work that shows its own progress.
    pub(super) fn without_spinner<T>(&self, work: impl FnOnce() -> T) -> T {
        self.progress.suspend(work)
    }

    /// Runs a tool, whose output is shown only if it fails.
    pub(super) fn run(&self, command: &mut Command) -> Result<()> {
        let path = self.scratch.join("log");
        let log = File::create(&path).at(&path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone().at(&path)?).stderr(log);
        let status = process::run(command, &process::Policy::Batch { time_limit: None })?;
        if status.success() {
            return Ok(());
        }
        let output = fs::read(&path).at(&path)?;
        let output = String::from_utf8_lossy(&output);
        let lines: Vec<_> = output.lines().collect();
        let last = lines[lines.len().saturating_sub(LINES_QUOTED)..].join("\n  ");
        Err(self.failure(format!("{} {status}\n  {last}", command.get_program().display())))
    }

    pub(super) fn failure(&self, cause: String) -> Error {
        Error::Fetch { what: self.what.clone(), cause, advice: self.advice }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
        // The next fetch clears whatever cannot be removed now.
        let _ = fs::remove_dir_all(&self.scratch);
    }
}
