// The form that chooses a view.

import { go } from "./address.js";
import { columnsOf, data, titleOf } from "./data.js";
import { byId } from "./dom.js";
import { hasListing } from "./filter.js";

/** @import {View} from "./address.js" */

const controls = {
  gpu: byId("gpu", HTMLSelectElement),
  from: byId("from", HTMLSelectElement),
  to: byId("to", HTMLSelectElement),
  show: byId("show", HTMLSelectElement),
  amd: byId("amd", HTMLSelectElement),
  search: byId("search", HTMLInputElement),
};

/**
 * @param {View} view
 * @returns {void}
 */
export function showControls(view) {
  const columns = columnsOf(view.gpu);
  /** @type {(setups: number[]) => HTMLOptionElement[]} */
  const options = (setups) => setups.map((at) => new Option(titleOf(at), data.setups[at].runtime));
  // The older version always stands on the left.
  controls.from.replaceChildren(
    ...options(columns.filter((at) => at !== columns.at(-1) || at === view.from)),
  );
  controls.to.replaceChildren(
    ...options(columns.filter((at) => at !== columns[0] || at === view.to)),
  );
  controls.gpu.replaceChildren(...data.gpus.map((gpu) => new Option(gpu.title, gpu.name)));
  controls.gpu.selectedIndex = view.gpu;
  controls.from.value = data.setups[view.from].runtime;
  controls.to.value = data.setups[view.to].runtime;
  controls.show.value = view.show;
  controls.amd.value = view.amd;
  if (controls.search.value !== view.search) controls.search.value = view.search;
  controls.gpu.parentElement?.toggleAttribute("hidden", data.gpus.length < 2);
  controls.amd.parentElement?.toggleAttribute("hidden", !hasListing(view.to));
}

/**
 * The view after a control has changed. A version that is chosen stays as it was chosen, and the
 * other one moves if it must.
 * @param {View} view
 * @param {EventTarget | null} control
 * @returns {View}
 */
function chosenView(view, control) {
  const columns = columnsOf(view.gpu);
  let [from, to] = [controls.from, controls.to].map((select) =>
    columns.findIndex((at) => data.setups[at].runtime === select.value),
  );
  if (from >= to && control === controls.from) to = Math.min(from + 1, columns.length - 1);
  if (from >= to && control === controls.to) from = Math.max(to - 1, 0);
  const isFilter = [controls.show, controls.amd, controls.search].some((it) => it === control);
  return {
    gpu: Math.max(controls.gpu.selectedIndex, 0),
    from: columns[from],
    to: columns[to],
    show: controls.show.value,
    amd: controls.amd.value,
    search: controls.search.value,
    function: isFilter ? "" : view.function,
    change: "",
  };
}

/**
 * @param {() => View} currentView
 * @returns {void}
 */
export function listenToControls(currentView) {
  const form = byId("controls", HTMLFormElement);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const view = currentView();
    const refines = target === controls.search && view.search !== "" && view.function === "";
    go(chosenView(view, target), refines);
  });
}
