// What every page shows of the server: its totals, its links, the user, and a reload that failed.

import { button, fill, html, prose, write } from "./dom.js";
import { counted, growth, rate } from "./format.js";

/** @import {Pulse} from "./api.js" */

export const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Map<string, string>} */
const drawnFrom = new Map();

/**
 * Redraws a part only when its facts change, so that it keeps the focus and a screen reader says it once.
 * @param {string} selector
 * @param {unknown} facts
 * @param {() => import("./dom.js").Child[]} draw
 */
function update(selector, facts, draw) {
  if (drawnFrom.get(selector) === JSON.stringify(facts)) return;
  drawnFrom.set(selector, JSON.stringify(facts));
  fill(part(selector), ...draw());
}

/** @param {Pulse | null} pulse Null while the server does not answer. */
export function showLinks(pulse) {
  const { hubs, isActive } = pulse ?? { hubs: [], isActive: null };
  update("#links", [hubs, isActive], () => [
    ...hubs.map(({ label, isUp, trouble }) =>
      html("span", { class: `badge ${isUp ? "up" : "down"}`, title: trouble ?? false }, `hub ${label && `${label} `}${isUp ? "up" : "down"}`),
    ),
    isActive !== null && html("span", `badge ${isActive ? "up" : "warning"}`, isActive ? "active" : "standby"),
  ]);
}

/** @param {Pulse[]} recent */
export function showTotals(recent) {
  for (const total of /** @type {const} */ (["received", "sent"])) {
    write(part(`#${total}`), recent.length > 1 ? rate(growth(recent, (pulse) => pulse[total])) : "–");
  }
}

/**
 * @param {Pulse["user"]} user
 * @param {{signIn: () => void, signOut: () => void}} actions
 */
export function showUser(user, { signIn, signOut }) {
  update("#user", user, () => {
    if (!user) return [];
    const who = user.isSignedIn ? user.name || "token" : `${user.name} (not signed in)`;
    return [html("span", { title: "The user whose permissions apply" }, who), user.isSignedIn ? button("Sign out", signOut) : button("Sign in", signIn)];
  });
}

/** @param {Pulse["failedReload"]} failure */
export function showFailedReload(failure) {
  update("#reload", failure, () => {
    if (!failure) return [];
    const items = failure.errors.map(({ message, place, hints }) =>
      html("li", "error", html("span", {}, place && html("b", {}, `${place}: `), ...prose(message)), ...hints.map((hint) => html("span", "quiet", ...prose(hint)))),
    );
    const more = failure.total - items.length;
    const summary = html("summary", {}, html("b", {}, "The last reload failed."), " The earlier rules and settings are still in force.");
    const list = html("ul", "problems-list", ...items, more > 0 && html("li", "quiet", `The server's log has ${counted(more, "more error")}.`));
    return [html("details", { class: "panel", open: true }, summary, list)];
  });
}

/**
 * While there is trouble, nothing on the page may look live.
 * @param {string} trouble Empty if there is none.
 */
export function showTrouble(trouble) {
  write(part("#trouble"), trouble);
  document.body.classList.toggle("offline", trouble !== "");
  if (!trouble) return;
  showLinks(null);
  showTotals([]);
}
