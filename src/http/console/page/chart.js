// Charts of records: candles if they have the four prices, and otherwise a line for each of a few numbers.

import { html, svg } from "./dom.js";
import { rounded } from "./format.js";
import { sparkline } from "./sparkline.js";

/** @import {Point, Series} from "./api.js" */

const PRICES = ["open", "high", "low", "close"];
const MOST_LINES = 4;
/** A few candles are not stretched over the whole chart. */
const FEWEST_SLOTS = 16;
const [SLOT, HEIGHT, MARGIN] = [10, 64, 2];
/** Fields that label a record and measure nothing. So does a number that could be a Unix time in milliseconds. */
const LABELS = /^(?:id|seq|ts|time|timestamp|start|end)$/i;
const UNIX_MS = [1e12, 1e13];

/**
 * The top-level numbers of JSON records. A bare number is a field with no name.
 * @param {string[]} payloads
 * @returns {Series[]}
 */
export function seriesOf(payloads) {
  const records = payloads.map((payload) => {
    try {
      const value = JSON.parse(payload);
      const fields = typeof value === "object" && !Array.isArray(value) ? Object.entries(value ?? {}) : [["", value]];
      return new Map(fields.flatMap(([name, field]) => (Number.isFinite(field) ? [[name, field]] : [])));
    } catch {
      return new Map();
    }
  });
  const names = new Set(records.flatMap((record) => [...record.keys()]));
  return [...names].map((name) => ({ name, values: records.map((record) => record.get(name) ?? null) }));
}

/** @param {number[][]} bars Each is its open, high, low and close. */
function candles(bars) {
  const [bottom, top] = [Math.min(...bars.flat()), Math.max(...bars.flat())];
  const y = (/** @type {number} */ price) => MARGIN + (HEIGHT - 2 * MARGIN) * (top > bottom ? (top - price) / (top - bottom) : 0.5);
  const shapes = bars.map(([open, high, low, close], index) => {
    const [x, upper, lower] = [index * SLOT, y(Math.max(open, close)), y(Math.min(open, close))];
    const wicks = `M${x + SLOT / 2} ${y(high)}V${upper}M${x + SLOT / 2} ${lower}V${y(low)}`;
    const title = svg("title", {}, PRICES.map((name, at) => `${name} ${bars[index][at]}`).join(", "));
    return svg("path", { class: close >= open ? "rising" : "falling", d: `${wicks}M${x + 2} ${upper}h${SLOT - 4}V${lower}H${x + 2}z` }, title);
  });
  const viewBox = `0 0 ${Math.max(bars.length, FEWEST_SLOTS) * SLOT} ${HEIGHT}`;
  const picture = svg("svg", { viewBox, preserveAspectRatio: "none", role: "img", "aria-label": `Candles from ${bottom} to ${top}` }, ...shapes);
  return html("span", "candles", picture, html("span", "scale", html("span", {}, rounded(top)), html("span", {}, rounded(bottom))));
}

/** @param {Series} series */
function line({ name, values }) {
  const points = values.flatMap((value, index) => (value === null ? [] : [/** @type {Point} */ ([values.length - index, value])]));
  return [html("span", "field", name), sparkline(points, values.length), html("span", {}, rounded(points[points.length - 1][1]))];
}

/**
 * Null if there is nothing to draw.
 * @param {Series[]} series
 */
export function chart(series) {
  const prices = PRICES.flatMap((price) => series.find(({ name }) => [price, price[0]].includes(name.toLowerCase())) ?? []);
  if (prices.length === PRICES.length) {
    const bars = prices[0].values.map((_, index) => prices.flatMap(({ values }) => values[index] ?? []));
    const whole = bars.filter((bar) => bar.length === PRICES.length);
    if (whole.length > 0) return candles(whole);
  }
  const measures = series.filter(({ name, values }) => {
    const numbers = values.filter((value) => value !== null);
    return numbers.length > 1 && !LABELS.test(name) && !numbers.every((number) => number >= UNIX_MS[0] && number < UNIX_MS[1]);
  });
  return measures.length > 0 ? html("span", "lines", ...measures.slice(0, MOST_LINES).flatMap(line)) : null;
}
