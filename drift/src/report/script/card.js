// One change: its headline, AMD's word, and its lines on the two versions and on CUDA.

import { addressOf } from "./address.js";
import { data, placeOf, titleOf } from "./data.js";
import { element, link } from "./dom.js";
import { hasListing } from "./filter.js";

/**
 * @import {Category, Found, Row} from "./data.js"
 * @import {View} from "./address.js"
 */

/** @type {Record<Category, [label: string, tone: string]>} */
const BADGES = {
  new_crash: ["new crash", "bad"],
  other_crash: ["another crash", "bad"],
  now_varies: ["now varies", "bad"],
  result: ["result", "changed"],
  output: ["output", "changed"],
  layout: ["struct", "changed"],
  footprint: ["footprint", "changed"],
  fixed_crash: ["crash fixed", "good"],
  stopped_varying: ["stopped varying", "plain"],
  notice: ["notice", "plain"],
};
const DIRECTIONS = { toward: "toward CUDA", away: "away from CUDA", neither: "no closer to CUDA" };
const LISTED = {
  listed: "Listed by AMD",
  contradicted: "AMD lists otherwise",
  unlisted: "Not listed",
};
const ARROW = ") -> ";
const COMMITS = "https://github.com/ROCm/clr/commit/";

/**
 * A line with the words between its first and its last difference from another marked.
 * @param {string} line
 * @param {string} other
 * @returns {(Node | string)[]}
 */
function marked(line, other) {
  const [own, others] = [line, other].map((text) => text.split(/\b/));
  const shorter = Math.min(own.length, others.length);
  let [head, tail] = [0, 0];
  while (head < shorter && own[head] === others[head]) head += 1;
  while (head + tail < shorter && own.at(-1 - tail) === others.at(-1 - tail)) tail += 1;
  const end = own.length - tail;
  const middle = element("mark", "", own.slice(head, end).join(""));
  return [own.slice(0, head).join(""), middle, own.slice(end).join("")];
}

/**
 * A row that takes the whole width.
 * @param {string} classes
 * @param {string} text
 * @param {number} columns
 * @returns {HTMLElement}
 */
function wideRow(classes, text, columns) {
  const cell = element("td", "", text);
  cell.setAttribute("colspan", `${columns}`);
  return element("tr", classes, cell);
}

/**
 * A line on each version. A call that all of them make alike stands once, above its outcomes.
 * @param {Row} row
 * @param {string[]} heads
 * @returns {HTMLElement[]}
 */
function cardRows(row, heads) {
  const lines = row.map((at) => (at === null ? "" : data.lines[at]));
  if (row[0] === row[1]) return [wideRow("context", lines[0] || "…", heads.length)];
  const call = lines[0].slice(0, lines[0].indexOf(ARROW) + ARROW.length);
  const isShared = call.endsWith(ARROW) && lines[1].startsWith(call);
  const [before, after, cuda] = lines.map((line) =>
    isShared && line.startsWith(call) ? line.slice(call.length) : line,
  );
  const cells = [
    element("td", "before", ...marked(before, after)),
    element("td", "after", ...marked(after, before)),
    element("td", "cuda", ...marked(cuda, cuda === after || !after ? before : after)),
  ].slice(0, heads.length);
  for (const [at, cell] of cells.entries()) {
    cell.dataset.head = heads[at];
    cell.classList.toggle("blank", lines[at] === "");
  }
  const above = isShared ? [wideRow("call", call.trimEnd(), heads.length)] : [];
  return [...above, element("tr", "differs", ...cells)];
}

/**
 * @param {Found} change
 * @returns {HTMLElement}
 */
function amdLine({ note }) {
  const listing = note?.listing ?? "unlisted";
  const text = note?.text ?? "AMD's list for HIP 7.0 does not describe it.";
  const line = element("p", "amd", element("span", `badge ${listing}`, LISTED[listing]), " ", text);
  if (note?.commit) {
    line.append(" Commit ", link(COMMITS + encodeURIComponent(note.commit), "", note.commit), ".");
  }
  return line;
}

/**
 * @param {View} view
 * @param {Found} change
 * @returns {HTMLElement}
 */
export function changeCard(view, change) {
  const [label, tone] = BADGES[change.category];
  const place = placeOf(change);
  const header = element("header", "", element("span", `badge ${tone}`, label), " ");
  header.append(element("strong", "", change.summary.replace(" -> ", " → ")));
  const where = element("p", "place", link(addressOf({ ...view, change: place }), "", place));
  if (change.cuda) where.append(" ", element("span", "badge", DIRECTIONS[change.cuda]));
  if (change.declared) where.append(" ", element("span", "badge", "declared, not observed"));
  header.append(where);
  if (hasListing(view.to) && change.category !== "notice") header.append(amdLine(change));
  if (change.not_on_cuda !== undefined) {
    header.append(
      element("p", "no-cuda", `CUDA did not run it: ${data.lines[change.not_on_cuda]}`),
    );
  }

  const ranOnCuda = change.cuda || change.rows.some((row) => row[2] !== null);
  const heads = [titleOf(view.from), titleOf(view.to), ...(ranOnCuda ? ["CUDA"] : [])];
  const head = element("tr", "", ...heads.map((name) => element("th", "", name)));
  const table = element("table", "", head, ...change.rows.flatMap((row) => cardRows(row, heads)));
  const card = element("article", `change ${tone}`, header, table);
  card.classList.toggle("linked", place === view.change);
  return card;
}
