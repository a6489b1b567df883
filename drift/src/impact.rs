//! Which of the known changes a program is likely to meet, judged by the calls on its tape.

use std::fmt;

use serde::Serialize;

use crate::render::count;
use crate::usage::Assessment;
use crate::{Change, Column, Drift, History, Likelihood, Usage};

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
    /// The first version.
    pub from: Column,
    /// The second version.
    pub to: Column,
    /// The functions that it calls and the second version does not export.
    pub missing: Vec<String>,
    /// The changes, the likeliest first.
    pub findings: Vec<Finding>,
    /// The functions that it calls and no case shows on both versions. Nothing is known of them.
    pub unknown: Vec<String>,
}

impl Impact {
    /// Picks and ranks the changes between two versions.
    pub fn assess(history: &History, usage: &Usage, from: Column, to: Column) -> Impact {
        let mut ranked: Vec<_> = (Drift::between(history, from, to).changes.into_iter())
            .filter_map(|change| {
                let Assessment { likelihood, unshared, calls } = usage.assess(&change)?;
                Some((unshared, Finding { likelihood, calls, change }))
            })
            .collect();
        ranked.sort_by_key(|(unshared, finding)| {
            (finding.likelihood, *unshared, finding.change.kind)
        });

        let exported = history.exports(to);
        let is_missing = |name: &str| exported.as_ref().is_some_and(|all| !all.contains(name));
        let (before, after) = (history.functions(from), history.functions(to));
        let is_known = |name: &str| before.contains(name) && after.contains(name);
        Impact {
            from,
            to,
            missing: usage.names().filter(|name| is_missing(name)).cloned().collect(),
            findings: ranked.into_iter().map(|(_, finding)| finding).collect(),
            unknown: usage
                .names()
                .filter(|name| !is_known(name) && !is_missing(name))
                .cloned()
                .collect(),
        }
    }

    /// Whether anything is known to differ in the functions that the program calls.
    pub fn is_empty(&self) -> bool {
        self.missing.is_empty() && self.findings.is_empty()
    }

    /// The report as text. Unless it is `full`, like changes stand once, and unlikely ones without
    /// their calls.
    pub fn text(&self, full: bool) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            if !self.missing.is_empty() {
                writeln!(f, "Not exported by {}\n  {}\n", self.to, self.missing.join("\n  "))?;
            }
            for group in self.findings.chunk_by(|a, b| a.likelihood == b.likelihood) {
                writeln!(f, "{:?}", group[0].likelihood)?;
                let with_calls = full || group[0].likelihood != Likelihood::Unlikely;
                for alike in group.chunk_by(|a, b| !full && a.change.is_like(&b.change)) {
                    let Finding { calls, change, .. } = &alike[0];
                    let calls = count(*calls as usize, "call");
                    writeln!(f, "  {} ({calls}): {}", change.function, change.headline())?;
                    let more = match alike.len() - 1 {
                        0 => String::new(),
                        others => format!(" and {others} more"),
                    };
                    writeln!(f, "    in {}{more}", change.place())?;
                    for line in change.diff_lines(full).iter().filter(|_| with_calls) {
                        writeln!(f, "    {line}")?;
                    }
                }
                writeln!(f)?;
            }
            if !self.unknown.is_empty() {
                writeln!(
                    f,
                    "No case shows these on both versions\n  {}\n",
                    self.unknown.join("\n  ")
                )?;
            }
            let changes = count(self.findings.len(), "known change");
            writeln!(
                f,
                "From {} to {}: {changes} in functions that this program calls.",
                self.from, self.to
            )
        })
    }
}
