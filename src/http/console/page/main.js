// The frame around the pages: which one is shown, and the beat that keeps it fresh.

import * as api from "./api.js";
import { button, fill, html, notice, write } from "./dom.js";
import { part, showFailedReload, showLinks, showTotals, showTrouble, showUser } from "./header.js";
import { patchbay } from "./patchbay.js";
import { playground } from "./playground.js";
import { rule } from "./rule.js";
import { subjects } from "./subjects.js";
import { tap } from "./tap.js";

/** @import {Pulse, View} from "./api.js" */

const BEAT_MS = 1000;
/** Rates are taken over this many beats. */
const RATE_BEATS = 4;
/** A server that is suspended or cut off closes no connection, so a beat that takes this long counts as silence. */
const OVERDUE_MS = 2500;
const SILENT = "The server does not answer, so this page is out of date. Trying again…";

/** @type {Record<string, (parameters: URLSearchParams) => View | Promise<View>>} */
const PAGES = { patchbay, rule, subjects, tap, playground };
const OPEN_TO_ALL = ["subjects", "tap"];
const SHOWING_RULES = ["patchbay", "rule"];

/** @type {Pulse[]} */
let recent = [];
/** @type {{view: View, page: string, pulse: Pulse} | null} */
let shown = null;
/** Tells a page that is slow to load that another has been asked for since. */
let visits = 0;
let isPaused = false;
/** The beat stops while the server wants a login, since each request would have the browser ask again. */
let needsLogin = false;

/** @type {(pulse: Pulse) => string} */
const rulesOf = (pulse) => `${pulse.startedMs} ${pulse.rules?.version}`;
/** @type {(pulse: Pulse) => string} */
const rightsOf = (pulse) => JSON.stringify([pulse.user, pulse.rules !== null]);

function leave() {
  visits++;
  shown?.view.close?.();
  shown = null;
}

async function show() {
  leave();
  const [visit, pulse] = [visits, recent.at(-1)];
  if (!pulse) return;
  const [, name, query] = /^(?:#\/(\w*)\??)?([^]*)$/.exec(location.hash) ?? [];
  const page = Object.hasOwn(PAGES, name) ? name : pulse.rules ? "patchbay" : "subjects";
  /** @type {View} */
  let view;
  try {
    if (!pulse.rules && !OPEN_TO_ALL.includes(page)) throw new api.Refusal("this page needs a user who may subscribe to everything");
    view = await PAGES[page](new URLSearchParams(query));
  } catch (error) {
    if (!(error instanceof api.Refusal) || error.status === 401 || error.status >= 500) throw error;
    view = { title: "Not available", element: notice(html("b", {}, "Not available: "), `${error.message}.`) };
  }
  if (visit !== visits) return view.close?.();
  const [main, focused] = [part("main"), document.activeElement];
  const wasInside = main.contains(focused);
  shown = { view, page, pulse };
  fill(main, view.element);
  if (wasInside) (document.getElementById(focused?.id ?? "") ?? main).focus({ preventScroll: true });
  document.title = `${view.title} · jackfield`;
  for (const link of part("nav").children) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page === "rule" ? "patchbay" : page}` ? "page" : null;
  }
  if (recent.length > 0) await view.refresh?.(recent);
}

async function signIn() {
  await api.signIn().then(() => (needsLogin = false), api.leaveToBeat);
}

function askForLogin() {
  leave();
  [needsLogin, recent] = [true, []];
  showTrouble("");
  showTotals([]);
  showLinks(null);
  showFailedReload(null);
  showUser(null, LOGIN);
  fill(part("main"), notice("You are not signed in. ", button("Sign in", signIn)));
}

const LOGIN = { signIn, signOut: api.signOut };

async function beat() {
  const pulse = await api.pulse();
  const before = recent.at(-1);
  recent = [...(before && rulesOf(before) === rulesOf(pulse) ? recent.slice(-RATE_BEATS) : []), pulse];
  showUser(pulse.user, LOGIN);
  showLinks(pulse);
  showFailedReload(pulse.failedReload);
  const hasOldRules = shown && SHOWING_RULES.includes(shown.page) && rulesOf(shown.pulse) !== rulesOf(pulse);
  if (!shown || hasOldRules || rightsOf(shown.pulse) !== rightsOf(pulse)) return show();
  if (isPaused) return;
  showTotals(recent);
  if (!document.hidden) await shown.view.refresh?.(recent);
}

/**
 * Says whether the task succeeded.
 * @param {() => Promise<void>} task
 */
async function attempt(task) {
  const overdue = setTimeout(() => showTrouble(SILENT), OVERDUE_MS);
  try {
    await task();
    showTrouble("");
    return true;
  } catch (error) {
    if (error instanceof api.Refusal && error.status === 401) askForLogin();
    else if (error instanceof api.Refusal) showTrouble(`The server refused: ${error.message}.`);
    else if (error instanceof api.Silence) showTrouble(SILENT);
    else reportError(error);
    return false;
  } finally {
    clearTimeout(overdue);
  }
}

part("#pause").addEventListener("click", () => {
  isPaused = document.body.classList.toggle("paused");
  write(part("#pause"), isPaused ? "Resume" : "Pause");
});

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
part("#theme").addEventListener("click", () => {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || usual) !== usual ? "" : usual === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.style.colorScheme);
});

addEventListener("keydown", (event) => {
  const field = document.getElementById("filter");
  if (event.key !== "/" || !(field instanceof HTMLInputElement) || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  field.focus();
  field.select();
});

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  show().catch(api.leaveToBeat);
});

for (;;) {
  const hasAnswered = !needsLogin && (await attempt(beat));
  // A rate needs two pulses, so the second comes early.
  await new Promise((resume) => setTimeout(resume, hasAnswered && recent.length === 1 ? BEAT_MS / 4 : BEAT_MS));
}
