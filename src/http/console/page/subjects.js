// The subject browser: each raw subject's last value, beside those that rules derive from it.

import * as api from "./api.js";
import { chart } from "./chart.js";
import { copyButton, filterField, formatMenu, pager } from "./controls.js";
import { address, arrange, fill, heading, html, notice, remember, write } from "./dom.js";
import { age, countedExactly, payload, rate, visible } from "./format.js";
import { sparkline } from "./sparkline.js";

/** @import {Listing, Payload, Subject, View} from "./api.js" */
/** @typedef {(subject: string) => Promise<Payload>} FetchValue */

const SHORTEST_SPAN_MS = 5000;
/** Characters of a value that fit beside a sparkline. */
const SHORT_VALUE = 10;
/** How long the typing must rest before the server is asked. */
const REST_MS = 80;

/**
 * @param {string} subject
 * @param {FetchValue} fetchValue
 */
function tile(subject, fetchValue) {
  const [value, pace, picture] = [html("span", "value"), html("span", "pace"), html("span", "chart")];
  const tokens = visible(subject).split(/(?<=\.)/).flatMap((token) => [token, html("wbr")]);
  const link = html("a", { class: "subject", href: address("tap", { filter: subject }) }, ...tokens);
  const element = html("div", "tile", html("span", "top", link, pace, copyButton(() => fetchValue(subject))), value, picture);
  return {
    element,
    /** @type {(now: Subject, raw: Subject) => void} */
    refresh(now, raw) {
      write(value, payload(now) || "(empty)");
      const isQuiet = now.ageMs === null || now.ageMs > 3000;
      const when = now.ageMs === null ? "cached" : age(now.ageMs);
      write(pace, isQuiet ? when + (now.isSampled ? ", sampled" : "") : now.rate === null ? "sampled" : rate(now.rate));
      // Once wide it stays so, or a tile whose numbers vary in length would jump about.
      if (now.payload.length > SHORT_VALUE) element.classList.add("wide");
      element.classList.toggle("wordy", now.points.length === 0 && now.payload.length > 2 * SHORT_VALUE);
      const span = Math.max(SHORTEST_SPAN_MS, (raw.points[0] ?? now.points[0] ?? [0])[0]);
      fill(picture, chart(now.series) ?? (now.points.length > 0 && sparkline(now.points, span, now === raw ? [] : raw.points)));
    },
  };
}

/** @param {FetchValue} fetchValue */
function family(fetchValue) {
  /** @type {Map<string, ReturnType<typeof tile>>} */
  let tiles = new Map();
  const [source, derived] = [html("div", "origin"), html("div", "derived")];
  return {
    element: html("li", "family", source, derived),
    /** @param {Subject[]} members */
    refresh(members) {
      tiles = new Map(members.map(({ subject }) => [subject, tiles.get(subject) ?? tile(subject, fetchValue)]));
      members.forEach((member) => tiles.get(member.subject)?.refresh(member, members[0]));
      const [first, ...rest] = [...tiles.values()].map((each) => each.element);
      source.classList.toggle("raw", members[0].isRaw);
      arrange(source, [first]);
      arrange(derived, rest);
    },
  };
}

/**
 * Text with a wildcard is a filter. Any other is looked for anywhere in a subject.
 * @param {string} typed
 */
function selection(typed) {
  const isFilter = typed.split(".").some((token) => token === "*" || token === ">");
  return isFilter ? { filter: typed.replace(/\.$/, ".>") } : { filter: ">", search: typed };
}

/**
 * @param {Listing} listing
 * @param {string} typed
 */
function remarks({ total, statistics, isCrowded, isLimited }, typed) {
  return [
    total === 0 && (typed ? `No subject that the console has seen matches ${typed}. ` : "No message has been seen since the console was opened. "),
    isCrowded && "More subjects are busy than one sample holds, so some are missing. ",
    isLimited && "Subjects that you are not allowed to subscribe to are left out. ",
    statistics > 0 && `Type $STATS to see the server's own ${countedExactly(statistics, "subject")}.`,
  ];
}

/**
 * @param {URLSearchParams} parameters
 * @returns {View}
 */
export function subjects(parameters) {
  const field = filterField("Find a subject", parameters.get("filter") ?? "", "Some text, or price.*");
  const formats = formatMenu(parameters.get("format"));
  const [list, remark, pages] = [html("ul", "families"), notice(), pager("subjects", choose)];
  const titles = (/** @type {string[]} */ ...texts) => html("div", { class: "family columns", hidden: true }, ...texts.map((text) => html("span", {}, text)));
  const [columns, chains, chainColumns] = [titles("Raw", "Conditioned"), html("ul", "families"), titles("Conditioned", "Conditioned further")];
  const [others, othersTitle] = [html("ul", "families plain"), html("p", { class: "columns others", hidden: true }, "Other subjects")];
  const format = () => formats.element.value || null;
  /** @type {Map<string, ReturnType<typeof family>>} */
  let rows = new Map();
  let [page, requests, timer] = [Math.max(Number.parseInt(parameters.get("page") ?? "") - 1 || 0, 0), 0, 0];

  /** @param {Subject[][]} families */
  function draw(families) {
    const derived = new Set(families.flatMap((members) => members.slice(1).map((member) => member.subject)));
    families.flat().forEach((member) => (member.isRaw &&= !derived.has(member.subject)));
    const shown = families.filter((members) => members.length > 1 || (members.length > 0 && !derived.has(members[0].subject)));
    rows = new Map(shown.map(([{ subject }]) => [subject, rows.get(subject) ?? family((name) => api.value(name, format()))]));
    shown.forEach((members) => rows.get(members[0].subject)?.refresh(members));
    const elements = (/** @type {(members: Subject[]) => boolean} */ isWanted) => shown.filter(isWanted).flatMap(([{ subject }]) => rows.get(subject)?.element ?? []);
    arrange(list, elements((members) => members.length > 1 && members[0].isRaw));
    arrange(chains, elements((members) => members.length > 1 && !members[0].isRaw));
    arrange(others, elements((members) => members.length === 1));
    [columns.hidden, chainColumns.hidden] = [!list.hasChildNodes(), !chains.hasChildNodes()];
    othersTitle.hidden = (columns.hidden && chainColumns.hidden) || !others.hasChildNodes();
  }

  async function refresh() {
    const [request, typed] = [++requests, field.value.trim()];
    const answer = await api.subjects({ ...selection(typed), page, format: format() }).catch(api.aboutFilter);
    if (request !== requests) return;
    if (typeof answer === "string") {
      draw([]);
      pages.show(0, 1, 0);
      return write(remark, answer);
    }
    draw(answer.families);
    formats.offer(answer.formats);
    pages.show(answer.page, answer.pageSize, answer.total);
    write(remark, remarks(answer, typed).filter(Boolean).join(""));
  }

  /** @param {number} wanted */
  function choose(wanted) {
    page = wanted;
    remember("subjects", { filter: field.value.trim(), format: format(), page: page > 0 ? String(page + 1) : null });
    refresh().catch(api.leaveToBeat);
  }
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(choose, REST_MS, 0);
  });
  formats.element.addEventListener("change", () => choose(page));

  const about = "Last values, each beside what the rules make of it. Choose one to tap it.";
  const top = heading("Subjects", about, html("div", "controls", field, formats.element));
  return { title: "Subjects", element: html("div", {}, top, pages.element, columns, list, chainColumns, chains, othersTitle, others, remark), refresh, close: () => clearTimeout(timer) };
}
