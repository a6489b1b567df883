// What a reader does with the pages that page.rs writes. The sample opens from 6.4.3 to 7.2.4.

import { deepEqual, equal, match, ok } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { env } from "node:process";
import { after, afterEach, describe, it } from "node:test";
import { Reader, launch } from "./reader.js";

const browser = await launch();
const reader = new Reader(await browser.newPage());
const { page } = reader;

describe(`the report in ${env.ENGINE}`, () => {
  afterEach(() => deepEqual(reader.errors.splice(0), []));
  after(() => browser.close());

  it("counts crashes apart from outcomes that stop varying", async () => {
    await reader.open();
    equal(await reader.total("crashes"), "1 / 1");
    equal(await reader.total("varying"), "0 / 1");
    match(
      await reader.text('[data-total="changes"]'),
      /^13 .*: 10 distinct, 1 twin, 1 declared, 1 in/,
    );
  });

  it("shows a struct's new layout as one change", async () => {
    await reader.open("function=hipDrvGraphAddMemsetNode");
    match(await reader.text(".news"), /^1 change from/);
    deepEqual(await reader.texts(".change strong"), ["the struct memsetParams has another layout"]);
  });

  it("gives hipPeekAtLastError its change", async () => {
    await reader.open();
    await reader.pick("hipPeekAtLastError");
    deepEqual(await reader.texts(".change strong"), ["hipSuccess → hipErrorOutOfMemory"]);
  });

  it("shows under crashes the changes that are crashes, and no others", async () => {
    await reader.open();
    await page.select("#show", "crashes");
    deepEqual(await reader.texts("#grid .name"), ["hipFree", "hipStreamDestroy"]);
    await reader.pick("hipStreamDestroy");
    deepEqual(await reader.texts(".change header > .badge"), ["new crash"]);
    await reader.open("from=6.0.2&to=6.3.3&show=crashes");
    deepEqual(await reader.texts(".change strong"), [
      "now crashes with SIGSEGV in hipStreamWaitEvent",
    ]);
  });

  it("gives AMD's word, with a filter and the commit", async () => {
    await reader.open();
    await page.select("#amd", "listed");
    const listed = ["hipDrvGraphAddMemsetNode", "hipFreeAsync", "hipGetLastError"];
    deepEqual(await reader.texts("#grid .name"), [...listed, "hipPeekAtLastError"]);
    match(await reader.text(".amd"), /^Listed by AMD The driver's fill nodes/);
    await page.select("#amd", "traced");
    deepEqual(await reader.texts("#grid .name"), ["hipStreamBatchMemOp"]);
    match(await reader.text(".amd"), /^Not listed .* Commit c460b0541\.$/);
    await page.select("#amd", "unlisted");
    equal(await reader.total("amd"), "0 / 9");
  });

  it("gives CUDA's answer, or says that the case did not run there", async () => {
    await reader.open("function=hipFreeAsync");
    deepEqual(await reader.texts(".change th"), ["6.4.3", "7.2.4", "CUDA"]);
    const outcomes = ["hipErrorInvalidValue", "hipSuccess", "hipSuccess"];
    deepEqual((await reader.texts(".differs td")).slice(0, 3), outcomes);
    await reader.pick("hipMallocAsync");
    equal(await reader.text(".no-cuda"), "CUDA did not run it: skipped: it is ROCm's own");
    equal(await reader.text(".picked td:last-child"), "?");
  });

  it("links to a change, and goes back to the view before", async () => {
    await reader.open("function=hipStreamBatchMemOp");
    await page.click("#detail summary");
    await reader.follow(() => page.click("details .change:last-child .place a"));
    const [place, address] = [
      await reader.text(".linked .place"),
      await page.evaluate(() => location.hash),
    ];
    await reader.open(address.slice(1), { width: 390 });
    equal(await reader.text(".linked .place"), place);
    ok(await reader.sees(".linked"));

    await reader.open();
    await reader.pick("hipFreeAsync");
    await page.select("#from", "6.0.2");
    await page.type("#search", "stream");
    await reader.back();
    await reader.back();
    deepEqual(
      [await reader.text("#detail h2"), await reader.pair()],
      ["hipFreeAsync", ["6.4.3", "7.2.4"]],
    );
  });

  it("keeps each version as it was chosen", async () => {
    await reader.open("from=5.7.1&to=6.0.2");
    await page.select("#from", "6.3.3");
    await page.select("#to", "6.4.3");
    deepEqual(await reader.pair(), ["6.3.3", "6.4.3"]);
    await page.select("#to", "6.0.2");
    deepEqual(await reader.pair(), ["5.7.1", "6.0.2"]);
    await reader.open("from=7.2.4&to=6.3.3&show=nonsense");
    deepEqual(await reader.pair(), ["6.3.3", "7.2.4"]);
  });

  it("says of a function that it is unchanged, untested or unknown", async () => {
    await reader.open();
    await page.type("#search", "hipMalloc");
    equal(await reader.text("#detail h2"), "hipMalloc");
    match(await reader.text(".news"), /^Unchanged from 6.4.3 to 7.2.4/);
    await reader.open("function=hipMalloc");
    match(await reader.text("#detail"), /^hipMallocUnchanged/);
    await reader.open("function=hipInit");
    match(await reader.text("#detail"), /Not known: .* In no snapshot: a reason\./);
    await reader.open("function=hipNothing");
    equal(await reader.text("#detail"), "No function is named hipNothing.");
  });

  it("counts what it lists, in the totals and in the grid", async () => {
    await reader.open("from=5.7.1&to=7.2.4");
    await page.type("#search", "STREAM:: sigsegv");
    deepEqual(await reader.texts("#grid .name"), ["hipEventRecord", "hipStreamDestroy"]);
    const numbers = (await reader.texts("#grid tbody td")).filter((text) => /\d/.test(text));
    deepEqual([numbers, await reader.total("changes")], [["1", "1"], "2"]);
    equal(await reader.total("exports"), "+0 / −0");
    await reader.follow(() => page.click('[title="6.3.3: differs from 6.0.2"]'));
    deepEqual(await reader.pair(), ["6.0.2", "6.3.3"]);
  });

  it("fits 390 px", async () => {
    await reader.open("", { width: 390 });
    deepEqual((await reader.texts("#grid thead th")).slice(1), ["6.4.3", "7.2.4"]);
    ok(await reader.sees("#grid thead .chosen + .chosen"));
    await reader.pick("hipFreeAsync");
    ok((await reader.sees("#detail h2")) && (await reader.sees(".change")));
    ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });

  it("takes a few keys from the search to any function's changes", async () => {
    await reader.open();
    await page.focus("#search");
    for (const key of /** @type {const} */ (["Tab", "ArrowDown", "ArrowDown", "Tab"])) {
      await page.keyboard.press(key);
    }
    equal(await reader.text("#detail h2"), "hipFreeAsync");
    equal(await reader.text("#detail :focus"), "pool::free_of_null");
  });

  it("marks a new crash as bad", async () => {
    await reader.open("function=hipStreamDestroy");
    for (const selector of [".change .after", ".change .after mark", ".picked .cell.bad"]) {
      const colour = await page.$eval(selector, (it) => getComputedStyle(it).backgroundColor);
      const [red, green] = (colour.match(/\d+/g) ?? []).map(Number);
      ok(red > green + 10, `${selector} is ${colour}`);
    }
  });

  it("shows another GPU, and the footprint", async () => {
    await reader.open();
    await page.select("#show", "footprint");
    const summaries = ["lost: 0 → lost: 4096", "ioctls: 1 → ioctls: 2"];
    deepEqual(await reader.texts(".change strong"), summaries);
    await page.select("#show", "changed");
    await page.select("#gpu", "sim-gfx942");
    deepEqual(await reader.texts(".change strong"), ["hipSuccess → hipErrorOutOfMemory"]);
    equal(await reader.total("changes"), "1");
  });

  it("keeps text as text, and needs no other file", async () => {
    await reader.open("function=hipFreeAsync");
    match((await reader.texts(".change .after"))[1], /^# <\/script><img/);
    match(await reader.text("#provenance"), /CUDA 13.0 ran 1 case on an H100\./);
    equal(await page.evaluate(() => performance.getEntriesByType("resource").length), 0);
  });

  it("has the command's figures for the project's snapshots", async () => {
    const drift = JSON.parse(readFileSync(join(env.PAGES ?? ".", "drift.json"), "utf8"));
    const { distinct, twins, declared, new_crashes, fixed_crashes } = drift.totals;
    await reader.open("from=6.4.3&to=7.2.4", { file: "project.html" });
    equal(await reader.total("changes"), `${drift.changes.length + drift.footprint.length}`);
    const text = await reader.text('[data-total="changes"]');
    ok(text.includes(`${distinct} distinct, ${twins} twins, ${declared} declared`), text);
    equal(await reader.total("crashes"), `${new_crashes} / ${fixed_crashes}`);
    equal(await reader.total("exports"), `+${drift.added.length} / −${drift.removed.length}`);
    match(await reader.text("#scope"), RegExp(`^${drift.compared} cases compared`));
  });
});
