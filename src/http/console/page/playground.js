// The playground: code and input are run as they are typed, apart from the live rules.

import * as api from "./api.js";
import * as drafts from "./drafts.js";
import { arrange, button, fill, heading, html, panel, prose, remember, write } from "./dom.js";
import { editor } from "./editor.js";
import { languageOf } from "./highlight.js";
import { findRule } from "./patchbay.js";
import { results } from "./results.js";
import { SAMPLES } from "./samples.js";

/** @import {Draft, Finding, Recipe, View} from "./api.js" */

/** How long the typing must rest before a run. */
const REST_MS = 350;
const MOST_TABLES = 8;

/**
 * @param {Finding} finding
 * @param {ReturnType<typeof editor>} code
 */
function problem(finding, code) {
  const { severity, line, column, message, label, help, fix } = finding;
  const place = line !== null && button(`${line}:${column}`, () => code.select(finding), { class: "place", "aria-label": `Go to line ${line}` });
  const hints = [label ?? "", ...help].filter(Boolean).map((hint) => html("span", "quiet", ...prose(hint)));
  return html("li", severity, html("span", {}, place, html("b", {}, `${severity}: `), ...prose(message)), ...hints, fix && button("Apply the fix", () => code.apply(fix)));
}

/**
 * An editor for each CSV file that the code names, since a run can read no real file.
 * @param {() => void} onEdit
 */
function tableEditors(onEdit) {
  const element = html("div", "stack");
  /** @type {Map<string, {text: () => string, element: Element}>} It keeps those whose names are no longer in the code. */
  const editors = new Map();
  /** @type {(file: string, text: string) => {text: () => string, element: Element}} */
  function add(file, text) {
    const table = editor(file, () => null, onEdit);
    const entry = { text: table.text, element: panel(file, html("span", "quiet", "A table, with a line of column names"), table.element) };
    table.load(text);
    editors.set(file, entry);
    return entry;
  }
  return {
    element,
    /** @param {Record<string, string>} tables */
    load(tables) {
      editors.clear();
      Object.entries(tables).forEach(([file, text]) => add(file, text));
    },
    /**
     * Shows those that `code` names, and gives their texts.
     * @param {string} code
     */
    namedIn(code) {
      const files = [...new Set(code.match(/(?<![\w./-])[\w./-]+\.csv\b/g))].slice(0, MOST_TABLES);
      const named = files.map((file) => editors.get(file) ?? add(file, ""));
      arrange(element, named.map((table) => table.element));
      return Object.fromEntries(files.map((file, index) => [file, named[index].text()]));
    },
  };
}

/** @param {(recipe: Recipe) => void} open */
function recipeMenu(open) {
  const menu = html("select", { "aria-label": "Recipe" }, html("option", { value: "" }, "Cookbook recipes…"));
  api.recipes().then((recipes) => {
    for (const [label, section] of Map.groupBy(recipes, (recipe) => recipe.section)) {
      menu.append(html("optgroup", { label }, ...section.map((recipe) => html("option", { value: recipes.indexOf(recipe) }, recipe.title))));
    }
    menu.addEventListener("change", () => menu.value && open(recipes[Number(menu.value)]));
  }, api.leaveToBeat);
  return menu;
}

/**
 * A rule that is being served, with the last values of its subjects as input.
 * @param {URLSearchParams} parameters
 * @returns {Promise<Draft>}
 */
async function liveRule(parameters) {
  const { own, number } = await findRule(parameters);
  const { sources, cached } = await api.definition(number);
  const { families } = own.isPeriodic ? { families: [] } : await api.subjects({ filter: own.filters[0] });
  const whole = families.flatMap((members) => members.slice(0, 1)).filter((each) => !each.isCut && !each.payload.includes("\n"));
  const rows = whole.slice(0, 3).flatMap(({ subject, payload, points }) =>
    (points.length > 0 ? points.slice(-4).map(([, value]) => value) : [payload]).map((value) => `${subject}|${value}\n`),
  );
  const cache = cached.length > 0 ? `(lvc [${cached.map((filter) => JSON.stringify(filter)).join(" ")}])\n` : "";
  return { language: "edn", code: `${cache}${sources[0].text}\n`, input: rows.join("") };
}

