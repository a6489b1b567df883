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

    /// Adds a fill.
    #[track_caller]
    pub fn add_memset(&self, after: &[hipGraphNode_t], fill: &hipMemsetParams) -> hipGraphNode_t {
        out!(|node| hipGraphAddMemsetNode(node, self.0, list(after), after.len(), fill))
    }

    /// Adds a kernel.
    #[track_caller]
    pub fn add_kernel(
        &self,
        after: &[hipGraphNode_t],
        kernel: &hipKernelNodeParams,
    ) -> hipGraphNode_t {
        out!(|node| hipGraphAddKernelNode(node, self.0, list(after), after.len(), kernel))
    }

    /// The kind of each node.
    #[track_caller]
    pub fn node_types(&self) -> Vec<hipGraphNodeType> {
        let mut nodes = vec![null_mut(); self.node_count()];
        if !nodes.is_empty() {
            ok!(hipGraphGetNodes(self.0, nodes.as_mut_ptr(), &mut nodes.len()));
        }
        nodes.into_iter().map(|node| out!(|kind| hipGraphNodeGetType(node, kind))).collect()
    }

    /// The number of edges.
    #[track_caller]
    pub fn edge_count(&self) -> usize {
        out!(|count| hipGraphGetEdges(self.0, null_mut(), null_mut(), count))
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
