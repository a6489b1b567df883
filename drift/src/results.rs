//! One case on every runtime and GPU, and the rule that a file holds only what is new.
//!
//! A setup with no file of its own *inherits* a text. On the reference GPU that is the text of the
//! runtime before it. Another GPU inherits its model's text for the same runtime (see
//! [`Setup::model`]), but for the sections in which it differed when it last ran.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::delta;
use crate::setup::Setup;
use crate::snapshot::{Absence, Snapshot, Status};

/// A whole text, and the setup of the newest file that has a part in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Held {
    /// The setup in the file's name.
    pub file: Setup,
    /// The whole text.
    pub snapshot: Arc<Snapshot>,
}

/// What is known of a case on one setup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) result: Result<Arc<Snapshot>, Absence>,
    /// Whether the manifest has it. A GPU's file that the manifest lacks, as all did before
    /// manifests named GPUs, holds for its own runtime alone.
    pub(crate) is_listed: bool,
}

/// A case's files and manifest entries, as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) files: BTreeMap<Setup, Arc<Snapshot>>,
    pub(crate) statuses: BTreeMap<Setup, Status>,
}

impl Stored {
    fn setups(&self) -> BTreeSet<&Setup> {
        self.files.keys().chain(self.statuses.keys()).collect()
    }
}

/// All that is stored about one case.
#[derive(Clone, Debug, Default)]
pub struct Results {
    stored: Stored,
    /// For each setup that has a file or ran.
    texts: BTreeMap<Setup, Held>,
}

impl PartialEq for Results {
    fn eq(&self, other: &Results) -> bool {
        self.stored == other.stored
    }
}

impl Eq for Results {}

impl Results {
    /// Works out the whole texts.
    pub(crate) fn decode(stored: Stored) -> Result<Results> {
        let mut results = Results::default();
        for setup in stored.setups() {
            let file = stored.files.get(setup).cloned();
            (results.push(setup, file, stored.statuses.get(setup).cloned()))
                .with_context(|| format!("its snapshot for {}", setup.file_key()))?;
        }
        Ok(results)
    }

    /// Stores these outcomes in the fewest and the smallest files.
    pub(crate) fn encode(outcomes: BTreeMap<Setup, Outcome>) -> Results {
        let mut results = Results::default();
        for (setup, Outcome { result, is_listed }) in outcomes {
            let file = result.as_ref().ok().and_then(|snapshot| match results.inherited(&setup) {
                Some(held) if held.snapshot.text == snapshot.text => None,
                Some(held) => Some(Arc::new(Snapshot {
                    text: delta::encode(&snapshot.text, &held.snapshot.text),
                    description: snapshot.description.clone(),
                })),
                None => Some(Arc::clone(snapshot)),
            });
            let status = is_listed.then(|| result.map(drop));
            results.push(&setup, file, status).expect("a file fits what it was made against");
        }
        results
    }

    /// Adds a setup that sorts after all the others, and so after all that it inherits from.
    fn push(
        &mut self,
        setup: &Setup,
        file: Option<Arc<Snapshot>>,
        status: Option<Status>,
    ) -> Result<()> {
        let own = |snapshot| Some(Held { file: setup.clone(), snapshot });
        let held = match &file {
            Some(file) if delta::is_partial(&file.text) => {
                let inherited = self.inherited(setup);
                let inherited = inherited.as_ref().map_or("", |held| &held.snapshot.text);
                let text = delta::decode(&file.text, inherited)?;
                own(Arc::new(Snapshot { text, description: file.description.clone() }))
            }
            Some(file) => own(Arc::clone(file)),
            None if status == Some(Ok(())) => self.inherited(setup),
            None => None,
        };
        self.texts.extend(held.map(|held| (setup.clone(), held)));
        self.stored.files.extend(file.map(|file| (setup.clone(), file)));
        self.stored.statuses.extend(status.map(|status| (setup.clone(), status)));
        Ok(())
    }

