//! What a case's declarations say of one target.

use hiptape_drift::Absence;

use super::target::Target;
use crate::case::{Case, On};

impl Target {
    /// Whether a statement holds here or, between two releases, on either.
    pub(super) fn is_among(&self, on: On) -> bool {
        on.includes_gpu(self.architecture()) && self.releases.iter().any(|&it| on.contains(it))
    }

    /// The reason of the first statement that holds here.
    pub(super) fn reason(&self, statements: &[(On, &'static str)]) -> Option<&'static str> {
        statements.iter().find(|&&(on, _)| self.is_among(on)).map(|&(_, reason)| reason)
    }

    /// Why a case is not to run here, as far as its declaration tells.
    pub(super) fn rules_out(&self, case: &Case) -> Option<Absence> {
        let traits = &case.traits;
        let absent = traits.functions.iter().find(|&&name| self.machine.absent.contains(name));
        let lacking = traits.features.iter().find(|feature| self.machine.lacks.contains(feature));
        if let Some(reason) = self.reason(&traits.skips) {
            Some(Absence::Skipped(reason.to_owned()))
        } else if traits.is_footprint && !self.is_standard_simulator {
            Some(Absence::Skipped("a footprint is measured on the standard simulator".to_owned()))
        } else if let Some(function) = absent {
            Some(self.lacks(function))
        } else if let Some(reason) = self.reason(&traits.undefined) {
            Some(Absence::Undefined(reason.to_owned()))
        } else if traits.gpus() > self.starter.simulated_gpus().unwrap_or(self.machine.gpus) {
            Some(Absence::Skipped(format!("it needs {} GPUs", traits.gpus())))
        } else {
            lacking.map(|feature| Absence::Skipped(format!("the device lacks {feature:?}")))
        }
    }

    /// What a function that is not exported means: under CUDA it is a gap of ours.
    pub(super) fn lacks(&self, function: &str) -> Absence {
        if self.setup.is_rocm() {
            Absence::Skipped(format!("the runtime lacks {function}"))
        } else {
            Absence::Unsupported(format!("the bridge lacks {function}"))
        }
    }
}
