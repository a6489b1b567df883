//! `cargo xtask replay-check`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use hiptape_drift::{COST_AREA, RuntimeId};
use hiptape_trace::Tape;
use hiptape_trace::diff::{self, Difference};
use hiptape_trace::normal::{Members, Term};
use rayon::prelude::*;
use serde_json::Value;
use twox_hash::XxHash3_64;

use self::exceptions::{Exception, FILE};
use crate::suite::{self, Snapshots};

mod exceptions;

/// Replay each scenario's tapes on every runtime, and expect the differences that its own runs show
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the cases whose name holds this
    #[arg(default_value = "")]
    filter: String,
    /// What `cargo xtask test --runtime all --keep-tapes DIR` left
    #[arg(long, value_name = "DIR")]
    tapes: PathBuf,
    /// Only a sample of one replay in N, which the commit or HIPTAPE_TEST_SALT chooses
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    one_in: u64,
    /// Only replay each tape on its own runtime
    #[arg(long)]
    own: bool,
    #[command(flatten)]
    snapshots: Snapshots,
}

/// One tape on one runtime.
struct Replay<'a> {
    case: &'a str,
    from: &'a str,
    on: &'a str,
    tape: &'a Path,
    /// The tape of the case's own run on that runtime.
    rerun: &'a Path,
}

impl Replay<'_> {
    fn name(&self) -> String {
        format!("{}, from {} on {}", self.case, self.from, self.on)
    }

    fn problem(&self, hiptape: &Path) -> Result<Option<String>> {
        check(hiptape, self.tape, self.on, self.rerun).with_context(|| self.name())
    }

    fn is_covered_by(&self, exception: &Exception) -> bool {
        exception.covers(self.case, self.from, self.on)
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (store, salt) = (args.snapshots.open()?, suite::salt());
    let exceptions = exceptions::read(&store)?;
    let hiptape = suite::build_program("hiptape", false)?;
    let mut cases = cases(&args.tapes)?;
    cases.retain(|case, _| case.contains(&args.filter.replace('/', "::")));
    ensure!(!cases.is_empty(), "{} holds no tape of such a case", args.tapes.display());
    let mut replays = Vec::new();
    for (case, tapes) in &cases {
        for (from, tape) in tapes {
            let reruns = tapes.iter().filter(|(on, _)| !args.own || from == on);
            replays.extend(reruns.map(|(on, rerun)| Replay { case, from, on, tape, rerun }));
        }
    }
    let is_sampled = |replay: &&Replay| {
        XxHash3_64::oneshot(format!("{salt} {}", replay.name()).as_bytes())
            .is_multiple_of(args.one_in)
    };
    let sample: Vec<_> = replays.iter().filter(is_sampled).collect();
    let problems = sample.par_iter().map(|replay| replay.problem(&hiptape));
    let problems = problems.collect::<Result<Vec<_>>>()?;

    let (mut excused, mut failed, mut used) = (0, 0, BTreeSet::new());
    for (replay, problem) in sample.iter().zip(&problems) {
        let Some(problem) = problem else { continue };
        match exceptions.iter().position(|it| replay.is_covered_by(it) && it.expects(problem)) {
            Some(position) => {
                println!("excused  {}: {}", replay.name(), exceptions[position].reason);
                used.insert(position);
                excused += 1;
            }
            None => {
                println!("FAILED   {}: {problem}", replay.name());
                failed += 1;
            }
        }
    }
    let (agreed, mut unused) = (sample.len() - excused - failed, 0);
    for (position, exception) in exceptions.iter().enumerate() {
        if !used.contains(&position) && is_unused(exception, &replays, &hiptape)? {
            println!("UNUSED   {}: no replay shows {:?}", exception.case, exception.finding);
            unused += 1;
        }
    }
    println!("{agreed} replays agree, {excused} are excused in {FILE}, and {failed} fail");
    if args.one_in > 1 {
        println!("{}={salt} repeats this sample", suite::SALT);
    }
    Ok(ExitCode::from(u8::from(failed + unused > 0 || agreed == 0)))
}

