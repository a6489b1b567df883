//! Where in its stream each host callback runs.

use std::collections::{BTreeMap, VecDeque};

use hiptape_trace::CallId;

use super::timeline::{Mark, Marks, Queue};
use crate::callbacks::{Enqueued, Site};

/// What is known of the device's work while a callback runs.
#[derive(Clone, Default)]
pub(crate) struct Position {
    /// The stream that stands still for it.
    pub(super) queue: Option<Queue>,
    /// The work that has finished.
    pub(super) before: Marks,
    /// The call that enqueued it, unless it is a graph's node.
    pub(super) origin: Option<CallId>,
}

#[derive(Default)]
pub(super) struct HostFunctions {
    /// The runs that are to come, in order.
    waiting: BTreeMap<Enqueued, VecDeque<Position>>,
    /// Whether any graph has been given a host node. A capture does not say which nodes it makes.
    pub(super) are_in_graphs: bool,
    /// For each stream with unfinished launches of such graphs: the work before the first, and the
    /// number of the last one's mark.
    graph_launches: BTreeMap<Queue, (Marks, u64)>,
}

impl HostFunctions {
    pub(super) fn are_waiting(&self) -> bool {
        !(self.waiting.is_empty() && self.graph_launches.is_empty())
    }

    /// A callback may run before the call that enqueues it has returned, so this comes first.
    pub(super) fn enqueue(&mut self, callback: Enqueued, position: Position) {
        self.waiting.entry(callback).or_default().push_back(position);
    }

    /// Takes back what a call that failed was to enqueue.
    pub(super) fn cancel(&mut self, callback: Enqueued, call: CallId) {
        if let Some(mut runs) = self.waiting.remove(&callback) {
            runs.retain(|run| run.origin != Some(call));
            self.waiting.extend((!runs.is_empty()).then_some((callback, runs)));
        }
    }

    /// Takes in a graph's launch. Its mark's number is `u64::MAX` until the call has returned.
    pub(super) fn launch_graph(&mut self, (queue, number): Mark, before: Marks) {
        self.graph_launches.entry(queue).or_insert((before, number)).1 = number;
    }

    pub(super) fn finish(&mut self, finished: &Marks) {
        self.graph_launches.retain(|&queue, &mut (_, number)| !finished.covers((queue, number)));
    }

    /// The position of a run that begins; `None` if it is in no stream.
    pub(super) fn begin(&mut self, callback: Enqueued) -> Option<Position> {
        if let Some(mut runs) = self.waiting.remove(&callback) {
            let first = runs.pop_front();
            self.waiting.extend((!runs.is_empty()).then_some((callback, runs)));
            return first;
        }
        let mut launches = self.graph_launches.iter().filter(|_| callback.site != Site::Elsewhere);
        let (&queue, (before, _)) = launches.next()?;
        let known = Position { queue: Some(queue), before: before.clone(), origin: None };
        Some(if launches.next().is_none() { known } else { Position::default() })
    }
}
