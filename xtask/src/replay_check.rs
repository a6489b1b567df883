//! `cargo xtask replay-check`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use hiptape_runtimes::CATALOGUE;
use hiptape_trace::Tape;
use hiptape_trace::diff::{self, Difference};
use hiptape_trace::normal::{Members, Term};
use rayon::prelude::*;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::{suite, workspace};

const EXCEPTIONS: &str = "snapshots/replay-exceptions.toml";

/// Replay each scenario's tapes on every runtime, and expect the differences that its own runs show
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the cases whose name holds this
    #[arg(default_value = "")]
    filter: String,
    /// What `cargo xtask test --runtime all --keep-tapes DIR` left
    #[arg(long, value_name = "DIR")]
    tapes: PathBuf,
    /// Only a fixed sample of one replay in N
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    one_in: u64,
    /// Only replay each tape on its own runtime
    #[arg(long)]
    own: bool,
}

#[derive(PartialEq)]
enum Verdict {
    Agrees,
    Excused,
    Fails,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let exceptions = fs::read_to_string(workspace::root().join(EXCEPTIONS))?;
    let exceptions: BTreeMap<String, String> = toml::from_str(&exceptions).context(EXCEPTIONS)?;
    let hiptape = suite::build_program("hiptape", false)?;
    let mut cases = cases(&args.tapes)?;
    cases.retain(|case, _| case.replace('/', "::").contains(&args.filter.replace('/', "::")));
    ensure!(!cases.is_empty(), "{} holds no tape of such a case", args.tapes.display());
    let mut replays = Vec::new();
    for (case, tapes) in &cases {
        for ((from, tape), (on, rerun)) in
            tapes.iter().flat_map(|a| tapes.iter().map(move |b| (a, b)))
        {
            let name = format!("{case}, from {from} on {on}");
            if xxh3_64(name.as_bytes()).is_multiple_of(args.one_in) && (!args.own || from == on) {
                replays.push((name, tape, on, rerun));
            }
        }
    }
    let verdicts = replays.par_iter().map(|(name, tape, on, rerun)| {
        let problem = check(&hiptape, tape, on, rerun).with_context(|| name.clone())?;
        let Some(problem) = problem else { return Ok(Verdict::Agrees) };
        Ok(match exceptions.iter().find(|(start, _)| name.starts_with(*start)) {
            Some((_, reason)) => {
                println!("excused  {name}: {reason}");
                Verdict::Excused
            }
            None => {
                println!("FAILED   {name}: {problem}");
                Verdict::Fails
            }
        })
    });
    let verdicts = verdicts.collect::<Result<Vec<_>>>()?;
    let [agreed, excused, failed] = [Verdict::Agrees, Verdict::Excused, Verdict::Fails]
        .map(|verdict| verdicts.iter().filter(|it| **it == verdict).count());
    println!("{agreed} replays agree, {excused} are excused in {EXCEPTIONS}, and {failed} fail");
    Ok(ExitCode::from(u8::from(failed > 0 || agreed == 0)))
}

/// Each case's tapes, by the release that they were recorded on.
fn cases(folder: &Path) -> Result<BTreeMap<String, Vec<(String, PathBuf)>>> {
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for version in CATALOGUE.iter().map(|release| release.version.to_string()) {
        let Ok(areas) = fs::read_dir(folder.join(&version)) else { continue };
        for area in areas {
            let area = area?;
            // A probe's runs restart after each crash, so they do not line up from release to release.
            if area.file_name() == "probe" {
                continue;
            }
            for tape in fs::read_dir(area.path())? {
                let tape = tape?.path();
                let case = tape.strip_prefix(folder.join(&version))?.with_extension("");
                cases.entry(case.display().to_string()).or_default().push((version.clone(), tape));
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
    replay.args(["--keep-going", "--json", "--timeout", "10"]);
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
