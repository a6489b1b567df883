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

use similar::TextDiff;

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

const NEVER_RETURNED: &str = "never returned";

/// A part of a snapshot that stands alone. Most snapshots are one section with no label.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Section<'a> {
    pub(crate) label: &'a str,
    pub(crate) lines: Vec<&'a str>,
}

impl<'a> Section<'a> {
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
        self.says("! undefined")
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
    TextDiff::from_lines(&old, &new).unified_diff().context_radius(4).to_string()
}

/// A line that shows a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Call<'a> {
    pub(crate) function: &'a str,
    pub(crate) arguments: &'a str,
    /// The first thing after the arrow.
    pub(crate) result: &'a str,
}

impl Call<'_> {
    pub(crate) fn parse(line: &str) -> Option<Call<'_>> {
        let (function, rest) = line.trim_start().split_once('(')?;
        let is_name = function.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || function.is_empty() {
            return None;
        }
        let rest = rest.trim_end_matches(" [in a callback]");
        let (arguments, after) =
            rest.split_once(") -> ").or_else(|| Some((rest.strip_suffix(')')?, NEVER_RETURNED)))?;
        Some(Call { function, arguments, result: after.split(", ").next()? })
    }

    /// Whether it returned an error.
    pub(crate) fn failed(&self) -> bool {
        self.result.starts_with("hipError")
    }

    pub(crate) fn returned(&self) -> bool {
        self.result != NEVER_RETURNED
    }
}

/// How lines name an exported function: without the revision that HIP's headers append.
pub(crate) fn spelling(function: &str) -> &str {
    function.trim_end_matches("R0600").trim_end_matches("R0000")
}

/// The smallest pieces of a line that mean something, such as `count: 2`.
pub(crate) fn parts(line: &str) -> impl Iterator<Item = &str> {
    let pieces = line.trim_start_matches(['#', '!']).split([',', '(', ')', '{', '}']);
    pieces.map(str::trim).filter(|piece| !piece.is_empty())
}

/// The calls among some lines.
pub(crate) fn calls<'a>(lines: &[&'a str]) -> Vec<Call<'a>> {
    lines.iter().filter_map(|line| Call::parse(line)).collect()
}