/// Whether all the replays that an exception covers are at hand, and none of them needs it. They
/// are tried whether or not the sample has them.
fn is_unused(exception: &Exception, replays: &[Replay], hiptape: &Path) -> Result<bool> {
    let covered: Vec<_> = replays.iter().filter(|replay| replay.is_covered_by(exception)).collect();
    if covered.len() < exception.replays() {
        return Ok(false);
    }
    for replay in covered {
        if replay.problem(hiptape)?.is_some_and(|problem| exception.expects(&problem)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each case's tapes, by the runtime that they were recorded on.
fn cases(folder: &Path) -> Result<BTreeMap<String, Vec<(String, PathBuf)>>> {
    let mut runtimes = BTreeSet::<RuntimeId>::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        runtimes
            .extend(entry?.file_name().to_string_lossy().parse().ok().filter(RuntimeId::is_rocm));
    }
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for version in runtimes.iter().map(RuntimeId::to_string) {
        let Ok(areas) = fs::read_dir(folder.join(&version)) else { continue };
        for area in areas {
            let area = area?;
            // A probe's runs restart after each crash, so they do not line up from release to release.
            // A footprint's tape is of one release's own ABI.
            if ["probe", COST_AREA].iter().any(|name| area.file_name() == *name) {
                continue;
            }
            for tape in fs::read_dir(area.path())? {
                let tape = tape?.path();
                let case = tape.strip_prefix(folder.join(&version))?.with_extension("");
                let case = case.display().to_string().replace('/', "::");
                cases.entry(case).or_default().push((version.clone(), tape));
            }
        }
    }
    Ok(cases)
}

/// Replays `tape` on a runtime, and says how that is not like `rerun`, the case's own run there.
fn check(hiptape: &Path, tape: &Path, runtime: &str, rerun: &Path) -> Result<Option<String>> {
    let options = diff::Options { keep: usize::MAX, ..Default::default() };
    let differences = diff::compare(&Tape::open(tape)?, &Tape::open(rerun)?, &options).differences;
    let index = |it: &Difference| it.left.iter().chain(&it.right).map(|call| call.index).next();
    // Once the program asks for something else, its run says nothing about the replay.
    let parting = differences.iter().filter(|it| !is_answer(it)).filter_map(index).min();
    let is_before_parting = |call: &u64| parting.is_none_or(|parting| *call < parting);
    let expected: BTreeSet<_> =
        differences.iter().filter_map(index).filter(is_before_parting).collect();
    let end = parting.unwrap_or(Tape::open(tape)?.calls().count() as u64);
    let Some(last) = end.checked_sub(1) else { return Ok(None) };

    let mut replay = Command::new(hiptape);
    replay.arg("replay").arg(tape).args(["--device", "sim", "--runtime", runtime]);
    // The case's own run is the control here, and it shows no leaks or waits.
    replay.args(["--no-control", "--keep-going", "--json", "--timeout", "10"]);
    // A replay that is stopped skips the exit handlers, as a case does.
    replay.arg(format!("--stop-at={last}"));
    let output = replay.output()?;
    let Ok(report) = serde_json::from_slice::<Value>(&output.stdout) else {
        return Ok(Some(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    };
    if let Some(gap) = report["unsupported"].get(0) {
        return Ok(Some(format!("unsupported: {gap}")));
    }
    let findings = report["findings"].as_array().context("the report has no findings")?;
    let found: BTreeSet<_> =
        findings.iter().filter_map(|finding| finding["call"].as_u64()).collect();
    Ok(found.symmetric_difference(&expected).next().map(|&call| {
        match findings.iter().find(|finding| finding["call"] == call) {
            Some(finding) => format!("only the replay has {finding}"),
            None => format!("the replay misses the difference at call {call}"),
        }
    }))
}

/// Whether the runtimes were asked the same, and answered differently.
fn is_answer(difference: &Difference) -> bool {
    let Difference { left: Some(left), right: Some(right), field: Some(field), .. } = difference
    else {
        return false;
    };
    let name = field.path.split(['.', '[']).next().unwrap_or_default();
    let is_asked_the_same = member(&left.args, name) == member(&right.args, name);
    let is_output = member(&left.outputs, name).or(member(&right.outputs, name)).is_some();
    matches!(name, "result" | "read_back") || (is_output && is_asked_the_same)
}

fn member<'a>(members: &'a Members, name: &str) -> Option<&'a Term> {
    members.iter().find(|(other, _)| **other == *name).map(|(_, term)| term)
}
