//! One difference between two versions: where it is, what kind it is, and which way it moves.

use std::collections::HashSet;

use hiptape_api::model::{self, Abi};
use serde::{Deserialize, Serialize};

/// What sort of change it is, the gravest first. A [`Category`] says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// It now crashes, hangs or makes the GPU fault.
    Crash,
    /// Its outcome now varies from run to run.
    Undefined,
    /// A call gives another result.
    Result,
    /// The results are the same, but not the outputs or the effects.
    Output,
    /// It no longer crashes, hangs, faults or varies.
    Fixed,
}

/// What happened, the gravest first. A hang and a GPU fault count as crashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// It crashes, and did not before.
    NewCrash,
    /// It crashes on both, in different ways.
    OtherCrash,
    /// Its outcome now varies from run to run.
    NowVaries,
    /// A call gives another result.
    Result,
    /// The results are the same, but not the outputs or the effects.
    Output,
    /// The function takes a struct with another layout.
    Layout,
    /// It leaks, waits or describes the device differently.
    Footprint,
    /// It no longer crashes.
    FixedCrash,
    /// Its outcome no longer varies from run to run.
    StoppedVarying,
    /// It costs more or less, or a member of a properties struct differs. This is no failure.
    Notice,
}

impl Category {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Category::NewCrash | Category::OtherCrash => Kind::Crash,
            Category::NowVaries => Kind::Undefined,
            Category::Result => Kind::Result,
            Category::FixedCrash | Category::StoppedVarying => Kind::Fixed,
            Category::Output | Category::Layout | Category::Footprint | Category::Notice => {
                Kind::Output
            }
        }
    }
}

/// Which way a change moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The new behaviour is closer to CUDA's.
    Toward,
    /// The old behaviour was closer to CUDA's.
    Away,
    /// Both are as far from CUDA's.
    Neither,
}

/// A line of the two versions, side by side. A side is missing where only the other has the line,
/// and both are where lines were left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Row {
    /// The line in the first version.
    pub before: Option<String>,
    /// The line in the second version.
    pub after: Option<String>,
}

/// What CUDA does where two ROCm versions differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CudaAnswer {
    /// For each of the change's rows, CUDA's line, if it has one there.
    Lines(Vec<Option<String>>),
    /// Why the case has no result on CUDA.
    DidNotRun(String),
}

/// How a change stands to AMD's published list of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Listing {
    /// The list describes it.
    Listed,
    /// The list describes other behaviour for this call.
    Contradicted,
    /// The list does not mention it.
    Unlisted,
}

/// What AMD says of a change, and where its source shows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct AmdNote {
    /// Whether AMD lists it.
    pub listing: Listing,
    /// What the list says, or for a change that it lacks, what the source does.
    pub text: String,
    /// The commit in ROCm/clr that made the change, if it has been found.
    pub commit: Option<String>,
}

/// A case, or a section of one, that behaves differently on two versions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The function that the case is about, else that of the first call that differs.
    pub function: String,
    /// The case, as in `event::record_null_event`.
    pub case: String,
    /// The label of the section, if the case has several.
    pub section: Option<String>,
    /// What sort of change it is.
    pub kind: Kind,
    /// What happened, in finer terms than `kind`.
    pub category: Category,
    /// Whether one side was not run, because the suite declares that its outcome varies.
    pub declared: bool,
    /// The change in a few words, as in `hipSuccess -> hipErrorInvalidValue`.
    pub summary: String,
    /// Which way it moves, if the case ran on CUDA.
    pub cuda: Option<Direction>,
    /// What CUDA does, if both versions are ROCm's and there are results from CUDA.
    pub on_cuda: Option<CudaAnswer>,
    /// What AMD says of it, and where its source shows it, if that has been looked up.
    pub amd: Option<AmdNote>,
    /// The lines that differ, among their neighbours.
    pub rows: Vec<Row>,
    /// All the lines of each version, which tell how the change comes about.
    #[serde(skip)]
    pub(crate) lines: [Vec<String>; 2],
}

impl Change {
    /// The case and the section, as people read them.
    pub fn place(&self) -> String {
        match &self.section {
            Some(section) => format!("{}, {section}", self.case),
            None => self.case.clone(),
        }
    }

    /// By function, and then the gravest first.
    pub(crate) fn order(&self, other: &Change) -> std::cmp::Ordering {
        let (a, b) = (self, other);
        (&a.function, a.category, &a.summary).cmp(&(&b.function, b.category, &b.summary))
    }

    /// What it shares with its twins: the same change in a variant of the function, such as its
    /// `_spt` form, or in another capture mode.
    pub(crate) fn twin_key(&self) -> String {
        let base = base(&self.function);
        let fold = |text: &str| text.replace(&self.function, base);
        let section = match self.section.as_deref().unwrap_or_default() {
            label if is_capture_probe(label) => "in a capture",
            label => label,
        };
        format!("{base}\n{}\n{}\n{}", fold(&self.case), fold(section), fold(&self.summary))
    }

    /// What two changes of a struct's layout share if they are one change, seen in two cases.
    pub(crate) fn layout_key(&self) -> Option<(String, String)> {
        (self.category == Category::Layout).then(|| (self.function.clone(), self.summary.clone()))
    }
}

/// The function that stands for all its variants: `hipMemcpy` for `hipMemcpy_spt`.
pub(crate) fn base(function: &str) -> &str {
    model::function(Abi::LATEST, function).map_or(function, |function| function.base)
}

/// Whether a section's label is that of a probe that makes its call during a stream capture.
pub(crate) fn is_capture_probe(label: &str) -> bool {
    label.starts_with("in ") && label.ends_with(" capture")
}

/// How many changes there are of each sort.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// The changes that were observed on both versions, with twins counted once.
    pub distinct: usize,
    /// The other observed ones: each repeats one of those in a variant of the function or in
    /// another capture mode.
    pub twins: usize,
    /// The changes of which one side is a declaration that the outcome varies.
    pub declared: usize,
    /// The functions that have changes.
    pub functions: usize,
    /// Of all the changes, the new crashes, hangs and GPU faults.
    pub new_crashes: usize,
    /// Those that have gone.
    pub fixed_crashes: usize,
    /// The outcomes that now vary from run to run.
    pub now_vary: usize,
    /// Those that no longer do.
    pub stopped_varying: usize,
}

impl Totals {
    pub(crate) fn of(changes: &[Change]) -> Totals {
        let count = |category| changes.iter().filter(|it| it.category == category).count();
        let observed = || changes.iter().filter(|change| !change.declared);
        let distinct = observed().map(Change::twin_key).collect::<HashSet<_>>().len();
        Totals {
            distinct,
            twins: observed().count() - distinct,
            declared: changes.len() - observed().count(),
            functions: changes.iter().map(|it| &it.function).collect::<HashSet<_>>().len(),
            new_crashes: count(Category::NewCrash),
            fixed_crashes: count(Category::FixedCrash),
            now_vary: count(Category::NowVaries),
            stopped_varying: count(Category::StoppedVarying),
        }
    }
}
