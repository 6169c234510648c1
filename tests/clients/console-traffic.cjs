// The console's subjects and tap, under traffic that is heavy or odd.
"use strict";

const assert = require("node:assert/strict");
const { choose, eventually, inspect, run, see, serve } = require("./browser.cjs");

/** @import {Page} from "playwright-core" */

/** @type {<const T>(count: number, make: (number: number) => T) => T[]} */
const many = (count, make) => Array.from({ length: count }, (_, number) => make(number));
const subjects = (/** @type {Page} */ page) => page.locator(".tile .subject").allTextContents();
const tile = (/** @type {Page} */ page, /** @type {string} */ subject) => page.locator(".tile", { has: page.getByText(subject, { exact: true }) });

/**
 * Starts a server, and opens a page of it. Sampling has begun by the page's second request for traffic.
 * @param {Page} page
 * @param {string} place
 * @param {Parameters<typeof serve>[0]} options
 */
async function open(page, place, options = {}) {
  const server = await serve(options);
  await page.goto(`${server.address}#/${place}`);
  for (let request = 0; request < 2; request++) await page.waitForResponse(/api\/(subjects|tap)/);
  return server;
}

/**
 * Presses the next Copy button that Tab reaches, and gives what the clipboard then holds.
 * @param {Page} page
 */
async function copy(page) {
  await choose(page, /^Copy$/);
  await see(page, ".copy:focus", "Copied");
  return page.evaluate(() => Object.getOwnPropertyDescriptor(Navigator.prototype, "clipboard")?.get?.call(navigator).readText());
}

run({
  async "the user's subjects come in pages, without $STATS, and match as one types"(page) {
    const rules = many(200, (number) => `(on "site${number}" (count!))`).join("\n");
    const server = await open(page, "subjects", { rules, args: ["--stats-tick-ms", "500"] });
    await server.publish([...many(149, (number) => [`meter.${100 + number}`, "1"]), ["price.ACME", "2"]]);
    await see(page, ".pager", "1–100 of 150 subjects");
    await see(page, ".notice", "Type $STATS to see the server's own 401 subjects");
    assert.deepEqual(await subjects(page), many(100, (number) => `meter.${100 + number}`));
    await inspect(page, "pages");
    await page.getByText("Next").click();
    await see(page, ".pager", "101–150 of 150");
    await page.reload();
    await tile(page, "price.ACME").waitFor();
    for (const [typed, count] of /** @type {const} */ ([["ACME", 1], ["METER.10", 10], ["price.*", 1], ["nothing", 0], ["$STATS.rules.7.", 2]])) {
      await page.keyboard.press("/");
      await page.keyboard.type(typed);
      await page.waitForURL((url) => new URLSearchParams(url.hash.split("?")[1]).get("filter") === typed);
      await eventually(async () => (await subjects(page)).length === count);
      await page.getByLabel("Find a subject").blur();
    }
  },

  async "after a burst the last value is the cache's, and a long number keeps its exponent"(page) {
    const server = await open(page, "subjects", { rules: '(lvc "burst") (on "raw" (do (publish! (subject-append "out") 1) (publish! (subject-append "out") 2)))' });
    await server.publish([...many(5000, (number) => ["burst", String(number + 1)]), ["small", "3.3333333333333335e-05"], ["raw", "1"]]);
    assert.equal(await (await page.request.get(`${server.address}latest/burst`)).text(), "5000");
    await see(page, ".value", /^5000$/);
    await see(page, ".value", /^3\.3333333333333335e-05$/);
    assert.ok(await tile(page, "small").locator(".value").evaluate((value) => value.scrollWidth <= value.clientWidth && value.scrollHeight <= value.clientHeight));
    assert.deepEqual(await subjects(page), ["raw", "raw.out", "burst", "small"]);
  },

  async "records are charted as candles or lines"(page) {
    const server = await open(page, "subjects");
    const candle = (/** @type {number} */ at) => JSON.stringify({ open: 10 + at, high: 14 + at, low: 7 + at, close: at % 3 ? 12 + at : 8 + at, volume: 5 });
    const reading = (/** @type {number} */ at) => JSON.stringify({ ts: 1767609060000 + at, site: "dock", celsius: -18 + (at % 4), volts: 3.1 - at / 100 });
    await server.publish([...many(9, (at) => ["candles", candle(at)]), ...many(9, (at) => ["store", reading(at)]), ["words", '{"a": "b"}']]);
    await tile(page, "words").waitFor();
    assert.deepEqual([await page.locator(".candles .rising").count(), await page.locator(".candles .falling").count()], [6, 3]);
    assert.deepEqual(await page.locator(".scale span").allTextContents(), ["22", "7"]);
    assert.deepEqual(await tile(page, "store").locator(".lines > span").allTextContents(), ["celsius", "-18", "volts", "3.02"]);
    assert.equal(await tile(page, "words").locator("svg").count(), 0);
    await inspect(page, "charts");
  },

  async "a tap marks what it missed for its rate or in a pause"(page) {
    const server = await open(page, "tap?filter=t");
    const rows = () => page.locator(".messages tbody tr").evaluateAll((all) => all.map((row) => (row.querySelector(".payload, b")?.textContent ?? "")));
    await server.publish(many(130, (number) => ["t", String(number)]));
    await see(page, ".payload", /^129$/);
    assert.deepEqual((await rows()).slice(-2), ["30", "Gap: 30 messages not shown"]);

    await page.getByText("Clear").click();
    await page.getByText("Pause").click();
    const round = async () => (await (await page.request.get(`${server.address}console/api/tap?filter=t`)).json()).round;
    // A request that was already on its way may still bring this round.
    await page.waitForResponse(/pulse/);
    await server.publish([["t", "lost"]]);
    const paused = await round();
    await eventually(async () => (await round()) > paused + 5);
    await page.getByText("Resume").click();
    await server.publish([["t", "after"]]);
    await see(page, ".payload", "after");
    assert.deepEqual(await rows(), ["after", "Gap: messages may be missing"]);
    await inspect(page, "gap");
  },

  async "Copy gives the whole payload, from the keyboard"(page) {
    const server = await open(page, "tap");
    const long = JSON.stringify({ text: "é".repeat(329) });
    const [pretty, huge] = [JSON.stringify({ a: [1, { b: "  two  " }] }, null, "\t"), `${"x".repeat(100_000)}!`];
    assert.equal(Buffer.byteLength(long), 669);
    await server.publish([["d.binary", Buffer.from("ff0001", "hex")], ["c.huge", huge], ["b.pretty", pretty], ["a.long", long]]);
    await see(page, ".payload", long);
    for (const payload of [long, pretty, huge, "/wAB"]) assert.equal(await copy(page), payload);
    await inspect(page, "copy");

    await page.goto(`${server.address}#/subjects`);
    await tile(page, "d.binary").waitFor();
    // As over plain HTTP to another machine.
    await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
    for (const payload of [long, pretty, huge, "/wAB"]) assert.equal(await copy(page), payload);
  },
});
