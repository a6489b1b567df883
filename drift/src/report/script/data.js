// The data that data.rs embeds. A setup is a runtime on a GPU, and is known by its position.
// A number that stands for several setups is a position in `sets`.

import { byId } from "./dom.js";

/**
 * @typedef {{runtime: string, gpu: number | null, lists_exports: boolean,
 *   hardware: Record<string, number>}} Setup `gpu` is null for CUDA.
 * @typedef {{name: string, title: string}} Gpu
 * @typedef {{listing: "listed" | "contradicted" | "unlisted", text: string,
 *   commit: string | null}} Note
 * @typedef {"new_crash" | "other_crash" | "now_varies" | "result" | "output" | "layout" |
 *   "footprint" | "fixed_crash" | "stopped_varying" | "notice"} Category
 * @typedef {[from: number, to: number, note: number | null]} Span
 * @typedef {[before: number | null, after: number | null, cuda: number | null]} Row Of `lines`.
 * @typedef {{function: string, case: string, section?: string, category: Category,
 *   declared?: true, summary: string, twins: number, cuda?: "toward" | "away" | "neither",
 *   not_on_cuda?: number, rows: Row[], spans: Span[], known: number}} Change
 * @typedef {{name: string, area: string, absent: number, called: number,
 *   reach?: "unreached" | "reached" | "replayed", reason?: string}} HipFunction
 * @typedef {{function: string, place: string, how: string, on: number}} Crash
 * @typedef {{ran: number, undefined: number, count: number}} Cases
 * @typedef {{version: string, exported: number, reached: number, replayed: number}} Coverage
 * @typedef {{setups: Setup[], gpus: Gpu[], start: [number, number], sets: number[][],
 *   lines: string[], notes: Note[] | null, changes: Change[], functions: HipFunction[],
 *   crashes: Crash[], cases: Cases[], coverage: Coverage | null}} Data
 * @typedef {Change & {note: Note | undefined}} Found A change between two given setups.
 */

/** @type {Data} */
export const data = JSON.parse(byId("data", HTMLScriptElement).text);
const members = data.sets.map((set) => new Set(set));

/**
 * @param {number} set
 * @param {number} setup
 * @returns {boolean}
 */
export function has(set, setup) {
  return members[set].has(setup);
}

/**
 * @param {number} setup
 * @returns {boolean}
 */
export function isCuda(setup) {
  return data.setups[setup].gpu === null;
}

/**
 * @param {number} setup
 * @returns {string}
 */
export function titleOf(setup) {
  return data.setups[setup].runtime.replace("cuda-", "CUDA ");
}

/**
 * The setups of a GPU, oldest first, and then CUDA's.
 * @param {number} gpu
 * @returns {number[]}
 */
export function columnsOf(gpu) {
  const all = [...data.setups.keys()];
  return [...all.filter((at) => data.setups[at].gpu === gpu), ...all.filter(isCuda)];
}

/**
 * @param {number} from
 * @param {number} to
 * @returns {Found[]}
 */
export function changesBetween(from, to) {
  return data.changes.flatMap((change) => {
    const span = change.spans.find(([before, after]) => has(before, from) && has(after, to));
    if (!span) return [];
    return [{ ...change, note: span[2] === null ? undefined : data.notes?.[span[2]] }];
  });
}

/**
 * The case and the section, which name a change among those of its function.
 * @param {Change} change
 * @returns {string}
 */
export function placeOf(change) {
  return change.section ? `${change.case}, ${change.section}` : change.case;
}

/**
 * Whether the second setup starts or stops exporting a function.
 * @param {HipFunction} fn
 * @param {number} from
 * @param {number} to
 * @returns {"added" | "removed" | undefined}
 */
export function moveOf(fn, from, to) {
  const isKnown = data.setups[from].lists_exports && data.setups[to].lists_exports;
  if (!isKnown || has(fn.absent, from) === has(fn.absent, to)) return undefined;
  return has(fn.absent, from) ? "added" : "removed";
}
