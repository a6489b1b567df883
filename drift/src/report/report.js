// Shows the data that mod.rs embeds. Text reaches the page only as text nodes, never as markup.

/**
 * @typedef {{before: string | null, after: string | null}} Row
 * @typedef {{function: string, case: string, section: string | null, kind: string,
 *   summary: string, cuda: "toward" | "away" | "neither" | null, rows: Row[]}} Change
 * @typedef {{function: string, case: string, section: string, how: string}} Fatality
 * @typedef {{name: string, is_cuda: boolean, hardware: Record<string, number>,
 *   fatalities: Fatality[]}} Column
 * @typedef {{name: string, area: string, presence: ("absent" | "untested" | "tested")[],
 *   reach: "unreached" | "reached" | "replayed" | null, reason: string | null}} HipFunction
 * @typedef {{from: number, to: number, changes: number[], added: string[], removed: string[],
 *   compared: number, not_compared: number}} Pair
 * @typedef {{version: string, exported: number, reached: number, replayed: number}} Coverage
 * @typedef {{columns: Column[], functions: HipFunction[], changes: Change[], pairs: Pair[],
 *   coverage: Coverage}} Data
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...children);
  return made;
}

/** @type {Data} */
const data = JSON.parse(byId("data", HTMLScriptElement).text);
const controls = {
  from: byId("from", HTMLSelectElement),
  to: byId("to", HTMLSelectElement),
  show: byId("show", HTMLSelectElement),
  search: byId("search", HTMLInputElement),
};
const newestRocm = data.columns.findLastIndex((column) => !column.is_cuda);
const crashing = data.columns.map((column) => Map.groupBy(column.fatalities, (f) => f.function));
/** For each column, its changes by function: since the one before, or for CUDA from the newest ROCm. */
const steps = data.columns.map((column, at) =>
  changesOf(pairOf(column.is_cuda ? newestRocm : at - 1, at)),
);
/** The function whose changes are shown. */
let picked = "";

/**
 * @param {number} from
 * @param {number} to
 * @returns {Pair}
 */
function pairOf(from, to) {
  const none = { from, to, changes: [], added: [], removed: [], compared: 0, not_compared: 0 };
  return data.pairs.find((pair) => pair.from === from && pair.to === to) ?? none;
}

/**
 * @param {Pair} pair
 * @returns {Map<string, Change[]>}
 */
function changesOf(pair) {
  const changes = pair.changes.map((position) => data.changes[position]);
  return Map.groupBy(changes, (change) => change.function);
}

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {Change} change
 * @returns {string}
 */
function searchText(change) {
  const differing = change.rows.filter((row) => row.before !== row.after);
  const lines = differing.flatMap((row) => [row.before, row.after]);
  return [change.case, change.section, change.summary, ...lines].join(" ");
}

/**
 * @param {string} text
 * @returns {boolean}
 */
function matchesSearch(text) {
  const lower = text.toLowerCase();
  const words = controls.search.value.toLowerCase().split(/\s+/);
  return words.every((word) => lower.includes(word));
}

/**
 * @param {HipFunction} fn
 * @param {Change[]} changes
 * @returns {Change[]}
 */
function matchingChanges(fn, changes) {
  return changes.filter((change) => matchesSearch(`${fn.name} ${fn.area} ${searchText(change)}`));
}

/**
 * @param {HipFunction} fn
 * @param {Pair} pair
 * @param {Change[]} changes
 * @returns {boolean}
 */
function isListed(fn, pair, changes) {
  const moved = pair.added.includes(fn.name) || pair.removed.includes(fn.name);
  /** @type {Record<string, boolean>} */
  const filters = {
    changed: changes.length > 0 || moved,
    crashes: crashing[pair.from].has(fn.name) || crashing[pair.to].has(fn.name),
    exports: moved,
    uncovered: fn.reach === "unreached" || fn.reach === "reached",
    all: true,
  };
  const found = () =>
    matchesSearch(`${fn.name} ${fn.area}`) || matchingChanges(fn, changes).length > 0;
  return filters[controls.show.value] && found();
}

