//! Copy nodes.

use super::effect;
use crate::prelude::*;

const ACROSS: hipMemcpyKind = hipMemcpyDeviceToDevice;
const SMALL: hipExtent = extent(8, 2, 1);
const LARGE: hipExtent = extent(16, 3, 2);

pub(super) fn cases(area: &mut Area) {
    area.case("copy_of_a_line", of_a_line);
    area.case("copy_reads_the_host_at_launch", reads_the_host_at_launch)
        .about("hipGraphAddMemcpyNode1D");
    area.case("copy_cannot_turn_round_in_the_exec", cannot_turn_round_in_the_exec)
        .deviates(until(6, 1), "it accepts the change");
    area.case("copy_out_of_bounds", out_of_bounds).deviates(ROCM, "it does not check the depth");
    area.case("copy_of_slices", of_slices)
        .deviates(CUDA, "an executable can change only copies of one dimension");
    area.case("copy_of_the_driver", of_the_driver)
        .needs(&["hipDrvGraphMemcpyNodeSetParams"])
        .deviates(CUDA, "an executable can change only copies of one dimension");
    area.case("copy_to_a_symbol", to_a_symbol);
    area.case("copy_from_a_symbol", from_a_symbol);
}

#[track_caller]
fn add_line(
    graph: &Graph,
    to: *mut c_void,
    from: *const c_void,
    kind: hipMemcpyKind,
) -> hipGraphNode_t {
    out!(|node| hipGraphAddMemcpyNode1D(node, graph.0, null(), 0, to, from, 4, kind))
}

fn of_a_line() {
    let (graph, from, to) =
        (Graph::create(), DeviceBuffer::from_slice(&[1, 2, 3]), DeviceBuffer::<i32>::zeroed(2));
    let node = add_line(&graph, to.ptr(), from.ptr(), ACROSS);
    ok!(hipGraphMemcpyNodeSetParams1D(node, to.ptr(), from.at(1), 8, ACROSS));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), [2, 3], "the node has its new source and size");
    ok!(hipGraphExecMemcpyNodeSetParams1D(exec.0, node, to.at(1), from.ptr(), 4, ACROSS));
    check_eq!(effect(&exec, &to), [0, 1], "the executable has its new copy");
}

fn reads_the_host_at_launch() {
    let (graph, mut pinned, mut ordinary) = (Graph::create(), HostBuffer::pinned(&[1]), [2]);
    let to = DeviceBuffer::<i32>::zeroed(2);
    add_line(&graph, to.at(0), pinned.ptr(), hipMemcpyHostToDevice);
    add_line(&graph, to.at(1), host_mut(&mut ordinary), hipMemcpyHostToDevice);
    let exec = graph.instantiate();
    pinned.fill(3);
    std::hint::black_box(&mut ordinary).fill(4);
    check_eq!(effect(&exec, &to), [3, 4], "the graph copies the latest values");
}

fn cannot_turn_round_in_the_exec() {
    let (graph, device, pinned) =
        (Graph::create(), DeviceBuffer::<i32>::zeroed(1), HostBuffer::pinned(&[0]));
    let node = add_line(&graph, device.ptr(), pinned.ptr(), hipMemcpyHostToDevice);
    let (exec, down) = (graph.instantiate(), hipMemcpyDeviceToHost);
    expect!(
        hipErrorInvalidValue,
        hipGraphExecMemcpyNodeSetParams1D(exec.0, node, pinned.ptr(), device.ptr(), 4, down)
    );
}

fn out_of_bounds() {
    let (graph, [from, to]) = (Graph::create(), [block::BYTES; 2].map(DeviceBuffer::<u8>::new));
    let add = |to, bytes| {
        call!(hipGraphAddMemcpyNode1D(sink(), graph.0, null(), 0, to, from.ptr(), bytes, ACROSS))
    };
    check_eq!(
        add(to.at(1), block::BYTES),
        hipErrorInvalidValue,
        "a line that is too long is refused"
    );
    add(to.ptr(), 0);
    add(from.ptr(), 4);
    let copy = |extent| block::copy(to.ptr(), from.ptr(), extent);
    refused!(hipGraphAddMemcpyNode(sink(), graph.0, null(), 0, &copy(extent(16, 3, 4))));
    call!(hipGraphAddMemcpyNode(sink(), graph.0, null(), 0, &copy(extent(16, 3, 0))));
}

