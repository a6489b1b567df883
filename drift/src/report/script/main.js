// Shows the view that the address names, and again whenever that changes.

import { addressOf, readView } from "./address.js";
import { listenToControls, showControls } from "./controls.js";
import { data, titleOf } from "./data.js";
import { showDetail } from "./detail.js";
import { byId, count } from "./dom.js";
import { entriesOf } from "./filter.js";
import { listenToKeys, markPicked, showGrid } from "./grid.js";
import { showScope, showTotals } from "./totals.js";

/** @import {Entry} from "./filter.js" */

/** What the grid lists, and the address of that list. */
let listing = { address: "", entries: /** @type {Entry[]} */ ([]) };

/** @returns {void} */
function show() {
  const view = readView();
  const address = addressOf({ ...view, function: "", change: "" });
  if (address !== listing.address) {
    listing = { address, entries: entriesOf(view) };
    showControls(view);
    showTotals(view, listing.entries);
    showScope(view);
    showGrid(view, listing.entries);
  }
  const name = view.function || (listing.entries[0]?.fn.name ?? "");
  const entry = listing.entries.find(({ fn }) => fn.name === name);
  markPicked(name);
  showDetail({ ...view, function: name }, entry?.changes ?? []);
}

/**
 * Brings the change that the address names into sight, or else its function.
 * @returns {void}
 */
function reveal() {
  const target = document.querySelector(".linked") ?? document.querySelector("#detail h2");
  const top = target?.getBoundingClientRect().top ?? 0;
  if (readView().function && (top < 0 || top > innerHeight * 0.6)) target?.scrollIntoView();
}

/** @returns {string} */
function provenance() {
  const sentences = data.setups.flatMap((setup, at) =>
    Object.entries(setup.hardware).map(
      ([gpu, cases]) => `${titleOf(at)} ran ${count(cases, "case")} on ${gpu}.`,
    ),
  );
  if (data.coverage) {
    const { version, exported, reached, replayed } = data.coverage;
    sentences.push(
      `Of ${version}'s ${exported} functions, ${reached} are in a snapshot, and ${replayed} have a successful call that replays.`,
    );
  }
  const gpus = data.gpus.map((gpu) => gpu.title).join(", ");
  return [`The ROCm columns are the real runtimes on: ${gpus}.`, ...sentences].join(" ");
}

byId("provenance", HTMLElement).textContent = provenance();
listenToControls(readView);
listenToKeys(readView);
byId("grid", HTMLElement).addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLAnchorElement)) return;
  // Following a link to the view that is shown already changes no address.
  if (target.hash === location.hash) reveal();
});
for (const [id, target] of Object.entries({ "to-detail": "detail", "to-list": "map" })) {
  byId(id, HTMLButtonElement).addEventListener("click", () => byId(target, HTMLElement).focus());
}
addEventListener("viewchange", show);
addEventListener("hashchange", () => {
  show();
  reveal();
});
show();
reveal();
