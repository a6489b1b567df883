//! What the commands around the scenario suite share.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use hiptape_drift::Store;
use serde_json::{Deserializer, Value};

use crate::workspace;

/// `--snapshots DIR`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Snapshots {
    /// The snapshot folder [default: the checkout's]
    #[arg(long, value_name = "DIR", env = "HIPTAPE_SNAPSHOTS")]
    snapshots: Option<PathBuf>,
}

impl Snapshots {
    pub(crate) fn open(&self) -> Result<Store> {
        Store::open(self.snapshots.clone().unwrap_or_else(|| workspace::root().join("snapshots")))
    }
}

/// The variable that chooses the samples of the suite and of its replays.
pub(crate) const SALT: &str = "HIPTAPE_TEST_SALT";

/// The salt that the user has set, else the commit, so that each commit checks another sample.
/// Outside a git checkout it is empty.
pub(crate) fn salt() -> String {
    std::env::var(SALT).unwrap_or_else(|_| {
        let head =
            Command::new("git").args(["rev-parse", "HEAD"]).current_dir(workspace::root()).output();
        head.map(|head| String::from_utf8_lossy(&head.stdout).trim().to_owned()).unwrap_or_default()
    })
}

/// Builds one of the workspace's programs, and gives its path.
pub(crate) fn build_program(name: &str, release: bool) -> Result<PathBuf> {
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--message-format=json-render-diagnostics", "--workspace", "--bin", name]);
    // With the suite and any test in the build, dependencies get the features and the profile that
    // `cargo test` and `cargo bench` give them, and nothing is compiled twice.
    cargo.args(["--bin", "hiptape-suite", "--test", "model"]);
    let output = cargo.args(release.then_some("--release")).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{name} does not build");
    let messages = Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let mut named = messages.filter(|message| message["target"]["name"] == name);
    let program = named.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    program.with_context(|| format!("cargo built no {name}"))
}
