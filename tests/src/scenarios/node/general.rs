//! The functions that take any kind of node, and the kinds that need an external semaphore.

use super::effect;
use super::fill::{fill, filled};
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("of_each_kind", of_each_kind).needs(&["hipGraphAddNode"]);
    area.case("of_the_empty_kind", || {
        let mut empty = params(hipGraphNodeTypeEmpty, |_| {});
        expect!(hipSuccess, hipGraphAddNode(sink(), Graph::create().0, null(), 0, &mut empty));
    })
    .needs(&["hipGraphAddNode"])
    .deviates(ROCM, "it does not know the kind");
    area.case("of_any_kind_is_changed", is_changed).needs(&["hipGraphNodeSetParams"]);
    area.case("semaphore_signal", semaphore_signal)
        .needs(&["hipGraphAddExternalSemaphoresSignalNode"])
        .deviates(ROCM, "the function is exported, but crashes");
    area.case("semaphore_wait", semaphore_wait)
        .needs(&["hipGraphAddExternalSemaphoresWaitNode"])
        .deviates(ROCM, "the function is exported, but crashes");
}

fn params(
    type_: hipGraphNodeType,
    set: impl FnOnce(&mut hipGraphNodeParams_u),
) -> hipGraphNodeParams {
    let mut params = hipGraphNodeParams { type_, ..Default::default() };
    set(&mut params.u);
    params
}

fn of_each_kind() {
    let journal = Journal::create();
    let (graph, child, event, calls) =
        (Graph::create(), Graph::create(), Event::create(), Counter::create());
    let (from, to, line) = (block::zeroed(), block::zeroed(), extent(16, 1, 1));
    journal.add(2, &child, &[]);
    let copy = hipMemcpyNodeParams {
        copyParams: block::copy(to.ptr(), from.ptr(), line),
        ..Default::default()
    };
    let mut last = None;
    for mut params in [
        params(hipGraphNodeTypeKernel, |node| node.kernel = journal.params(1)),
        params(hipGraphNodeTypeGraph, |node| node.graph.graph = child.0),
        params(hipGraphNodeTypeMemset, |node| node.memset = fill(&from, 1, &[7])),
        params(hipGraphNodeTypeMemcpy, |node| node.memcpy = copy),
        params(hipGraphNodeTypeHost, |node| node.host = calls.params()),
        params(hipGraphNodeTypeEventRecord, |node| node.eventRecord.event = event.0),
        params(hipGraphNodeTypeWaitEvent, |node| node.eventWait.event = event.0),
    ] {
        let after = last.as_slice();
        let node =
            out!(|node| hipGraphAddNode(node, graph.0, list(after), after.len(), &mut params));
        check_eq!(
            out!(|kind| hipGraphNodeGetType(node, kind)),
            params.type_,
            "the node has its kind"
        );
        last = Some(node);
    }
    check_eq!(effect(&graph.instantiate(), &to), filled(1, &[7]), "the fill is copied");
    check_eq!((journal.take(), calls.get()), (12, 1), "both kernels and the host function run");
}

fn is_changed() {
    let (graph, to) = (Graph::create(), block::zeroed());
    let node = graph.add_memset(&[], &fill(&to, 1, &[1]));
    let fill_with =
        |byte| params(hipGraphNodeTypeMemset, |node| node.memset = fill(&to, 1, &[byte]));
    ok!(hipGraphNodeSetParams(node, &mut fill_with(2)));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), filled(1, &[2]), "the node has its new value");
    ok!(hipGraphExecNodeSetParams(exec.0, node, &mut fill_with(3)));
    check_eq!(effect(&exec, &to), filled(1, &[3]), "the executable has its new value");
}

/// Only a graphics API makes semaphores, so these nodes have none.
fn semaphore_signal() {
    let (graph, none) = (Graph::create(), hipExternalSemaphoreSignalNodeParams::default());
    let node =
        out!(|node| hipGraphAddExternalSemaphoresSignalNode(node, graph.0, null(), 0, &none));
    check_eq!(graph.node_types(), [hipGraphNodeTypeExtSemaphoreSignal], "the node has its kind");
    ok!(hipGraphExternalSemaphoresSignalNodeSetParams(node, &none));
    let found = out!(|found| hipGraphExternalSemaphoresSignalNodeGetParams(node, found));
    check_eq!(found, none, "the parameters read back");
    ok!(hipGraphExecExternalSemaphoresSignalNodeSetParams(graph.instantiate().0, node, &none));
}

fn semaphore_wait() {
    let (graph, none) = (Graph::create(), hipExternalSemaphoreWaitNodeParams::default());
    let node = out!(|node| hipGraphAddExternalSemaphoresWaitNode(node, graph.0, null(), 0, &none));
    check_eq!(graph.node_types(), [hipGraphNodeTypeExtSemaphoreWait], "the node has its kind");
    ok!(hipGraphExternalSemaphoresWaitNodeSetParams(node, &none));
    let found = out!(|found| hipGraphExternalSemaphoresWaitNodeGetParams(node, found));
    check_eq!(found, none, "the parameters read back");
    ok!(hipGraphExecExternalSemaphoresWaitNodeSetParams(graph.instantiate().0, node, &none));
}
