// Picks the changes and the functions of a view. The totals, the grid and the detail all show these.

import { changesBetween, data, isCuda, moveOf, placeOf } from "./data.js";

/**
 * @import {Category, Found, HipFunction} from "./data.js"
 * @import {View} from "./address.js"
 * @typedef {{fn: HipFunction, changes: Found[], move: "added" | "removed" | undefined}} Entry
 */

/** @type {Record<string, Category[]>} */
const CATEGORIES = {
  crashes: ["new_crash", "other_crash", "fixed_crash"],
  varying: ["now_varies", "stopped_varying"],
  footprint: ["footprint", "notice"],
  exports: [],
};
const areas = new Map(data.functions.map((fn) => [fn.name, fn.area]));

/**
 * @param {View} view
 * @param {() => string} text
 * @returns {boolean}
 */
function isSought(view, text) {
  const words = view.search.toLowerCase().match(/\S+/g);
  const lower = words ? text().toLowerCase() : "";
  return (words ?? []).every((word) => lower.includes(word));
}

/**
 * @param {Found} change
 * @returns {string}
 */
function searchText(change) {
  const differing = change.rows.filter(([before, after]) => before !== after);
  const lines = differing.flatMap((row) => row.slice(0, 2).map((at) => data.lines[at ?? -1]));
  const names = [change.function, areas.get(change.function), placeOf(change)];
  return [...names, change.summary, change.note?.commit, ...lines].join(" ");
}

/**
 * Whether AMD's list has a say between two setups.
 * @param {number} to
 * @returns {boolean}
 */
export function hasListing(to) {
  return data.notes !== null && !isCuda(to);
}

/**
 * The changes between two setups that pass the view's filters, by function.
 * @param {View} view
 * @param {number} from
 * @param {number} to
 * @returns {Map<string, Found[]>}
 */
export function shownChanges(view, from, to) {
  /** @type {(change: Found) => boolean} */
  const passes = (change) => {
    const isListed = change.note?.listing === "listed";
    /** @type {Record<string, boolean>} */
    const listings = { listed: isListed, unlisted: !isListed, traced: !!change.note?.commit };
    return (
      (CATEGORIES[view.show]?.includes(change.category) ?? change.category !== "notice") &&
      (!hasListing(to) || (listings[view.amd] ?? true)) &&
      isSought(view, () => searchText(change))
    );
  };
  return Map.groupBy(changesBetween(from, to).filter(passes), (change) => change.function);
}

/**
 * The functions of a view: first one that the search names exactly, then those with changes.
 * @param {View} view
 * @returns {Entry[]}
 */
export function entriesOf(view) {
  const shown = shownChanges(view, view.from, view.to);
  const takesMoves =
    (view.amd === "any" || !hasListing(view.to)) &&
    (view.show === "exports" || !(view.show in CATEGORIES));
  const sought = view.search.trim().toLowerCase();
  const entries = data.functions.flatMap((fn) => {
    const changes = shown.get(fn.name) ?? [];
    const isNamed = isSought(view, () => `${fn.name} ${fn.area}`);
    const move = takesMoves && isNamed ? moveOf(fn, view.from, view.to) : undefined;
    const differs = changes.length > 0 || move !== undefined;
    const isListed =
      view.show === "uncovered"
        ? (differs || isNamed) && fn.reach !== undefined && fn.reach !== "replayed"
        : differs || (view.show === "all" && isNamed);
    // A function that is asked for by name is listed even if it is unchanged, to say so.
    const isAskedFor = sought !== "" && fn.name.toLowerCase().includes(sought);
    return isListed || isAskedFor ? [{ fn, changes, move }] : [];
  });
  /** @type {(entry: Entry) => number} */
  const rank = ({ fn, changes, move }) =>
    [fn.name.toLowerCase() === sought, changes.length > 0, !!move, true].indexOf(true);
  return entries.sort((a, b) => rank(a) - rank(b));
}
