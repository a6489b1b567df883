//! The commands that `hiptape` and xtask share.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Coverage, Drift, History, report};

/// `--gpu GPU`, for the versions that name none.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct GpuOption {
    /// Take the results from this GPU, such as gfx942: a real one if there are any, else the
    /// simulated one, which `sim-gfx942` names alone
    #[arg(long, value_name = "GPU")]
    pub gpu: Option<String>,
}

impl GpuOption {
    /// The name of a version, with the GPU.
    pub fn qualify(&self, version: &str) -> String {
        let is_open = !version.contains('+') && !version.to_ascii_lowercase().starts_with("cuda");
        match self.gpu.as_ref().filter(|_| is_open) {
            Some(gpu) => format!("{version}+{gpu}"),
            None => version.to_owned(),
        }
    }
}

/// The arguments of `drift`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct DriftOptions {
    /// The first version, such as 6.4.3, or with a GPU, 6.4.3+gfx942
    from: String,
    /// The second version, or `cuda`
    to: String,
    #[command(flatten)]
    gpu: GpuOption,
    /// How to write it [default: by the output's extension, else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

impl DriftOptions {
    /// Compares the two versions, and writes the result where the options say.
    pub fn run(&self, history: &History) -> Result<Drift> {
        let names = [&self.from, &self.to].map(|name| self.gpu.qualify(name));
        let [from, to] = history.find_pair([&names[0], &names[1]])?;
        let drift = Drift::compare(history, &from, &to);
        ensure!(drift.compared > 0, "no case has a result on both {from} and {to}");
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let implied = extension.and_then(|it| clap::ValueEnum::from_str(it, true).ok());
        let text = match self.format.or(self.json.then_some(Format::Json)).or(implied) {
            None | Some(Format::Text) => drift.to_string(),
            Some(Format::Markdown) => drift.markdown().to_string(),
            Some(Format::Json) => serde_json::to_string_pretty(&drift)? + "\n",
        };
        match &self.output {
            Some(path) => write(path, &text)?,
            None => io::stdout().write_all(text.as_bytes())?,
        }
        Ok(drift)
    }
}

/// Writes the drift map of a history to a file.
pub fn write_report(history: &History, path: &Path) -> Result<()> {
    write(path, &report::page(history, Coverage::of(history)?.as_ref())?)
}

/// Writes a file, and makes its folder if need be.
pub fn write(path: &Path, text: &str) -> Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
