//! Which of the known changes a program is likely to meet, judged by the calls on its tape.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hiptape_trace::printable;
use serde::Serialize;

use crate::render::count;
use crate::trigger::{self, Assessment};
use crate::{Category, Change, Column, Drift, History, Likelihood, Setup, Usage, Warning};
use crate::{symbols, text};

/// The label of the section in which a probe makes its sound call.
const VALID: &str = "valid";

/// A change in a function that the program calls.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How likely the program is to meet it.
    pub likelihood: Likelihood,
    /// How often the program calls the function.
    pub calls: u64,
    /// The change.
    #[serde(flatten)]
    pub change: Change,
}

/// What an upgrade is known to change for a program.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Impact {
    /// The version numbers of `first`.
    #[serde(skip)]
    pub from: Column,
    /// The version numbers of `second`.
    #[serde(skip)]
    pub to: Column,
    /// The first runtime, and its GPU.
    #[serde(rename = "from")]
    pub first: Setup,
    /// The second runtime, and its GPU.
    #[serde(rename = "to")]
    pub second: Setup,
    /// The functions that it calls and the second version does not export.
    pub missing: Vec<String>,
    /// The symbols that it calls and that have changed their meaning.
    pub warnings: Vec<Warning>,
    /// The changes, those of the footprint among them, the likeliest first.
    pub findings: Vec<Finding>,
    /// The changes in cost and in the members of properties structs, which are no failures.
    pub notices: Vec<Finding>,
    /// The functions that it calls and no case shows on both versions. Nothing is known of them.
    pub unknown: Vec<String>,
}

impl Impact {
    /// Picks and ranks the changes between two releases on the reference GPU.
    pub fn assess(history: &History, usage: &Usage, from: Column, to: Column) -> Impact {
        Impact::compare(history, usage, &from.into(), &to.into())
    }

    /// Picks and ranks the changes between two runtimes, each on any GPU.
    pub fn compare(history: &History, usage: &Usage, from: &Setup, to: &Setup) -> Impact {
        let is_recorded_on = |setup: &Setup| usage.recorded_on == Some(setup.column());
        let sides = match [from, to].map(is_recorded_on) {
            [false, false] => [true, true],
            sides => sides,
        };
        let valid: BTreeMap<_, _> = (history.sections(from).filter(|(_, it)| it.label == VALID))
            .filter_map(|(_, it)| Some((text::Call::parse(it.lines[0])?.function, it.lines[0])))
            .collect();
        let Drift { changes, footprint, notices, .. } = Drift::compare(history, from, to);
        let mut ranked: Vec<_> = (changes.into_iter().chain(footprint).chain(notices))
            .filter_map(|change| {
                let valid = valid.get(text::spelling(&change.function)).copied();
                let Assessment { likelihood, unshared, calls } =
                    trigger::assess(usage, &change, sides, valid)?;
                Some((unshared, Finding { likelihood, calls, change }))
            })
            .collect();
        ranked.sort_by_key(|(unshared, it)| (it.likelihood, *unshared, it.change.category));
        let (notices, findings) = (ranked.into_iter().map(|(_, finding)| finding))
            .partition(|finding| finding.change.category == Category::Notice);

        let exports = [from, to].map(|setup| history.exports(setup));
        // What neither exports comes from another library, such as hiprtc, or from another version.
        let is_missing = |name: &&String| {
            let [was, is] =
                exports.each_ref().map(|all| Some(all.as_ref()?.contains(name.as_str())));
            is == Some(false) && was != Some(false)
        };
        let (before, after) = (history.functions(from), history.functions(to));
        let present = || usage.symbols().filter(|name| !is_missing(name));
        let unknown: BTreeSet<_> = (present().map(|name| text::spelling(name)))
            .filter(|name| !before.contains(name) || !after.contains(name))
            .collect();
        let warnings =
            present().flat_map(|name| symbols::warnings(name, from.column(), to.column()));
        Impact {
            from: from.column(),
            to: to.column(),
            first: from.clone(),
            second: to.clone(),
            missing: usage.symbols().filter(is_missing).cloned().collect(),
            warnings: warnings.collect(),
            findings,
            notices,
            unknown: unknown.into_iter().map(str::to_owned).collect(),
        }
    }

    /// Whether nothing is known to differ in the functions that the program calls.
    pub fn is_empty(&self) -> bool {
        self.missing.is_empty()
            && self.findings.is_empty()
            && !self.warnings.iter().any(|warning| warning.changes)
    }

    /// The report as text. Unless it is `full`, like changes stand once, and unlikely ones and
    /// notices without their calls.
    pub fn text(&self, full: bool) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write_list(f, &format!("Not exported by {}", self.second), &self.missing)?;
            let warnings = self.warnings.iter().map(|it| format!("{}: {}", it.symbol, it.message));
            write_list(f, "Symbols whose meaning changed", &Vec::from_iter(warnings))?;
            for group in self.findings.chunk_by(|a, b| a.likelihood == b.likelihood) {
                let likelihood = group[0].likelihood;
                writeln!(f, "{likelihood:?}")?;
                write_findings(f, group, full, full || likelihood != Likelihood::Unlikely)?;
            }
            if !self.notices.is_empty() {
                writeln!(f, "Notices")?;
                write_findings(f, &self.notices, full, full)?;
            }
            write_list(f, "No case shows these on both versions", &self.unknown)?;
            let changes = count(self.findings.len(), "known change");
            let Impact { first, second, .. } = self;
            writeln!(f, "From {first} to {second}: {changes} in functions that this program calls.")
        })
    }
}

fn write_list(f: &mut fmt::Formatter, title: &str, items: &[String]) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(f, "{title}")?;
    items.iter().try_for_each(|item| writeln!(f, "  {}", printable(item)))?;
    writeln!(f)
}

fn write_findings(
    f: &mut fmt::Formatter,
    findings: &[Finding],
    full: bool,
    with_calls: bool,
) -> fmt::Result {
    for alike in findings.chunk_by(|a, b| !full && a.change.is_like(&b.change)) {
        let Finding { calls, change, .. } = &alike[0];
        let calls = count(*calls as usize, "call");
        writeln!(f, "  {} ({calls}): {}", printable(&change.function), change.headline())?;
        let more = match alike.len() - 1 {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        writeln!(f, "    in {}{more}", printable(&change.place()))?;
        if with_calls {
            change.amd.iter().try_for_each(|note| writeln!(f, "    {note}"))?;
            change.diff_lines(full).iter().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
    }
    writeln!(f)
}
