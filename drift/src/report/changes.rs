//! The changes between any two setups, without comparing every pair of setups.
//!
//! A section has only a few behaviours, however many setups there are. So each two *behaviours* are
//! compared once, and a change holds from any setup with the first to any with the second.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::table::{Set, Table, group};
use crate::amd::AmdNotes;
use crate::case::{Case, known_sections};
use crate::text::{self, Section};
use crate::{Absence, AmdNote, Category, Change, CudaAnswer, Direction, Setup, Snapshot};

/// A change, for the page. Its numbers are positions in the [`Tables`].
#[derive(Serialize)]
pub(super) struct ChangeData {
    function: String,
    case: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<String>,
    category: Category,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    declared: bool,
    summary: String,
    /// The same for a change and its twins.
    twins: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    cuda: Option<Direction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_on_cuda: Option<usize>,
    /// The lines before, after and on CUDA.
    rows: Vec<[Option<usize>; 3]>,
    /// It holds from any setup of the first set to any of the second, with that note of AMD's.
    spans: Vec<(usize, usize, Option<usize>)>,
    /// The setups on which its section has a result.
    known: usize,
}

/// What the page's data refers to by position.
#[derive(Default)]
pub(super) struct Tables {
    pub(super) sets: Table<Set>,
    pub(super) lines: Table<String>,
    pub(super) notes: Table<AmdNote>,
    twins: Table<String>,
}

/// Gathers the changes, case by case.
pub(super) struct Changes<'a> {
    setups: &'a [Setup],
    notes: Option<&'a AmdNotes>,
    tables: &'a mut Tables,
    found: Vec<ChangeData>,
    /// Where in `found` each change of a struct's layout is, which many cases show.
    layouts: HashMap<(String, String), usize>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(
        setups: &'a [Setup],
        notes: Option<&'a AmdNotes>,
        tables: &'a mut Tables,
    ) -> Self {
        Changes { setups, notes, tables, found: Vec::new(), layouts: HashMap::new() }
    }

    /// Adds a case, given its snapshots with the setups that they hold on, and where it is undefined.
    pub(super) fn add(
        &mut self,
        case: &Case,
        ran: &[(&Snapshot, Set)],
        undefined: &[(&Absence, Set)],
    ) {
        let mut behaviours = BTreeMap::<&str, Vec<(Section, Option<&str>, Set)>>::new();
        for (snapshot, on) in ran.iter().filter(|_| ran.len() > 1) {
            for section in known_sections(snapshot) {
                let known = behaviours.entry(section.label).or_default();
                let subject = text::subject(&snapshot.text);
                match known
                    .iter_mut()
                    .find(|(other, about, _)| *other == section && *about == subject)
                {
                    Some((.., set)) => set.extend(on),
                    None => known.push((section, subject, on.clone())),
                }
            }
        }
        for behaviours in behaviours.values() {
            let known: Set = behaviours.iter().flat_map(|(.., set)| set).copied().collect();
            for (before, _, from) in behaviours {
                for (after, subject, to) in behaviours.iter().filter(|(it, ..)| it != before) {
                    self.span([from, to], &known, |within_rocm| {
                        case.of_sections(*subject, [before, after], within_rocm)
                    });
                }
            }
        }
        let sets = ran.iter().map(|(_, set)| set).chain(undefined.iter().map(|(_, set)| set));
        let known: Set = sets.flatten().copied().collect();
        for (snapshot, defined) in ran {
            for (absence, varying) in undefined {
                for (stopped, sides) in [(false, [defined, varying]), (true, [varying, defined])] {
                    self.span(sides, &known, |within_rocm| {
                        case.of_declaration(snapshot, absence, stopped, within_rocm)
                    });
                }
            }
        }
    }

    /// Adds the changes from some setups to others, as far as the page can show such a pair: a
    /// runtime and a later one on the same GPU, or a runtime and CUDA.
    fn span(&mut self, [from, to]: [&Set; 2], known: &Set, compare: impl Fn(bool) -> Vec<Change>) {
        let setups = self.setups;
        let leads = |from: &Setup, to: &Setup| {
            from.runtime() < to.runtime() && (from.gpu() == to.gpu() || !to.is_rocm())
        };
        // For each setup that the changes lead to, the oldest that they come from.
        let pairs = to.iter().filter_map(|&to| {
            Some((
                to,
                from.iter().map(|&at| &setups[at]).filter(|it| leads(it, &setups[to])).min()?,
            ))
        });
        let pairs: BTreeMap<_, _> = pairs.collect();
        for (within_rocm, to) in group(pairs.keys().map(|&to| (setups[to].is_rocm(), to))) {
            for change in compare(within_rocm) {
                let note =
                    |to: usize| self.notes?.find(&change, pairs[&to].column(), setups[to].column());
                let spans =
                    group(to.iter().map(|&to| (note(to), to))).into_iter().map(|(note, to)| {
                        let note = note.map(|note| self.tables.notes.position(note));
                        (self.tables.set(from), self.tables.set(&to), note)
                    });
                let spans = spans.collect();
                self.push(change, spans, known);
            }
        }
    }

    fn push(&mut self, change: Change, spans: Vec<(usize, usize, Option<usize>)>, known: &Set) {
        if let Some(key) = change.layout_key() {
            let position = *self.layouts.entry(key).or_insert(self.found.len());
            if let Some(first) = self.found.get_mut(position) {
                first.spans.extend(spans);
                first.spans.sort_unstable();
                return first.spans.dedup();
            }
        }
        let twins = self.tables.twins.position(change.twin_key());
        let known = self.tables.set(known);
        let mut line = |line: Option<String>| line.map(|line| self.tables.lines.position(line));
        let (on_cuda, not_on_cuda) = match change.on_cuda {
            Some(CudaAnswer::Lines(lines)) => (lines, None),
            Some(CudaAnswer::DidNotRun(why)) => (Vec::new(), line(Some(why))),
            None => (Vec::new(), None),
        };
        let mut on_cuda = on_cuda.into_iter();
        let rows = change.rows.into_iter().map(|row| {
            let cuda = on_cuda.next().flatten().filter(|_| row.before != row.after);
            [row.before, row.after, cuda].map(&mut line)
        });
        self.found.push(ChangeData {
            rows: rows.collect(),
            function: change.function,
            case: change.case,
            section: change.section,
            category: change.category,
            declared: change.declared,
            summary: change.summary,
            twins,
            cuda: change.cuda,
            not_on_cuda,
            spans,
            known,
        });
    }

    /// The changes by function, the gravest first.
    pub(super) fn finish(mut self) -> Vec<ChangeData> {
        self.found.sort_by_cached_key(|it| (it.function.clone(), it.category, it.summary.clone()));
        self.found
    }
}

impl ChangeData {
    pub(super) fn function(&self) -> &str {
        &self.function
    }
}

impl Tables {
    /// The position of a set of setups, which may be in any order and have some twice.
    pub(super) fn set(&mut self, setups: &[usize]) -> usize {
        let mut setups = setups.to_vec();
        setups.sort_unstable();
        setups.dedup();
        self.sets.position(setups)
    }
}
