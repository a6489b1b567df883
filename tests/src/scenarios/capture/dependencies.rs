//! The shape of a captured graph.

use super::{GLOBAL, follow, status};
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("chain", chain);
    area.case("fork_and_join", fork_and_join).about("hipStreamWaitEvent");
    area.case("fork_with_no_work", fork_with_no_work)
        .about("hipStreamWaitEvent")
        .deviates(until(6, 0), "it repeats the dependency, and then refuses the next kernel");
    area.case("fork_of_a_fork", fork_of_a_fork)
        .about("hipStreamWaitEvent")
        .deviates(until(7, 0), "ending the capture recurses until the stack overflows");
    area.case("event_recorded_twice", event_recorded_twice).about("hipEventRecord");
    area.case("node_added_by_hand", node_added_by_hand).about("hipStreamUpdateCaptureDependencies");
    area.case("into_an_existing_graph", into_an_existing_graph)
        .needs(&["hipStreamBeginCaptureToGraph"]);
}

/// The graph so far, and the nodes that the next will depend on.
#[track_caller]
fn frontier(stream: &Stream) -> (hipGraph_t, Vec<hipGraphNode_t>) {
    let (graph, nodes, count) = out!(|graph, nodes: *const hipGraphNode_t, count| {
        hipStreamGetCaptureInfo_v2(stream.0, sink(), sink(), graph, nodes, count)
    });
    // SAFETY: HIP keeps `count` nodes there until the next call on the stream.
    (graph, (0..count).map(|index| unsafe { *nodes.add(index) }).collect())
}

fn chain() {
    let journal = Journal::create();
    let stream = Stream::create();
    let graph = stream.capture(GLOBAL, || {
        check_eq!(status(&stream), hipStreamCaptureStatusActive, "the stream is capturing");
        check_eq!(frontier(&stream).1.len(), 0, "the first node depends on nothing");
        (1..=3).for_each(|digit| journal.append(digit, stream.0));
        check_eq!(frontier(&stream).1.len(), 1, "the next node depends on the last");
    });
    check_eq!(status(&stream), hipStreamCaptureStatusNone, "the stream is no longer capturing");
    check_eq!(journal.take(), 0, "captured work does not run");
    check_eq!((graph.node_count(), graph.edge_count()), (3, 2), "the kernels form a chain");
    let exec = graph.instantiate();
    exec.run(stream.0);
    exec.run(stream.0);
    check_eq!(journal.take(), 123_123, "each launch runs them in order");
}

fn fork_and_join() {
    let journal = Journal::create();
    let (origin, fork, side) = (Stream::create(), Stream::create(), DeviceBuffer::<u8>::new(4));
    let (forked, joined) = (Event::create(), Event::create());
    let id = |stream: &Stream| out!(|id| hipStreamGetCaptureInfo(stream.0, sink(), id));
    let graph = origin.capture(GLOBAL, || {
        journal.append(1, origin.0);
        follow(&fork, &origin, &forked);
        check_eq!(id(&fork), id(&origin), "waiting draws a stream into the capture");
        journal.append(2, fork.0);
        ok!(hipMemsetAsync(side.ptr(), 0, 4, origin.0));
        follow(&origin, &fork, &joined);
        check_eq!(frontier(&origin).1.len(), 2, "the next node depends on both branches");
        journal.append(3, origin.0);
    });
    check_eq!(status(&fork), hipStreamCaptureStatusNone, "the fork's capture ends too");
    check_eq!((graph.node_count(), graph.edge_count()), (4, 4), "the graph is a diamond");
    graph.instantiate().run(origin.0);
    check_eq!(journal.take(), 123, "the fork runs between the origin's kernels");
}

fn fork_with_no_work() {
    let journal = Journal::create();
    let (origin, fork) = (Stream::create(), Stream::create());
    let (forked, joined) = (Event::create(), Event::create());
    let graph = origin.capture(GLOBAL, || {
        journal.append(1, origin.0);
        follow(&fork, &origin, &forked);
        follow(&origin, &fork, &joined);
        check_eq!(frontier(&origin).1.len(), 1, "the join does not repeat the dependency");
        journal.append(2, origin.0);
    });
    check_eq!((graph.node_count(), graph.edge_count()), (2, 1), "the fork leaves no trace");
}

fn fork_of_a_fork() {
    let journal = Journal::create();
    let [origin, child, grandchild] = [(); 3].map(|()| Stream::create());
    let events = [(); 4].map(|()| Event::create());
    let graph = origin.capture(GLOBAL, || {
        journal.append(1, origin.0);
        follow(&child, &origin, &events[0]);
        journal.append(2, child.0);
        follow(&grandchild, &child, &events[1]);
        journal.append(3, grandchild.0);
        follow(&child, &grandchild, &events[2]);
        follow(&origin, &child, &events[3]);
        journal.append(4, origin.0);
    });
    check_eq!(status(&grandchild), hipStreamCaptureStatusNone, "every fork's capture ends");
    graph.edge_count();
    graph.instantiate().run(origin.0);
    check_eq!(journal.take(), 1234, "the kernels run in the order of the events");
}

fn event_recorded_twice() {
    let journal = Journal::create();
    let (origin, fork) = (Stream::create(), Stream::create());
    let (reused, joined) = (Event::create(), Event::create());
    origin.capture(GLOBAL, || {
        journal.append(1, origin.0);
        reused.record(origin.0);
        journal.append(2, origin.0);
        follow(&fork, &origin, &reused);
        check_eq!(frontier(&fork).1, frontier(&origin).1, "only the later record counts");
        follow(&origin, &fork, &joined);
    });
}

fn node_added_by_hand() {
    let journal = Journal::create();
    let stream = Stream::create();
    let graph = stream.capture(GLOBAL, || {
        journal.append(1, stream.0);
        let (graph, last) = frontier(&stream);
        let params = journal.params(2);
        let mut node = out!(|node| hipGraphAddKernelNode(node, graph, last.as_ptr(), 1, &params));
        let update = |node, how: hipStreamUpdateCaptureDependenciesFlags| {
            ok!(hipStreamUpdateCaptureDependencies(stream.0, node, 1, how.0));
            frontier(&stream).1.len()
        };
        check_eq!(
            update(&raw mut node, hipStreamAddCaptureDependencies),
            2,
            "adding keeps the others"
        );
        check_eq!(
            update(&raw mut node, hipStreamSetCaptureDependencies),
            1,
            "setting replaces them"
        );
        journal.append(3, stream.0);
    });
    graph.instantiate().run(stream.0);
    check_eq!(journal.take(), 123, "the node runs between the captured kernels");
}

fn into_an_existing_graph() {
    let journal = Journal::create();
    let (stream, graph) = (Stream::create(), Graph::create());
    let first = journal.add(1, &graph, &[]);
    ok!(hipStreamBeginCaptureToGraph(stream.0, graph.0, &first, null(), 1, GLOBAL));
    journal.append(2, stream.0);
    check_eq!(out!(|ended| hipStreamEndCapture(stream.0, ended)), graph.0, "it is the same graph");
    graph.instantiate().run(stream.0);
    check_eq!(journal.take(), 12, "the captured kernel follows the given node");
}
