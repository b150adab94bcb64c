// Test fixture: a `stepwell serve` process with a temporary store, and Chromium.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, afterEach, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions, Locator } from "playwright-core" */
/** @import { JsonObject, Run } from "../../../app/assets/inspector/api/types.js" */

const sourceDirectory = join(import.meta.dirname, "../../..");
const serverExecutable = resolve(process.env.STEPWELL_BIN ?? join(sourceDirectory, "build/bin"), "stepwell");
const chromiumExecutable = (process.env.PATH ?? "")
  .split(delimiter)
  .map((directory) => join(directory, "chromium"))
  .concat(chromium.executablePath())
  .find(existsSync);
const timeoutMs = 60_000;

/**
 * Polls `condition` until it returns a truthy value, and returns that value.
 * @template T @param {() => Promise<T>} condition @param {string} description
 */
export async function waitUntil(condition, description) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(25)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`timed out after ${timeoutMs} ms waiting for ${description}`);
}

export class TestServer {
  directory = mkdtempSync(join(tmpdir(), "stepwell-inspector-"));
  url = "";
  token = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */ #process;

  constructor() {
    cpSync(join(import.meta.dirname, "workflows"), this.directory, { recursive: true });
    for (const name of ["workflow.yaml", "book.sh"])
      cpSync(join(sourceDirectory, "examples/trip", name), join(this.directory, name));
  }

  /** Starts the server. A restart reuses the port and the token. @param {string[]} flags */
  async start(...flags) {
    const files = readdirSync(this.directory).filter((name) => /(?<!-replies)\.yaml$/.test(name));
    const port = this.url ? new URL(this.url).port : "0";
    const env = { ...process.env, STEPWELL_TOKEN: this.token || undefined };
    const args = ["serve", ...files, "--port", port, "--db", "runs.db", "--log-level", "off", "--json", ...flags];
    const child = spawn(serverExecutable, args, { cwd: this.directory, env, stdio: ["ignore", "pipe", "inherit"] });
    this.#process = child;
    for await (const line of createInterface(child.stdout)) {
      assert.ok(JSON.parse(line).url, line);
      return Object.assign(this, JSON.parse(line));
    }
    throw new Error("stepwell serve exited before it printed its URL");
  }

  async kill() {
    const child = this.#process;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  async dispose() {
    await this.kill();
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }

  /** @param {string} path @param {JsonObject | string} [body] A string is sent unchanged. @returns {Promise<any>} */
  async callApi(path, body) {
    const response = await fetch(`${this.url}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: {
        Authorization: `Bearer ${this.token}`,
        Accept: "application/json",
        "Content-Type": "application/json",
      },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  }

  /** @param {string} id @param {string} status @returns {Promise<Run & {result: any}>} */
  waitForStatus(id, status) {
    const condition = () => this.callApi(`runs/${id}`).then((run) => run.status === status && run);
    return waitUntil(condition, `${id} to be ${status}`);
  }

  /**
   * Starts a run and waits for `status`.
   * @param {string} workflow @param {string} id @param {JsonObject} input @param {string} status
   */
  async startRun(workflow, id, input, status) {
    await this.callApi("runs", { workflow, id, input });
    return this.waitForStatus(id, status);
  }
}

export const launchBrowser = () => chromium.launch({ executablePath: chromiumExecutable });

/**
 * Creates an isolated browser context. With INSPECTOR_FROM_SOURCE set, it loads the page's files from the checkout, so
 * that a change can be tested without a build.
 * @param {Browser} browser @param {BrowserContextOptions} [options]
 */
export async function createBrowserContext(browser, options) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 850 }, locale: "en-GB", ...options });
  context.setDefaultTimeout(timeoutMs);
  if (process.env.INSPECTOR_FROM_SOURCE) {
    await context.route(/:\d+\/(inspector\/.*)?$/, (route) => {
      const name = new URL(route.request().url()).pathname.slice("/inspector/".length) || "index.html";
      return route.fulfill({ path: join(sourceDirectory, "app/assets/inspector", name) });
    });
  }
  return context;
}

/** Waits until an element of `locator` contains `text`. @param {Locator} locator @param {string | RegExp} text */
export const waitForText = (locator, text) => locator.filter({ hasText: text }).first().waitFor();

/**
 * Sets up a server and a browser for one test file. A script error or a Content Security Policy violation fails the
 * test. The returned `test` skips if Chromium is not installed.
 */
export function useBrowserFixture() {
  const server = new TestServer();
  /** @type {Browser} */
  let browser;
  /** @type {string[]} */
  const pageErrors = [];

  const skip = !chromiumExecutable && "chromium is not on PATH";
  if (!skip) before(async () => ([browser] = await Promise.all([launchBrowser(), server.start()])));
  after(() => Promise.all([browser?.close(), server.dispose()]));
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    assert.deepEqual(pageErrors.splice(0), []);
  });

  /**
   * Opens `hash`, such as `#/inbox`, in a signed-in page.
   * @param {string} hash @param {BrowserContextOptions & {token?: string}} [options]
   */
  async function openPage(hash, { token = server.token, ...options } = {}) {
    const context = await createBrowserContext(browser, options);
    context.on("weberror", (caughtError) => pageErrors.push(String(caughtError.error().stack)));
    context.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
        pageErrors.push(message.text());
    });
    if (token)
      await context.addInitScript(
        (initialToken) => location.host && (sessionStorage["stepwell-token"] ??= initialToken),
        token,
      );
    const page = await context.newPage();
    await page.goto(`${server.url}/${hash}`);
    return page;
  }

  /** @param {string} name @param {import("node:test").TestFn} body */
  const browserTest = (name, body) => test(name, { skip }, body);
  return { server, openPage, test: browserTest };
}

export const supportInput = { email: "I was charged twice for my kettle, order A7. Please send one payment back." };
