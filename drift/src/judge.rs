//! Holds the text of a run against the stored results of its case.

use crate::results::{Held, Results};
use crate::setup::Setup;
use crate::text;

/// How the text of a run compares with the snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Judgement {
    /// It matches.
    Same {
        /// For a runtime between two that differ, the one that it matches.
        like: Option<Setup>,
    },
    /// It matches none of the snapshots that it may.
    Differs(Vec<Held>),
    /// There is no snapshot to hold it to.
    New,
}

impl Results {
    /// The setups whose snapshots a run may match. That is its own, if the case was tried on its
    /// runtime or on the release that this is a build of. Otherwise it is the nearest runtimes
    /// before and after it, of its own minor release if there are any.
    pub fn neighbours(&self, setup: &Setup) -> Vec<Setup> {
        let (model, runtime) = (setup.model(), setup.runtime());
        let is_related = |other: &&Setup| {
            other.is_rocm() == setup.is_rocm()
                && [None, setup.gpu(), model.as_ref().and_then(Setup::gpu)].contains(&other.gpu())
        };
        let mut known: Vec<_> =
            self.setups().into_iter().filter(is_related).map(Setup::runtime).collect();
        let is_build = runtime.label().is_some() && known.contains(&&setup.column().into());
        if is_build || known.contains(&runtime) {
            return vec![setup.clone()];
        }
        known.retain(|other| other.label().is_none());
        let release = setup.column().release();
        if known.iter().any(|other| other.column().release() == release) {
            known.retain(|other| other.column().release() == release);
        }
        let before = known.iter().filter(|&&other| other < runtime).max();
        let after = known.iter().filter(|&&other| other > runtime).min();
        before.into_iter().chain(after).map(|&other| setup.with_runtime(other.clone())).collect()
    }

    /// Compares the text of a run with the snapshots that it may match, letter for letter.
    pub fn judge(&self, setup: &Setup, text: &str) -> Judgement {
        self.judge_by(setup, |held| held == text)
    }

    /// As [`judge`](Self::judge), but passes over the sections that lack a result on either side.
    pub fn judge_known_sections(&self, setup: &Setup, text: &str) -> Judgement {
        self.judge_by(setup, |held| held == text || text::agree(held, text))
    }

    fn judge_by(&self, setup: &Setup, matches: impl Fn(&str) -> bool) -> Judgement {
        let held = |setup: Setup| Some((self.held(&setup)?, setup));
        let mut candidates: Vec<_> = self.neighbours(setup).into_iter().filter_map(held).collect();
        candidates.dedup_by(|(a, _), (b, _)| a.snapshot.text == b.snapshot.text);
        match candidates.iter().find(|(held, _)| matches(&held.snapshot.text)) {
            Some((_, like)) => {
                Judgement::Same { like: (candidates.len() > 1).then(|| like.clone()) }
            }
            None if candidates.is_empty() => Judgement::New,
            None => Judgement::Differs(candidates.into_iter().map(|(held, _)| held).collect()),
        }
    }
}