    fn inherited(&self, setup: &Setup) -> Option<Held> {
        let mut earlier = self.texts.range(..setup).rev().filter(|(it, _)| it.leads_to(setup));
        let Some(model) = setup.model() else {
            return earlier.next().map(|(_, held)| held.clone());
        };
        let after = self.held(&model);
        let Some((last, own)) = earlier.find(|(it, _)| self.status(it) == Some(&Ok(()))) else {
            return after;
        };
        let before = last.model().and_then(|model| self.held(&model));
        match (before, after) {
            (Some(before), Some(after)) if before.snapshot.text == own.snapshot.text => Some(after),
            (Some(before), Some(after)) => {
                let [mine, before, after] = [own, &before, &after].map(|it| &*it.snapshot.text);
                let text = delta::carry(mine, before, after);
                let snapshot = Snapshot { text, description: own.snapshot.description.clone() };
                Some(Held { file: own.file.clone(), snapshot: Arc::new(snapshot) })
            }
            (None, Some(after)) => Some(after),
            (_, None) => Some(own.clone()),
        }
    }

    /// The text that a setup is held to, whether or not the case ever ran there.
    pub fn held(&self, setup: &Setup) -> Option<Held> {
        self.texts.get(setup).cloned().or_else(|| self.inherited(setup))
    }

    /// What the manifest says of a setup.
    pub fn status(&self, setup: &Setup) -> Option<&Status> {
        self.stored.statuses.get(setup)
    }

    /// What the case is known to do on a setup; `None` if it was never tried there.
    pub fn result(&self, setup: impl Into<Setup>) -> Option<Result<&Snapshot, &Absence>> {
        let setup = setup.into();
        match self.status(&setup) {
            Some(Err(absence)) => Some(Err(absence)),
            // A file counts with no entry too: `cargo insta review` does not tell the manifest.
            _ => self.texts.get(&setup).map(|held| Ok(&*held.snapshot)),
        }
    }

    /// The setups that the case was tried on.
    pub fn setups(&self) -> BTreeSet<&Setup> {
        self.stored.setups()
    }

    /// The setups that have a file.
    pub fn files(&self) -> impl Iterator<Item = &Setup> {
        self.stored.files.keys()
    }

    /// Sets the result on one setup, and keeps it on every other.
    pub fn record(&mut self, setup: &Setup, result: Result<Snapshot, Absence>) {
        let mut outcomes = self.outcomes();
        outcomes.insert(setup.clone(), Outcome { result: result.map(Arc::new), is_listed: true });
        *self = Results::encode(outcomes);
    }

    /// The same results, with nothing stored that is inherited anyway.
    pub fn minimal(&self) -> Results {
        Results::encode(self.outcomes())
    }

    /// The same, as if the case had been tried on these setups only.
    pub fn within(&self, keep: impl Fn(&Setup) -> bool) -> Results {
        Results::encode(self.outcomes().into_iter().filter(|(setup, _)| keep(setup)).collect())
    }

    pub(crate) fn stored(&self) -> &Stored {
        &self.stored
    }

    pub(crate) fn outcomes(&self) -> BTreeMap<Setup, Outcome> {
        let outcome = |setup: &Setup| {
            let result = match self.status(setup) {
                Some(Err(absence)) => Err(absence.clone()),
                _ => Ok(Arc::clone(&self.texts.get(setup)?.snapshot)),
            };
            let is_listed = setup.gpu().is_none() || self.status(setup).is_some();
            Some((setup.clone(), Outcome { result, is_listed }))
        };
        self.setups().into_iter().filter_map(outcome).collect()
    }

