// The list of functions, with a column for each version. Only the chosen pair has numbers.

import { addressOf, go } from "./address.js";
import { columnsOf, has, isCuda, moveOf, titleOf } from "./data.js";
import { byId, count, element, link } from "./dom.js";
import { shownChanges } from "./filter.js";

/**
 * @import {Found} from "./data.js"
 * @import {Entry} from "./filter.js"
 * @import {View} from "./address.js"
 * @typedef {{at: number, base: number | undefined, changes: Map<string, Found[]>}} Column
 *   Its cells compare the setup `at` with the setup `base`.
 */

const grid = byId("grid", HTMLTableElement);

/**
 * @param {View} view
 * @returns {Column[]}
 */
function gridColumns(view) {
  const all = columnsOf(view.gpu);
  return all.map((at, position) => {
    const newest = isCuda(view.to) ? view.from : view.to;
    const step = isCuda(at) && !isCuda(newest) ? newest : all[position - 1];
    const base = at === view.to ? view.from : step;
    return { at, base, changes: base === undefined ? new Map() : shownChanges(view, base, at) };
  });
}

/**
 * A cell's class, mark and meaning.
 * @param {View} view
 * @param {Entry} entry
 * @param {Column} column
 * @returns {[string, string, string]}
 */
function describeCell(view, { fn, changes: listed }, { at, base, changes: byFunction }) {
  const changes = byFunction.get(fn.name) ?? [];
  const move = base === undefined ? undefined : moveOf(fn, base, at);
  const since = base === undefined ? "" : ` from ${titleOf(base)}`;
  if (changes.length > 0) {
    const tone = changes.some((it) => it.category === "new_crash") ? "bad" : "changed";
    if (at !== view.to) return [tone, "◆", `differs${since}`];
    return [tone, `${changes.length}`, `${count(changes.length, "change")}${since}`];
  }
  if (move) return [move, move === "added" ? "+" : "−", move];
  if (has(fn.absent, at)) return ["", "", "not exported"];
  if (!has(fn.called, at)) return ["untested", "?", "did not run"];
  if (listed.some((change) => !has(change.known, at))) {
    return ["untested", "?", "the case of a change did not run"];
  }
  if (base === undefined) return ["same", "·", "the oldest version"];
  if (!has(fn.called, base)) return ["untested", "?", `did not run on ${titleOf(base)}`];
  return ["same", "·", `no change found${since}`];
}

/**
 * @param {View} view
 * @param {number} at
 * @returns {string}
 */
function columnClass(view, at) {
  return at === view.from || at === view.to ? "chosen" : "other";
}

/**
 * @param {View} view
 * @param {Entry} entry
 * @param {Column[]} columns
 * @returns {HTMLElement}
 */
function gridRow(view, entry, columns) {
  const own = { ...view, function: entry.fn.name, change: "" };
  const cells = columns.map((column) => {
    const [classes, mark, meaning] = describeCell(view, entry, column);
    const pair = mark === "◆" ? { from: column.base ?? view.from, to: column.at } : {};
    const made = link(addressOf({ ...own, ...pair }), `cell ${classes}`, mark);
    made.title = `${titleOf(column.at)}: ${meaning}`;
    made.ariaLabel = made.title;
    made.tabIndex = -1;
    return element("td", columnClass(view, column.at), made);
  });
  const name = link(addressOf(own), "name", entry.fn.name);
  name.tabIndex = -1;
  const row = element("tr", "", element("th", "", name), ...cells);
  row.dataset.function = entry.fn.name;
  return row;
}

/**
 * @param {View} view
 * @param {Entry[]} entries
 * @returns {void}
 */
export function showGrid(view, entries) {
  const columns = gridColumns(view);
  const heads = columns.map(({ at }) => element("th", columnClass(view, at), titleOf(at)));
  const head = element("tr", "", element("th", "", count(entries.length, "function")), ...heads);
  const rows = entries.map((entry) => gridRow(view, entry, columns));
  grid.replaceChildren(element("thead", "", head), element("tbody", "", ...rows));
  byId("empty", HTMLElement).hidden = entries.length > 0;
}

/**
 * Marks a function's row, and scrolls the list to it. The list is one stop for the Tab key.
 * @param {string} name
 * @returns {void}
 */
export function markPicked(name) {
  const rows = [...grid.tBodies[0].rows];
  const picked = rows.find((row) => row.dataset.function === name);
  const hadFocus = grid.contains(document.activeElement);
  for (const row of rows) {
    row.classList.toggle("picked", row === picked);
    const own = row.querySelector("a");
    if (own) own.tabIndex = row === (picked ?? rows[0]) ? 0 : -1;
  }
  if (!picked) return;
  if (hadFocus) picked.querySelector("a")?.focus({ preventScroll: true });
  const scroller = byId("scroller", HTMLElement);
  const top = picked.offsetTop - scroller.scrollTop;
  if (top < (grid.tHead?.offsetHeight ?? 0) || top + picked.offsetHeight > scroller.clientHeight) {
    scroller.scrollTop = picked.offsetTop - scroller.clientHeight / 3;
  }
}

/**
 * Lets the arrow keys, Home and End move through the list.
 * @param {() => View} currentView
 * @returns {void}
 */
export function listenToKeys(currentView) {
  grid.addEventListener("keydown", (event) => {
    const rows = [...grid.tBodies[0].rows];
    const at = rows.findIndex((row) => row.contains(document.activeElement));
    /** @type {Record<string, number>} */
    const targets = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1 };
    const name = rows[targets[event.key]]?.dataset.function;
    if (name === undefined || event.altKey) return;
    event.preventDefault();
    go({ ...currentView(), function: name, change: "" }, true);
  });
}
