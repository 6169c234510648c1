// Walks through the console of `jackfield demo`, as a new user would.
"use strict";

const assert = require("node:assert/strict");
const { choose, inspect, run, see, start } = require("./browser.cjs");

/** @import {Page} from "playwright-core" */

const MARKUP = "<img/src=x/onerror=document.title='run'><b>bold</b>";

let address = "";

/** @type {Record<string, (page: Page) => Promise<void>>} Each starts where the last one ended. */
const STEPS = {
  async "the picture shows rates, the share suppressed and errors"(page) {
    await see(page, ".strip", /^stable.*[1-9]\d*\/s in.*[1-9][\d.]*\/s out[1-9]\d% suppressedprice\.\*\.stable$/);
    await see(page, ".rule", /^blocks.*exception/);
    await see(page, ".source", "from fields");
    await inspect(page, "patchbay");
    await page.request.post(`${address}pub/price/ACME`, { data: MARKUP, headers: { "content-type": "text/plain" } });
    await see(page, ".rule", /^stable1 error/);
    await page.keyboard.press("/");
    await page.keyboard.type("alerts");
    assert.deepEqual(await page.locator(".rule strong").allTextContents(), ["thaw", "silence"]);
    await page.getByLabel("Find a rule").fill("");
  },

  async "a rule shows its source, types, errors, state and code"(page) {
    await choose(page, /^Subjects/);
    await see(page, "h1", "Subjects");
    await choose(page, /^Patchbay/, "Shift+Tab");
    await see(page, "h1", "Patchbay");
    await choose(page, /^trend/);
    await see(page, "[role=tabpanel]", "(moving-avg :ms 2000 payload-float)");
    await see(page, ".problems-list", MARKUP);
    await page.getByLabel("Key").fill("price.none");
    await see(page, ".state", "There is no state for price.none");
    await page.getByLabel("Key").fill("price.BOLT");
    await see(page, ".slot", /moving-avg :ms 2000.*samples, ending \d/);
    await inspect(page, "rule");
    await choose(page, /^Source/);
    for (const expected of [/moving-avg :ms 2000 +number/, /window/, /block0/, /\d+ bytes.*ret/s]) {
      await page.keyboard.press("ArrowRight");
      await see(page, "[role=tabpanel]", expected);
    }
    await inspect(page, "code");
    await choose(page, /^Try in the playground/);
    await see(page, ".events .in", /price\.\w+ \S/);
  },

  async "a rule on event time shows what is late and held, and its watermark's lag"(page) {
    await page.request.post(`${address}pub/trades`, { data: '{"sym":"ACME","price":1,"size":1,"ts":0}', headers: { "content-type": "text/plain" } });
    await choose(page, /^Patchbay/);
    await see(page, ".rule", /^candles.*late message/);
    await choose(page, /^candles/);
    await see(page, ".figures", /Late[1-9]\d*Held[1-9]\d*Watermark lag\d+ m?s/);
    await page.getByLabel("Key").fill("(shared clock)");
    await see(page, ".slot", /^event timewatermark\d/);
    await inspect(page, "time");
  },

  async "raw values stand beside conditioned ones"(page) {
    await choose(page, /^Subjects/);
    const family = page.locator(".family", { has: page.locator(".raw", { hasText: "price.BOLT" }) });
    await family.locator(".derived .tile", { hasText: /price\.BOLT\.stable.*\d\d\.\d\d/ }).locator("path.values").waitFor({ state: "attached" });
    await family.locator(".derived .tile", { hasText: "price.BOLT.average" }).waitFor();
    await see(page, ".origin:not(.raw)", "store.dock.celsius");
    assert.equal(await page.locator(".families:has(.raw) .origin", { hasText: "store.dock.celsius" }).count(), 0);
    await inspect(page, "subjects");
    await page.getByLabel("Find a subject").fill("ACME");
    await page.locator(".tile", { hasText: "price.BOLT" }).first().waitFor({ state: "detached" });
    await see(page, ".tile", "candles.ACME");
    assert.deepEqual(await page.locator(".raw .subject").allTextContents(), ["price.ACME"]);
    await page.getByLabel("Find a subject").fill("");
    await page.getByLabel("Find a subject").blur();
    await page.keyboard.press("/");
    await page.keyboard.type("a..*");
    await see(page, ".notice", "remove the extra dot");
  },

  async "subjects and payloads are text"(page) {
    await page.goto(`${address}#/tap?filter=note.%3E`);
    const subject = `note/${encodeURIComponent(MARKUP)}`;
    await see(page, "[role=status]", "Newest first");
    await page.request.post(`${address}pub/${subject}`, { data: MARKUP, headers: { "content-type": "text/plain" } });
    await see(page, ".messages tr", `note.${MARKUP}${MARKUP}`);
    assert.equal(await page.locator("main img, main b").count(), 0);
    await page.goto(`${address}#/subjects?filter=note.%3E`);
    await see(page, ".tile", `note.${MARKUP}`);
    assert.equal(await page.locator("main img, main b").count(), 0);
    await page.goto(`${address}#/tap?filter=packed`);
    await see(page, "[role=status]", "Newest first");
    await page.getByLabel("Payload format").selectOption("msgpack");
    await page.waitForResponse(/tap\?.*format=msgpack.*after=/);
    await page.request.post(`${address}pub/packed`, { data: Buffer.from("81a16101", "hex"), headers: { "content-type": "text/plain" } });
    await see(page, ".messages tr", '{"a":1}');
    await page.goto(`${address}#/tap?filter=%3E`);
    await see(page, ".messages tr", "store.");
    await inspect(page, "tap");
  },
};

run({
  async "the demo"(page) {
    const demo = start(process.env.JACKFIELD ?? "jackfield", ["demo", "-p", "0", "--http-port", "0", "--rate", "200"]);
    address = `http://127.0.0.1:${await demo.port("http://")}/`;
    const policy = (await page.goto(address))?.headers()["content-security-policy"] ?? "";
    assert.match(policy, /default-src 'none'.*require-trusted-types-for/);
    for (const [name, step] of Object.entries(STEPS)) {
      process.stdout.write(`\n  ${name}`);
      await step(page);
    }
  },
});
