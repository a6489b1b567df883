//! The results of one case, ready to be compared between any two setups.

use std::collections::BTreeMap;

use crate::compare::{self, Context};
use crate::text::{self, Section};
use crate::{Absence, Category, Change, History, Results, Setup, Snapshot};

/// The area of a snapshot folder in which `hiptape test` keeps a user's programs.
pub const PROGRAMS_AREA: &str = "programs";

/// A case, with what CUDA does in it.
pub(crate) struct Case<'a> {
    pub(crate) id: &'a str,
    pub(crate) results: &'a Results,
    /// For a case of the footprint, the category of all its changes.
    pub(crate) layer: Option<Category>,
    /// Its sections on CUDA, or why it has none. `None` if CUDA has no say in it.
    cuda: Option<Result<BTreeMap<&'a str, Section<'a>>, String>>,
}

/// Every case of a history: the portable ones, and then the footprint's.
pub(crate) fn cases(history: &History) -> impl Iterator<Item = Case<'_>> {
    let reference = history.cuda();
    let portable = history.cases().map(move |(id, results)| {
        let cuda = reference.map(|column| match results.result(column) {
            Some(Ok(snapshot)) => {
                Ok(text::sections(&snapshot.text).into_iter().map(|it| (it.label, it)).collect())
            }
            Some(Err(absence)) => Err(absence.to_string()),
            None => Err("it was never tried there".to_owned()),
        });
        Case { id, results, layer: None, cuda }
    });
    portable.chain(history.footprints().map(|(id, results)| {
        let layer = if History::is_notice(id) { Category::Notice } else { Category::Footprint };
        Case { id, results, layer: Some(layer), cuda: None }
    }))
}

/// The sections of a snapshot that have a result.
pub(crate) fn known_sections(snapshot: &Snapshot) -> impl Iterator<Item = Section<'_>> {
    text::sections(&snapshot.text).into_iter().filter(|section| !section.is_unknown())
}

impl Case<'_> {
    /// Its changes between two setups, or why they cannot be compared.
    pub(crate) fn between(&self, from: &Setup, to: &Setup) -> Result<Vec<Change>, String> {
        let within_rocm = from.is_rocm() && to.is_rocm();
        let why = |setup, result: Option<Result<_, &Absence>>| match result {
            Some(Err(absence)) => format!("on {setup} {absence}"),
            _ => format!("never run on {setup}"),
        };
        match (self.results.result(from), self.results.result(to)) {
            (Some(Ok(before)), Some(Ok(after))) if before.text == after.text => Ok(Vec::new()),
            (Some(Ok(before)), Some(Ok(after))) => {
                let subject = text::subject(&after.text);
                let later: BTreeMap<_, _> =
                    known_sections(after).map(|it| (it.label, it)).collect();
                let changes = known_sections(before).filter_map(|before| {
                    Some(self.of_sections(
                        subject,
                        [&before, later.get(before.label)?],
                        within_rocm,
                    ))
                });
                Ok(changes.flatten().collect())
            }
            (Some(Ok(known)), Some(Err(absence @ Absence::Undefined(_)))) => {
                Ok(self.of_declaration(known, absence, false, within_rocm))
            }
            (Some(Err(absence @ Absence::Undefined(_))), Some(Ok(known))) => {
                Ok(self.of_declaration(known, absence, true, within_rocm))
            }
            (Some(Ok(_)), result) => Err(why(to, result)),
            (result, _) => Err(why(from, result)),
        }
    }

    /// The changes between two versions of a section.
    pub(crate) fn of_sections(
        &self,
        subject: Option<&str>,
        [before, after]: [&Section; 2],
        within_rocm: bool,
    ) -> Vec<Change> {
        let cuda = self.cuda.as_ref().filter(|_| within_rocm).map(|sections| {
            let section = sections.as_ref().map_err(String::as_str)?.get(before.label);
            let section = section.ok_or("the case lacks this part there")?;
            section.absence().map_or(Ok(section), Err)
        });
        // A label of the footprint starts with its function.
        let labelled =
            self.layer.and(before.label.split([' ', ',']).next()).filter(|it| !it.is_empty());
        let is_program = self.id.split("::").next() == Some(PROGRAMS_AREA);
        let context = Context { case: self.id, subject: labelled.or(subject), is_program, cuda };
        let mut changes = compare::changes(context, before, after);
        for (change, layer) in changes.iter_mut().zip(self.layer.iter().cycle()) {
            change.category = *layer;
        }
        changes
    }

    /// The change of a case that is undefined on one side: on the first, if it has `stopped` varying.
    pub(crate) fn of_declaration(
        &self,
        known: &Snapshot,
        absence: &Absence,
        stopped: bool,
        within_rocm: bool,
    ) -> Vec<Change> {
        let line = format!("! {absence}");
        let undefined = Section { label: "", lines: vec![&line] };
        let sections = known_sections(known).filter(|section| !section.is_undefined());
        let defined = Section { label: "", lines: sections.flat_map(|it| it.lines).collect() };
        let sides = if stopped { [&undefined, &defined] } else { [&defined, &undefined] };
        self.of_sections(text::subject(&known.text), sides, within_rocm)
    }
}
