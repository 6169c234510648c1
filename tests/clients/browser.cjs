// What the console's tests share: headless Chromium, and servers that a step starts for itself.
//
// JACKFIELD is the binary. An argument picks the steps whose names hold it. SCREENSHOTS names a folder for a picture of
// each page, and PAGE_FILES one to take the page's files from, in place of those in the binary.
"use strict";

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } = require("node:fs");
const net = require("node:net");
const { tmpdir } = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

/** @import {ChildProcess} from "node:child_process" */
/** @import {Page} from "playwright-core" */

const PATIENCE_MS = 45_000;
const scratch = mkdtempSync(path.join(tmpdir(), "console-"));
/** @type {Set<ChildProcess>} */
const running = new Set();

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
const see = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/**
 * Presses `key` until the element with this text has the focus, and then Enter.
 * @param {Page} page
 * @param {RegExp} text
 */
async function choose(page, text, key = "Tab") {
  for (let presses = 0; presses < 80; presses++) {
    await page.keyboard.press(key);
    const focused = await page.evaluate(() => document.querySelector("a:focus, button:focus")?.textContent);
    if (text.test(focused ?? "")) return page.keyboard.press("Enter");
  }
  assert.fail(`the keyboard cannot reach ${text}`);
}

/**
 * Checks that the page fits its window, in light, in dark and when narrow.
 * @param {Page} page
 * @param {string} name
 */
async function inspect(page, name) {
  const backgrounds = new Set();
  for (const [look, colorScheme, width] of /** @type {const} */ ([["dark", "dark", 1200], ["narrow", "light", 360], ["light", "light", 1200]])) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${name} is too wide when ${look}`);
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor));
    if (process.env.SCREENSHOTS) await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}-${look}.png`) });
  }
  assert.equal(backgrounds.size, 2);
}

/**
 * Waits for something other than false, null or undefined.
 * @template T
 * @param {() => T | Promise<T>} attempt
 * @returns {Promise<Exclude<T, false | null | undefined>>}
 */
async function eventually(attempt) {
  for (const started = Date.now(); Date.now() - started < PATIENCE_MS; await sleep(20)) {
    const outcome = await attempt();
    if (outcome) return /** @type {Exclude<T, false | null | undefined>} */ (outcome);
  }
  assert.fail(`it never happened: ${attempt}`);
}

/** @param {ChildProcess} child */
async function stop(child) {
  if (!running.delete(child) || child.exitCode !== null || child.signalCode !== null) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}

/**
 * Starts a program in a new folder with these files.
 * @param {string} program
 * @param {string[]} args
 * @param {Record<string, string>} files
 */
function start(program, args, files = {}) {
  const folder = mkdtempSync(path.join(scratch, "run-"));
  const write = (/** @type {string} */ name, /** @type {string} */ text) => writeFileSync(path.join(folder, name), text);
  Object.entries(files).forEach(([name, text]) => write(name, text));
  const child = spawn(program, args, { cwd: folder });
  let log = "";
  running.add(child);
  [child.stdout, child.stderr].forEach((stream) => stream.on("data", (chunk) => (log += chunk)));
  return {
    write,
    signal: (/** @type {NodeJS.Signals} */ name) => child.kill(name),
    stop: () => stop(child),
    /** @param {string} text What the log says before the port. */
    port: (text) => eventually(() => new RegExp(`${text}.*:(\\d+)/?\\n`).exec(log)?.[1] ?? (child.exitCode !== null && assert.fail(log))),
  };
}

/**
 * Starts jackfield with a console, and `rules` as rules.edn.
 * @param {{rules?: string, config?: string, args?: string[], port?: string}} options
 */
async function serve({ rules = "", config = "", args = [], port = "-1" }) {
  const all = ["rules.edn", "-c", "nats.conf", "-p", "-1", "--http-port", port, ...args];
  const server = start(process.env.JACKFIELD ?? "jackfield", all, { "rules.edn": rules, "nats.conf": config });
  const [httpPort, natsPort] = [await server.port("HTTP data"), await server.port("client connections")];
  return {
    ...server,
    httpPort,
    address: `http://127.0.0.1:${httpPort}/`,
    /** @param {string} text */
    reload(text) {
      server.write("rules.edn", text);
      server.signal("SIGHUP");
    },
    /**
     * Sends them in one write, and waits until the server has taken them.
     * @param {(readonly [subject: string, payload: string | Buffer])[]} messages
     */
    async publish(messages) {
      const frames = messages.flatMap(([subject, payload]) => [`PUB ${subject} ${Buffer.byteLength(payload)}\r\n`, payload, "\r\n"]);
      const socket = net.connect(Number(natsPort), "127.0.0.1");
      socket.write(Buffer.concat(['CONNECT {"verbose":false}\r\n', ...frames, "PING\r\n"].map((part) => Buffer.from(part))));
      for await (const chunk of socket) if (String(chunk).includes("PONG")) return;
      assert.fail("the server closed the connection");
    },
  };
}

/**
 * Runs each step on a new page, which must raise no error and ask no other server for anything.
 * @param {Record<string, (page: Page) => Promise<void>>} steps
 */
async function run(steps) {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const executablePath = folders.map((folder) => path.join(folder, "chromium")).find((file) => existsSync(file));
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    for (const [name, step] of Object.entries(steps).filter(([each]) => each.includes(process.argv[2] ?? ""))) {
      const [started, page] = [Date.now(), await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] })];
      page.setDefaultTimeout(PATIENCE_MS);
      /** @type {string[]} */
      const faults = [];
      page.on("pageerror", (error) => faults.push(String(error)));
      page.on("console", (message) => /^Failed to load resource: (net::|.* 40[013] )/.test(message.text()) || faults.push(message.text()));
      page.on("request", (request) => new URL(request.url()).origin === new URL(page.url()).origin || request.isNavigationRequest() || faults.push(request.url()));
      const { PAGE_FILES } = process.env;
      if (PAGE_FILES) {
        await page.route(/\/console\/\w+\.(js|css)$/, async (route) => {
          await route.fulfill({ response: await route.fetch(), body: readFileSync(path.join(PAGE_FILES, path.basename(route.request().url()))) });
        });
      }
      process.stdout.write(name);
      await step(page).finally(() => assert.deepEqual(faults, []));
      console.log(` (${Date.now() - started} ms)`);
      await page.close();
      await Promise.all([...running].map(stop));
    }
  } finally {
    await Promise.all([...running].map(stop));
    await browser.close();
    rmSync(scratch, { recursive: true });
  }
}

module.exports = { choose, eventually, inspect, run, see, serve, start };
