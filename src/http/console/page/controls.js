// Controls that several pages have.

import { button, html, write } from "./dom.js";

/** @import {Payload} from "./api.js" */

/** How long a button says what it has done. */
const ANSWER_MS = 2000;

/**
 * The field that `/` goes to.
 * @param {string} label
 * @param {string} value
 * @param {string} placeholder
 */
export const filterField = (label, value, placeholder) =>
  html("input", { id: "filter", type: "search", value, placeholder, "aria-label": label, spellcheck: "false", autocapitalize: "off", autocomplete: "off" });

/**
 * A choice between text and the binary formats, which are offered once the server has named them.
 * @param {string | null} chosen
 */
export function formatMenu(chosen) {
  const element = html("select", { id: "format", "aria-label": "Payload format" }, html("option", { value: "" }, "Text"));
  /** @param {string[]} names */
  function offer(names) {
    if (names.join() === [...element.options].slice(1).map((option) => option.value).join()) return;
    const kept = element.value;
    element.replaceChildren(element.options[0], ...names.map((name) => new Option(name, name, false, name === kept)));
  }
  if (chosen) element.append(new Option(chosen, chosen, false, true));
  return { element, offer };
}

/**
 * Buttons for the pages of a long list. They are hidden while it has only one.
 * @param {string} things
 * @param {(page: number) => void} turnTo
 */
export function pager(things, turnTo) {
  let current = 0;
  /** @type {(label: string, step: number) => HTMLButtonElement} */
  function turner(label, step) {
    // A disabled button would lose the keyboard's focus.
    const element = button(label, () => element.ariaDisabled === "true" || turnTo(current + step));
    return element;
  }
  const [previous, next, range] = [turner("Previous", -1), turner("Next", 1), html("span", "quiet")];
  const element = html("div", { class: "pager", hidden: true }, range, previous, next);
  return {
    element,
    /** @type {(page: number, pageSize: number, total: number) => void} */
    show(page, pageSize, total) {
      const end = Math.min((page + 1) * pageSize, total);
      [current, element.hidden] = [page, total <= pageSize];
      [previous.ariaDisabled, next.ariaDisabled] = [String(page === 0), String(end === total)];
      write(range, `${page * pageSize + 1}–${end} of ${total} ${things}`);
    },
  };
}

/** @param {string} text */
async function putOnClipboard(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that comes over plain HTTP from another machine has only the older way.
  const supply = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!isCopied) throw new Error("the browser refused");
}

/**
 * Copies a payload exactly, or else says that it cannot.
 * @param {() => Payload | Promise<Payload>} whole
 */
export function copyButton(whole) {
  async function copy() {
    const { payload, isCut, base64 } = await whole();
    if (isCut && base64 === undefined) return "Not kept whole";
    await putOnClipboard(base64 ?? payload);
    return base64 === undefined ? "Copied" : "Copied as base64";
  }
  const element = button("Copy", async () => {
    write(element, await copy().catch(() => "Not copied"));
    setTimeout(() => write(element, "Copy"), ANSWER_MS);
  }, { class: "copy", title: "Copy the whole payload" });
  return element;
}
