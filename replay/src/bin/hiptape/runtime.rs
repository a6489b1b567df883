//! `hiptape runtime`

use hiptape_runtimes::{CATALOGUE, Runtime, RuntimeSpec};

use crate::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape runtime list
  hiptape runtime fetch all
  ls \"$(hiptape runtime path 6.4.3)/usr/include/hip\"";

/// List and fetch the ROCm releases in the catalogue
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each release, where it comes from, and whether it has been fetched
    List,
    /// Fetch releases into the cache
    Fetch {
        /// Catalogue versions, or `all`
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<RuntimeSpec>,
    },
    /// Print a release's folder, after fetching it if need be
    Path {
        /// A catalogue version, or `system`
        version: RuntimeSpec,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    match args.action {
        Action::List => list(),
        Action::Fetch { versions } => {
            for runtime in RuntimeSpec::resolve_all(&versions)? {
                eprintln!("{runtime} is ready");
            }
        }
        Action::Path { version } => println!("{}", version.resolve()?.root().display()),
    }
    Ok(Exit::Success)
}

fn list() {
    let row = |name: &str, origin: &str, state: &str| println!("{name:<9}{origin:<21}{state}");
    row("VERSION", "FROM", "FOLDER");
    for release in CATALOGUE {
        let folder = release.fetched().map(|folder| folder.display().to_string());
        let state = folder.as_deref().unwrap_or("(not fetched)");
        row(&release.version.to_string(), &release.origin(), state);
    }
    if let Ok(system) = Runtime::system() {
        row(system.name(), "this machine", &system.root().display().to_string());
    }
}