/**
 * @param {HipFunction} fn
 * @param {number} at
 * @returns {HTMLElement}
 */
function cell(fn, at) {
  const [before, now] = [
    data.columns[at].is_cuda ? undefined : fn.presence[at - 1],
    fn.presence[at],
  ];
  const changes = steps[at].get(fn.name)?.length ?? 0;
  let [classes, mark, meaning] = ["same", "·", "no change found"];
  if (now === "absent") {
    const removed = before !== undefined && before !== "absent";
    [classes, mark, meaning] = removed ? ["removed", "−", "removed"] : ["", "", "not exported"];
  } else if (before === "absent") {
    [classes, mark, meaning] = ["added", "+", "added"];
  } else if (changes > 0) {
    [classes, mark, meaning] = ["changed", `${changes}`, count(changes, "change")];
  } else if (now === "untested") {
    [classes, mark, meaning] = ["untested", "?", "no case ran"];
  } else if (before === "untested") {
    [classes, mark, meaning] = ["untested", "?", "no case ran on the version before"];
  }
  const fatal = crashing[at].has(fn.name);
  const made = element("td", "", element("span", `cell ${classes}${fatal ? " fatal" : ""}`, mark));
  made.title = `${data.columns[at].name}: ${meaning}${fatal ? "; a case crashes, hangs or faults" : ""}`;
  if (changes > 0) {
    made.addEventListener("click", (event) => {
      event.stopPropagation();
      controls.from.selectedIndex = data.columns[at].is_cuda ? newestRocm : at - 1;
      controls.to.selectedIndex = at;
      picked = fn.name;
      show();
      revealPicked();
    });
  }
  return made;
}

/**
 * @param {HipFunction[]} functions
 * @param {Pair} pair
 * @returns {void}
 */
function showGrid(functions, pair) {
  const heads = data.columns.map((column, at) =>
    element(
      "th",
      at === pair.from || at === pair.to ? "chosen" : "",
      column.name.replace("cuda-", "CUDA "),
    ),
  );
  const rows = functions.map((fn) => {
    const name = element("th", "", element("button", "", fn.name));
    const row = element("tr", fn.name === picked ? "picked" : "", name);
    row.append(...data.columns.map((_, at) => cell(fn, at)));
    row.addEventListener("click", () => {
      document.querySelector(".picked")?.classList.remove("picked");
      row.classList.add("picked");
      picked = fn.name;
      showDetail(fn, pair);
      saveAddress();
      byId("detail", HTMLElement).firstElementChild?.scrollIntoView({ block: "nearest" });
    });
    return row;
  });
  const head = element("tr", "", element("th", "", count(functions.length, "function")), ...heads);
  byId("grid", HTMLTableElement).replaceChildren(
    element("thead", "", head),
    element("tbody", "", ...rows),
  );
  byId("empty", HTMLElement).hidden = functions.length > 0;
}

/**
 * A line with the words between its first and its last difference from another marked.
 * @param {string} line
 * @param {string} other
 * @param {"del" | "ins"} tag
 * @returns {HTMLElement}
 */
function marked(line, other, tag) {
  const [own, others] = [line, other].map((text) => text.split(/\b/));
  const shorter = Math.min(own.length, others.length);
  let [head, tail] = [0, 0];
  while (head < shorter && own[head] === others[head]) head += 1;
  while (head + tail < shorter && own.at(-1 - tail) === others.at(-1 - tail)) tail += 1;
  const end = own.length - tail;
  const middle = element(tag, "", own.slice(head, end).join(""));
  return element("td", "", own.slice(0, head).join(""), middle, own.slice(end).join(""));
}

/**
 * @param {Row} row
 * @returns {HTMLElement}
 */
