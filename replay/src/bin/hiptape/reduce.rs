//! `hiptape reduce`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use hiptape::Options;
use hiptape_runtimes::RuntimeSpec;

use crate::output::{check_new_tape, print};
use crate::source::Source;
use crate::{Exit, progress};

const EXAMPLES: &str = "\
Examples:
  hiptape reduce app.tape --runtime 6.4.3 --runtime 7.2.4 -o small.tape
  hiptape reduce app.tape --runtime 6.1.0 --runtime 6.3.3 --call 5120 -o small.tape

It exits with 1 once it has written a tape that shows a difference, and with 0 if there is none.";

/// Cut a tape down to the fewest calls that show a difference between two runtimes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    /// A catalogue version, a ROCm folder, `system` or `cuda`; give two
    #[arg(long = "runtime", value_name = "R", required = true)]
    runtimes: Vec<RuntimeSpec>,
    /// The smaller tape
    #[arg(short, long, value_name = "TAPE")]
    output: PathBuf,
    /// Keep the difference at the call with this index [default: the first difference]
    #[arg(long, value_name = "N")]
    call: Option<u64>,
    /// Settle for the smallest tape so far after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    time_limit: u64,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let [first, second] = args.runtimes.as_slice() else { bail!("give --runtime exactly twice") };
    let replayer = args.source.open(Options::default())?;
    check_new_tape(replayer.tape().path(), &args.output)?;
    let targets = [args.source.target(first.resolve()?)?, args.source.target(second.resolve()?)?];
    let time_limit = Duration::from_secs(args.time_limit);
    let reduction = progress::shown(|progress| {
        replayer.reduce(&targets, args.call, time_limit, &args.output, progress)
    })?;
    let Some(reduction) = reduction else {
        let [first, second] = targets.map(|target| target.runtime);
        let place = args.call.map(|call| format!(" at call {call}")).unwrap_or_default();
        eprintln!("hiptape: {first} and {second} show no steady difference{place}; wrote nothing");
        if args.json {
            println!("null");
        }
        return Ok(Exit::Success);
    };
    print(&reduction, args.json)?;
    eprintln!("hiptape: wrote {}, as {} runs it", args.output.display(), reduction.recorded_on);
    Ok(Exit::Different)
}
