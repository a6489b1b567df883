// A reader of the report, in the headless browser that ENGINE names. It opens local files only.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { env, getuid } from "node:process";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

/** @import {Browser, Page} from "puppeteer-core" */

/** A machine that is busy may take this long over one step. */
const PATIENCE = 180_000;

/**
 * @param {string} program
 * @returns {string}
 */
function locate(program) {
  return execFileSync("which", [program], { encoding: "utf8" }).trim();
}

/** @returns {Promise<Browser>} */
export function launch() {
  const limits = { timeout: PATIENCE, protocolTimeout: PATIENCE };
  if (env.ENGINE === "firefox") {
    return puppeteer.launch({
      ...limits,
      browser: "firefox",
      executablePath: locate(env.FIREFOX ?? "firefox-esr"),
      extraPrefsFirefox: {
        "network.dns.disabled": true,
        "network.proxy.type": 0,
        "network.connectivity-service.enabled": false,
        "network.captive-portal-service.enabled": false,
      },
    });
  }
  const offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"];
  return puppeteer.launch({
    ...limits,
    executablePath: locate(env.CHROMIUM ?? "chromium"),
    pipe: true,
    args: [...offline, "--disable-component-update", ...(getuid?.() === 0 ? ["--no-sandbox"] : [])],
  });
}

export class Reader {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    /** @type {string[]} */
    this.errors = [];
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => this.errors.push(String(error)));
  }

  /**
   * Opens a page afresh.
   * @param {string} fragment
   * @param {{file?: string, width?: number}} options
   * @returns {Promise<void>}
   */
  async open(fragment = "", { file = "sample.html", width = 1400 } = {}) {
    await this.page.goto("about:blank");
    await this.page.setViewport({ width, height: 844 });
    await this.page.goto(`${pathToFileURL(join(env.PAGES ?? ".", file))}#${fragment}`);
  }

  /**
   * The text of each element that a selector finds and that is not folded away or hidden.
   * @param {string} selector
   * @returns {Promise<string[]>}
   */
  texts(selector) {
    return this.page.$$eval(selector, (all) =>
      all.filter((it) => it.checkVisibility()).map((it) => it.textContent ?? ""),
    );
  }

  /**
   * The first such text.
   * @param {string} selector
   * @returns {Promise<string>}
   */
  async text(selector) {
    return (await this.texts(selector))[0];
  }

  /**
   * @param {string} name
   * @returns {Promise<string>}
   */
  total(name) {
    return this.text(`[data-total="${name}"] strong`);
  }

  /**
   * Whether an element starts on the screen, and fits its width.
   * @param {string} selector
   * @returns {Promise<boolean>}
   */
  sees(selector) {
    return this.page.$eval(selector, (it) => {
      const { left, right, top } = it.getBoundingClientRect();
      const isOnScreen = left >= 0 && right <= innerWidth && top > -1 && top < innerHeight;
      return it.checkVisibility() && isOnScreen;
    });
  }

  /**
   * Does something that changes the address, and waits until the page has followed.
   * @param {() => Promise<unknown>} action
   * @returns {Promise<void>}
   */
  async follow(action) {
    const change = await this.page.evaluateHandle(() => ({
      done: new Promise((resolve) => addEventListener("hashchange", () => resolve(true))),
    }));
    await action();
    await change.evaluate((it) => it.done);
  }

  /**
   * Clicks on a function in the list.
   * @param {string} name
   * @returns {Promise<void>}
   */
  pick(name) {
    return this.follow(() => this.page.click(`[data-function="${name}"] .name`));
  }

  /** @returns {Promise<void>} */
  back() {
    return this.follow(() => this.page.evaluate(() => history.back()));
  }

  /** @returns {Promise<string[]>} */
  pair() {
    return this.texts("#grid thead .chosen");
  }
}
