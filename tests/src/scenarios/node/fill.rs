//! Fill nodes.

use super::effect;
use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("fill_of_a_line", of_a_line);
    area.case("fill_of_rows", of_rows)
        .about("hipGraphAddMemsetNode")
        .deviates(ROCM, "with wide elements it fills past the end of each row");
    area.case("fill_of_a_bad_shape", of_a_bad_shape);
    area.case("fill_reshaped_in_the_exec", reshaped_in_the_exec);
    area.case("fill_of_the_driver", of_the_driver).needs(&["hipDrvGraphExecMemsetNodeSetParams"]);
}

/// A fill of the first 16 bytes of some rows of a block.
pub(super) fn fill(to: &DeviceBuffer, rows: usize, pattern: &[u8]) -> hipMemsetParams {
    hipMemsetParams {
        dst: to.ptr(),
        value: pattern.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte)),
        elementSize: pattern.len() as u32,
        width: 16 / pattern.len(),
        height: rows,
        pitch: block::PITCH,
    }
}

/// What that fill leaves in a block of zeros.
pub(super) fn filled(rows: usize, pattern: &[u8]) -> Vec<u8> {
    block::filled(extent(16, rows, 1), pattern)
}

fn of_a_line() {
    let (graph, to) = (Graph::create(), block::zeroed());
    let node = graph.add_memset(&[], &fill(&to, 1, &[7]));
    let pairs = fill(&to, 1, &[1, 2]);
    ok!(hipGraphMemsetNodeSetParams(node, &pairs));
    let found = out!(|found: hipMemsetParams| hipGraphMemsetNodeGetParams(node, found));
    check_eq!((found.value, found.width), (pairs.value, pairs.width), "the parameters read back");
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), filled(1, &[1, 2]), "the node has its new pattern");
    ok!(hipGraphExecMemsetNodeSetParams(exec.0, node, &fill(&to, 1, &[3, 4])));
    check_eq!(effect(&exec, &to), filled(1, &[3, 4]), "the executable has its new pattern");
}

fn of_rows() {
    let to = block::zeroed();
    for pattern in [&[7][..], &[1, 2, 3, 4]] {
        let graph = Graph::create();
        graph.add_memset(&[], &fill(&to, 3, pattern));
        check_eq!(
            effect(&graph.instantiate(), &to),
            filled(3, pattern),
            "{pattern:?} fills the rows"
        );
    }
}

fn of_a_bad_shape() {
    let (graph, to) = (Graph::create(), DeviceBuffer::new(block::BYTES));
    let good = fill(&to, 3, &[7]);
    for bad in [
        hipMemsetParams { elementSize: 3, ..good },
        hipMemsetParams { width: 0, ..good },
        hipMemsetParams { height: 0, ..good },
        hipMemsetParams { height: 13, ..good },
        hipMemsetParams { pitch: 8, ..good },
    ] {
        expect!(hipErrorInvalidValue, hipGraphAddMemsetNode(sink(), graph.0, null(), 0, &bad));
    }
}

/// How far a fill may change is up to the runtime, so the snapshot alone tells.
fn reshaped_in_the_exec() {
    let (graph, to) = (Graph::create(), block::zeroed());
    let (line, rows) = (fill(&to, 1, &[7]), fill(&to, 3, &[7]));
    let [line_node, rows_node] = [line, rows].map(|params| graph.add_memset(&[], &params));
    let exec = graph.instantiate();
    call!(hipGraphExecMemsetNodeSetParams(
        exec.0,
        line_node,
        &hipMemsetParams { width: 32, ..line }
    ));
    call!(hipGraphExecMemsetNodeSetParams(
        exec.0,
        rows_node,
        &hipMemsetParams { width: 32, ..rows }
    ));
    call!(hipGraphExecMemsetNodeSetParams(
        exec.0,
        rows_node,
        &hipMemsetParams { height: 2, ..rows }
    ));
    call!(hipGraphExecMemsetNodeSetParams(exec.0, line_node, &rows));
}

fn of_the_driver() {
    let (context, graph, to) = (Context::new(0), Graph::create(), block::zeroed());
    let [sevens, eights] = [7, 8].map(|byte| fill(&to, 1, &[byte]).native());
    let node = out!(|node| hipDrvGraphAddMemsetNode(node, graph.0, null(), 0, &sevens, context.0));
    let exec = graph.instantiate();
    check_eq!(effect(&exec, &to), filled(1, &[7]), "the node fills the line");
    ok!(hipDrvGraphExecMemsetNodeSetParams(exec.0, node, &eights, context.0));
    check_eq!(effect(&exec, &to), filled(1, &[8]), "the executable has its new value");
}
