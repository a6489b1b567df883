//! Kernel nodes.

use super::effect;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("kernel", kernel);
    area.case("kernel_swapped_in_the_exec", swapped_in_the_exec)
        .about("hipGraphExecKernelNodeSetParams");
    area.case("kernel_without_arguments", without_arguments)
        .deviates(until(5, 7), "it insists on arguments");
    area.case("kernel_of_a_module", of_a_module)
        .deviates(CUDA, "it takes no kernel of the driver API");
    area.case("kernel_of_a_bad_shape", of_a_bad_shape);
    area.case("kernel_attributes", attributes)
        .deviates(CUDA, "it copies from the second node to the first");
    area.case("kernel_calls_on_another_kind", calls_on_another_kind)
        .undefined(until(6, 1), "it does not check the kind, and reads past the node");
}

fn kernel() {
    let count = Kernel::register("launch", c"count_threads");
    let (graph, total) = (Graph::create(), DeviceBuffer::<i32>::zeroed(1));
    let [ones, tens] = [1, 10].map(|step| args![total.ptr(), step]);
    let node = graph.add_kernel(&[], &count.node_params(2, &ones));
    let found = out!(|found: hipKernelNodeParams| hipGraphKernelNodeGetParams(node, found));
    check_eq!(
        (found.func.cast_const(), found.blockDim),
        (count.0, dim(2)),
        "the parameters read back"
    );

    ok!(hipGraphKernelNodeSetParams(node, &count.node_params(3, &ones)));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &total), [3], "the node has its new block");
    ok!(hipGraphExecKernelNodeSetParams(exec.0, node, &count.node_params(4, &tens)));
    check_eq!(effect(&exec, &total), [40], "the executable has its new block and arguments");
    check_eq!(effect(&graph.instantiate(), &total), [3], "the graph is not changed with it");
}

fn swapped_in_the_exec() {
    let program = Program::register("launch");
    let [count, measure] = [c"count_threads", c"measure"].map(|name| program.kernel(name));
    let (graph, memory) = (Graph::create(), DeviceBuffer::<i32>::zeroed(6));
    let node = graph.add_kernel(&[], &measure.node_params(2, &args![memory.ptr()]));
    let exec = graph.instantiate();
    let args = args![memory.ptr(), 5];
    expect!(
        hipSuccess,
        hipGraphExecKernelNodeSetParams(exec.0, node, &count.node_params(2, &args))
    );
    check_eq!(effect(&exec, &memory), [10, 0, 0, 0, 0, 0], "the other kernel runs");
}

fn without_arguments() {
    let (kernel, graph) = (Kernel::register("launch", c"no_arguments"), Graph::create());
    graph.add_kernel(&[], &kernel.node_params(1, &args![]));
    graph.instantiate().run(NULL_STREAM);
}

/// HIP has no driver function for this, so the runtime's takes either kind of kernel.
fn of_a_module() {
    let (module, graph, total) =
        (Module::load("launch"), Graph::create(), DeviceBuffer::<i32>::zeroed(1));
    let count = Kernel(module.function(c"count_threads").0.cast());
    graph.add_kernel(&[], &count.node_params(2, &args![total.ptr(), 5]));
    check_eq!(effect(&graph.instantiate(), &total), [10], "the kernel runs");
}

fn of_a_bad_shape() {
    let (kernel, graph) = (Kernel::register("launch", c"measure"), Graph::create());
    let args = args![null::<u32>()];
    let good = kernel.node_params(1, &args);
    for bad in [
        hipKernelNodeParams { gridDim: dim(0), ..good },
        hipKernelNodeParams { blockDim: dim(0), ..good },
        hipKernelNodeParams { blockDim: dim(2048), ..good },
        hipKernelNodeParams { sharedMemBytes: 1 << 20, ..good },
        hipKernelNodeParams { kernelParams: null_mut(), ..good },
    ] {
        refused!(hipGraphAddKernelNode(sink(), graph.0, null(), 0, &bad));
    }
}

fn attributes() {
    let journal = Journal::create();
    let (graph, cooperative) = (Graph::create(), hipLaunchAttributeCooperative);
    let [first, second] = [1, 2].map(|digit| journal.add(digit, &graph, &[]));
    let is_cooperative = |node| {
        let value = out!(|value: hipLaunchAttributeValue| hipGraphKernelNodeGetAttribute(
            node,
            cooperative,
            value
        ));
        // SAFETY: this attribute's value is that member.
        unsafe { value.cooperative == 1 }
    };
    let mut value = hipLaunchAttributeValue::default();
    value.cooperative = 1;
    ok!(hipGraphKernelNodeSetAttribute(first, cooperative, &value));
    check!(is_cooperative(first), "the attribute reads back");
    ok!(hipGraphKernelNodeCopyAttributes(first, second));
    check!(is_cooperative(second), "it is copied to the other node");
    value.priority = 0;
    call!(hipGraphKernelNodeSetAttribute(first, hipLaunchAttributePriority, &value));
}

fn calls_on_another_kind() {
    let graph = Graph::create();
    let empty = graph.add_empty(&[]);
    expect!(hipErrorInvalidValue, hipGraphKernelNodeGetParams(empty, sink()));
}
