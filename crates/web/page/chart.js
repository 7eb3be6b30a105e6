// Charts over time. They stretch to any width, so their labels are ordinary text beside the drawing.

import { h, svg } from "./dom.js";
import { time } from "./format.js";

/** @typedef {{ start: number, end: number, title: string, parts: [kind: string, value: number][] }} Bar Times are seconds. */

/** @param {number} value @returns {number} A round number that is no less. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return Math.max(2, ([2, 4, 6, 8].find((factor) => factor * power >= value) ?? 10) * power);
}

/**
 * @param {string} name
 * @param {Bar[]} bars In order, and at least one. The parts of each are stacked.
 * @param {object} options
 * @param {(value: number) => string} options.format
 * @param {number} [options.unit] The scale ends at a round number of these.
 * @param {(start: number, end: number) => void} [options.zoom] Takes the span that was clicked or dragged over.
 */
export function chart(name, bars, { format, unit = 1, zoom }) {
  const [start, end] = [bars[0].start, bars[bars.length - 1].end];
  const highest = Math.max(...bars.map((bar) => bar.parts.reduce((sum, [, value]) => sum + value, 0)));
  const top = ceiling(highest / unit) * unit;
  /** @param {number} second */
  const across = (second) => ((second - start) / (end - start || 1)) * 100;
  const columns = bars.map((bar) => {
    const [x, width] = [across(bar.start), across(bar.end) - across(bar.start)];
    let y = 100;
    const parts = bar.parts.map(([kind, value]) => {
      // One alert among thousands must still be seen.
      const height = value && Math.max(1, (value / top) * 100);
      return svg("rect", { class: kind, x: x + width * 0.08, width: width * 0.84, y: (y -= height), height });
    });
    return svg(
      "g",
      {},
      svg("title", {}, bar.title),
      svg("rect", { class: "column", x, width, y: 0, height: 100 }),
      parts,
    );
  });
  const drawing = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": name },
    columns,
  );
  if (zoom) selectable(drawing, columns, (first, last) => zoom(bars[first].start, bars[last].end));
  const values = [top, top / 2, 0].map((value) => h("span", {}, format(value)));
  const times = [start, (start + end) / 2, end].map((second) => h("span", {}, time(second * 1000)));
  return h(
    "div",
    { class: "chart" },
    h("div", { class: "values" }, values),
    drawing,
    h("div", { class: "times" }, times),
  );
}

/**
 * @param {SVGElement} drawing
 * @param {SVGElement[]} columns
 * @param {(first: number, last: number) => void} chosen
 */
function selectable(drawing, columns, chosen) {
  /** @type {number | undefined} */
  let anchor;
  /** @param {number} first @param {number} last */
  const highlight = (first, last) =>
    columns.forEach((it, at) => it.classList.toggle("chosen", first <= at && at <= last));
  drawing.classList.add("zoomable");
  drawing.addEventListener("pointerleave", () => {
    anchor = undefined;
    highlight(0, -1);
  });
  columns.forEach((column, index) => {
    /** @param {(first: number, last: number) => void} act */
    const onRange = (act) => () => anchor !== undefined && act(Math.min(anchor, index), Math.max(anchor, index));
    column.addEventListener("pointerdown", () => (anchor = index));
    column.addEventListener("pointerenter", onRange(highlight));
    column.addEventListener("pointerup", onRange(chosen));
  });
}

/**
 * @param {{ name: import("./dom.js").Child, value: number, note?: string }[]} rows
 * @param {(value: number) => string} format
 */
export function ranking(rows, format) {
  const max = Math.max(...rows.map((row) => row.value));
  const items = [...rows]
    .sort((one, other) => other.value - one.value)
    .map(({ name, value, note }) =>
      h(
        "li",
        { title: note },
        h("span", {}, name),
        h("strong", {}, format(value)),
        h("progress", { value, max, "aria-hidden": "true" }),
      ),
    );
  return h("ol", { class: "ranking" }, items);
}
