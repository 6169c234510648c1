// Building the page. A string only ever becomes a text node, so nobody's subject or payload is markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes Those that are false or undefined are left out.
 * @param {Child[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), typeof attributes === "string" ? { class: attributes } : attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child instanceof Node || typeof child === "string"));
}

/**
 * Leaves text that is the same alone, so that a selection in it lasts.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Makes `children` the children of `parent` without moving those that stay, so that focus is kept.
 * @param {Element} parent
 * @param {Element[]} children In the order that they had, if any.
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  [...parent.children].filter((child) => !wanted.has(child)).forEach((child) => child.remove());
  children.forEach((child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index]));
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * The address of one of the console's pages.
 * @param {string} page
 * @param {Record<string, string>} parameters
 */
export function address(page, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `#/${page}${query && "?"}${query}`;
}

/**
 * A page's title, with a line about it and its controls.
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} controls
 */
export function heading(title, about, ...controls) {
  return html("div", "heading", html("div", {}, html("h1", {}, title), html("p", "quiet", about)), ...controls);
}

/**
 * Changes the address of the page that is shown, so that reloading it comes back to the same view.
 * @param {string} page
 * @param {Record<string, string | null>} parameters Those that are empty are left out.
 */
export function remember(page, parameters) {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : []));
  if (location.hash.startsWith(address(page))) history.replaceState(null, "", new URL(address(page, Object.fromEntries(given)), location.href));
}

/**
 * Backticks mark code, in diagnostics and in the cookbook.
 * @param {string} text
 */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

/** @type {(title: string, aside: Child, ...content: Child[]) => HTMLElement} */
export const panel = (title, aside, ...content) => html("section", "panel", html("div", "bar ruled", html("h2", {}, title), aside), ...content);

/** @param {Child[]} children */
export function notice(...children) {
  return html("p", "notice", ...children);
}
