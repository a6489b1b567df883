//! `hiptape bisect`

mod write_up;

use std::io::{self, Write};

use hiptape::{Candidate, Options, Report, Search};
use hiptape_runtimes::cli::RuntimeOptions;
use hiptape_runtimes::{Catalogue, Runtime, RuntimeSpec};

use self::write_up::WriteUp;
use crate::output::print;
use crate::source::Source;
use crate::{Exit, progress};

const EXAMPLES: &str = "\
Examples:
  hiptape bisect app.tape                                  On the whole catalogue
  hiptape bisect app.tape --runtime 6.4.3 --runtime /opt/rocm --layers
  hiptape bisect app.tape --accept hipEventDestroy:waits=yes
  hiptape bisect mi300.tape --kernels stub";

/// Name the versions at which a tape's behaviour changes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    runtimes: RuntimeOptions,
    /// Also name the library that carries each change: HIP, ROCr or comgr
    #[arg(long)]
    layers: bool,
    /// Replay on every runtime, even where more than 12 would be searched by halving
    #[arg(long)]
    exhaustive: bool,
    /// Take each tape of the recording in turn, with a report for each
    #[arg(long)]
    all: bool,
    /// Count notices as differences
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    write_up: WriteUp,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    args.source.for_each(args.all, args.json, |source| bisect(&args, source))
}

fn bisect(args: &Args, source: &Source) -> anyhow::Result<Exit> {
    let mut options = Options::default();
    options.strict = args.strict;
    let replayer = source.open(options)?;
    args.write_up.check(replayer.tape())?;
    let candidates = candidates(args)?;
    let width = candidates.iter().map(|it| it.name().len()).max().unwrap_or(0);
    let bisection = progress::shown_with_output(|progress, between| {
        // If stdout fails, the conclusion will say so.
        let show =
            |report: &Report| between(&|| _ = io::stdout().write_all(report.row(width).as_bytes()));
        let mut search = Search::default();
        (search.is_exhaustive, search.names_layers) = (args.exhaustive, args.layers);
        search.on_replay = (!args.json).then_some(&show as &dyn Fn(&Report));
        replayer.search(&candidates, search, progress)
    })?;
    if args.json {
        print(&bisection, true)?;
    } else {
        write!(io::stdout(), "{}", bisection.conclusion())?;
    }
    args.write_up.write(&bisection, replayer.tape())?;
    Ok(bisection.verdict.into())
}

/// The runtimes that the arguments name, oldest first. Those of the catalogue are not fetched yet.
fn candidates(args: &Args) -> anyhow::Result<Vec<Candidate<'_>>> {
    let (source, specs) = (&args.source, &args.runtimes.runtimes);
    let is_all = |spec: &RuntimeSpec| *spec == RuntimeSpec::All;
    let mut named = Vec::new();
    for spec in specs {
        if let RuntimeSpec::Release(release) = spec
            && !named.contains(release)
        {
            named.push(*release);
        }
    }
    let implied = match specs.iter().any(is_all) {
        true => Catalogue::get()?.all(),
        false if specs.is_empty() => Catalogue::get()?.defaults(),
        false => Vec::new(),
    };
    let mut all = Vec::new();
    for release in implied.into_iter().filter(|it| !named.contains(it)) {
        let fetch =
            move || Runtime::fetch_or_pass(release)?.map(|it| source.target(it)).transpose();
        all.push((Some(release.place()), Candidate::optional(release.name(), fetch)));
    }
    for release in named {
        let fetch = move || source.target(Runtime::fetch(release)?);
        all.push((Some(release.place()), Candidate::new(release.name(), fetch)));
    }
    let others = specs.iter().filter(|it| !is_all(it) && !matches!(it, RuntimeSpec::Release(_)));
    for runtime in RuntimeSpec::resolve_all(&others.cloned().collect::<Vec<_>>())? {
        let target = source.target(runtime.clone())?;
        all.push((runtime.place(), Candidate::new(runtime.name(), move || Ok(target.clone()))));
    }
    all.sort_by_key(|(place, _)| (place.is_none(), *place));
    Ok(all.into_iter().map(|(_, candidate)| candidate).collect())
}
