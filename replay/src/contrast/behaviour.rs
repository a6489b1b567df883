//! The replays of one tape on one runtime, each made when it is first needed.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use crate::footprint::Probing;
use crate::replayer::{Progress, Replayer, Report, Target};

/// A way to replay a tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Experiment {
    /// With the driver's counters read, to the end or up to a call.
    Plain(Option<u64>),
    /// With work held, up to a call.
    Held(u64),
    /// Up to a call, after which the runtime is asked for its caches.
    Reclaim(u64),
}

impl Replayer {
    pub(crate) fn set_up(&self, experiment: Experiment) -> Replayer {
        let mut replayer = self.clone();
        let (probing, last) = match experiment {
            Experiment::Plain(last) => (Probing::Count, last),
            Experiment::Held(last) => (Probing::Hold(self.hold_plan().clone()), Some(last)),
            Experiment::Reclaim(last) => (Probing::CountAndReclaim, Some(last)),
        };
        replayer.options.keep_going |= !matches!(experiment, Experiment::Plain(_));
        replayer.options.stop_at = last.or(self.options.stop_at);
        replayer.probing = probing;
        replayer
    }
}

/// All that one runtime does with a tape.
pub(crate) struct Behaviour {
    replayer: Replayer,
    pub(crate) target: Target,
    /// The first plain replay.
    pub(crate) report: Arc<Report>,
    replays: Mutex<HashMap<(Experiment, usize), Arc<Report>>>,
}

impl Behaviour {
    /// Makes the first replay, whose own tape goes to `output`.
    pub(crate) fn of(
        replayer: &Replayer,
        target: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Behaviour> {
        let first = Experiment::Plain(None);
        let report = Arc::new(replayer.set_up(first).replay(target, output, progress)?);
        let replays = Mutex::new(HashMap::from([((first, 0), Arc::clone(&report))]));
        Ok(Behaviour { replayer: replayer.clone(), target: target.clone(), report, replays })
    }

    /// The replay of an experiment with this number, from 0.
    pub(super) fn replay(
        &self,
        experiment: Experiment,
        number: usize,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Arc<Report>> {
        let replays = || self.replays.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(report) = replays().get(&(experiment, number)) {
            return Ok(Arc::clone(report));
        }
        let report = Arc::new(self.replayer.set_up(experiment).replay_briefly(
            &self.target,
            None,
            progress,
        )?);
        tracing::debug!(runtime = report.runtime, ?experiment, number, measured = ?report.measurements);
        replays().insert((experiment, number), Arc::clone(&report));
        Ok(report)
    }

    /// The replay with work held, if it has anything to test before the plain one came to grief.
    pub(super) fn held(&self) -> Option<Experiment> {
        let fatal =
            self.report.findings.iter().chain(&self.report.undecided).find(|it| it.kind.is_fatal());
        let end = fatal.map_or(self.report.horizon, |it| it.call.min(self.report.horizon));
        let tested =
            self.target.device.is_simulated().then(|| &self.replayer.hold_plan().tested)?;
        tested.range(..end).next_back().map(|(&last, _)| Experiment::Held(last))
    }

    /// Makes now the replay with work held that a comparison will ask for.
    pub(crate) fn prepare(&self, progress: &dyn Fn(Progress<'_>)) -> Result<()> {
        self.held().map(|held| self.replay(held, 0, progress)).transpose().map(drop)
    }
}
