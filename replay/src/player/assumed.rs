//! The assumptions of this replay.

use std::cell::RefCell;

use super::{Event, Job, Journal};
use crate::assumption::{Assumption, Assumptions};

pub(super) struct Assumed {
    journal: &'static Journal,
    assumed: Assumptions,
    doubted: RefCell<Assumptions>,
}

impl Assumed {
    pub(super) fn new(job: &Job) -> Assumed {
        let assumed = job.order.options.assumptions.clone();
        Assumed { journal: job.journal, assumed, doubted: RefCell::default() }
    }

    pub(super) fn has(&self, assumption: Assumption) -> bool {
        self.assumed.contains(&assumption)
    }

    /// As [`has`](Self::has), where the answer matters. The parent learns of one that is not made.
    pub(super) fn assumes(&self, assumption: Assumption) -> bool {
        if !self.has(assumption) && self.doubted.borrow_mut().insert(assumption) {
            self.journal.write(&Event::Doubted(assumption));
        }
        self.has(assumption)
    }
}
