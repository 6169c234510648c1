// The live picture: each filter, the rules that listen to it, and the subjects that they publish to.

import * as api from "./api.js";
import { cable } from "./cables.js";
import { filterField, pager } from "./controls.js";
import { address, arrange, fill, heading, html, notice, svg, write } from "./dom.js";
import { activity, counted, percent, rate } from "./format.js";

/** @import {Pulse, Rule, View} from "./api.js" */
/** @typedef {Rule & {number: number, title: string}} Numbered */

const PAGE_SIZE = 100;
const COLOURS = 5;

/** @type {(rule: Rule, number: number) => string} */
export const titleOf = (rule, number) => rule.name ?? `rule ${number}`;

/**
 * The parameter that finds a rule again after a reload has renumbered it.
 * @param {Rule} rule
 * @returns {Record<string, string>}
 */
export const referenceTo = (rule) => (rule.name === null ? { id: rule.id ?? "" } : { name: rule.name });

/**
 * The rule that an address names, with its present number.
 * @param {URLSearchParams} parameters
 */
export async function findRule(parameters) {
  const [{ rules }, name, id] = [await api.rules(), parameters.get("name"), parameters.get("id")];
  const number = (name ?? id) === null ? Number(parameters.get("number")) : rules.findIndex((rule) => rule.name === name && rule.id === id);
  if (rules[number]) return { own: rules[number], number };
  throw new api.Refusal(name === null ? "this rule was edited or removed. A rule that has a :name is followed through edits" : `there is no rule named "${name}" now`);
}

/**
 * Whether some subject matches both filters.
 * @param {string} one
 * @param {string} other
 */
function overlap(one, other) {
  const [ours, theirs] = [one.split("."), other.split(".")];
  for (let at = 0; at < Math.min(ours.length, theirs.length); at++) {
    if (ours[at] === ">" || theirs[at] === ">") return true;
    if (ours[at] !== theirs[at] && ours[at] !== "*" && theirs[at] !== "*") return false;
  }
  return ours.length === theirs.length;
}

/**
 * Whether `typed` is a subject of the filter, or the start of one.
 * @param {string} typed
 * @param {string} filter
 */
function begins(typed, filter) {
  const [ours, theirs] = [typed.split("."), filter.split(".")];
  const last = ours.length - 1;
  if (theirs[last]?.startsWith(ours[last])) ours[last] = theirs[last];
  return overlap(ours.join("."), theirs.slice(0, ours.length).join("."));
}

/** @param {string} filter */
export const jack = (filter) => html("a", { class: "jack", href: address("subjects", { filter }) }, filter);

/** @param {Rule} rule */
export const triggerOf = (rule) => (rule.isPeriodic ? html("span", "jack", rule.trigger) : html("span", "jacks", ...rule.filters.map(jack)));

/**
 * One rule, with its cables and its outputs.
 * @param {Numbered} rule
 * @param {Element} source
 */
function strip(rule, source) {
  const [inward, outward, held, problems] = [html("b"), html("b"), html("span", "held"), html("span", "problems")];
  const meter = html("span", "meter", html("span"));
  const options = [rule.isReentrant && "re-entrant", rule.each !== null && `each ${rule.each}`, rule.consumes && "consumes"];
  const badges = options.map((option) => option && html("span", "badge", option));
  const card = html(
    "a",
    { class: "rule", href: address("rule", referenceTo(rule)) },
    html("span", "name", html("strong", {}, rule.title), ...badges, problems),
    html("span", "rates", inward, " in ", html("span", { "aria-hidden": "true" }, "→ "), outward, " out"),
    meter,
    held,
  );
  const outputs = rule.outputs.map(jack);
  const [feed, leads] = [cable(source, card), outputs.map((output) => cable(card, output))];
  return {
    element: html("div", "strip", card, html("div", "outputs", ...outputs, !outputs.length && html("span", "quiet", "no known subject"))),
    cables: [feed, ...leads],
    /** @param {Pulse[]} recent */
    refresh(recent) {
      const now = activity(recent, rule.number);
      if (!now) return;
      const { errors, exceptions, late } = now.totals;
      write(inward, rate(now.messages));
      write(outward, rate(now.emitted));
      write(held, `${percent(now.share)} suppressed`);
      meter.style.setProperty("--share", String(now.share));
      fill(
        problems,
        errors > 0 && html("span", "badge error", counted(errors, "error")),
        exceptions > 0 && html("span", "badge warning", counted(exceptions, "exception")),
        late > 0 && html("span", "badge warning", counted(late, "late message")),
      );
      card.classList.toggle("failing", now.isFailing);
      feed.carry(now.messages);
      leads.forEach((lead) => lead.carry(now.emitted));
    },
  };
}

