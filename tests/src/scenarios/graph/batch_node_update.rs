//! `hipGraphExecBatchMemOpNodeSetParams`.

use crate::prelude::*;

/// The arguments of an update.
struct Update {
    exec: hipGraphExec_t,
    node: hipGraphNode_t,
    params: *const hipBatchMemOpNodeParams,
}

/// What to change in a valid update.
#[derive(Clone, Copy)]
enum Twist {
    NullExec,
    NullNode,
    NullParams,
    ForeignNode,
    InvalidParams,
    UnchangedParams,
}

pub(super) fn cases(area: &mut Area) {
    let twists = [
        ("null_exec", Twist::NullExec),
        ("null_node", Twist::NullNode),
        ("null_params", Twist::NullParams),
        ("foreign_node", Twist::ForeignNode),
        ("invalid_params", Twist::InvalidParams),
        ("unchanged_params", Twist::UnchangedParams),
    ];
    area.cases("batch_node_update", twists, update)
        .needs(&["hipGraphExecBatchMemOpNodeSetParams"])
        .with("invalid_params", |case| {
            case.deviates(only(6, 4), "it checks neither the count nor the flags")
        });
}

fn update(twist: Twist) {
    let context = Context::new(0);
    let (graph, other_graph) = (Graph::create(), Graph::create());
    let word = DeviceBuffer::<u32>::new(1);
    let batch = |operations: &mut [hipStreamBatchMemOpParams], flags| hipBatchMemOpNodeParams {
        ctx: context.0,
        count: operations.len() as u32,
        paramArray: operations.as_mut_ptr(),
        flags,
    };
    let mut first =
        [write_operation(word.ptr(), 1000), wait_operation(word.ptr(), 1000, hipStreamWaitValueEq)];
    let mut second = [
        write_operation(word.ptr(), 2000),
        wait_operation(word.ptr(), 1000, hipStreamWaitValueGte),
    ];
    let mut too_many = [second[0]; 400];
    let (original, changed) = (batch(&mut first, 0), batch(&mut second, 0));
    let invalid = batch(&mut too_many, (-4_i32).cast_unsigned());

    let add =
        |graph: &Graph| out!(|node| hipGraphAddBatchMemOpNode(node, graph.0, null(), 0, &original));
    let (node, foreign_node) = (add(&graph), add(&other_graph));
    let exec = graph.instantiate();

    let valid = Update { exec: exec.0, node, params: &changed };
    let (Update { exec, node, params }, result) = match twist {
        Twist::NullExec => (Update { exec: null_mut(), ..valid }, hipErrorInvalidValue),
        Twist::NullNode => (Update { node: null_mut(), ..valid }, hipErrorInvalidValue),
        Twist::NullParams => (Update { params: null(), ..valid }, hipErrorInvalidValue),
        Twist::ForeignNode => (Update { node: foreign_node, ..valid }, hipErrorInvalidValue),
        Twist::InvalidParams => (Update { params: &invalid, ..valid }, hipErrorInvalidValue),
        Twist::UnchangedParams => (Update { params: &original, ..valid }, hipSuccess),
    };
    expect!(result, hipGraphExecBatchMemOpNodeSetParams(exec, node, params));
}
