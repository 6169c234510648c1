// Numbers and times in few words.

/** @import {Counts, Payload, Pulse} from "./api.js" */

const PAYLOAD_CHARACTERS = 2000;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

/** @param {number} number */
export const short = (number) => compact.format(number);

/** @param {number} perSecond */
export const rate = (perSecond) => `${perSecond < 10 ? Number(perSecond.toFixed(1)) : short(Math.round(perSecond))}/s`;

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${short(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(number: number, noun: string) => string} */
export const countedExactly = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} number */
export const exact = (number) => number.toLocaleString("en");

/**
 * Six digits of a measurement, and its exponent if it has one.
 * @param {number} number
 */
export const rounded = (number) => String(Number.isSafeInteger(number) ? number : Number(number.toPrecision(6)));

/** @param {number} unixMs */
export const time = (unixMs) => (Math.abs(unixMs) < 8.64e15 ? clock.format(unixMs) : "never");

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} ms */
export function age(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${Math.max(seconds, 0)} s ago`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}

/**
 * Control characters become their pictures, so that they can be seen and cannot break a line.
 * @param {string} text
 */
export const visible = (text) => text.replace(/[\0-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));

/**
 * The start of a payload, and its size if that is not all. Its line breaks and tabs stay.
 * @param {Payload} message
 */
export function payload(message) {
  const start = message.payload.slice(0, PAYLOAD_CHARACTERS);
  const isCut = message.isCut || start.length < message.payload.length;
  return start.replace(/[^\n\t]+/g, visible) + (isCut ? `… (${size(message.size)})` : "");
}

/**
 * How fast a total has grown.
 * @param {Pulse[]} recent
 * @param {(pulse: Pulse) => number | undefined} total
 */
export function growth(recent, total) {
  const [first, last] = [recent[0], recent[recent.length - 1]];
  return last.ms > first.ms ? (((total(last) ?? 0) - (total(first) ?? 0)) * 1000) / (last.ms - first.ms) : 0;
}

/**
 * A rule's totals, and its recent rates.
 * @param {Pulse[]} recent
 * @param {number} rule
 */
export function activity(recent, rule) {
  const totals = recent[recent.length - 1].rules?.counts[rule];
  if (!totals) return null;
  const of = (/** @type {Exclude<keyof Counts, "lagMs">} */ name) => growth(recent, (pulse) => pulse.rules?.counts[rule]?.[name]);
  const [messages, emitted] = [of("messages"), of("emitted")];
  const count = messages > 0 ? of : (/** @type {Exclude<keyof Counts, "lagMs">} */ name) => totals[name];
  // Gates count what they hold back. What a condition or `drop()` stops shows only as a shortfall.
  const held = Math.max(count("suppressed"), count("messages") - count("emitted") - count("errors"));
  const share = count("messages") > 0 ? held / count("messages") : 0;
  return { totals, messages, emitted, share: Math.min(share, 1), isFailing: of("errors") > 0 };
}

/** @param {number} share */
export const percent = (share) => `${share > 0.99 && share < 1 ? ">99" : Math.round(share * 100)}%`;

/**
 * A span of time, which may be negative, in the largest unit of which it has two.
 * @param {number} ms
 */
export function duration(ms) {
  /** @type {[string, number][]} */
  const units = [["days", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [name, length] = units.find(([, each]) => Math.abs(ms) >= 2 * each) ?? ["ms", 1];
  return `${Math.round(ms / length)} ${name}`;
}

/**
 * A short time, in the largest unit of which it has one.
 * @param {number} nanos
 */
export function elapsed(nanos) {
  const digits = Number(nanos.toPrecision(3));
  const power = Math.min(3, Math.floor(Math.log10(Math.max(digits, 1)) / 3));
  return `${Number((digits / 1000 ** power).toPrecision(3))} ${["ns", "µs", "ms", "s"][power]}`;
}

/**
 * A time on the playground's clock, and what it comes to: a span from zero, or after the first year a date.
 * @param {number} ms
 */
export function moment(ms) {
  if (ms >= 365 * 86_400_000) return `${ms} ms (${new Date(ms).toISOString()})`;
  /** @type {[string, number][]} */
  const parts = [["d", ms / 86_400_000], ["h", (ms / 3_600_000) % 24], ["min", (ms / 60_000) % 60]];
  const larger = parts.flatMap(([unit, count]) => (count >= 1 ? [`${Math.floor(count)} ${unit}`] : []));
  return larger.length > 0 ? `${ms} ms (${larger.join(" ")}${ms % 60_000 ? ` ${(ms % 60_000) / 1000} s` : ""})` : `${ms} ms`;
}
