//! A whole run: chooses the cases and the targets, hands them to libtest-mimic, and sums up.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use hiptape_api::model::{self, Abi};
use hiptape_drift::{Results, RuntimeId, Store};
use hiptape_runtimes::{Error as LaunchError, Runtime};
use libtest_mimic::Completion;
use tempfile::TempDir;

use super::ledger::Ledger;
use super::options::{Options, in_ci, in_nextest, prebuilt_kernels};
use super::slots::Slots;
use super::summary::{self, Row, State};
use super::target::{Standing, Target};
use super::trial::Trial;
use super::verdict::Expectation;
use super::{DIFFERENT, TROUBLE, stale};
use crate::case::{Area, Case, Declaration};

/// How many sleeping cases may run beside each busy one.
const SLEEPERS_PER_SLOT: usize = 2;

/// libtest-mimic wants tests that borrow nothing. What they share is needed until the process ends.
fn share<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub(super) fn run(areas: &[Declaration], options: Options) -> Result<ExitCode> {
    ensure!(
        !(options.accept && in_ci()),
        "--accept writes snapshots, which a run under CI must not"
    );
    let options = share(options);
    let cases = share(areas.iter().flat_map(Area::collect).collect::<Vec<_>>());
    let ids = validate(cases)?;
    let store = Store::open(&options.snapshots)?;
    let ledger = share(Ledger::new(store.clone()));
    let scratch = TempDir::with_prefix("hiptape-suite-")?;
    let processors = thread::available_parallelism().map_or(1, usize::from);
    let busy = options.libtest.test_threads.unwrap_or(processors).max(1);
    let slots = share(Slots::new(busy));
    let (sender, rows) = mpsc::channel();

    let mut tests = Vec::new();
    let mut sleepers = Vec::new();
    for (name, trial) in plan(cases, &store, options, ledger, &scratch)? {
        let Expectation { case, target, .. } = trial.expected;
        let sleeps = !case.traits.sleep.is_zero();
        // A test that is flagged as ignored cannot give its reason, so only lists use the flag.
        let libtest = &options.libtest;
        let ignored = (libtest.list || libtest.ignored) && trial.is_expected_absent();
        let (runtime, id) = (target.label.clone(), case.id());
        let test = test(name, runtime, id, sender.clone(), move || {
            let _slot = (!sleeps).then(|| slots.take());
            let start = Instant::now();
            (
                options.undefined.map_or_else(|| trial.run(), |runs| trial.rerun_undefined(runs)),
                start,
            )
        });
        if sleeps { &mut sleepers } else { &mut tests }.push(test.with_ignored_flag(ignored));
    }
    tests.push(test(stale::NAME.into(), String::new(), stale::NAME.into(), sender, move || {
        let start = Instant::now();
        let state = match stale::check(&store, &ids, options.accept) {
            Ok(()) => State::Passed,
            Err(error) => State::Failed(format!("{error:#}")),
        };
        (Ok((state, Vec::new())), start)
    }));

    let mut libtest = options.libtest.clone();
    let beside = if libtest.test_threads == Some(1) { 0 } else { busy * SLEEPERS_PER_SLOT };
    libtest.test_threads = Some(busy + sleepers.len().min(beside));
    sleepers.append(&mut tests);
    let conclusion = libtest_mimic::run(&libtest, sleepers);
    ledger.flush()?;
    if libtest.list {
        return Ok(ExitCode::SUCCESS);
    }
    conclude(rows.try_iter().collect(), conclusion.has_failed(), options)
}

fn conclude(mut rows: Vec<Row>, has_failed: bool, options: &Options) -> Result<ExitCode> {
    ensure!(
        !(options.require_match && rows.is_empty() && !has_failed),
        "no case matches the filter"
    );
    rows.sort_by(|a, b| (&a.runtime, &a.test).cmp(&(&b.runtime, &b.test)));
    summary::print(&rows);
    options.sample().iter().for_each(|sample| println!("{sample}"));
    if let Some(path) = &options.junit {
        summary::write_junit(&rows, path)?;
    }
    let any = |test: fn(&State) -> bool| rows.iter().any(|row| test(&row.state));
    Ok(if any(|state| matches!(state, State::Failed(_))) {
        ExitCode::from(DIFFERENT)
    } else if has_failed || any(|state| matches!(state, State::Lost(_))) {
        ExitCode::from(TROUBLE)
    } else {
        ExitCode::SUCCESS
    })
}

/// The ids of the cases, if all are declared properly.
fn validate(cases: &[Case]) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for case in cases {
        let id = case.id();
        let is_plain = case.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_plain, "{id}: a case's name has only letters, digits and underscores");
        for function in case.traits.functions.iter().chain(&case.traits.about) {
            let known = model::function(Abi::LATEST, function).is_some();
            ensure!(known, "{id}: {function} is not a HIP function");
        }
        ensure!(ids.insert(id), "there are two cases named {}", case.id());
    }
    Ok(ids)
}