function sideBySide({ before, after }) {
  if (before === after) {
    return element("tr", "", element("td", "", before ?? "…"), element("td", "", after ?? "…"));
  }
  const [left, right] = [before ?? "", after ?? ""];
  return element("tr", "differs", marked(left, right, "del"), marked(right, left, "ins"));
}

/**
 * @param {Change} change
 * @param {Pair} pair
 * @returns {HTMLElement}
 */
function changeCard(change, pair) {
  const directions = {
    toward: "toward CUDA",
    away: "away from CUDA",
    neither: "no closer to CUDA",
  };
  const place = change.section ? `${change.case} · ${change.section}` : change.case;
  const header = element("header", "", element("span", `badge ${change.kind}`, change.kind));
  if (change.cuda) header.append(element("span", `badge ${change.cuda}`, directions[change.cuda]));
  header.append(
    element("strong", "", change.summary.replace(" -> ", " → ")),
    element("p", "", place),
  );
  const heads = [pair.from, pair.to].map((at) => element("th", "", data.columns[at].name));
  const table = element("table", "", element("tr", "", ...heads), ...change.rows.map(sideBySide));
  return element("article", "change", header, table);
}

/**
 * A card for each change. Of several that read the same, all but the first are folded away.
 * @param {Change[]} changes
 * @param {Pair} pair
 * @returns {HTMLElement[]}
 */
function changeCards(changes, pair) {
  const groups = Map.groupBy(changes, (change) => `${change.summary} ${change.cuda}`);
  return [...groups.values()].flatMap((alike) => {
    const [first, ...others] = alike.map((change) => changeCard(change, pair));
    const summary = element("summary", "dim", `${others.length} more like this`);
    return others.length > 0 ? [first, element("details", "", summary, ...others)] : [first];
  });
}

/**
 * @param {HipFunction} fn
 * @returns {HTMLElement[]}
 */
function fatalityList(fn) {
  const all = crashing.flatMap((byFunction, at) =>
    (byFunction.get(fn.name) ?? []).map((fatality) => ({ ...fatality, on: data.columns[at].name })),
  );
  const groups = Map.groupBy(
    all,
    (f) => `${[f.case, f.section].filter(Boolean).join(" · ")}: ${f.how}`,
  );
  const items = [...groups].map(([what, group]) =>
    element("li", "", `${what}, on ${group.map((fatality) => fatality.on).join(", ")}`),
  );
  return items.length > 0
    ? [element("h3", "", "Crashes and hangs"), element("ul", "", ...items)]
    : [];
}

/**
 * @param {HipFunction | undefined} fn
 * @param {Pair} pair
 * @returns {void}
 */
function showDetail(fn, pair) {
  const detail = byId("detail", HTMLElement);
  if (!fn) return detail.replaceChildren();
  const [from, to] = [data.columns[pair.from].name, data.columns[pair.to].name];
  const all = changesOf(pair).get(fn.name) ?? [];
  const changes = matchingChanges(fn, all);
  let news = `${count(all.length, "change")} from ${from} to ${to}`;
  if (changes.length < all.length) news += `, of which the search shows ${changes.length}`;
  if (pair.added.includes(fn.name)) news = `Exported by ${to} and not by ${from}`;
  else if (pair.removed.includes(fn.name)) news = `Exported by ${from} and not by ${to}`;
  else if (all.length === 0 && [pair.from, pair.to].some((at) => fn.presence[at] !== "tested")) {
    news = `No case calls it on both ${from} and ${to}`;
  }
  const reaches = {
    unreached: "In no snapshot",
    reached: "Not replayed",
    replayed: "Recorded and replayed",
  };
  const reach = fn.reach ? ` ${reaches[fn.reach]}${fn.reason ? `: ${fn.reason}` : ""}.` : "";
  detail.replaceChildren(
    element("h2", "", fn.name),
    element("p", "dim", `${news}. Area: ${fn.area}.${reach}`),
    ...changeCards(changes, pair),
    ...fatalityList(fn),
  );
}

