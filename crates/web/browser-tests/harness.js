// Runs the real program, as `cargo test` has built it, and opens its page in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const BUILT = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug");
const PATIENCE_MILLISECONDS = 120_000;
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** @type {import("playwright-core").Browser} */
let browser;

before(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  browser = await chromium.launch({ executablePath, args: QUIET, timeout: 3 * PATIENCE_MILLISECONDS });
});
after(() => browser.close());

/** A scratch folder, a console in it and a page on that. All go when the test ends. */
export class Desk {
  folder = mkdtempSync(join(tmpdir(), "lapwing-"));
  url = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #program;
  /** @type {import("playwright-core").BrowserContext[]} */
  #contexts = [];
  /** @type {string[]} Script errors, breaches of the page's policy, and requests to anywhere else. */
  #offences = [];

  /** @param {import("node:test").TestContext} test */
  constructor(test) {
    test.after(async () => {
      await Promise.all(this.#contexts.map((context) => context.close()));
      await this.stop();
      rmSync(this.folder, { recursive: true });
      assert.deepEqual(this.#offences, []);
    });
  }

  /** @param {string} name @param {string} text */
  append(name, text) {
    appendFileSync(join(this.folder, name), text);
  }

  /** @param {object[]} records */
  log(...records) {
    this.append("eve.json", records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  }

  /**
   * Leaves a sensor's status in the store, as a hub does.
   * @param {{ sensor: string } & Record<string, unknown>} status
   * @param {number} age In seconds.
   */
  hear(status, age) {
    const values = `'${status.sensor}', ${Date.now() - age * 1000}, '${JSON.stringify(status)}'`;
    const commands = [`.timeout ${PATIENCE_MILLISECONDS}`, `REPLACE INTO statuses VALUES (${values})`];
    execFileSync("sqlite3", ["lapwing-console.db", ...commands], { cwd: this.folder });
  }

  /** @param {string[]} args */
  async start(...args) {
    const program = spawn(join(BUILT, "lapwing"), ["console", "--listen", "0", ...args], { cwd: this.folder });
    this.#program = program;
    const said = [];
    for await (const line of createInterface(program.stderr)) {
      said.push(line);
      this.url = line.match(/http:\S+/)?.[0] ?? "";
      if (this.url) return this.open(this.url);
    }
    throw new Error(said.join("\n"));
  }

  /** Starts on the traffic of `make demo`, and waits for its alerts. */
  async startDemo() {
    execFileSync(join(BUILT, "examples", "demo-capture"), ["demo.pcap"], { cwd: this.folder });
    const page = await this.start("-r", "demo.pcap", "-S", join(ROOT, "demo", "demo.rules"));
    await shows(page, ".group", 5);
    return page;
  }

  async stop() {
    if (this.#program?.kill()) await once(this.#program, "exit");
  }

  /** @param {string} url Opens it as another visitor would. */
  async open(url) {
    const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
    this.#contexts.push(context);
    context.setDefaultTimeout(PATIENCE_MILLISECONDS);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.#offences.push(error.message));
    page.on(
      "console",
      (line) => /Content.Security.Policy|Trusted/.test(line.text()) && this.#offences.push(line.text()),
    );
    page.on("request", (request) => request.url().includes(this.url) || this.#offences.push(request.url()));
    await page.goto(url);
    return page;
  }
}

/**
 * Waits until the screen has loaded and has exactly that many such elements.
 * @param {import("playwright-core").Page} page
 * @param {string} selector
 * @param {number} count
 */
export async function shows(page, selector, count) {
  const all = page.locator("main:not([aria-busy])").locator(selector);
  await all.nth(count - 1).waitFor();
  await page.locator(selector).nth(count).waitFor({ state: "detached" });
}

/** @param {import("playwright-core").Page} page @param {string} button @returns {Promise<Buffer>} */
export async function downloaded(page, button) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: button }).click(),
  ]);
  return readFile(await download.path());
}

/** @param {import("playwright-core").Page} page @param {import("playwright-core").Locator} button */
export async function copied(page, button) {
  await button.click();
  await page.getByText("Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}
