//! Drift as text for a terminal, and as Markdown.

use std::fmt::{self, Display, Formatter};

use hiptape_trace::printable;

use crate::markdown::{block, code};
use crate::{AmdNote, Change, Direction, Drift, Listing, Row, Totals};

impl Change {
    /// The summary, and which way the change moves.
    pub(crate) fn headline(&self) -> String {
        let direction = match self.cuda {
            Some(Direction::Toward) => " (toward CUDA)",
            Some(Direction::Away) => " (away from CUDA)",
            Some(Direction::Neither) | None => "",
        };
        format!("{}{direction}", printable(&self.summary))
    }

    /// Whether two changes read the same, but for their cases.
    pub(crate) fn is_like(&self, other: &Change) -> bool {
        (&self.function, &self.summary, self.cuda, &self.amd)
            == (&other.function, &other.summary, other.cuda, &other.amd)
    }

    /// The rows as a unified diff; without `context`, only those that differ.
    pub(crate) fn diff_lines(&self, context: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for Row { before, after } in &self.rows {
            if before != after {
                lines.extend(before.iter().map(|line| format!("- {}", printable(line))));
                lines.extend(after.iter().map(|line| format!("+ {}", printable(line))));
            } else if context {
                lines.push(format!("  {}", printable(before.as_deref().unwrap_or("..."))));
            }
        }
        lines
    }
}

impl Display for AmdNote {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let listing = match self.listing {
            Listing::Listed => "Listed by AMD",
            Listing::Contradicted => "AMD lists otherwise",
            Listing::Unlisted => "Not listed by AMD",
        };
        write!(f, "{listing}: {}", self.text)?;
        self.commit.iter().try_for_each(|commit| write!(f, " Commit {commit} in ROCm/clr."))
    }
}

/// A number and its noun, as in `1 case` and `2 cases`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Drift {
    /// The totals, a sentence to a line.
    fn summary(&self) -> String {
        let Totals { distinct, twins, declared, new_crashes, fixed_crashes, .. } = self.totals;
        let mut lines = vec![format!(
            "{} in {}; {} added and {} removed. {} compared; {} had no result on one of the two.",
            count(self.changes.len(), "change"),
            count(self.totals.functions, "function"),
            count(self.added.len(), "function"),
            self.removed.len(),
            count(self.compared, "case"),
            self.not_compared.len(),
        )];
        if !self.changes.is_empty() {
            let Totals { now_vary, stopped_varying, .. } = self.totals;
            lines.push(format!(
                "Distinct and observed: {distinct}. Twins of those: {twins}. Declared, not observed: {declared}."
            ));
            lines.push(format!(
                "Crashes: {new_crashes} new, {fixed_crashes} fixed. Outcomes that vary: {now_vary} new, {stopped_varying} stopped."
            ));
        }
        if self.footprint.len() + self.notices.len() > 0 {
            let differences = count(self.footprint.len(), "difference");
            lines.push(format!(
                "Footprint: {differences}, {}.",
                count(self.notices.len(), "notice")
            ));
        }
        lines.join("\n")
    }

    /// The changes of each function, with the title of their layer, if that is not the first.
    fn by_function(&self) -> impl Iterator<Item = (&str, &[Change])> {
        let layers =
            [("", &self.changes), (" (footprint)", &self.footprint), (" (notice)", &self.notices)];
        layers.into_iter().flat_map(|(layer, changes)| {
            changes.chunk_by(|a, b| a.function == b.function).map(move |changes| (layer, changes))
        })
    }

    fn exports(&self) -> impl Iterator<Item = (&str, &[String])> {
        let lists = [("Functions added", &*self.added), ("Functions removed", &*self.removed)];
        lists.into_iter().filter(|(_, names)| !names.is_empty())
    }

    /// The drift as a Markdown document.
    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "# From {} to {}\n\n{}", self.first, self.second, self.summary())?;
            for (layer, changes) in self.by_function() {
                writeln!(f, "\n## {}{layer}", code(&changes[0].function))?;
                for change in changes {
                    writeln!(f, "\n{}: {}\n", code(&change.place()), code(&change.headline()))?;
                    change.amd.iter().try_for_each(|note| writeln!(f, "{note}\n"))?;
                    writeln!(f, "{}", block("diff", change.diff_lines(true)))?;
                }
            }
            for (title, names) in self.exports() {
                writeln!(f, "\n## {title}\n")?;
                names.iter().try_for_each(|name| writeln!(f, "- {}", code(name)))?;
            }
            Ok(())
        })
    }
}

impl Display for Drift {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (layer, changes) in self.by_function() {
            writeln!(f, "{}{layer}", printable(&changes[0].function))?;
            for alike in changes.chunk_by(Change::is_like) {
                writeln!(f, "  {}", alike[0].headline())?;
                alike[0].amd.iter().try_for_each(|note| writeln!(f, "    {note}"))?;
                writeln!(f, "    in {}", printable(&alike[0].place()))?;
                for line in alike[0].diff_lines(false) {
                    writeln!(f, "      {line}")?;
                }
                for change in &alike[1..] {
                    writeln!(f, "    in {}", printable(&change.place()))?;
                }
            }
            writeln!(f)?;
        }
        for (title, names) in self.exports() {
            writeln!(f, "{title}")?;
            names.iter().try_for_each(|name| writeln!(f, "  {}", printable(name)))?;
            writeln!(f)?;
        }
        writeln!(f, "From {} to {}: {}", self.first, self.second, self.summary())
    }
}
