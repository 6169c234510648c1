// The console's playground.
"use strict";

const assert = require("node:assert/strict");
const { choose, inspect, run, see, serve } = require("./browser.cjs");

/** @import {Page} from "playwright-core" */

const code = (/** @type {Page} */ page) => page.getByLabel("Code", { exact: true });
const input = (/** @type {Page} */ page) => page.getByLabel("Input", { exact: true });
const press = (/** @type {Page} */ page, /** @type {string} */ name) => page.getByRole("button", { name }).first().click();
const selected = (/** @type {Page} */ page) =>
  page.locator("textarea:focus").evaluate((/** @type {HTMLTextAreaElement} */ area) => area.value.slice(area.selectionStart, area.selectionEnd));

/** @param {Page} page */
async function open(page, rules = "") {
  const server = await serve({ rules });
  await page.goto(`${server.address}#/playground`);
  await see(page, ".events .out", "price.ACME.stable");
  return server;
}

run({
  async "the playground runs each sample, and marks a mistake in place"(page) {
    await open(page);
    const outputs = { yaml: "187.50", json: "187.50", smeltr: '"notional":37500', "smeltr-text": '"is_open":false', edn: "price.BOLT.stale" };
    for (const [language, output] of Object.entries(outputs)) {
      await page.getByLabel("Language").selectOption(language);
      await see(page, ".stack:not(.stale) .events .out", output);
      await see(page, "[role=status]", /\d in, \d out/);
      assert.equal(await page.locator(".problems-list li").count(), 0, language);
    }
    await see(page, ".race", /JIT\d.*Interpreter\d/);
    await inspect(page, "playground");
    await code(page).fill('; 😀\n(on "😀" (publsh! "twice" (* 2 payload-float)))');
    await see(page, ".editor .head.error", /^publsh!$/);
    await see(page, ".problems-list", "did you mean publish!?");
    await inspect(page, "mistake");
    await choose(page, /^2:10/);
    await page.keyboard.type("publish!");
    await input(page).fill("😀|21");
    await see(page, ".events .out", "twice 42");
  },

  async "each exception is shown with its place, and counted"(page) {
    await open(page);
    await code(page).fill('(on "other" (count!))\n(on "a" (publish! "b" (smeltr "n: i64; n + 1")))');
    await input(page).fill(`a|{"n": 1}\n\n${'a|{"n": "x"}\n'.repeat(12)}`);
    await see(page, "[role=status]", "13 in, 1 out, 12 exceptions");
    assert.equal(await page.locator(".events .exception", { hasText: /UnparsableField.*2:32 rule 1 on "a"input line/ }).count(), 12);
    await inspect(page, "exceptions");
    await press(page, "2:32 rule 1");
    assert.match(await selected(page), /^n: i64/);
    await press(page, "input line 3");
    assert.equal(await selected(page), 'a|{"n": "x"}');

    await page.getByLabel("Language").selectOption("smeltr");
    await code(page).fill("n: i64;\nif (n == null) drop();");
    await input(page).fill('{"n": 1}\n{"n": "x"}');
    await see(page, "[role=status]", "2 in, 1 out, 1 exception");
    await see(page, ".events .exception", /UnparsableField.*1:1 in the programinput line 2$/);
  },

  async "a draft that Reset or a live rule replaced comes back by Undo"(page) {
    const server = await open(page, '(on "live" :name "served" (count!))');
    const mine = '(on "mine" (count!))';
    await code(page).fill(mine);
    await input(page).fill("mine|1");
    await press(page, "Reset");
    await page.getByLabel("Recipe").selectOption({ label: "Indicators" });
    await press(page, "Reset");
    assert.match(await code(page).inputValue(), /deadband/);
    await press(page, "Undo");
    assert.deepEqual([await code(page).inputValue(), await input(page).inputValue()], [mine, "mine|1"]);

    await page.goto(`${server.address}#/rule?name=served`);
    await page.getByText("Try in the playground").click();
    await see(page, ".editor", '"served"');
    await input(page).fill("live|2");
    await page.reload();
    await press(page, "Undo");
    assert.equal(await code(page).inputValue(), mine);
    await press(page, "Redo");
    assert.equal(await input(page).inputValue(), "live|2");
  },

  async "4,000 rows are counted rightly, and a first jump of the clock is no message's time"(page) {
    await open(page);
    await code(page).fill('(on "p" (publish! "q" payload))');
    await page.evaluate(() => navigator.clipboard.writeText(`${"p|187.42\n".repeat(4000)}oops`));
    await input(page).press("Control+a");
    await input(page).press("Control+v");
    await see(page, "[role=status]", "4,000 in, 4,000 out, 1 error");
    await see(page, ".events .gap", "7,500 lines left out");
    // Keys are quick because no element stands for a row.
    assert.ok((await page.locator("main *").count()) < 4000);
    await press(page, "input line 4001");
    assert.equal(await selected(page), "oops");
    await inspect(page, "long");

    await code(page).fill('(every :ms 10000 (publish! "tick" 1))\n(on "p" (publish! "q" payload))');
    await input(page).fill("@86400000");
    await see(page, "[role=status]", "0 in, 8,640 out");
    await see(page, ".events .time", "86400000 ms (1 d)");
    await input(page).fill("@86400000\np|1");
    await see(page, "[role=status]", "1 in, 8,641 out");
    await see(page, ".race", /JIT[\d.]+ [nµ]scompiled in [\d.]+ [µm]?s/);
  },

  async "the cookbook's recipes run, with their tables and charts"(page) {
    await open(page);
    await page.getByLabel("Recipe").selectOption({ label: "A basket index" });
    await see(page, ".events .out", "index 101.00");
    await page.getByLabel("basket.csv").fill("symbol,shares\nACME,20\nBOLT,25\nCORN,40");
    await see(page, ".events .out", "index 141.00");
    await page.locator(".charts .lines", { hasText: "141" }).waitFor();
    await inspect(page, "table");
    await page.getByLabel("Recipe").selectOption({ label: "Log enrichment with dead letters" });
    await see(page, ".events .out", '"zone":"office"');
    assert.equal(await page.getByLabel("Language").inputValue(), "yaml");
    await page.getByLabel("Recipe").selectOption({ label: "Candles by the exchange's time" });
    await page.locator(".charts figure", { hasText: "candles.ACME" }).locator(".candles .rising").waitFor();
    assert.equal(await page.getByLabel(/\.csv$/).count(), 0);
    await inspect(page, "recipe");
    await press(page, "Undo");
    assert.match(await page.getByLabel("basket.csv").inputValue(), /ACME,20/);
  },
});
