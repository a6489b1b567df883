//! Graphs and executable graphs.

use std::ptr::{null, null_mut};

use hiptape_api::sys::*;

/// The pointer to pass for a list: null when it is empty, since HIP refuses any other then.
pub fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() { null() } else { items.as_ptr() }
}

owner!(
    /// A graph. It owns its nodes, which are plain handles.
    Graph(hipGraph_t),
    hipGraphDestroy
);

impl Graph {
    /// An empty graph.
    #[track_caller]
    pub fn create() -> Graph {
        Graph(out!(|graph| hipGraphCreate(graph, 0)))
    }

    /// Adds a node that does nothing.
    #[track_caller]
    pub fn add_empty(&self, after: &[hipGraphNode_t]) -> hipGraphNode_t {
        out!(|node| hipGraphAddEmptyNode(node, self.0, list(after), after.len()))
    }

    /// Adds a copy.
    #[track_caller]
    pub fn add_memcpy(&self, after: &[hipGraphNode_t], copy: &hipMemcpy3DParms) -> hipGraphNode_t {
        out!(|node| hipGraphAddMemcpyNode(node, self.0, list(after), after.len(), copy))
    }

    /// The number of nodes.
    #[track_caller]
    pub fn node_count(&self) -> usize {
        out!(|count| hipGraphGetNodes(self.0, null_mut(), count))
    }

    /// Makes the graph executable.
    #[track_caller]
    pub fn instantiate(&self) -> Exec {
        Exec(out!(|exec| hipGraphInstantiate(exec, self.0, null_mut(), null_mut(), 0)))
    }
}

owner!(
    /// An executable graph.
    Exec(hipGraphExec_t),
    hipGraphExecDestroy
);

impl Exec {
    /// Launches the graph and waits for it.
    #[track_caller]
    pub fn run(&self, stream: hipStream_t) {
        ok!(hipGraphLaunch(self.0, stream));
        ok!(hipStreamSynchronize(stream));
    }
}
