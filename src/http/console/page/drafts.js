// What has been typed in the playground, kept for the life of the tab: a draft in each language, and those that were replaced.

import { SAMPLES } from "./samples.js";

/** @import {Draft} from "./api.js" */
/** @typedef {"undo" | "redo"} Direction */

const MOST_UNDONE = 20;

/** @type {Map<string, unknown>} */
const memory = new Map();

/** @type {(key: string) => any} */
const read = (key) => memory.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "null");

/** @type {(key: string, value: unknown) => void} */
function store(key, value) {
  memory.set(key, value);
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The storage is full, so this lasts only until the page is reloaded.
    sessionStorage.removeItem(key);
  }
}

/** @type {(language: string) => Draft} */
export const sample = (language) => ({ language, code: SAMPLES[language].code, input: SAMPLES[language].input });

/** @type {(language: string) => Draft} */
export const saved = (language) => ({ ...sample(language), ...read(`draft ${language}`) });

/** The draft that was last open. */
export const latest = () => saved(Object.hasOwn(SAMPLES, read("last language")) ? read("last language") : "edn");

/** @param {Draft} draft */
export function save(draft) {
  store(`draft ${draft.language}`, draft);
  store("last language", draft.language);
}

/** @type {(direction: Direction) => Draft[]} */
const stack = (direction) => read(direction) ?? [];

/** @type {(direction: Direction) => boolean} */
export const can = (direction) => stack(direction).length > 0;

const texts = (/** @type {Draft} */ draft) => JSON.stringify([draft.code, draft.input, draft.tables ?? {}]);

/** The texts of the last draft in each language that the user did not write. */
const untouched = new Map();

/**
 * Saves `draft`, and adds the one that it overwrites to a stack.
 * @type {(draft: Draft, direction: Direction) => Draft}
 */
function overwrite(draft, direction) {
  const old = saved(draft.language);
  if (texts(old) !== texts(draft)) store(direction, [...stack(direction), old].slice(-MOST_UNDONE));
  save(draft);
  return draft;
}

/**
 * Puts `draft` in place of its language's, in a way that can be undone. A recipe that was only looked at is not kept,
 * or a walk through the cookbook would push the user's own work out of the stack.
 * @param {Draft} draft
 */
export function replace(draft) {
  if (untouched.get(draft.language) === texts(saved(draft.language))) save(draft);
  else overwrite(draft, "undo");
  untouched.set(draft.language, texts(draft));
  return draft;
}

/**
 * Brings back the last draft that was replaced, or undone. What that overwrites can be had by the opposite step.
 * @param {Direction} direction
 */
export function step(direction) {
  const [draft] = stack(direction).slice(-1);
  store(direction, stack(direction).slice(0, -1));
  return overwrite(draft, direction === "undo" ? "redo" : "undo");
}
