// Small charts of recent values.

import { svg } from "./dom.js";

/** @import {Point} from "./api.js" */

const [WIDTH, HEIGHT, MARGIN] = [160, 32, 3];

/**
 * Each value holds until the next. `backdrop` is drawn faintly behind, on the same scales.
 * @param {Point[]} points
 * @param {number} span The age at the left edge.
 * @param {Point[]} backdrop
 */
export function sparkline(points, span, backdrop = []) {
  const visible = (/** @type {Point[]} */ all) => all.filter((_, index) => (all[index + 1]?.[0] ?? 0) <= span);
  const range = (/** @type {Point[]} */ all) => [Math.min, Math.max].map((end) => end(...all.map(([, value]) => value)));
  const [front, behind] = [visible(points), visible(backdrop)];
  // A count or a flag has nothing in common with the scale of the values that it came from.
  const [[least, most], [low, high]] = [range(front), range(behind)];
  const isAlike = least <= 2 * high - low && most >= 2 * low - high;
  const [bottom, top] = isAlike ? range([...front, ...behind]) : [least, most];

  const x = (/** @type {number} */ age) => (WIDTH * Math.min(Math.max(1 - age / span, 0), 1)).toFixed(1);
  const y = (/** @type {number} */ value) => (MARGIN + (HEIGHT - 2 * MARGIN) * ((top - value) / (top - bottom) || (top > bottom ? 0 : 0.5))).toFixed(1);
  const path = (/** @type {Point[]} */ all, /** @type {string} */ kind) => {
    const steps = all.map(([age, value], index) => (index ? `H${x(age)}V${y(value)}` : `M${x(age)} ${y(value)}`));
    return all.length > 0 && svg("path", { class: kind, d: `${steps.join("")}H${WIDTH}` });
  };
  const label = `Recent values, from ${least} to ${most}`;
  const attributes = { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
  return svg("svg", attributes, svg("title", {}, label), isAlike && path(behind, "backdrop"), path(front, "values"));
}
