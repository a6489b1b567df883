//! Making a graph executable, launching it, and updating it as a whole.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("exec_outlives_its_graph", exec_outlives_its_graph);
    area.case("exec_runs_in_its_streams_order", exec_runs_in_its_streams_order);
    area.case("exec_of_nothing", || Graph::create().instantiate().run(NULL_STREAM));
    area.case("exec_with_each_flag", exec_with_each_flag);
    area.case("exec_with_parameters", exec_with_parameters)
        .needs(&["hipGraphInstantiateWithParams"]);
    area.case("exec_keeps_its_flags", exec_keeps_its_flags).needs(&["hipGraphExecGetFlags"]);
    area.case("exec_skips_a_disabled_node", exec_skips_a_disabled_node)
        .about("hipGraphNodeSetEnabled");
    area.case("update_takes_new_arguments", update_takes_new_arguments).about("hipGraphExecUpdate");
    area.case("update_to_another_shape", update_to_another_shape)
        .deviates(until(5, 7), "it does not compare edges");
    area.case("update_to_another_direction", update_to_another_direction)
        .deviates(until(5, 7), "it accepts the update");
}

/// A graph that appends these digits in order, and its nodes.
fn chain(journal: &Journal, digits: &[i32]) -> (Graph, Vec<hipGraphNode_t>) {
    let (graph, mut nodes) = (Graph::create(), Vec::new());
    for &digit in digits {
        nodes.push(journal.add(digit, &graph, nodes.last().copied().as_slice()));
    }
    (graph, nodes)
}

fn exec_outlives_its_graph() {
    let journal = Journal::create();
    let (graph, nodes) = chain(&journal, &[1, 2]);
    let exec = graph.instantiate();
    ok!(hipGraphKernelNodeSetParams(nodes[0], &journal.params(9)));
    drop(graph);
    ok!(hipGraphUpload(exec.0, NULL_STREAM));
    check_eq!(journal.take(), 0, "uploading runs nothing");
    exec.run(NULL_STREAM);
    check_eq!(journal.take(), 12, "it runs the graph as that was");
}

fn exec_runs_in_its_streams_order() {
    let journal = Journal::create();
    let (stream, (graph, _)) = (Stream::create(), chain(&journal, &[2, 3]));
    let exec = graph.instantiate();
    journal.append(1, stream.0);
    ok!(hipGraphLaunch(exec.0, stream.0));
    ok!(hipGraphLaunch(exec.0, stream.0));
    drop(exec);
    journal.append(4, stream.0);
    check_eq!(journal.take(), 123_234, "launches take their turn, and survive their handle");
}

fn exec_with_each_flag() {
    let journal = Journal::create();
    let (graph, _) = chain(&journal, &[1]);
    let instantiate = |exec, flags: hipGraphInstantiateFlags| {
        call!(hipGraphInstantiateWithFlags(exec, graph.0, flags.0.into()))
    };
    instantiate(sink(), hipGraphInstantiateFlagUseNodePriority);
    instantiate(sink(), hipGraphInstantiateFlagUpload);
    instantiate(sink(), hipGraphInstantiateFlagDeviceLaunch);
    Exec(out!(|exec| hipGraphInstantiateWithFlags(exec, graph.0, 0))).run(NULL_STREAM);
    check_eq!(journal.take(), 1, "the graph runs");
}

fn exec_with_parameters() {
    let journal = Journal::create();
    let (stream, (graph, _)) = (Stream::create(), chain(&journal, &[1]));
    let mut params = hipGraphInstantiateParams {
        flags: hipGraphInstantiateFlagUpload.0.into(),
        uploadStream: stream.0,
        result_out: hipGraphInstantiateError,
        ..Default::default()
    };
    let exec = Exec(out!(|exec| hipGraphInstantiateWithParams(exec, graph.0, &mut params)));
    check_eq!(params.result_out, hipGraphInstantiateSuccess, "the result is reported");
    exec.run(stream.0);
    check_eq!(journal.take(), 1, "the graph runs");
}

fn exec_keeps_its_flags() {
    let (graph, flags) = (Graph::create(), hipGraphInstantiateFlagAutoFreeOnLaunch.0.into());
    let exec = Exec(out!(|exec| hipGraphInstantiateWithFlags(exec, graph.0, flags)));
    check_eq!(out!(|kept| hipGraphExecGetFlags(exec.0, kept)), flags, "the flags read back");
}

fn exec_skips_a_disabled_node() {
    let journal = Journal::create();
    let (graph, nodes) = chain(&journal, &[1, 2, 3]);
    let empty = graph.add_empty(&nodes[2..]);
    let exec = graph.instantiate();
    expect!(hipErrorInvalidValue, hipGraphNodeSetEnabled(exec.0, empty, 0));
    for (enabled, digits) in [(0, 13), (1, 123)] {
        ok!(hipGraphNodeSetEnabled(exec.0, nodes[1], enabled));
        check_eq!(
            out!(|state| hipGraphNodeGetEnabled(exec.0, nodes[1], state)),
            enabled,
            "the state reads back"
        );
        exec.run(NULL_STREAM);
        check_eq!(journal.take(), digits, "the graph appends {digits}");
    }
}

fn update(exec: &Exec, graph: &Graph) -> (hipError_t, hipGraphExecUpdateResult) {
    let mut verdict = hipGraphExecUpdateError;
    (call!(hipGraphExecUpdate(exec.0, graph.0, sink(), &mut verdict)), verdict)
}

fn update_takes_new_arguments() {
    let journal = Journal::create();
    let [(old, _), (new, _)] = [[1, 2], [3, 4]].map(|digits| chain(&journal, &digits));
    let exec = old.instantiate();
    exec.run(NULL_STREAM);
    check_eq!(
        update(&exec, &new),
        (hipSuccess, hipGraphExecUpdateSuccess),
        "the update is accepted"
    );
    exec.run(NULL_STREAM);
    check_eq!(journal.take(), 1234, "the second launch has the new arguments");
}

fn update_to_another_shape() {
    let journal = Journal::create();
    let (old, _) = chain(&journal, &[1, 2]);
    let exec = old.instantiate();
    let is_refused = |new: &Graph, verdict, change| {
        check_eq!(
            update(&exec, new),
            (hipErrorGraphExecUpdateFailure, verdict),
            "{change} is refused"
        );
    };
    let (new, nodes) = chain(&journal, &[1]);
    is_refused(&new, hipGraphExecUpdateErrorTopologyChanged, "a missing node");
    let loose = journal.add(2, &new, &[]);
    is_refused(&new, hipGraphExecUpdateErrorTopologyChanged, "a missing edge");
    ok!(hipGraphDestroyNode(loose));
    new.add_empty(&nodes);
    is_refused(&new, hipGraphExecUpdateErrorNodeTypeChanged, "another kind of node");
}

fn update_to_another_direction() {
    let (device, pinned) = (DeviceBuffer::<i32>::zeroed(1), HostBuffer::pinned(&[0]));
    let graph_of = |to, from, kind| {
        let graph = Graph::create();
        ok!(hipGraphAddMemcpyNode1D(sink(), graph.0, null(), 0, to, from, 4, kind));
        graph
    };
    let up = graph_of(device.ptr(), pinned.ptr(), hipMemcpyHostToDevice);
    let down = graph_of(pinned.ptr(), device.ptr(), hipMemcpyDeviceToHost);
    check_eq!(
        update(&up.instantiate(), &down).0,
        hipErrorGraphExecUpdateFailure,
        "a copy cannot turn round"
    );
}
