//! The host memory that each graph touches whenever it is launched.

use std::collections::BTreeMap;

use hiptape_trace::{CallId, Captures, Region};

use super::timeline::Queue;

/// What calls ask of the device, as far as it concerns host memory.
#[derive(Clone, Default)]
pub(super) struct Work {
    pub(super) reads: Vec<(Region, CallId)>,
    pub(super) writes: Vec<(Region, CallId)>,
    /// Allocations that the host shares, which the device may do anything with.
    pub(super) pointers: Vec<u64>,
}

impl Work {
    fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.writes.is_empty() && self.pointers.is_empty()
    }

    pub(super) fn add(&mut self, other: &Work) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
        self.pointers.extend(&other.pointers);
    }
}

/// By handle, each with a number that keeps the order in which they were set.
type Nodes = BTreeMap<u64, (u64, Work)>;

/// The work of a graph or an executable graph.
#[derive(Clone, Default)]
struct Graph {
    /// A capture does not say which nodes it makes.
    captured: Work,
    nodes: Nodes,
}

#[derive(Default)]
pub(super) struct Graphs {
    last_number: u64,
    graphs: BTreeMap<u64, Graph>,
    /// The graph that each node was added to.
    owners: BTreeMap<u64, u64>,
    /// New work for captured or cloned nodes, whose graph is taken to be the next that is instantiated.
    homeless: Nodes,
    capturing: Captures<Queue>,
    /// By the stream that began each.
    captures: BTreeMap<Queue, Work>,
}

impl Graphs {
    /// All the work of a graph.
    pub(super) fn work(&self, graph: u64) -> Work {
        let Some(graph) = self.graphs.get(&graph) else { return Work::default() };
        let mut nodes: Vec<_> = graph.nodes.values().collect();
        nodes.sort_by_key(|(number, _)| number);
        let mut all = graph.captured.clone();
        nodes.into_iter().for_each(|(_, work)| all.add(work));
        all
    }

    /// Replaces the work of a node: in an executable graph alone, if one is given.
    pub(super) fn set_node(&mut self, node: u64, exec: Option<u64>, work: Work) {
        self.last_number += 1;
        let nodes = match exec.or_else(|| self.owners.get(&node).copied()) {
            Some(graph) => &mut self.graphs.entry(graph).or_default().nodes,
            None => &mut self.homeless,
        };
        nodes.insert(node, (self.last_number, work));
    }

    pub(super) fn adopt_node(&mut self, node: u64, graph: u64) {
        self.owners.insert(node, graph);
    }

    pub(super) fn destroy_node(&mut self, node: u64) {
        if let Some(graph) = self.owners.remove(&node).and_then(|graph| self.graphs.get_mut(&graph))
        {
            graph.nodes.remove(&node);
        }
    }

    pub(super) fn copy(&mut self, into: u64, from: u64) {
        let source = self.graphs.entry(from).or_default();
        source.nodes.append(&mut self.homeless);
        let mut copy = source.clone();
        copy.nodes.retain(|_, (_, work)| !work.is_empty());
        self.graphs.insert(into, copy);
    }

    pub(super) fn destroy(&mut self, graph: u64) {
        for node in self.graphs.remove(&graph).unwrap_or_default().nodes.keys() {
            if self.owners.get(node) == Some(&graph) {
                self.owners.remove(node);
            }
        }
    }

    pub(super) fn begin_capture(&mut self, queue: Queue) {
        self.capturing.begin(queue);
        self.captures.insert(queue, Work::default());
    }

    /// The work so far of the capture that a stream is in.
    pub(super) fn capture(&mut self, queue: Queue) -> Option<&mut Work> {
        self.captures.get_mut(&self.capturing.origin(queue)?)
    }

    pub(super) fn record_event(&mut self, event: u64, queue: Queue) {
        self.capturing.record_event(event, queue);
    }

    pub(super) fn wait_for_event(&mut self, queue: Queue, event: u64) {
        self.capturing.wait_for_event(queue, event);
    }

    /// Ends the capture that began on a stream. It gives no graph if it failed.
    pub(super) fn end_capture(&mut self, queue: Queue, graph: Option<u64>) {
        self.capturing.end(queue);
        if let Some((work, graph)) = self.captures.remove(&queue).zip(graph) {
            self.graphs.entry(graph).or_default().captured.add(&work);
        }
    }
}
