// The changes of one function.

import { addressOf } from "./address.js";
import { changeCard } from "./card.js";
import { changesBetween, columnsOf, data, has, moveOf, placeOf, titleOf } from "./data.js";
import { byId, count, element, link } from "./dom.js";

/**
 * @import {Found, HipFunction} from "./data.js"
 * @import {View} from "./address.js"
 */

const REACHES = {
  unreached: "In no snapshot",
  reached: "Not replayed",
  replayed: "Recorded and replayed",
};

/**
 * A card for each change. Of several that read the same, all but the first are folded away, unless
 * the address names one of them.
 * @param {View} view
 * @param {Found[]} changes
 * @returns {HTMLElement[]}
 */
function changeCards(view, changes) {
  const groups = Map.groupBy(changes, (it) => [it.summary, it.cuda, it.note?.text].join("\n"));
  return [...groups.values()].flatMap((alike) => {
    const [first, ...others] = alike.map((change) => changeCard(view, change));
    const summary = element("summary", "dim", `${others.length} more like this`);
    const folded = element("details", "", summary, ...others);
    folded.toggleAttribute(
      "open",
      alike.slice(1).some((change) => placeOf(change) === view.change),
    );
    return others.length > 0 ? [first, folded] : [first];
  });
}

/**
 * The cases that crash in a function on any version, whether that is a change or not.
 * @param {View} view
 * @param {HipFunction} fn
 * @returns {HTMLElement[]}
 */
function crashList(view, fn) {
  const items = data.crashes.flatMap((crash) => {
    const on = columnsOf(view.gpu).filter((at) => crash.function === fn.name && has(crash.on, at));
    const text = `${crash.place}: ${crash.how}, on ${on.map(titleOf).join(", ")}`;
    return on.length > 0 ? [element("li", "", text)] : [];
  });
  const summary = element("summary", "dim", `Crashes and hangs on any version (${items.length})`);
  return items.length > 0 ? [element("details", "", summary, element("ul", "", ...items))] : [];
}

/**
 * What there is to say of a function between the view's two versions, in a sentence.
 * @param {View} view
 * @param {HipFunction} fn
 * @param {number} shown How many of its changes pass the filters.
 * @returns {(Node | string)[]}
 */
function news(view, fn, shown) {
  const [from, to] = [view.from, view.to].map(titleOf);
  const all = changesBetween(view.from, view.to).filter((it) => it.function === fn.name);
  const notices = all.filter((change) => change.category === "notice").length;
  const unfiltered = { ...view, amd: "any", search: "", function: fn.name };
  /** @type {(number: number, show: string, text: string) => (Node | string)[]} */
  const offer = (number, show, text) =>
    number > 0 ? [" ", link(addressOf({ ...unfiltered, show }), "", text)] : [];
  const isFootprint = view.show === "footprint";
  const total = all.length - (isFootprint ? 0 : notices);
  const more = [
    ...offer(total - shown, "changed", `The filters hide ${total - shown}.`),
    ...offer(isFootprint ? 0 : notices, "footprint", `It has ${count(notices, "notice")}.`),
  ];

  const move = moveOf(fn, view.from, view.to);
  if (total > 0) return [`${count(total, "change")} from ${from} to ${to}.`, ...more];
  if (move === "added") return [`Exported by ${to} and not by ${from}.`];
  if (move === "removed") return [`Exported by ${from} and not by ${to}.`];
  if (has(fn.absent, view.to)) return [`Exported by neither ${from} nor ${to}.`];
  const untested = [view.from, view.to].filter((at) => !has(fn.called, at)).map(titleOf);
  if (untested.length > 0) return [`Not known: no case calls it on ${untested.join(" or ")}.`];
  return [`Unchanged from ${from} to ${to}, in the cases that ran on both.`, ...more];
}

/**
 * @param {View} view Its `function` is the one to show.
 * @param {Found[]} changes
 * @returns {void}
 */
export function showDetail(view, changes) {
  const detail = byId("detail", HTMLElement);
  const fn = data.functions.find((it) => it.name === view.function);
  if (!fn) {
    const text = view.function ? `No function is named ${view.function}.` : "";
    return detail.replaceChildren(element("p", "dim", text));
  }
  const reach = fn.reach ? ` ${REACHES[fn.reach]}${fn.reason ? `: ${fn.reason}` : ""}.` : "";
  detail.replaceChildren(
    element("h2", "", fn.name),
    element("p", "news", ...news(view, fn, changes.length)),
    element("p", "dim", `Area: ${fn.area}.${reach}`),
    ...changeCards(view, changes),
    ...crashList(view, fn),
  );
}