    /// The whole texts to add as files, or to replace files with, so that these results become
    /// `proposed`. Among them is a pin wherever a later setup would otherwise follow a changed one.
    pub(crate) fn pending(&self, proposed: &Results) -> BTreeMap<Setup, Arc<Snapshot>> {
        let (mut after, mut pending) = (Results::default(), BTreeMap::new());
        for setup in &self.setups() | &proposed.setups() {
            let status = proposed.status(setup).or(self.status(setup));
            let file = self.stored.files.get(setup);
            let fits = after.push(setup, file.cloned(), status.cloned()).is_ok();
            let matters = match status {
                Some(status) => status.is_ok(),
                None => setup.gpu().is_some(),
            };
            let wanted = proposed.held(setup).filter(|_| matters);
            let is_new = |wanted: &Held| {
                after.held(setup).is_none_or(|held| held.snapshot.text != wanted.snapshot.text)
            };
            // A partial file that no longer fits is made whole, even where it no longer counts.
            if let Some(held) =
                if fits { wanted.filter(is_new) } else { wanted.or(self.held(setup)) }
            {
                let whole = Some(Arc::clone(&held.snapshot));
                after.push(setup, whole, status.cloned()).expect("a whole text needs no other");
                pending.insert(setup.clone(), held.snapshot);
            }
        }
        pending
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is the text of a section, and `-` is a skip.
    fn result(letters: &str) -> Result<Snapshot, Absence> {
        let sections = letters.chars().enumerate().map(|(at, text)| format!("## {at}\n{text}"));
        match letters {
            "-" => Err(Absence::Skipped("absent".into())),
            _ => Ok(Snapshot { text: Vec::from_iter(sections).join("\n"), description: None }),
        }
    }

    /// From words such as `6.4.3=ab`.
    fn results(runs: &str) -> Results {
        let mut results = Results::default();
        for (setup, letters) in runs.split(' ').filter_map(|run| run.split_once('=')) {
            results.record(&setup.parse().unwrap(), result(letters));
        }
        results
    }

    fn words(files: &BTreeMap<Setup, Arc<Snapshot>>) -> String {
        let word = |(setup, file): (&Setup, &Arc<Snapshot>)| {
            format!("{setup}={}", String::from_iter(file.text.lines().filter(|it| it.len() == 1)))
        };
        Vec::from_iter(files.iter().map(word)).join(" ")
    }

    #[track_caller]
    fn stores(runs: &str, files: &str) {
        assert_eq!(words(&results(runs).stored.files), files);
    }

    #[test]
    fn a_file_holds_only_what_changes() {
        stores("5.7.1=ab 6.4.1=ab 6.4.3=ac 7.2.4=ac", "5.7.1=ab 6.4.3=c");
        stores("5.7.1=- 6.0.2=a 6.4.3=- 7.2.4=a cuda-13.0=a", "6.0.2=a cuda-13.0=a");
        assert_eq!(results("5.7.1=a").result("6.0.2".parse::<Setup>().unwrap()), None);
    }

    #[test]
    fn nothing_follows_a_named_build() {
        stores("6.4.3=a 6.4.3-mine=b 7.2.4=a", "6.4.3=a 6.4.3-mine=b");
    }

    #[test]
    fn a_gpus_difference_carries_forward_until_it_changes() {
        let base = "6.3.3=ab 6.4.3=ac 7.2.4=ac 7.14.0=ad";
        stores(
            &format!("{base} 6.3.3+a=xb 6.4.3+a=xc 7.2.4+a=ac 7.14.0+a=ad 7.14.0+b=ad"),
            "6.3.3=ab 6.4.3=c 7.14.0=d 6.3.3+a=x 7.2.4+a=a",
        );
    }

    #[test]
    fn a_real_gpu_is_held_to_the_simulated_one_of_its_kind() {
        stores("7.2.4=a 7.2.4+sim-a=b 7.2.4+a=b 7.2.4+b=b", "7.2.4=a 7.2.4+sim-a=b 7.2.4+b=b");
    }

    #[test]
    fn a_change_in_one_version_pins_the_next() {
        let accepted = results("5.7.1=a 6.0.2=a 6.4.3=a 7.2.4=a");
        let proposed = results("5.7.1=a 6.0.2=b 6.4.3=a 7.2.4=a");
        assert_eq!(words(&accepted.pending(&proposed)), "6.0.2=b 6.4.3=a");
    }

    #[test]
    fn accepting_the_pending_files_gives_the_proposal_whatever_came_before() {
        let setups = ["6.4.3", "7.2.4", "6.4.3+a", "7.2.4+a"];
        let runs = |n: usize| {
            let letters = [0, 2, 4, 6].map(|shift| ["ab", "ac", "d", "-"][n >> shift & 3]);
            Vec::from_iter(setups.iter().zip(letters).map(|(it, text)| format!("{it}={text}")))
        };
        let all: Vec<_> = (0..256).map(|n| results(&runs(n).join(" "))).collect();
        for (position, accepted) in all.iter().enumerate() {
            for proposed in all.iter().skip(position % 3).step_by(3) {
                let mut after =
                    Stored { files: accepted.stored.files.clone(), ..proposed.stored.clone() };
                after.files.extend(accepted.pending(proposed));
                assert_eq!(&Results::decode(after).unwrap().minimal(), proposed);
            }
        }
    }
}