/// The trials that the filter leaves, with the names of their tests.
fn plan(
    cases: &'static [Case],
    store: &Store,
    options: &'static Options,
    ledger: &'static Ledger,
    scratch: &TempDir,
) -> Result<Vec<(String, Trial<'static>)>> {
    let mut filter = options.libtest.clone();
    filter.ignored = false;
    let is_wanted =
        |name: &str| !filter.is_filtered_out(&libtest_mimic::Trial::test(name, || Ok(())));
    // A filter that is meant for another package's tests should not fetch a runtime.
    if options.runtimes.runtimes.is_empty() && !cases.iter().any(|case| is_wanted(&case.id())) {
        return Ok(Vec::new());
    }

    let mut runtimes = options.resolve_runtimes()?;
    let several = runtimes.len() > 1;
    // nextest starts us once for each test, which should not start every runtime.
    let label = filter.filter.as_deref().and_then(|name| Some(name.rsplit_once('@')?.1));
    // A folder's label is its version, so there a label does not tell which runtime is meant.
    if runtimes.iter().all(|it| it.name().parse::<RuntimeId>().is_ok())
        && let Some(named) = runtimes.iter().find(|runtime| Some(runtime.name()) == label)
    {
        runtimes = vec![named.clone()];
    }
    let targets = share(targets(runtimes, options)?);
    let mut areas = BTreeMap::<&str, BTreeMap<String, Results>>::new();
    let prebuilt = prebuilt_kernels();
    let mut trials = Vec::new();
    for case in cases.iter().filter(|case| options.samples(&case.id())) {
        for target in targets {
            let name = if several { format!("{}@{}", case.id(), target.label) } else { case.id() };
            if !is_wanted(&name) {
                continue;
            }
            if !areas.contains_key(case.area) {
                areas.insert(case.area, store.accepted(case.area)?);
            }
            let (area, setup) = (&areas[case.area], &target.setup);
            let results = area.get(&case.name).cloned().unwrap_or_default();
            // Not every catalogue release is kept on every simulated GPU.
            let is_kept =
                target.is_always_kept() || area.values().any(|it| it.status(setup).is_some());
            let checks_manifest = in_ci() && target.standing == Standing::Declared && is_kept;
            let expected = Expectation { case, target, results, checks_manifest };
            let kernels = target.kernels(prebuilt.as_deref(), scratch.path())?;
            let trial = Trial { expected, kernels, options, ledger };
            if options.undefined.is_none() || !trial.undefined_parts().is_empty() {
                trials.push((name, trial));
            }
        }
    }
    Ok(trials)
}

fn targets(runtimes: Vec<Runtime>, options: &Options) -> Result<Vec<Target>> {
    let mut targets: Vec<Target> = Vec::new();
    for runtime in runtimes {
        let mut target = Target::probe(runtime, options)?;
        let twins = targets.iter().filter(|other| other.setup == target.setup).count();
        if twins > 0 {
            // Only one runtime can speak for a release.
            target.label += &format!("-{}", twins + 1);
            target.standing = Standing::ReadOnly;
        }
        if !options.libtest.list && !in_nextest() {
            let (runtime, gpu) = (target.starter.runtime.name(), &target.starter.gpu);
            let writes = match target.standing {
                Standing::ReadOnly => "; it writes no snapshots",
                _ => "",
            };
            eprintln!("{runtime} on {gpu} is {}{writes}", target.setup.file_key());
        }
        targets.push(target);
    }
    Ok(targets)
}

/// A test that reports its row to `rows`. `body` gives its outcome, and when the work began.
fn test(
    name: String,
    runtime: String,
    id: String,
    rows: Sender<Row>,
    body: impl FnOnce() -> (Result<(State, Vec<String>)>, Instant) + Send + 'static,
) -> libtest_mimic::Trial {
    libtest_mimic::Trial::ignorable_test(name, move || {
        let (outcome, start) = body();
        let (state, notices) = outcome.unwrap_or_else(|error| {
            if let Some(LaunchError::Interrupted(signal)) = error.downcast_ref() {
                std::process::exit(128 + signal);
            }
            (State::Broken(format!("{error:#}")), Vec::new())
        });
        rows.send(Row { runtime, test: id, time: start.elapsed(), state: state.clone(), notices })?;
        match state {
            State::Passed | State::Accepted => Ok(Completion::Completed),
            State::Absent(absence) | State::Lost(absence) => Ok(Completion::ignored_with(absence)),
            State::Failed(report) | State::Broken(report) => Err(report.into()),
        }
    })
}