/**
 * The rules that listen to the same filters, or share a period.
 * @param {Numbered} first
 * @param {Numbered[]} all
 * @param {number} colour
 */
function bay(first, all, colour) {
  const feeders = all.filter((rule) => rule.isReentrant && rule.outputs.some((output) => first.filters.some((filter) => overlap(output, filter))));
  const [source, cables, list] = [triggerOf(first), svg("svg", { class: "cables", "aria-hidden": "true" }), html("div", "strips")];
  const element = html(
    "section",
    { class: `bay colour-${colour}`, "aria-label": `Rules for ${first.trigger}` },
    cables,
    html("div", "source", source, feeders.length > 0 && html("span", "feeders", `↩ from ${feeders.map((rule) => rule.title).join(", ")}`)),
    list,
  );
  /** @type {Map<Numbered, ReturnType<typeof strip>>} */
  let strips = new Map();
  return {
    element,
    /** @param {Numbered[]} rules */
    show(rules) {
      strips = new Map(rules.map((rule) => [rule, strips.get(rule) ?? strip(rule, source)]));
      arrange(list, [...strips.values()].map((each) => each.element));
      arrange(cables, [...strips.values()].flatMap((each) => each.cables.map((wire) => wire.element)));
    },
    measure() {
      const frame = element.getBoundingClientRect();
      return [...strips.values()].flatMap((each) => each.cables.map((wire) => wire.measure(frame)));
    },
    /** @param {Pulse[]} recent */
    refresh: (recent) => strips.forEach((each) => each.refresh(recent)),
  };
}

/**
 * @param {Numbered} rule
 * @param {string} typed In lower case.
 */
function isFound(rule, typed) {
  const filters = [...rule.filters, ...rule.outputs].map((filter) => filter.toLowerCase());
  return [rule.title, rule.trigger, ...filters].some((text) => text.toLowerCase().includes(typed)) || filters.some((filter) => begins(typed, filter));
}

/** What was last typed and turned to, which lasts through a reload and a visit to a rule. */
const chosen = { search: "", page: 0 };

/** @returns {Promise<View>} */
export async function patchbay() {
  const { rules, total } = await api.rules();
  const all = rules.map((rule, number) => ({ ...rule, number, title: titleOf(rule, number) }));
  const triggers = [...new Set(all.map((rule) => rule.trigger))];
  const search = filterField("Find a rule or subject", chosen.search, "Find a rule or subject");
  const [picture, remark, pages] = [html("div", "bays"), notice(), pager("rules", draw)];
  /** @type {Map<string, ReturnType<typeof bay>>} */
  let bays = new Map();
  /** @type {Pulse[]} */
  let latest = [];

  const connect = () => [...bays.values()].flatMap((each) => each.measure()).forEach((drawCable) => drawCable());
  const resizes = new ResizeObserver(connect);
  resizes.observe(picture);

  /** @param {number} wanted */
  function draw(wanted) {
    const found = all.filter((rule) => isFound(rule, search.value.trim().toLowerCase()));
    const page = wanted * PAGE_SIZE < found.length ? wanted : 0;
    Object.assign(chosen, { search: search.value, page });
    const groups = Map.groupBy(found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE), (rule) => rule.trigger);
    bays = new Map([...groups].map(([trigger, [first]]) => [trigger, bays.get(trigger) ?? bay(first, all, triggers.indexOf(trigger) % COLOURS)]));
    groups.forEach((group, trigger) => bays.get(trigger)?.show(group));
    arrange(picture, [...bays.values()].map((each) => each.element));
    if (latest.length > 0) bays.forEach((each) => each.refresh(latest));
    pages.show(page, PAGE_SIZE, found.length);
    if (total === 0) {
      fill(remark, "This server has no rules. Try some in the ", html("a", { href: address("playground") }, "playground"), ", and serve them with ", html("code", {}, "jackfield RULES"), ".");
    } else {
      fill(remark, found.length === 0 && "No rule has that name, or a subject like it.", all.length < total && ` The console has only the first ${all.length} of ${total} rules.`);
    }
    connect();
  }
  search.addEventListener("input", () => draw(0));
  draw(chosen.page);
  const about = `Subjects flow through ${counted(total, "rule")} to other subjects.`;
  return {
    title: "Patchbay",
    element: html("div", {}, heading("Patchbay", about, total > 0 && search), pages.element, picture, remark),
    refresh(recent) {
      latest = recent;
      bays.forEach((each) => each.refresh(recent));
    },
    close: () => resizes.disconnect(),
  };
}