/**
 * @param {URLSearchParams} parameters
 * @returns {Promise<View>}
 */
export async function playground(parameters) {
  const tried = parameters.has("name") || parameters.has("id") ? await liveRule(parameters) : null;
  // Reloading the page should bring back the edits, and not the live rule again.
  if (tried) remember("playground", {});
  const language = html("select", { "aria-label": "Language" }, ...Object.entries(SAMPLES).map(([value, { title }]) => html("option", { value }, title)));
  const [code, input, tables] = [editor("Code", () => languageOf(language.value), soon), editor("Input", () => null, soon), tableEditors(soon)];
  const [about, hint, problems] = [html("p", { class: "about", "aria-live": "polite" }), html("span", "quiet"), html("ul", "problems-list")];
  const output = results({ code: code.selectLine, input: input.selectLine });
  const [undo, redo] = [button("Undo", () => load(drafts.step("undo"))), button("Redo", () => load(drafts.step("redo")))];
  const recipes = recipeMenu((recipe) => {
    const chosen = recipes.value;
    load(drafts.replace({ language: recipe.language, code: recipe.code, input: recipe.input, tables: recipe.tables }));
    recipes.value = chosen;
    fill(about, html("b", {}, `${recipe.title}. `), ...prose(recipe.about.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1")));
  });
  const isProgram = () => languageOf(language.value) === "smeltr";
  const draft = () => ({ language: language.value, code: code.text(), input: input.text(), tables: tables.namedIn(isProgram() ? "" : code.text()) });
  let [timer, isRunning] = [0, false];

  function soon() {
    drafts.save(draft());
    fill(problems);
    clearTimeout(timer);
    timer = setTimeout(run, REST_MS);
  }

  /** One run is under way at a time, and one that has been overtaken by typing is done again. */
  async function run() {
    clearTimeout(timer);
    if (isRunning) return;
    isRunning = true;
    output.say("Running…");
    const sent = draft();
    const outcome = await api.playground(sent).catch((/** @type {Error} */ error) => error);
    isRunning = false;
    if (JSON.stringify(sent) !== JSON.stringify(draft())) return run();
    const trial = outcome instanceof Error ? { findings: [] } : outcome;
    code.paint(trial.findings);
    fill(problems, ...trial.findings.map((finding) => problem(finding, code)), outcome instanceof Error && html("li", "error", outcome.message));
    output.show(trial, isProgram());
    if (outcome instanceof Error) output.say("Not run");
  }

  /** @param {Draft} texts */
  function load(texts) {
    [language.value, recipes.value] = [texts.language, ""];
    code.load(texts.code);
    input.load(texts.input);
    tables.load(texts.tables ?? {});
    drafts.save(draft());
    [undo.hidden, redo.hidden] = [!drafts.can("undo"), !drafts.can("redo")];
    write(hint, isProgram() ? "A record on each line" : "SUBJECT|payload, or @MS to move the clock");
    fill(about);
    fill(problems);
    run();
  }

  language.addEventListener("change", () => load(drafts.saved(language.value)));
  load(tried ? drafts.replace(tried) : drafts.latest());
  if (tried) write(about, "This is a copy of the live rule, with recent values as input. Undo brings back your draft.");

  undo.title = "Bring back the draft that was last replaced";
  const reset = button("Reset", () => load(drafts.replace(drafts.sample(language.value))), { title: "Go back to the sample" });
  const controls = html("div", "controls", recipes, language, undo, redo, reset, button("Run", run, { title: "Ctrl+Enter" }));
  const sources = html("div", "stack", panel("Code", null, code.element, problems), tables.element, panel("Input", hint, input.element));
  const element = html("div", "playground", heading("Playground", "Runs as you type, apart from the live rules.", controls), about, html("div", "halves", sources, output.element));
  element.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run());
  return { title: "Playground", element, close: () => clearTimeout(timer) };
}
