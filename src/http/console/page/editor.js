// An ordinary text area, with clear text, over a coloured copy that carries the diagnostics.

import { fill, html } from "./dom.js";
import { lines } from "./highlight.js";

/** @import {Finding, Fix, Place} from "./api.js" */
/** @import {Language} from "./highlight.js" */

/** A longer text is left plain, since drawing its copy would slow each key. */
const MOST_COLOURED = { lines: 400, characters: 40_000 };

/**
 * @param {string} text
 * @param {Place} place Its columns count characters, and a text area counts halves of some.
 */
function offsets(text, { line, column, end_line, end_column }) {
  const all = text.split("\n");
  const offset = (/** @type {number} */ row, /** @type {number} */ characters) =>
    [...all.slice(0, row - 1), [...(all[row - 1] ?? "")].slice(0, characters - 1).join("")].join("\n").length;
  return line === null ? [0, 0] : [offset(line, column), offset(end_line, end_column)];
}

/**
 * @param {string} label
 * @param {() => Language | null} language
 * @param {() => void} onEdit
 */
export function editor(label, language, onEdit) {
  const area = html("textarea", { "aria-label": label, spellcheck: "false", autocapitalize: "off", autocomplete: "off" });
  const copy = html("pre", { class: "code", "aria-hidden": "true" });
  const element = html("div", "editor", html("div", {}, copy, area));

  /** @param {Finding[]} findings */
  function paint(findings = []) {
    const isLong = area.value.length > MOST_COLOURED.characters || area.value.split("\n").length > MOST_COLOURED.lines;
    if (element.classList.toggle("plain", isLong)) return fill(copy);
    const marks = findings.filter((finding) => finding.line !== null).map((finding) => {
      const [start, end] = offsets(area.value, finding);
      return { start, end: Math.max(end, start + 1), kind: finding.severity, note: finding.message };
    });
    fill(copy);
    lines(area.value, language() ?? "json", marks).forEach((line) => copy.append(line));
  }

  /** @param {Place} place */
  function select(place) {
    const [start, end] = offsets(area.value, place);
    area.focus();
    area.setSelectionRange(start, end);
    // Neither call scrolls to the selection. A plain text does not wrap, so all its lines have one height.
    const line = (place.line ?? 1) - 1;
    copy.children[line]?.scrollIntoView({ block: "nearest" });
    if (!copy.hasChildNodes()) area.scrollTop = line * Number.parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 2;
  }

  /**
   * Unlike the newer ways, this one can be undone.
   * @param {string} text
   */
  const type = (text) => document.execCommand("insertText", false, text);

  area.addEventListener("input", () => {
    paint();
    onEdit();
  });
  // Tab is left alone, so that the keyboard can always get out.
  area.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
    const line = area.value.slice(0, area.selectionStart).split("\n").pop() ?? "";
    if (type(`\n${/^ */.exec(line)}`)) event.preventDefault();
  });
  return {
    element,
    paint,
    select,
    /** @type {(line: number, column?: number) => void} */
    selectLine: (line, column = 1) => select({ line, column, end_line: line, end_column: Infinity }),
    text: () => area.value,
    /** @param {string} text */
    load(text) {
      area.value = text;
      paint();
    },
    /** @param {Fix} fix */
    apply(fix) {
      select(fix);
      type(fix.text);
    },
  };
}
