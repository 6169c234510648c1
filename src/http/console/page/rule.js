// One rule: its figures, its source at each stage down to machine code, its state and its errors.

import * as api from "./api.js";
import { address, button, fill, heading, html, notice, remember, write } from "./dom.js";
import { activity, duration, percent, rate, short, size, time, visible } from "./format.js";
import { languageOf, listing } from "./highlight.js";
import { findRule, jack, referenceTo, titleOf, triggerOf } from "./patchbay.js";
import { sparkline } from "./sparkline.js";

/** @import {Definition, RuleState, Stages, Value, View} from "./api.js" */

/**
 * Tabs that the arrow keys move through.
 * @param {Record<string, () => Node[] | Promise<Node[]>>} pages
 */
function tabs(pages) {
  const panel = html("div", { role: "tabpanel" });
  const buttons = Object.keys(pages).map((title, index) => button(title, () => select(index), { role: "tab" }));
  const list = html("div", { role: "tablist", "aria-label": "Stages of the rule" }, ...buttons);
  let selected = 0;
  /** @param {number} index */
  async function select(index) {
    selected = index;
    buttons.forEach((each, at) => Object.assign(each, { ariaSelected: String(at === index), tabIndex: at === index ? 0 : -1 }));
    panel.ariaLabel = buttons[index].textContent;
    const content = await Promise.resolve(Object.values(pages)[index]()).catch((error) => [notice(`Not available: ${error.message}.`)]);
    if (selected === index) fill(panel, ...content);
  }
  list.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: buttons.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    select((selected + step) % buttons.length);
    buttons[selected].focus();
  });
  select(0);
  return html("section", "panel stages", list, panel);
}

/**
 * @param {number} number
 * @param {Definition} definition
 */
function stages(number, { sources, types }) {
  const caption = (/** @type {string} */ text) => html("p", "caption", text);
  /** @type {Stages[] | undefined} */
  let compiled;
  /** @param {"ir" | "cranelift" | "assembly"} stage */
  const code = (stage) => async () => {
    const functions = (compiled ??= await api.code(number));
    const title = (/** @type {Stages} */ each) => (stage === "assembly" ? `The rule, ${each.bytes} bytes` : "The rule");
    return functions.flatMap((each) => [caption(title(each)), listing(each[stage], "code")]);
  };
  return tabs({
    Source: () => sources.flatMap(({ file, line, text }) => [caption(file), listing(text, languageOf(file), line)]),
    Types: () => [caption("Each expression, and what it can be"), listing(types, "json")],
    IR: code("ir"),
    Cranelift: code("cranelift"),
    "Machine code": code("assembly"),
  });
}

/** @param {Value} value */
function shown({ text, remark, time: at, count, samples }) {
  if (remark) return html("span", "quiet", remark);
  if (!samples) return at === undefined ? visible(text ?? "") : time(at);
  const chart = sparkline(samples.map((sample, index) => [samples.length - index, sample]), samples.length);
  const latest = samples.slice(-3).map((sample) => Number(sample?.toPrecision(10)));
  return html("span", "window", samples.length > 1 && chart, `${count} samples${count ? ", ending " : ""}${latest.join(", ")}`);
}

/** @param {string | null} layout */
function statePanel(layout) {
  const input = html("input", { id: "key", list: "keys", "aria-label": "Key", autocomplete: "off", spellcheck: "false" });
  const [keys, slots] = [html("datalist", { id: "keys" }), html("div")];
  const body = layout ? [html("p", "quiet", layout), slots] : [html("p", "quiet", "This rule keeps no state.")];
  return {
    input,
    element: html("section", "panel padded state", html("div", "bar", html("h2", {}, "State"), layout && input), keys, ...body),
    /** @param {RuleState} state */
    refresh(state) {
      input.placeholder = state.key ?? "Key";
      if (keys.textContent !== state.keys.join("")) fill(keys, ...state.keys.map((key) => html("option", { value: key }, key)));
      const tables = state.slots?.map(({ name, fields }) => {
        const rows = fields.flatMap((field) => [html("dt", {}, field.name), html("dd", {}, shown(field.value))]);
        return html("div", "slot", html("h3", {}, name), html("dl", {}, ...rows));
      });
      fill(slots, ...(tables ?? [html("p", {}, state.key === null ? "No key has state yet." : `There is no state for ${state.key}.`)]));
    },
  };
}

/** @param {RuleState["mishaps"][number]} mishap */
function mishap({ at, subject, message, place }) {
  const about = [time(at), visible(subject), place].filter(Boolean).join(" · ");
  return html("li", place ? "error" : "warning", html("span", {}, visible(message)), html("span", "quiet", about));
}

/**
 * @param {URLSearchParams} parameters
 * @returns {Promise<View>}
 */
export async function rule(parameters) {
  const { own, number } = await findRule(parameters);
  const definition = await api.definition(number);
  const names = ["In", "Out", "Suppressed", "Errors", "Exceptions", "Keys", "State", ...(own.hasEventTime ? ["Late", "Held", "Watermark lag"] : [])];
  const figures = names.map((name) => ({ name, value: html("dd", {}, "–") }));
  const [state, mishaps] = [statePanel(definition.layout), html("ul", "problems-list")];
  let mishapsShown = "";

  async function refreshState() {
    const key = state.input.value;
    const now = await api.state(number, key || null);
    if (key === state.input.value) state.refresh(now);
    if (mishapsShown === JSON.stringify(now.mishaps)) return;
    mishapsShown = JSON.stringify(now.mishaps);
    fill(mishaps, ...now.mishaps.map(mishap), !now.mishaps.length && html("li", "quiet", "None since the rules were loaded."));
  }
  const rememberKey = () => remember("rule", { ...referenceTo(own), key: state.input.value });
  state.input.value = parameters.get("key") ?? "";
  state.input.addEventListener("input", () => {
    rememberKey();
    refreshState().catch(api.leaveToBeat);
  });
  if (parameters.has("number")) rememberKey();

  const [first] = definition.sources;
  const route = html("span", "route", triggerOf(own), own.outputs.length > 0 && "→", ...own.outputs.map(jack));
  const trial = address("playground", referenceTo(own));
  const element = html(
    "div",
    {},
    heading(titleOf(own, number), route, languageOf(first.file) === "edn" && definition.sources.length === 1 && html("a", { class: "button", href: trial }, "Try in the playground")),
    html("dl", "figures", ...figures.map(({ name, value }) => html("div", "panel", html("dt", {}, name), value))),
    html("div", "halves", stages(number, definition), html("div", "stack", state.element, html("section", "panel padded", html("h2", {}, "Latest errors"), mishaps))),
  );
  return {
    title: titleOf(own, number),
    element,
    refresh(recent) {
      const now = activity(recent, number);
      if (now) {
        const { errors, exceptions, keys, stateBytes, late, held, lagMs } = now.totals;
        const texts = [rate(now.messages), rate(now.emitted), percent(now.share), short(errors), short(exceptions), short(keys), size(stateBytes)];
        texts.push(short(late), short(held), lagMs === null ? "–" : duration(lagMs));
        figures.forEach(({ value }, index) => write(value, texts[index]));
      }
      return refreshState();
    },
  };
}
