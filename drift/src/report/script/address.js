// Keeps the view in the address, so that it can be linked to, and Back returns to the one before.

import { columnsOf, data } from "./data.js";

/**
 * @typedef {{gpu: number, from: number, to: number, show: string, amd: string, search: string,
 *   function: string, change: string}} View An empty `function` stands for the first that is listed.
 */

const SHOWS = ["changed", "crashes", "varying", "footprint", "exports", "uncovered", "all"];
const LISTINGS = ["any", "listed", "unlisted", "traced"];

/**
 * The view that the address names. What it leaves out or gets wrong takes its default.
 * @returns {View}
 */
export function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const named = data.gpus.findIndex((gpu) => gpu.name === given.get("gpu"));
  const gpu = named < 0 ? (data.setups[data.start[0]].gpu ?? 0) : named;
  const columns = columnsOf(gpu);
  /** @type {(runtime: string | null) => number} */
  const find = (runtime) => columns.findIndex((at) => data.setups[at].runtime === runtime);
  const ends = ["from", "to"].map((end, side) => {
    const choices = [given.get(end), data.setups[data.start[side]].runtime].map(find);
    return choices.find((position) => position >= 0) ?? side * (columns.length - 1);
  });
  const [from, to] = ends.sort((a, b) => a - b).map((position) => columns[position]);
  /** @type {(name: string, choices: string[]) => string} */
  const oneOf = (name, choices) => choices.find((it) => it === given.get(name)) ?? choices[0];
  return {
    gpu,
    from,
    to,
    show: oneOf("show", SHOWS),
    amd: oneOf("amd", LISTINGS),
    search: given.get("search") ?? "",
    function: given.get("function") ?? "",
    change: given.get("change") ?? "",
  };
}

/**
 * @param {View} view
 * @returns {string}
 */
export function addressOf(view) {
  const settings = {
    ...view,
    gpu: data.gpus.length > 1 ? data.gpus[view.gpu].name : "",
    from: data.setups[view.from].runtime,
    to: data.setups[view.to].runtime,
    show: view.show === SHOWS[0] ? "" : view.show,
    amd: view.amd === LISTINGS[0] ? "" : view.amd,
  };
  return `#${new URLSearchParams(Object.entries(settings).filter(([, value]) => value))}`;
}

/**
 * Goes to a view. One that only refines the last, as a further letter of a search does, takes its
 * place in the browser's history.
 * @param {View} view
 * @param {boolean} refines
 * @returns {void}
 */
export function go(view, refines) {
  history[refines ? "replaceState" : "pushState"](null, "", addressOf(view));
  dispatchEvent(new Event("viewchange"));
}
