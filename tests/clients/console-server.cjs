// The console while its server changes: restarts, silence, reloads, logins and links.
"use strict";

const assert = require("node:assert/strict");
const { choose, eventually, inspect, run, see, serve, start } = require("./browser.cjs");

/** @import {Page} from "playwright-core" */

/** @type {(name: string) => string} */
const rule = (name) => `(on "${name}.*" :name "${name}" (count!))\n`;
const manyRules = (/** @type {number} */ count) => Array.from({ length: count }, (_, number) => rule(`site${number}`)).join("");
const titles = (/** @type {Page} */ page) => page.locator(".rule strong").allTextContents();
const movingCables = (/** @type {Page} */ page) => page.evaluate(() => document.getAnimations().filter((each) => each instanceof CSSAnimation).length);

run({
  async "a restart with other rules shows the new rules"(page) {
    const first = await serve({ rules: rule("old") });
    await page.goto(first.address);
    await see(page, ".rule", "old");
    // The page hears nothing in between, and the new server's totals are ahead of those that it last had.
    await page.route("**/pulse", (route) => route.abort());
    await first.stop();
    const second = await serve({ rules: rule("new") + rule("newer"), port: first.httpPort });
    await second.publish([["new.a", "1"]]);
    await see(page, "#trouble", "does not answer");
    await page.unroute("**/pulse");
    await see(page, ".rule", "newer");
    assert.deepEqual(await titles(page), ["new", "newer"]);
  },

  async "a suspended or stopped server gives a notice in view, and nothing looks live"(page) {
    const server = await serve({ rules: `${manyRules(30)}(every :ms 20 (publish! "tick" 1))` });
    await page.goto(server.address);
    for (const [signal, width] of /** @type {const} */ ([["SIGSTOP", 1200], ["SIGKILL", 360]])) {
      await page.setViewportSize({ width, height: 800 });
      await page.locator(".rates", { hasText: /[1-9]\d*\/s out/ }).waitFor();
      assert.ok(await movingCables(page));
      await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
      server.signal(signal);
      await see(page, "#trouble", "does not answer");
      const box = await page.locator("#trouble").boundingBox();
      assert.ok(box && box.y >= 0 && box.y + box.height <= 800 && (await page.evaluate(() => scrollY)) > 800);
      assert.equal(await page.locator(".rates:visible, .signal:visible").count(), 0);
      assert.deepEqual([await movingCables(page), await page.locator("#received").textContent()], [0, "–"]);
      await inspect(page, signal);
      server.signal("SIGCONT");
    }
  },

  async "searching 200 rules leaks nothing, and a real subject finds its rules"(page) {
    const server = await serve({ rules: `${manyRules(199)}(on "price.*" :name "twice" (do (publish! "out" 1) (publish! "out" 2)))` });
    await page.goto(server.address);
    await see(page, ".pager", "1–100 of 200 rules");
    const session = await page.context().newCDPSession(page);
    const nodes = async () => {
      await session.send("HeapProfiler.collectGarbage");
      return (await session.send("Memory.getDOMCounters")).nodes;
    };
    await see(page, ".rates", "/s");
    const [before, search] = [await nodes(), page.getByLabel("Find a rule")];
    for (let round = 0; round < 4; round++) {
      for (const text of ["s", "site7", "twice", ""]) await search.fill(text);
    }
    await eventually(async () => (await nodes()) < before * 1.1);

    for (const typed of ["pri", "price.", "price.AC", "PRICE.ACME"]) {
      await search.fill(typed);
      assert.deepEqual(await titles(page), ["twice"], typed);
    }
    assert.deepEqual(await page.locator(".outputs .jack").allTextContents(), ["out"]);
    await search.fill("site12.boiler.count");
    assert.deepEqual(await titles(page), ["site12"]);
    await search.fill("price.ACME.bid");
    await see(page, ".notice", "No rule has");
    await search.fill("");
    await choose(page, /^Next/);
    await see(page, ".pager", "101–200 of 200 rules");
    assert.equal((await titles(page)).at(-1), "twice");
    await page.evaluate(() => (location.hash = "#/tap"));
    await eventually(async () => (await nodes()) < before / 10);
  },

  async "a rule's page follows the rule through reloads, and a failed one shows its errors"(page) {
    const unnamed = '(on "plain" (count!))\n';
    const server = await serve({ rules: rule("first") + unnamed });
    await page.goto(server.address);
    await page.locator(".rule", { hasText: "first" }).click();
    await page.getByLabel("Key").fill("first.a");
    server.reload(rule("above") + rule("first") + unnamed);
    await page.locator('[role=tabpanel] [data-number="2"]', { hasText: '"first.*"' }).waitFor();
    assert.deepEqual([await page.locator("h1").textContent(), await page.getByLabel("Key").inputValue()], ["first", "first.a"]);

    server.reload(`(on "a" (publsh! "b" 1))\n(export :servers "nats://u:hunter2@127.0.0.1" :bogus 1)`);
    await see(page, "#reload", /last reload failed.*rules\.edn:1:10: unknown operator publsh!did you mean publish!\?/);
    await see(page, "#reload", /rules\.edn:2:\d+: :bogus is not an option/);
    assert.doesNotMatch(await (await page.request.get(`${server.address}console/api/pulse`)).text(), /hunter2/);
    await inspect(page, "reload");
    await page.route("**/pulse", (route) => route.abort());
    await see(page, "#trouble", "does not answer");
    assert.equal(await page.locator("#reload").evaluate((notice) => getComputedStyle(notice).opacity), "1");
    await page.unroute("**/pulse");

    server.reload(unnamed);
    await see(page, "main", 'there is no rule named "first" now');
    await page.locator("#reload").waitFor({ state: "hidden" });
    await page.goto(`${server.address}#/rule?number=0`);
    await page.waitForURL(/id=/);
    server.reload(rule("above") + unnamed);
    await see(page, "h1", "rule 1");
    await see(page, "[role=tabpanel]", '"plain"');
  },

  async "a guest is told what is not allowed, and can sign in and out"(page) {
    const users = "{user: guest, password: g, permissions: {subscribe: {deny: secret.>}}}, {user: admin, password: a}";
    const server = await serve({ rules: rule("secret"), config: `authorization {users: [${users}]}\nno_auth_user: guest` });
    await page.goto(`${server.address}#/tap?filter=secret.x`);
    await see(page, "#user", "guest (not signed in)");
    await see(page, ".notice", "not allowed to subscribe to secret.x");
    await inspect(page, "guest");
    // This answers the browser's own dialog.
    await page.context().setHTTPCredentials({ username: "admin", password: "a" });
    await page.getByText("Sign in", { exact: true }).click();
    await see(page, "#user", /^adminSign out$/);
    await page.context().setHTTPCredentials(null);
    await see(page, ".notice", "Waiting for a message on secret.x");
    await server.publish([["secret.x", "plans"]]);
    await see(page, ".messages", "plans");
    await page.getByText("Sign out").click();
    await see(page, ".notice", "not allowed");
    assert.equal(await page.getByText("plans").count(), 0);
    await page.reload();
    await see(page, "#user", "guest (not signed in)");
    await page.goto(`${server.address}#/tap`);
    await see(page, "[role=status]", "not allowed to subscribe to are left out");
  },

  async "signing out of a server with no guest leaves nothing on the page"(page) {
    const server = await serve({ rules: rule("guarded"), args: ["--auth", "s3cret"] });
    const signIn = () => page.context().setHTTPCredentials({ username: "", password: "s3cret" });
    await signIn();
    await page.goto(server.address);
    await see(page, ".rule", "guarded");
    await page.context().setHTTPCredentials({ username: "", password: "wrong" });
    await page.getByText("Sign out").click();
    await see(page, "main", /^You are not signed in/);
    await signIn();
    await page.getByText("Sign in", { exact: true }).click();
    await see(page, ".rule", "guarded");
  },

  async "the header shows a leaf's link and a standby's role"(page) {
    const hub = start("nats-server", ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", ".", "-c", "hub.conf"], { "hub.conf": 'leafnodes {listen: "127.0.0.1:-1"}' });
    const [leafPort, clientPort] = [await hub.port("leafnode connections"), await hub.port("client connections")];
    const node = { rules: `(standby :servers "nats://127.0.0.1:${clientPort}" :bucket "site" :lease-ms 1500)`, args: ["--leaf", `nats://127.0.0.1:${leafPort}`] };
    const first = await serve(node);
    await page.goto(first.address);
    await see(page, "#links", `hub 127.0.0.1:${leafPort} upactive`);
    await page.goto((await serve(node)).address);
    await see(page, "#links", /upstandby$/);
    await inspect(page, "links");
    await first.stop();
    await see(page, "#links", /upactive$/);
    await hub.stop();
    await see(page, "#links", /downstandby$/);
    assert.ok(await page.locator("#links .down").getAttribute("title"));
    await inspect(page, "links-down");
  },
});
