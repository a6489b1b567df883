//! The lines of a snapshot.
//!
//! | Line | Meaning |
//! |---|---|
//! | `hipFree(ptr: null) -> hipSuccess` | A call. |
//! | `# about: hipFree` | The function that the case is about. |
//! | `# text` | An observation. |
//! | `! text` | A crash, a hang, a fault or a broken claim. |
//! | `## label` | Starts a section, which is compared with the same section of another version. |
//! | `! unsupported: why`, `! undefined: why`, `! skipped: why` | This section has no result. |

/// How lines name an exported function.
pub(crate) use hiptape_trace::without_revision as spelling;
use similar::TextDiff;

use crate::align::PATIENCE;
pub(crate) use crate::line::Call;

/// How a snapshot names the function that its case is about.
pub const ABOUT: &str = "# about: ";
/// How the line of a crash starts.
pub const CRASHED: &str = "! crashed";
/// How the line of a hang starts.
pub const HUNG: &str = "! hung";
/// The line after a call that makes the GPU fault. That call is shown without a result.
pub const FAULTS: &str = "! faults the GPU";
/// How the line of a section that met a gap of ours starts.
pub const UNSUPPORTED: &str = "! unsupported: ";
/// How the line of a section that was not run starts.
pub const SKIPPED: &str = "! skipped: ";

const UNDEFINED: &str = "! undefined";

/// A part of a snapshot that stands alone. Most snapshots are one section with no label.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Section<'a> {
    pub(crate) label: &'a str,
    pub(crate) lines: Vec<&'a str>,
}

impl<'a> Section<'a> {
    /// The line that says why it has no result, without its mark.
    pub(crate) fn absence(&self) -> Option<&'a str> {
        self.line(UNSUPPORTED).or(self.line(SKIPPED)).or(self.line(UNDEFINED))?.strip_prefix("! ")
    }

    fn line(&self, start: &str) -> Option<&'a str> {
        self.lines.iter().copied().find(|line| line.starts_with(start))
    }

    fn says(&self, start: &str) -> bool {
        self.line(start).is_some()
    }

    /// Whether it was not run, or met a gap of ours.
    pub(crate) fn is_unknown(&self) -> bool {
        self.says(UNSUPPORTED) || self.says(SKIPPED)
    }

    pub(crate) fn is_undefined(&self) -> bool {
        self.says(UNDEFINED)
    }

    /// The crash, hang or fault that it ends in, as in `crashed with SIGSEGV in hipFree`.
    pub(crate) fn fatality(&self) -> Option<&'a str> {
        self.line(CRASHED).or(self.line(HUNG)).or(self.line(FAULTS))?.strip_prefix("! ")
    }
}

/// The function that a snapshot says it is about.
pub(crate) fn subject(text: &str) -> Option<&str> {
    text.lines().next()?.strip_prefix(ABOUT)
}

/// The sections that have lines.
pub(crate) fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let mut current = Section { label: "", lines: Vec::new() };
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with(ABOUT)) {
        match line.strip_prefix("## ") {
            Some(label) => {
                sections
                    .push(std::mem::replace(&mut current, Section { label, lines: Vec::new() }));
            }
            None => current.lines.push(line),
        }
    }
    sections.push(current);
    sections.retain(|section| !section.lines.is_empty());
    sections
}

/// Whether two snapshots agree in every section that has a result in both.
pub fn agree(left: &str, right: &str) -> bool {
    let (left, right) = (sections(left), sections(right));
    left.len() == right.len()
        && left.iter().zip(&right).all(|(left, right)| {
            left == right || left.label == right.label && (left.is_unknown() || right.is_unknown())
        })
}

/// The sections that have a result in `held` and none in `new`: the label of each, and the line that says why.
pub fn lost<'a>(held: &str, new: &'a str) -> Vec<(&'a str, &'a str)> {
    let pairs = sections(held).into_iter().zip(sections(new));
    let known = pairs.filter(|(held, new)| held.label == new.label && !held.is_unknown());
    known
        .filter_map(|(_, new)| Some((new.label, new.line(UNSUPPORTED).or(new.line(SKIPPED))?)))
        .collect()
}

/// The lines that differ between two snapshots, with some context, marked `-` and `+`.
pub fn diff(old: &str, new: &str) -> String {
    let ended = |text: &str| text.lines().flat_map(|line| [line, "\n"]).collect::<String>();
    let (old, new) = (ended(old), ended(new));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
    diff.unified_diff().context_radius(4).to_string()
}

/// The calls among some lines.
pub(crate) fn calls<'a>(lines: &[&'a str]) -> Vec<Call<'a>> {
    lines.iter().filter_map(|line| Call::parse(line)).collect()
}
