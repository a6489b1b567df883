//! Nodes that allocate and free, and the memory that graphs hold.

use super::effect;
use crate::prelude::*;

const BYTES: usize = 2 << 20;

pub(super) fn cases(area: &mut Area) {
    area.group(all).uses(Feature::MemoryPools);
}

fn all(area: &mut Area) {
    area.case("allocation_is_scratch_for_its_graph", is_scratch_for_its_graph);
    area.case("allocation_outlives_its_launch", outlives_its_launch);
    area.case("allocation_must_be_freed_before_a_relaunch", must_be_freed_before_a_relaunch)
        .deviates(only(6, 3), "it crashes");
    area.case("allocation_freed_by_the_driver", freed_by_the_driver);
    area.case("allocation_freed_wrongly", freed_wrongly)
        .deviates(until(6, 1), "it accepts any allocation, any number of times");
    area.case("allocation_pins_its_graph", pins_its_graph)
        .deviates(since(6, 3), "the graph may become a child")
        .deviates(until(6, 1), "the graph may be cloned, and may lose the node");
    area.case("allocation_is_counted", is_counted);
}

#[track_caller]
fn add_allocation(graph: &Graph) -> (hipGraphNode_t, *mut c_void) {
    let mut params = hipMemAllocNodeParams {
        poolProps: Pool::properties(),
        bytesize: BYTES,
        ..Default::default()
    };
    (out!(|node| hipGraphAddMemAllocNode(node, graph.0, null(), 0, &mut params)), params.dptr)
}

/// Adds a node that stores 7 at an address.
#[track_caller]
fn add_store(graph: &Graph, after: hipGraphNode_t, dst: *mut c_void) -> hipGraphNode_t {
    graph.add_memset(
        &[after],
        &hipMemsetParams { dst, value: 7, elementSize: 4, width: 1, height: 1, pitch: 0 },
    )
}

#[track_caller]
fn add_free(graph: &Graph, after: hipGraphNode_t, memory: *mut c_void) -> hipGraphNode_t {
    out!(|node| hipGraphAddMemFreeNode(node, graph.0, &after, 1, memory))
}

fn is_scratch_for_its_graph() {
    let (graph, to) = (Graph::create(), DeviceBuffer::<i32>::zeroed(1));
    let (allocation, scratch) = add_allocation(&graph);
    let store = add_store(&graph, allocation, scratch);
    let copy = out!(|node| hipGraphAddMemcpyNode1D(
        node,
        graph.0,
        &store,
        1,
        to.ptr(),
        scratch,
        4,
        hipMemcpyDeviceToDevice
    ));
    let free = add_free(&graph, copy, scratch);

    let found =
        out!(|found: hipMemAllocNodeParams| hipGraphMemAllocNodeGetParams(allocation, found));
    check_eq!((found.dptr, found.bytesize), (scratch, BYTES), "the allocation reads back");
    let freed = out!(|freed: *mut c_void| hipGraphMemFreeNodeGetParams(free, freed.cast()));
    check_eq!(freed, scratch, "the freed address reads back");
    let exec = graph.instantiate();
    check_eq!([(); 2].map(|()| effect(&exec, &to)[0]), [7, 7], "each launch has the memory");
}

fn outlives_its_launch() {
    let graph = Graph::create();
    let (allocation, memory) = add_allocation(&graph);
    add_store(&graph, allocation, memory);
    let exec = graph.instantiate();
    exec.run(NULL_STREAM);
    check_eq!(download::<i32>(memory, 1), [7], "the memory is there after the launch");

    expect!(hipSuccess, hipFreeAsync(memory, NULL_STREAM));
    ok!(hipDeviceSynchronize());
}

fn must_be_freed_before_a_relaunch() {
    let graph = Graph::create();
    add_allocation(&graph);
    let exec = graph.instantiate();
    exec.run(NULL_STREAM);
    expect!(hipErrorInvalidValue, hipGraphLaunch(exec.0, NULL_STREAM));
}

fn freed_by_the_driver() {
    let graph = Graph::create();
    let (allocation, memory) = add_allocation(&graph);
    ok!(hipDrvGraphAddMemFreeNode(sink(), graph.0, &allocation, 1, memory));
    check_eq!(
        graph.node_types(),
        [hipGraphNodeTypeMemAlloc, hipGraphNodeTypeMemFree],
        "both nodes are there"
    );
    graph.instantiate().run(NULL_STREAM);
}

fn freed_wrongly() {
    let (graph, ordinary) = (Graph::create(), DeviceBuffer::<u8>::new(256));
    let (allocation, memory) = add_allocation(&graph);
    let free = add_free(&graph, allocation, memory);
    expect!(hipErrorInvalidValue, hipGraphAddMemFreeNode(sink(), graph.0, &free, 1, memory));
    expect!(
        hipErrorInvalidValue,
        hipGraphAddMemFreeNode(sink(), graph.0, &free, 1, ordinary.ptr())
    );
}

/// The address belongs to one node, so the graph may have no second copy, and must keep the node.
fn pins_its_graph() {
    let (graph, parent) = (Graph::create(), Graph::create().release());
    let (allocation, memory) = add_allocation(&graph);
    let free = add_free(&graph, allocation, memory);
    graph.instantiate().release();
    expect!(hipErrorNotSupported, hipGraphInstantiate(sink(), graph.0, null_mut(), null_mut(), 0));
    expect!(hipErrorNotSupported, hipGraphClone(sink(), graph.0));
    expect!(hipErrorNotSupported, hipGraphAddChildGraphNode(sink(), parent, null(), 0, graph.0));
    expect!(hipErrorNotSupported, hipGraphDestroyNode(free));
    graph.release();
}

fn is_counted() {
    let bytes =
        |attribute| out!(|bytes: u64| hipDeviceGetGraphMemAttribute(0, attribute, bytes.cast()));
    let graph = Graph::create();
    let (allocation, memory) = add_allocation(&graph);
    add_free(&graph, allocation, memory);
    graph.instantiate().run(NULL_STREAM);
    drop(graph);
    settle();
    check!(bytes(hipGraphMemAttrReservedMemHigh) >= BYTES as u64, "the peak is remembered");
    ok!(hipDeviceGraphMemTrim(0));
    check_eq!(bytes(hipGraphMemAttrReservedMemCurrent), 0, "trimming gives the memory back");
    ok!(hipDeviceSetGraphMemAttribute(0, hipGraphMemAttrUsedMemHigh, host_mut(&mut [0_u64])));
    check_eq!(bytes(hipGraphMemAttrUsedMemHigh), 0, "the peak is reset");
}
