// The figures above the grid. They count what the grid lists.

import { data, has } from "./data.js";
import { byId, count, element } from "./dom.js";
import { hasListing } from "./filter.js";

/**
 * @import {Category, Found} from "./data.js"
 * @import {Entry} from "./filter.js"
 * @import {View} from "./address.js"
 */

/**
 * @param {string} name
 * @param {string} figure
 * @param {string} what
 * @returns {HTMLElement}
 */
function tile(name, figure, what) {
  const made = element("div", "total", element("strong", "", figure), " ", what);
  made.dataset.total = name;
  return made;
}

/**
 * @param {Found[]} changes
 * @returns {string}
 */
function breakdown(changes) {
  const ofCalls = changes.filter((it) => it.category !== "footprint" && it.category !== "notice");
  const observed = ofCalls.filter((change) => !change.declared);
  const distinct = new Set(observed.map((change) => change.twins)).size;
  /** @type {[number, string][]} */
  const parts = [
    [distinct, `${distinct} distinct`],
    [observed.length - distinct, count(observed.length - distinct, "twin")],
    [ofCalls.length - observed.length, `${ofCalls.length - observed.length} declared`],
    [changes.length - ofCalls.length, `${changes.length - ofCalls.length} in the footprint`],
  ];
  const texts = parts.filter(([number]) => number > 0).map(([, text]) => text);
  return texts.length > 0 ? `: ${texts.join(", ")}` : "";
}

/**
 * @param {View} view
 * @param {Entry[]} entries
 * @returns {void}
 */
export function showTotals(view, entries) {
  const changes = entries.flatMap((entry) => entry.changes);
  /** @type {(test: (change: Found) => boolean) => number} */
  const where = (test) => changes.filter(test).length;
  /** @type {(...categories: Category[]) => string} */
  const of = (...categories) =>
    categories.map((category) => where((change) => change.category === category)).join(" / ");
  const functions = count(entries.filter((entry) => entry.changes.length > 0).length, "function");
  const noun = changes.length === 1 ? "change" : "changes";
  const tiles = [
    tile("changes", `${changes.length}`, `${noun} in ${functions}${breakdown(changes)}`),
    tile("crashes", of("new_crash", "fixed_crash"), "crashes new / fixed"),
    tile("varying", of("now_varies", "stopped_varying"), "now vary / stopped varying"),
  ];
  if (hasListing(view.to)) {
    const listed = where((change) => change.note?.listing === "listed");
    tiles.push(tile("amd", `${listed} / ${changes.length - listed}`, "listed by AMD / not"));
  }
  if (changes.some((change) => change.cuda)) {
    const ways = ["toward", "away"].map((way) => where((change) => change.cuda === way));
    tiles.push(tile("cuda", ways.join(" / "), "toward / away from CUDA"));
  }
  if (data.setups[view.from].lists_exports && data.setups[view.to].lists_exports) {
    const moves = ["added", "removed"].map(
      (it) => entries.filter(({ move }) => move === it).length,
    );
    tiles.push(tile("exports", `+${moves[0]} / −${moves[1]}`, "functions added / removed"));
  }
  byId("totals", HTMLElement).replaceChildren(...tiles);
}

/**
 * Says how much of the suite stands behind a view, whatever its filters.
 * @param {View} view
 * @returns {void}
 */
export function showScope({ from, to }) {
  const counts = [0, 0];
  for (const cases of data.cases) {
    const isKnown = [from, to].every((at) => has(cases.ran, at) || has(cases.undefined, at));
    counts[isKnown && (has(cases.ran, from) || has(cases.ran, to)) ? 0 : 1] += cases.count;
  }
  byId("scope", HTMLElement).textContent =
    `${count(counts[0], "case")} compared; ${counts[1]} had no result on one of the two.`;
}
