// The frame around the pages: which one is shown, and the beat that keeps it fresh.

import * as api from "./api.js";
import { fill, html, notice, write } from "./dom.js";
import { growth, rate } from "./format.js";
import { patchbay } from "./patchbay.js";
import { playground } from "./playground.js";
import { rule } from "./rule.js";
import { subjects } from "./subjects.js";
import { tap } from "./tap.js";

/** @import {Pulse, View} from "./api.js" */

const BEAT_MS = 1000;
/** Rates are taken over this many beats. */
const RATE_BEATS = 4;

/** @type {Record<string, (parameters: URLSearchParams) => View | Promise<View>>} */
const PAGES = { patchbay, rule, subjects, tap, playground };
const OPEN_TO_ALL = ["subjects", "tap"];
const SHOWING_RULES = ["patchbay", "rule"];

const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Pulse[]} */
let recent = [];
/** @type {{view: View, page: string} | null} */
let shown = null;
/** Tells a page that is slow to load that another has been asked for since. */
let visits = 0;
let isPaused = false;

async function show() {
  const [visit, mayInspect] = [++visits, Boolean(recent.at(-1)?.rules)];
  const [, name, query] = /^(?:#\/(\w*)\??)?([^]*)$/.exec(location.hash) ?? [];
  const page = Object.hasOwn(PAGES, name) ? name : mayInspect ? "patchbay" : "subjects";
  /** @type {View} */
  let view;
  try {
    if (!mayInspect && !OPEN_TO_ALL.includes(page)) throw new api.Refusal("this page needs a user who may subscribe to everything");
    view = await PAGES[page](new URLSearchParams(query));
  } catch (error) {
    if (!(error instanceof api.Refusal)) throw error;
    view = { title: "Not available", element: notice(html("b", {}, "Not available: "), `${error.message}.`) };
  }
  if (visit !== visits) return;
  const [main, focused] = [part("main"), document.activeElement];
  const wasInside = main.contains(focused);
  shown = { view, page };
  fill(main, view.element);
  if (wasInside) (document.getElementById(focused?.id ?? "") ?? main).focus({ preventScroll: true });
  document.title = `${view.title} · jackfield`;
  for (const link of part("nav").children) {
    link.ariaCurrent = link.getAttribute("href") === `#/${page === "rule" ? "patchbay" : page}` ? "page" : null;
  }
  await view.refresh?.(recent);
}

async function beat() {
  const [before, pulse] = [recent.at(-1), await api.pulse()];
  const isSameServer = before && pulse.ms >= before.ms && pulse.received >= before.received;
  const hasSameRules = isSameServer && pulse.rules?.edition === before.rules?.edition;
  recent = [...(hasSameRules ? recent.slice(-RATE_BEATS) : []), pulse];
  if (!hasSameRules && shown && SHOWING_RULES.includes(shown.page)) shown = null;
  if (!shown) return show();
  if (isPaused) return;
  if (recent.length > 1) {
    write(part("#received"), rate(growth(recent, (each) => each.received)));
    write(part("#sent"), rate(growth(recent, (each) => each.sent)));
  }
  if (!document.hidden) await shown.view.refresh?.(recent);
}

/** @param {() => Promise<void>} task */
async function attempt(task) {
  let trouble = "";
  try {
    await task();
  } catch (error) {
    trouble = error instanceof api.Refusal ? `The server refused: ${error.message}.` : "The server does not answer. Trying again…";
    if (!(error instanceof api.Refusal)) console.error(error);
  }
  write(part("#trouble"), trouble);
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
  shown = null;
  scrollTo(0, 0);
  if (recent.length > 0) attempt(show);
});

for (;;) {
  await attempt(beat);
  // A rate needs two pulses, so the second comes early.
  await new Promise((resume) => setTimeout(resume, recent.length === 1 && !part("#trouble").textContent ? BEAT_MS / 4 : BEAT_MS));
}