/**
 * @param {Pair} pair
 * @param {Map<string, Change[]>} byFunction
 * @returns {void}
 */
function showTotals(pair, byFunction) {
  const changes = [...byFunction.values()].flat();
  /** @type {(test: (change: Change) => boolean) => number} */
  const where = (test) => changes.filter(test).length;
  const { version, exported, reached, replayed } = data.coverage;
  /** @type {(part: number) => string} */
  const percent = (part) => `${((100 * part) / exported).toFixed(1)}%`;
  const totals = [
    [`${changes.length}`, `changes in ${count(byFunction.size, "function")}`],
    [
      `${where((c) => c.kind === "crash")} / ${where((c) => c.kind === "fixed")}`,
      "crashes new / fixed",
    ],
    [`+${pair.added.length} / −${pair.removed.length}`, "functions added / removed"],
    [`${pair.compared}`, `cases compared, ${pair.not_compared} not`],
    [percent(reached), `of ${version}'s ${exported} functions in a snapshot`],
    [percent(replayed), "recorded and replayed"],
  ];
  if (changes.some((change) => change.cuda)) {
    const [toward, away] = [where((c) => c.cuda === "toward"), where((c) => c.cuda === "away")];
    totals.splice(2, 0, [`${toward} / ${away}`, "toward / away from CUDA"]);
  }
  byId("totals", HTMLElement).replaceChildren(
    ...totals.map(([figure, what]) => element("div", "total", element("strong", "", figure), what)),
  );
}

/** @returns {void} */
function show() {
  // The older version always stands on the left.
  const [from, to] = [controls.from.selectedIndex, controls.to.selectedIndex].sort((a, b) => a - b);
  [controls.from.selectedIndex, controls.to.selectedIndex] = [from, to];
  const pair = pairOf(from, to);
  const changes = changesOf(pair);
  const functions = data.functions.filter((fn) => isListed(fn, pair, changes.get(fn.name) ?? []));
  functions.sort((a, b) => Number(changes.has(b.name)) - Number(changes.has(a.name)));
  const shown = functions.find((fn) => fn.name === picked) ?? functions.at(0);
  picked = shown?.name ?? "";
  showTotals(pair, changes);
  showGrid(functions, pair);
  showDetail(shown, pair);
  saveAddress();
}

/**
 * Keeps the view in the address, so that it can be linked to.
 * @returns {void}
 */
function saveAddress() {
  const settings = Object.entries(controls).map(([name, control]) => [name, control.value]);
  const given = [...settings, ["function", picked]].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(given)}`);
}

/** @returns {void} */
function loadAddress() {
  const settings = new URLSearchParams(location.hash.slice(1));
  const [from, to] = [Math.max(newestRocm - 1, 0), newestRocm].map((at) => data.columns[at].name);
  /** @type {Record<string, string>} */
  const defaults = { from, to, show: "changed", search: "" };
  for (const [name, control] of Object.entries(controls)) {
    control.value = settings.get(name) ?? "";
    // A list takes no value that it does not offer.
    control.value ||= defaults[name];
  }
  picked = settings.get("function") ?? "";
  show();
  revealPicked();
}

/** @returns {void} */
function revealPicked() {
  const [row, scroller] = [document.querySelector(".picked"), document.querySelector(".scroller")];
  if (row instanceof HTMLElement && scroller)
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 3;
}

for (const select of [controls.from, controls.to]) {
  select.append(...data.columns.map((column) => new Option(column.name)));
}
byId("provenance", HTMLElement).textContent = [
  "What each ROCm release does differently. The ROCm columns are the real runtimes on a simulated gfx1030.",
  ...data.columns.flatMap((column) =>
    Object.entries(column.hardware).map(
      ([gpu, cases]) => `${column.name} ran ${count(cases, "case")} on ${gpu}.`,
    ),
  ),
].join(" ");
const form = byId("controls", HTMLFormElement);
form.addEventListener("input", show);
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("hashchange", loadAddress);
loadAddress();
