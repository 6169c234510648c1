// What the playground shows of a run: its lines and their counts, charts of its outputs, and the engines' times.

import { chart, seriesOf } from "./chart.js";
import { button, fill, html, panel, write } from "./dom.js";
import { countedExactly, elapsed, exact, moment, visible } from "./format.js";

/** @import {Event, Trial} from "./api.js" */
/** @typedef {{code: (line: number, column: number) => void, input: (line: number) => void}} GoTo */

const MOST_CHARTS = 6;
const LABELS = { in: "in", out: "out", time: "clock", note: "note", error: "error", exception: "raised", gap: "…" };

/**
 * @param {Event} event
 * @param {boolean} isProgram Its subjects mean nothing, but for the dead letters'.
 * @param {GoTo} goTo
 */
function words(event, isProgram, goTo) {
  switch (event.kind) {
    case "time":
      return [moment(event.ms)];
    case "gap":
      return [`${countedExactly(event.lines, "line")} left out`];
    case "note":
      return [visible(event.text)];
    case "in":
    case "out":
      return [!(isProgram && event.subject === event.kind) && html("span", "subject", `${visible(event.subject)} `), visible(event.text)];
    default: {
      const { text, inputLine, place } = event;
      const inCode = place && button(`${place.line}:${place.column} ${place.rule ?? "in the program"}`, () => goTo.code(place.line, place.column), { class: "place" });
      return [visible(text), html("span", "places", inCode, button(`input line ${inputLine}`, () => goTo.input(inputLine), { class: "place" }))];
    }
  }
}

/**
 * One for each subject whose outputs hold numbers.
 * @param {Event[]} events
 * @param {boolean} isProgram
 */
function charts(events, isProgram) {
  const bySubject = Map.groupBy(events.flatMap((event) => (event.kind === "out" ? [event] : [])), (event) => event.subject);
  const figures = [...bySubject].flatMap(([subject, outputs]) => {
    const picture = chart(seriesOf(outputs.map((output) => output.text)));
    return picture ? [html("figure", {}, !isProgram && html("figcaption", {}, visible(subject)), picture)] : [];
  });
  return figures.slice(0, MOST_CHARTS);
}

/** @param {NonNullable<Trial["engines"]>} engines */
function race(engines) {
  const slowest = Math.max(...engines.map((engine) => engine.nanos ?? 0));
  const rows = engines.map(({ name, nanos, compileMs }) => {
    const meter = html("span", "meter", html("span"));
    meter.style.setProperty("--share", String((nanos ?? 0) / (slowest || 1)));
    const cells = [meter, html("b", {}, nanos === null ? "–" : elapsed(nanos)), html("span", "quiet", `compiled in ${elapsed(compileMs * 1e6)}`)];
    return html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((cell) => html("td", {}, cell)));
  });
  const differ = engines.some((engine) => !engine.agrees);
  return [html("table", "race", ...rows), differ && html("p", "error", "The engines disagree. Please report this as a bug.")];
}

/** @param {GoTo} goTo */
export function results(goTo) {
  const [status, output] = [html("span", { class: "quiet", role: "status" }), html("ol", { class: "events", tabindex: 0, "aria-label": "Output" })];
  const [pictures, times, extent] = [html("div", "charts"), html("div"), html("span", "quiet")];
  const chartPanel = Object.assign(panel("Charts", extent, pictures), { hidden: true });
  const timePanel = panel("Time for a message", html("span", "quiet", "With the timers that follow it"), times);
  const element = html("div", "stack", panel("Output", status, output), chartPanel, timePanel);
  return {
    element,
    /** @param {string} text */
    say: (text) => write(status, text),
    /**
     * With no transcript, the last one stays, faintly.
     * @type {(trial: Trial, isProgram: boolean) => void}
     */
    show({ findings, transcript, engines }, isProgram) {
      element.classList.toggle("stale", !transcript);
      if (!transcript || !engines) return write(status, countedExactly(findings.filter(({ severity }) => severity === "error").length, "error"));
      const { events, counts } = transcript;
      const problems = [counts.exceptions > 0 && countedExactly(counts.exceptions, "exception"), counts.errors > 0 && countedExactly(counts.errors, "error")];
      write(status, [`${exact(counts.in)} in`, `${exact(counts.out)} out`, ...problems].filter(Boolean).join(", "));
      fill(output, ...events.map((event) => html("li", event.kind, html("span", "kind", LABELS[event.kind]), html("span", {}, ...words(event, isProgram, goTo)))));
      fill(pictures, ...charts(events, isProgram));
      chartPanel.hidden = !pictures.hasChildNodes();
      write(extent, events.some(({ kind }) => kind === "gap") ? "Of the outputs that are listed" : "");
      fill(times, ...race(engines));
    },
  };
}
