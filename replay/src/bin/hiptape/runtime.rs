//! `hiptape runtime`

use hiptape_runtimes::{Addition, Catalogue, Runtime, RuntimeSpec};

use crate::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape runtime list
  hiptape runtime fetch 6.4.3 7.2.4
  hiptape runtime add mybuild ~/rocm/install
  ls \"$(hiptape runtime path 6.4.3)/usr/include/hip\"";

const ADD_EXAMPLES: &str = "\
Examples:
  hiptape runtime add mybuild ~/rocm/install
  hiptape runtime add 7.1.1 amd
  hiptape runtime add --no-fetch 7.13.0a20260430 amd
  hiptape runtime add torch torch-2.8.0+rocm6.4-cp312-cp312-manylinux_2_28_x86_64.whl";

/// List, fetch and add the ROCm runtimes that --runtime takes by name
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each runtime, where it comes from, and whether it has been fetched
    List,
    /// Fetch runtimes into the cache, and again if they are damaged there
    Fetch {
        /// Names from the list, or `all`
        #[arg(required = true, value_name = "VERSION")]
        versions: Vec<RuntimeSpec>,
    },
    /// Print a runtime's folder, after fetching it if need be
    Path {
        /// A name from the list, or `system`
        version: RuntimeSpec,
    },
    /// Add a folder, an archive, a wheel, a URL or one of AMD's builds to your own catalogue
    #[command(after_help = ADD_EXAMPLES)]
    Add(Addition),
    /// Take a runtime off your own catalogue, and delete what was fetched for it
    Remove {
        /// The name under which it was added
        name: String,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    match args.action {
        Action::List => list()?,
        Action::Fetch { versions } => fetch(&versions)?,
        Action::Path { version } => println!("{}", version.resolve()?.root().display()),
        Action::Add(addition) => {
            let (release, file) = (addition.add()?, Catalogue::users_file());
            eprintln!("Added {} (ROCm {}) to {}", release.name(), release.place(), file.display());
            if !addition.no_fetch {
                warn_of_missing_libraries(&Runtime::fetch(release)?);
            }
        }
        Action::Remove { name } => Catalogue::remove(&name)?,
    }
    Ok(Exit::Success)
}

fn fetch(specs: &[RuntimeSpec]) -> anyhow::Result<()> {
    for spec in specs {
        let releases = match spec {
            RuntimeSpec::Release(release) => vec![*release],
            RuntimeSpec::All => Catalogue::get()?.all(),
            _ => Vec::new(),
        };
        releases.iter().filter(|it| it.fetched().is_some()).try_for_each(|it| it.mend())?;
    }
    for runtime in RuntimeSpec::resolve_all(specs)? {
        eprintln!("{runtime} is ready");
        warn_of_missing_libraries(&runtime);
    }
    Ok(())
}

fn warn_of_missing_libraries(runtime: &Runtime) {
    if let Some(missing) = missing_libraries(runtime) {
        eprintln!("hiptape: {runtime} {missing}");
    }
}

/// What to install before a runtime loads.
pub(crate) fn missing_libraries(runtime: &Runtime) -> Option<String> {
    let missing = runtime.missing_libraries().join(", ");
    (!missing.is_empty())
        .then(|| format!("needs {}, which this machine lacks", missing.escape_debug()))
}

fn list() -> anyhow::Result<()> {
    let mut rows = vec![["VERSION", "FROM", "FOLDER"].map(str::to_owned)];
    for release in Catalogue::get()?.releases() {
        let state =
            release.fetched().map_or("(not fetched)".to_owned(), |it| it.display().to_string());
        let (name, place) = (release.name(), release.place().to_string());
        let name =
            if name.starts_with(&place) { name.to_owned() } else { format!("{name} ({place})") };
        rows.push([name, release.origin(), state]);
    }
    if let Ok(system) = Runtime::system() {
        rows.push(
            [system.name(), "this machine", &system.root().to_string_lossy()].map(str::to_owned),
        );
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len() + 2).max().unwrap_or(0);
    let (names, origins) = (width(0), width(1));
    for [name, origin, state] in &rows {
        println!("{name:<names$}{origin:<origins$}{state}");
    }
    Ok(())
}
