//! Drift as text for a terminal, and as Markdown.

use std::fmt::{self, Display, Formatter};

use crate::{Change, Direction, Drift, Row, change};

impl Change {
    /// The summary, and which way the change moves.
    pub(crate) fn headline(&self) -> String {
        let direction = match self.cuda {
            Some(Direction::Toward) => " (toward CUDA)",
            Some(Direction::Away) => " (away from CUDA)",
            Some(Direction::Neither) | None => "",
        };
        format!("{}{direction}", self.summary)
    }

    /// Whether two changes read the same, but for their cases.
    pub(crate) fn is_like(&self, other: &Change) -> bool {
        (&self.function, &self.summary, self.cuda) == (&other.function, &other.summary, other.cuda)
    }

    /// The rows as a unified diff; without `context`, only those that differ.
    pub(crate) fn diff_lines(&self, context: bool) -> Vec<String> {
        let mut lines = Vec::new();
        for Row { before, after } in &self.rows {
            if before != after {
                lines.extend(before.iter().map(|line| format!("- {line}")));
                lines.extend(after.iter().map(|line| format!("+ {line}")));
            } else if context {
                lines.push(format!("  {}", before.as_deref().unwrap_or("...")));
            }
        }
        lines
    }
}

/// A number and its noun, as in `1 case` and `2 cases`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Drift {
    fn totals(&self) -> String {
        format!(
            "{} in {}; {} added and {} removed. {} compared; {} had no result on one of the two.",
            count(self.changes.len(), "change"),
            count(change::functions(&self.changes).len(), "function"),
            count(self.added.len(), "function"),
            self.removed.len(),
            count(self.compared, "case"),
            self.not_compared.len(),
        )
    }

    fn by_function(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.chunk_by(|a, b| a.function == b.function)
    }

    fn exports(&self) -> impl Iterator<Item = (&str, &[String])> {
        let lists = [("Functions added", &*self.added), ("Functions removed", &*self.removed)];
        lists.into_iter().filter(|(_, names)| !names.is_empty())
    }

    /// The drift as a Markdown document.
    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "# From {} to {}\n\n{}", self.from, self.to, self.totals())?;
            for changes in self.by_function() {
                writeln!(f, "\n## {}", code(&changes[0].function))?;
                for change in changes {
                    // Every line of the block starts with a mark or a space, and the fence is
                    // longer than any in it, so none can close it.
                    let lines = change.diff_lines(true).join("\n");
                    let fence = "`".repeat(3.max(longest_backticks(&lines) + 1));
                    writeln!(f, "\n{}: {}\n", code(&change.place()), code(&change.headline()))?;
                    writeln!(f, "{fence}diff\n{lines}\n{fence}")?;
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

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Text as a code span, in which Markdown interprets nothing.
fn code(text: &str) -> String {
    match longest_backticks(text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

impl Display for Drift {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for changes in self.by_function() {
            writeln!(f, "{}", changes[0].function)?;
            for alike in changes.chunk_by(Change::is_like) {
                writeln!(f, "  {}", alike[0].headline())?;
                writeln!(f, "    in {}", alike[0].place())?;
                for line in alike[0].diff_lines(false) {
                    writeln!(f, "      {line}")?;
                }
                for change in &alike[1..] {
                    writeln!(f, "    in {}", change.place())?;
                }
            }
            writeln!(f)?;
        }
        for (title, names) in self.exports() {
            writeln!(f, "{title}")?;
            names.iter().try_for_each(|name| writeln!(f, "  {name}"))?;
            writeln!(f)?;
        }
        writeln!(f, "From {} to {}: {}", self.from, self.to, self.totals())
    }
}
