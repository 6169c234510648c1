// A tap: the messages that match a filter, newest first, and a mark wherever some are missing.

import * as api from "./api.js";
import { copyButton, filterField, formatMenu } from "./controls.js";
import { address, button, heading, html, notice, write } from "./dom.js";
import { countedExactly, payload, time, visible } from "./format.js";

/** @import {Gap, Message, View} from "./api.js" */

const ROWS_KEPT = 500;
/** Each row holds its whole payload for its button, so large ones leave room for fewer rows. */
const BYTES_KEPT = 32 << 20;

/** @param {Message & {at: number}} message */
function messageRow(message) {
  const cells = [time(message.at), visible(message.subject), html("div", "payload", payload(message)), copyButton(() => message)];
  return html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));
}

/** @param {Gap} gap */
function gapRow({ skipped, hasUnseen }) {
  const lost = skipped > 0 ? `${hasUnseen ? "at least " : ""}${countedExactly(skipped, "message")} not shown` : "messages may be missing";
  const why = hasUnseen ? "the tap was paused or cut off, or the traffic was too heavy to sample whole" : "they came faster than the tap lists them";
  return html("tr", "gap", html("td", { colspan: 4 }, html("b", {}, `Gap: ${lost}`), `, because ${why}.`));
}

/** The table's rows. Gaps with no message between them become one. */
function log() {
  const element = html("tbody");
  /** @type {{row: Element, size: number, gap?: Gap}[]} Oldest first. */
  const kept = [];
  let bytes = 0;
  /** @param {number} index */
  function remove(index) {
    const [{ row, size }] = kept.splice(index, 1);
    row.remove();
    bytes -= size;
  }
  /** @param {(typeof kept)[number]} entry */
  function push(entry) {
    kept.push(entry);
    element.prepend(entry.row);
    bytes += entry.size;
    while (kept.length > ROWS_KEPT || (bytes > BYTES_KEPT && kept.length > 1)) remove(0);
  }
  return {
    element,
    /** @param {Message & {at: number}} message */
    addMessage: (message) => push({ row: messageRow(message), size: message.payload.length + (message.base64?.length ?? 0) }),
    /** @param {Gap} added */
    addGap(added) {
      const before = kept.at(-1)?.gap;
      if (before) remove(-1);
      const gap = { skipped: added.skipped + (before?.skipped ?? 0), hasUnseen: added.hasUnseen || Boolean(before?.hasUnseen) };
      push({ row: gapRow(gap), size: 0, gap });
    },
    clear() {
      while (kept.length > 0) remove(-1);
    },
  };
}

/**
 * @param {URLSearchParams} parameters
 * @returns {View}
 */
export function tap(parameters) {
  const [filter, format] = [parameters.get("filter") || ">", parameters.get("format")];
  const [rows, state, remark] = [log(), html("span", { role: "status" }), notice()];
  const [field, formats] = [filterField("Subject filter", filter, "price.*"), formatMenu(format)];
  const form = html("form", "controls", field, formats.element, html("button", {}, "Tap"), button("Clear", rows.clear));
  formats.element.addEventListener("change", () => form.requestSubmit());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = address("tap", { filter: field.value.trim() || ">", ...(formats.element.value && { format: formats.element.value }) });
  });
  const titles = ["Time", "Subject", "Payload"].map((title) => html("th", { scope: "col" }, title));
  const table = html("table", "messages", html("thead", {}, html("tr", {}, ...titles, html("td"))), rows.element);
  /** @type {number | null} */
  let after = null;
  let isAsking = false;
  return {
    title: `Tap on ${filter}`,
    element: html("div", {}, heading("Tap", state, form), html("div", "panel", table, remark)),
    async refresh() {
      if (isAsking) return;
      isAsking = true;
      const answer = await api.tap(filter, format, after).catch(api.aboutFilter).finally(() => (isAsking = false));
      if (typeof answer === "string") {
        write(state, "Not tapping.");
        return write(remark, answer);
      }
      after = answer.round;
      formats.offer(answer.formats);
      answer.rows.forEach((row) => ("gap" in row ? rows.addGap(row.gap) : rows.addMessage(row)));
      write(remark, rows.element.childElementCount > 0 ? "" : `Waiting for a message on ${filter}…`);
      write(state, answer.isLimited ? "Newest first. Subjects that you are not allowed to subscribe to are left out." : "Newest first.");
    },
  };
}
