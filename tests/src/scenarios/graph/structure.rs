//! Nodes and edges, and copies of them.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("tells_its_shape", tells_its_shape);
    area.case("lists_fit_the_room_given", lists_fit_the_room_given);
    area.case("edges_decide_the_order", edges_decide_the_order);
    area.case("bad_edges", bad_edges).deviates(ROCM, "a refused node stays in the graph");
    area.case("with_a_cycle", with_a_cycle);
    area.case("loses_a_node_with_its_edges", loses_a_node_with_its_edges)
        .deviates(until(6, 1), "the graph can no longer list its nodes");
    area.case("clone_is_independent", clone_is_independent);
    area.case("prints_as_dot", prints_as_dot);
}

/// A graph whose first node leads to the second and the third, which both lead to the last.
fn diamond() -> (Graph, [hipGraphNode_t; 4]) {
    let graph = Graph::create();
    let top = graph.add_empty(&[]);
    let [left, right] = [(); 2].map(|()| graph.add_empty(&[top]));
    let bottom = graph.add_empty(&[left, right]);
    (graph, [top, left, right, bottom])
}

/// What a listing call puts in room for two nodes, and the count that it reports.
#[track_caller]
fn listed(
    list: impl FnOnce(*mut hipGraphNode_t, *mut usize) -> hipError_t,
) -> ([hipGraphNode_t; 2], usize) {
    let (mut nodes, mut count) = ([std::ptr::dangling_mut(); 2], 2);
    check_eq!(list(nodes.as_mut_ptr(), &raw mut count), hipSuccess, "the nodes are listed");
    (nodes, count)
}

fn tells_its_shape() {
    let (graph, [top, left, right, bottom]) = diamond();
    check_eq!((graph.node_count(), graph.edge_count()), (4, 4), "it is a diamond");
    let sides = [[left, right], [right, left]];
    let (after, _) = listed(|nodes, count| call!(hipGraphNodeGetDependentNodes(top, nodes, count)));
    check!(sides.contains(&after), "both sides follow the top");
    let (before, _) =
        listed(|nodes, count| call!(hipGraphNodeGetDependencies(bottom, nodes, count)));
    check!(sides.contains(&before), "both sides precede the bottom");
}

fn lists_fit_the_room_given() {
    let (graph, [top, left, ..]) = diamond();
    let roots = listed(|nodes, count| call!(hipGraphGetRootNodes(graph.0, nodes, count)));
    check_eq!(roots, ([top, null_mut()], 1), "spare room is cleared");
    let before = listed(|nodes, count| call!(hipGraphNodeGetDependencies(left, nodes, count)));
    check_eq!(before, ([top, null_mut()], 1), "spare room is cleared");
    let (_, count) = listed(|nodes, count| call!(hipGraphGetNodes(graph.0, nodes, count)));
    check_eq!(count, 2, "a long list is cut short");
}

fn edges_decide_the_order() {
    let journal = Journal::create();
    let graph = Graph::create();
    let [one, two] = [1, 2].map(|digit| journal.add(digit, &graph, &[]));
    ok!(hipGraphAddDependencies(graph.0, &two, &one, 1));
    let edge = out!(|from, to| hipGraphGetEdges(graph.0, from, to, &mut 1));
    check_eq!(edge, (two, one), "the edge is listed");
    graph.instantiate().run(NULL_STREAM);

    ok!(hipGraphRemoveDependencies(graph.0, &two, &one, 1));
    ok!(hipGraphAddDependencies(graph.0, &one, &two, 1));
    graph.instantiate().run(NULL_STREAM);
    check_eq!(journal.take(), 2112, "turning the edge turns the order");
}

fn bad_edges() {
    let ((graph, [top, left, right, _]), other) = (diamond(), Graph::create());
    let stranger = other.add_empty(&[]);
    for (from, to) in [(top, left), (top, top), (top, stranger)] {
        expect!(hipErrorInvalidValue, hipGraphAddDependencies(graph.0, &from, &to, 1));
    }
    expect!(hipErrorInvalidValue, hipGraphRemoveDependencies(graph.0, &left, &right, 1));
    check_eq!(graph.edge_count(), 4, "the edges are as they were");
    expect!(hipErrorInvalidValue, hipGraphAddEmptyNode(sink(), graph.0, &stranger, 1));
    expect!(hipErrorInvalidValue, hipGraphAddEmptyNode(sink(), graph.0, [top, top].as_ptr(), 2));
    check_eq!(graph.node_count(), 4, "a refused node is not added");
}

fn with_a_cycle() {
    let (graph, [_, left, _, bottom]) = diamond();
    ok!(hipGraphAddDependencies(graph.0, &bottom, &left, 1));
    call!(hipGraphGetNodes(graph.0, null_mut(), sink()));
    expect!(hipErrorInvalidValue, hipGraphInstantiate(sink(), graph.0, null_mut(), null_mut(), 0));
}

fn loses_a_node_with_its_edges() {
    let (graph, [top, ..]) = diamond();
    ok!(hipGraphDestroyNode(top));
    check_eq!((graph.node_count(), graph.edge_count()), (3, 2), "the top and its edges are gone");
    check_eq!(
        out!(|roots| hipGraphGetRootNodes(graph.0, null_mut(), roots)),
        2,
        "both sides are roots"
    );
}

fn clone_is_independent() {
    let journal = Journal::create();
    let original = Graph::create();
    let node = journal.add(1, &original, &[]);
    let clone = Graph(out!(|clone| hipGraphClone(clone, original.0)));
    let twin = out!(|twin| hipGraphNodeFindInClone(twin, node, clone.0));
    ok!(hipGraphKernelNodeSetParams(twin, &journal.params(2)));
    let later = journal.add(3, &original, &[node]);
    expect!(hipErrorInvalidValue, hipGraphNodeFindInClone(sink(), later, clone.0));
    expect!(hipErrorInvalidValue, hipGraphNodeFindInClone(sink(), node, original.0));

    original.instantiate().run(NULL_STREAM);
    drop(original);
    clone.instantiate().run(NULL_STREAM);
    check_eq!(journal.take(), 132, "neither graph sees the other's changes");
}

fn prints_as_dot() {
    let ((graph, _), file) = (diamond(), Scratch::with(b""));
    ok!(hipGraphDebugDotPrint(graph.0, file.path(), 0));
    check!(file.text().starts_with("digraph"), "the file describes a directed graph");
    check_eq!(file.text().matches("->").count(), 4, "it has every edge");
}
