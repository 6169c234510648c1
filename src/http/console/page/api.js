// The requests that the page makes, and the shapes of their answers.

/**
 * @typedef {object} Counts One rule's totals.
 * @property {number} messages
 * @property {number} emitted
 * @property {number} suppressed
 * @property {number} errors
 * @property {number} exceptions
 * @property {number} keys
 * @property {number} stateBytes
 * @property {number} late
 * @property {number} held
 * @property {number | null} lagMs
 *
 * @typedef {object} Pulse
 * @property {number} ms The server's steady clock.
 * @property {number} startedMs
 * @property {{name: string, isSignedIn: boolean} | null} user Null on a server with no logins.
 * @property {number} received
 * @property {number} sent
 * @property {{label: string, isUp: boolean, trouble: string | null}[]} hubs
 * @property {boolean | null} isActive With a `standby` form, whether this node holds the lease.
 * @property {{errors: {message: string, place: string | null, hints: string[]}[], total: number} | null} failedReload
 * @property {{version: number, counts: Counts[]} | null} rules Null for a user who may not see them.
 *
 * @typedef {{name: string | null, id: string | null, trigger: string, filters: string[], each: string | null, consumes: boolean, isPeriodic: boolean, hasEventTime: boolean, isReentrant: boolean, outputs: string[]}} Rule
 * @typedef {{sources: {file: string, line: number, text: string}[], cached: string[], types: string, layout: string | null}} Definition
 * @typedef {{ir: string, cranelift: string, assembly: string, bytes: number}} Stages
 * @typedef {{text?: string, remark?: string, time?: number, count?: number, samples?: number[]}} Value
 *
 * @typedef {object} RuleState
 * @property {{at: number, subject: string, message: string, place: string | null}[]} mishaps
 * @property {string[]} keys
 * @property {string | null} key
 * @property {{name: string, fields: {name: string, value: Value}[]}[] | null} slots
 *
 * @typedef {{payload: string, size: number, isCut: boolean, base64?: string}} Payload
 * @typedef {Payload & {subject: string}} Message
 * @typedef {{skipped: number, hasUnseen: boolean}} Gap
 * @typedef {{name: string, values: (number | null)[]}} Series One field of some records, oldest first.
 * @typedef {[age: number, value: number]} Point
 * @typedef {Message & {ageMs: number | null, isRaw: boolean, isSampled: boolean, rate: number | null, points: Point[], series: Series[]}} Subject
 * @typedef {{families: Subject[][], page: number, pageSize: number, total: number, statistics: number, isCrowded: boolean, isLimited: boolean, formats: string[]}} Listing
 *
 * @typedef {{line: number | null, column: number, end_line: number, end_column: number}} Place
 * @typedef {Place & {severity: string, message: string, label: string | null, help: string[], fix: Fix | null}} Finding
 * @typedef {Place & {text: string}} Fix
 * @typedef {{language: string, code: string, input: string, tables?: Record<string, string>}} Draft
 * @typedef {Draft & {section: string, title: string, about: string}} Recipe
 *
 * @typedef {{kind: "in" | "out", subject: string, text: string}
 *   | {kind: "time", ms: number}
 *   | {kind: "note", text: string}
 *   | {kind: "error" | "exception", text: string, inputLine: number, place?: {rule: string | null, line: number, column: number}}
 *   | {kind: "gap", lines: number}} Event
 *
 * @typedef {object} Trial
 * @property {Finding[]} findings
 * @property {{events: Event[], counts: Record<"in" | "out" | "errors" | "exceptions", number>} | null} [transcript]
 * @property {{name: string, nanos: number | null, compileMs: number, agrees: boolean}[]} [engines]
 *
 * @typedef {object} View One page.
 * @property {string} title
 * @property {Element} element
 * @property {(recent: Pulse[]) => void | Promise<void>} [refresh] Is given the last few pulses, oldest first.
 * @property {() => void} [close] Ends whatever would outlast the element.
 */

/** A request with no answer after this long is given up. */
const PATIENCE_MS = 20_000;

/** The server's own reason for not answering. */
export class Refusal extends Error {
  /** @param {string} message */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** No answer came. */
export class Silence extends Error {}

/**
 * For a request that the page makes between beats. The next beat tells the user of any trouble.
 * @param {unknown} error
 */
export function leaveToBeat(error) {
  if (!(error instanceof Refusal || error instanceof Silence)) throw error;
}

/**
 * Gives as a sentence a refusal that the user's filter caused, and passes any other error on.
 * @param {unknown} error
 */
export function aboutFilter(error) {
  if (!(error instanceof Refusal) || ![400, 403].includes(error.status)) throw error;
  return `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
}

/**
 * Unlike a relative address, this never holds a login that was typed into the address bar.
 * @param {string} path
 */
const locate = (path) => new URL(`console/api/${path}`, location.origin + location.pathname);

/**
 * @param {string} path
 * @param {Record<string, string | number | null>} query
 * @param {RequestInit} options
 */
async function request(path, query = {}, options = {}) {
  const url = locate(path);
  Object.entries(query).forEach(([name, value]) => value === null || url.searchParams.set(name, String(value)));
  /** @returns {never} */
  const silence = () => {
    throw new Silence("the server does not answer");
  };
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options }).catch(silence);
  const text = await response.text().catch(silence);
  if (!response.ok) throw new Refusal(text.trim() || `status ${response.status}`, response.status);
  return text ? JSON.parse(text) : null;
}

/**
 * Has the browser ask for a login, for as long as the user takes.
 * @returns {Promise<void>}
 */
export const signIn = () => request("sign-in", {}, { signal: null });

/**
 * Has the browser replace its login with one that the server takes for none. `fetch` cannot do that.
 * @returns {Promise<unknown>}
 */
export function signOut() {
  const exchange = new XMLHttpRequest();
  exchange.open("GET", locate("sign-out"), true, "signed-out", "signed-out");
  exchange.send();
  return new Promise((resume) => exchange.addEventListener("loadend", resume));
}

/** @returns {Promise<Pulse>} */
export const pulse = () => request("pulse");

/** @returns {Promise<{total: number, rules: Rule[]}>} */
export const rules = () => request("rules");

/** @type {(rule: number) => Promise<Definition>} */
export const definition = (rule) => request(`rules/${rule}`);

/** @type {(rule: number, key: string | null) => Promise<RuleState>} */
export const state = (rule, key) => request(`rules/${rule}/state`, { key });

/** @type {(rule: number) => Promise<Stages[]>} */
export const code = (rule) => request(`rules/${rule}/code`);

/** @type {(choice: {filter: string, search?: string, page?: number, format?: string | null}) => Promise<Listing>} */
export const subjects = (choice) => request("subjects", choice);

/** @type {(subject: string, format: string | null) => Promise<Payload>} */
export const value = (subject, format) => request("value", { subject, format });

/** @type {(filter: string, format: string | null, after: number | null) => Promise<{round: number, isLimited: boolean, formats: string[], rows: ((Message & {at: number}) | {gap: Gap})[]}>} */
export const tap = (filter, format, after) => request("tap", { filter, format, after });

/** @returns {Promise<Recipe[]>} */
export const recipes = () => request("recipes");

/** @type {(draft: Draft) => Promise<Trial>} */
export const playground = (draft) => request("playground", {}, { method: "POST", body: JSON.stringify(draft) });
