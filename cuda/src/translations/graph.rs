//! Graphs and capture. Most differ by the edge data that CUDA 13 takes.

use hiptape_api::sys::*;

use super::NULL;

/// `cudaGraphExecUpdateResultInfo`.
#[repr(C)]
#[derive(Default)]
struct UpdateResult {
    result: hipGraphExecUpdateResult,
    node: hipGraphNode_t,
    from: hipGraphNode_t,
}

/// No result of CUDA's has this value.
const UNWRITTEN: hipGraphExecUpdateResult = hipGraphExecUpdateResult(u32::MAX);

translations! {
    hipGraphAddDependencies { graph, from, to, numDependencies } =>
        Ok(cuda!(cudaGraphAddDependencies(graph, from, to, NULL, numDependencies))),
    hipGraphRemoveDependencies { graph, from, to, numDependencies } =>
        Ok(cuda!(cudaGraphRemoveDependencies(graph, from, to, NULL, numDependencies))),
    hipGraphAddNode { pGraphNode, graph, pDependencies, numDependencies, nodeParams } =>
        Ok(cuda!(cudaGraphAddNode(pGraphNode, graph, pDependencies, NULL, numDependencies, nodeParams))),
    hipGraphGetEdges { graph, from, to, numEdges } =>
        Ok(cuda!(cudaGraphGetEdges(graph, from, to, NULL, numEdges))),
    hipGraphNodeGetDependencies { node, pDependencies, pNumDependencies } =>
        Ok(cuda!(cudaGraphNodeGetDependencies(node, pDependencies, NULL, pNumDependencies))),
    hipGraphNodeGetDependentNodes { node, pDependentNodes, pNumDependentNodes } =>
        Ok(cuda!(cudaGraphNodeGetDependentNodes(node, pDependentNodes, NULL, pNumDependentNodes))),
    hipGraphInstantiate { pGraphExec, graph, .. } =>
        Ok(cuda!(cudaGraphInstantiate(pGraphExec, graph, 0u64))),
    hipGraphExecUpdate { hGraphExec, hGraph, hErrorNode_out, updateResult_out } => {
        let mut update = UpdateResult { result: UNWRITTEN, ..Default::default() };
        let has_room = !hErrorNode_out.is_null() && !updateResult_out.is_null();
        let code = cuda!(cudaGraphExecUpdate(hGraphExec, hGraph, has_room.then_some(&mut update)));
        if update.result != UNWRITTEN {
            (*hErrorNode_out, *updateResult_out) = (update.node, update.result);
        }
        Ok(code)
    },
    hipStreamGetCaptureInfo { stream, pCaptureStatus, pId } =>
        Ok(cuda!(cudaStreamGetCaptureInfo(stream, pCaptureStatus, pId, NULL, NULL, NULL, NULL))),
    hipStreamGetCaptureInfo_v2 {
        stream, captureStatus_out, id_out, graph_out, dependencies_out, numDependencies_out
    } => Ok(cuda!(cudaStreamGetCaptureInfo(
        stream, captureStatus_out, id_out, graph_out, dependencies_out, NULL, numDependencies_out
    ))),
    hipStreamUpdateCaptureDependencies { stream, dependencies, numDependencies, flags } =>
        Ok(cuda!(cudaStreamUpdateCaptureDependencies(stream, dependencies, NULL, numDependencies, flags))),
}