fn of_slices() {
    let (graph, from, to) = (Graph::create(), block::numbered(), block::zeroed());
    let copy = |extent| block::copy(to.ptr(), from.ptr(), extent);
    let node = graph.add_memcpy(&[], &copy(LARGE));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), block::copied(LARGE), "the node copies the slices");
    ok!(hipGraphExecMemcpyNodeSetParams(exec.0, node, &mut copy(SMALL)));
    check_eq!(effect(&exec, &to), block::copied(SMALL), "the executable has its new extent");
}

fn of_the_driver() {
    let (context, graph, from, to) =
        (Context::new(0), Graph::create(), block::numbered(), block::zeroed());
    let copy = |extent| block::driver_copy(to.ptr(), from.ptr(), extent);
    let node =
        out!(|node| hipDrvGraphAddMemcpyNode(node, graph.0, null(), 0, &copy(SMALL), context.0));
    ok!(hipDrvGraphMemcpyNodeSetParams(node, &copy(LARGE)));
    check_eq!(
        out!(|found| hipDrvGraphMemcpyNodeGetParams(node, found)),
        copy(LARGE),
        "the parameters read back"
    );
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), block::copied(LARGE), "the node has its new extent");
    ok!(hipDrvGraphExecMemcpyNodeSetParams(exec.0, node, &copy(SMALL), context.0));
    check_eq!(effect(&exec, &to), block::copied(SMALL), "the executable has its new extent");
}

fn to_a_symbol() {
    let table = Program::register("globals").symbol::<[i32; 4]>(c"table");
    let (graph, from, symbol) = (Graph::create(), DeviceBuffer::from_slice(&[7, 8]), table.ptr());
    let node = out!(|node| hipGraphAddMemcpyNodeToSymbol(
        node,
        graph.0,
        null(),
        0,
        symbol,
        from.ptr(),
        4,
        0,
        ACROSS
    ));
    expect!(
        hipErrorInvalidValue,
        hipGraphMemcpyNodeSetParamsToSymbol(node, symbol, from.ptr(), 8, 12, ACROSS)
    );
    ok!(hipGraphMemcpyNodeSetParamsToSymbol(node, symbol, from.ptr(), 4, 4, ACROSS));
    let exec = graph.instantiate();
    exec.run(NULL_STREAM);
    check_eq!(table.read(), [1, 7, 3, 4], "the node has its new offset");
    ok!(hipGraphExecMemcpyNodeSetParamsToSymbol(exec.0, node, symbol, from.at(1), 4, 12, ACROSS));
    exec.run(NULL_STREAM);
    check_eq!(table.read(), [1, 7, 3, 8], "the executable has its new copy");
    graph.node_types();
}

fn from_a_symbol() {
    let symbol = Program::register("globals").symbol::<[i32; 4]>(c"table").ptr();
    let (graph, to) = (Graph::create(), DeviceBuffer::<i32>::zeroed(2));
    let node = out!(|node| hipGraphAddMemcpyNodeFromSymbol(
        node,
        graph.0,
        null(),
        0,
        to.ptr(),
        symbol,
        4,
        0,
        ACROSS
    ));
    ok!(hipGraphMemcpyNodeSetParamsFromSymbol(node, to.ptr(), symbol, 8, 4, ACROSS));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), [2, 3], "the node has its new offset and size");
    ok!(hipGraphExecMemcpyNodeSetParamsFromSymbol(exec.0, node, to.at(1), symbol, 4, 12, ACROSS));
    check_eq!(effect(&exec, &to), [0, 4], "the executable has its new copy");
}
