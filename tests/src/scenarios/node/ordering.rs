//! Nodes that tie a graph to other work: host functions, child graphs, events and words in memory.

use super::effect;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("host", host_function);
    area.case("child", child);
    area.case("child_swapped_in_the_exec", child_swapped_in_the_exec)
        .about("hipGraphExecChildGraphNodeSetParams");
    area.case("event_record", event_record);
    area.case("event_wait", event_wait);
    area.case("batch", batch).needs(&["hipGraphAddBatchMemOpNode"]).uses(Feature::StreamWaitValue);
}

fn host_function() {
    let (graph, counters) = (Graph::create(), [(); 3].map(|()| Counter::create()));
    let node = out!(|node| hipGraphAddHostNode(node, graph.0, null(), 0, &counters[0].params()));
    ok!(hipGraphHostNodeSetParams(node, &counters[1].params()));
    let found = out!(|found: hipHostNodeParams| hipGraphHostNodeGetParams(node, found));
    check_eq!(found.userData, counters[1].ptr(), "the parameters read back");
    let exec = graph.instantiate();
    exec.run(NULL_STREAM);
    check_eq!(counters.map(Counter::get), [0, 1, 0], "the node has its new data");
    ok!(hipGraphExecHostNodeSetParams(exec.0, node, &counters[2].params()));
    exec.run(NULL_STREAM);
    check_eq!(counters.map(Counter::get), [0, 1, 1], "the executable has its new data");
}

/// A graph that appends a digit.
fn appending(journal: &Journal, digit: i32) -> Graph {
    let graph = Graph::create();
    journal.add(digit, &graph, &[]);
    graph
}

fn child() {
    let journal = Journal::create();
    let (parent, child) = (Graph::create(), appending(&journal, 2));
    let first = journal.add(1, &parent, &[]);
    let node = out!(|node| hipGraphAddChildGraphNode(node, parent.0, &first, 1, child.0));
    journal.add(3, &parent, &[node]);
    let embedded = out!(|embedded| hipGraphChildGraphNodeGetGraph(node, embedded));
    check!(embedded != child.0, "the node holds a clone");
    drop(child);
    parent.instantiate().run(NULL_STREAM);
    check_eq!(journal.take(), 123, "the child runs in its place");
}

fn child_swapped_in_the_exec() {
    let journal = Journal::create();
    let (parent, [old, new]) = (Graph::create(), [1, 2].map(|digit| appending(&journal, digit)));
    let node = out!(|node| hipGraphAddChildGraphNode(node, parent.0, null(), 0, old.0));
    let exec = parent.instantiate();
    exec.run(NULL_STREAM);
    ok!(hipGraphExecChildGraphNodeSetParams(exec.0, node, new.0));
    exec.run(NULL_STREAM);
    check_eq!(journal.take(), 12, "the second launch runs the new child");
    new.add_empty(&[]);
    refused!(hipGraphExecChildGraphNodeSetParams(exec.0, node, new.0));
}

fn event_record() {
    let journal = Journal::create();
    let (graph, stream, events) =
        (Graph::create(), Stream::create(), [(); 3].map(|()| Event::create()));
    let node = out!(|node| hipGraphAddEventRecordNode(node, graph.0, null(), 0, events[0].0));
    ok!(hipGraphEventRecordNodeSetEvent(node, events[1].0));
    check_eq!(
        out!(|event| hipGraphEventRecordNodeGetEvent(node, event)),
        events[1].0,
        "the event reads back"
    );
    let exec = graph.instantiate();
    ok!(hipGraphExecEventRecordNodeSetEvent(exec.0, node, events[2].0));

    let gate = journal.hold(stream.0);
    ok!(hipGraphLaunch(exec.0, stream.0));
    expect!(hipSuccess, hipEventQuery(events[1].0));
    expect!(hipErrorNotReady, hipEventQuery(events[2].0));
    gate.open();
    events[2].synchronize();
    stream.synchronize();
}

fn event_wait() {
    let journal = Journal::create();
    let [leader, follower] = [hipStreamNonBlocking; 2].map(Stream::with_flags);
    let (graph, events) = (Graph::create(), [(); 3].map(|()| Event::create()));
    let node = out!(|node| hipGraphAddEventWaitNode(node, graph.0, null(), 0, events[0].0));
    journal.add(2, &graph, &[node]);
    ok!(hipGraphEventWaitNodeSetEvent(node, events[1].0));
    check_eq!(
        out!(|event| hipGraphEventWaitNodeGetEvent(node, event)),
        events[1].0,
        "the event reads back"
    );
    let exec = graph.instantiate();
    ok!(hipGraphExecEventWaitNodeSetEvent(exec.0, node, events[2].0));

    let gate = journal.hold(leader.0);
    journal.append(1, leader.0);
    events[2].record(leader.0);
    ok!(hipGraphLaunch(exec.0, follower.0));
    expect!(hipErrorNotReady, hipStreamQuery(follower.0));
    gate.open();
    follower.synchronize();
    check_eq!(journal.take(), 12, "the graph waits for the executable's event");
}

fn batch() {
    let (context, graph, word) = (Context::new(0), Graph::create(), DeviceBuffer::<u32>::zeroed(1));
    let mut writes = [1, 2, 3].map(|value| write_operation(word.ptr(), value));
    let [first, mut second, third] = writes.each_mut().map(|write| hipBatchMemOpNodeParams {
        ctx: context.0,
        count: 1,
        paramArray: write,
        flags: 0,
    });
    let node = out!(|node| hipGraphAddBatchMemOpNode(node, graph.0, null(), 0, &first));
    ok!(hipGraphBatchMemOpNodeSetParams(node, &mut second));
    let found = out!(|found: hipBatchMemOpNodeParams| hipGraphBatchMemOpNodeGetParams(node, found));
    check_eq!(found.count, 1, "the parameters read back");
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &word), [2], "the node has its new operation");
    ok!(hipGraphExecBatchMemOpNodeSetParams(exec.0, node, &third));
    check_eq!(effect(&exec, &word), [3], "the executable has its new operation");
}
