// The cables of the patchbay's picture.

import { svg } from "./dom.js";

/** The style sheet has this many speeds. It does the animating, so that the motion ends with the element. */
const SPEEDS = 4;

/**
 * A cable that carries dashes, the faster the more messages there are.
 * @param {Element} from
 * @param {Element} to
 */
export function cable(from, to) {
  const [sleeve, signal] = [svg("path", { class: "sleeve" }), svg("path", { class: "signal" })];
  return {
    element: svg("g", {}, sleeve, signal),
    /**
     * Gives the step that draws it. Measuring all cables before drawing any lays the page out only once.
     * @param {DOMRect} frame
     */
    measure(frame) {
      const [start, end] = [from.getBoundingClientRect(), to.getBoundingClientRect()];
      const [x1, y1] = [start.right - frame.left, start.top + start.height / 2 - frame.top];
      const [x2, y2] = [end.left - frame.left, end.top + end.height / 2 - frame.top];
      const [left, below] = [start.left + 14 - frame.left, start.bottom - frame.top];
      // In a narrow window the parts are stacked, and a cable hangs from the one above.
      const d = x2 > x1 ? `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}` : `M${left} ${below}V${y2 - 10}q0 10 10 10H${x2}`;
      return () => [sleeve, signal].forEach((path) => path.setAttribute("d", d));
    },
    /** @param {number} perSecond */
    carry(perSecond) {
      const speed = Math.min(Math.ceil(Math.log10(1 + perSecond)), SPEEDS);
      signal.setAttribute("class", perSecond > 0 ? `signal live speed-${speed}` : "signal");
    },
  };
}
