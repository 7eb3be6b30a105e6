// The timeline, and the rules and hosts with the most alerts.

import { get } from "../api.js";
import { chart, ranking } from "../chart.js";
import { card, h, notice, tiles } from "../dom.js";
import { count, duration, short, time } from "../format.js";
import { changed, go, link, span } from "../route.js";

/** @typedef {{ start: number, events: number, high: number, medium: number, low: number }} Bucket */
/** @typedef {{ item: string, alerts: number, sid?: number }} Ranked */

const SEVERITIES = /** @type {const} */ (["high", "medium", "low"]);

/** @param {number} start @param {number} end */
function zoom(start, end) {
  const [from, to] = [start, end].map((second) => new Date(second * 1000).toISOString());
  go(changed({ from, to, last: undefined }));
}

/** @param {string} title @param {Ranked[]} rows @param {(row: Ranked) => string} search */
function top(title, rows, search) {
  const linked = rows.map((row) => {
    const name = h("a", { href: link("inbox", { q: search(row), view: "all" }) }, row.item || search(row));
    return { name, value: row.alerts, note: row.item };
  });
  return card(title, rows.length ? ranking(linked, count) : h("p", { class: "quiet" }, "No alerts in this span."));
}

/** @param {import("../route.js").Route} route @returns {Promise<import("../dom.js").Screen>} */
export async function overview(route) {
  /** @type {{ width: number, timeline: Bucket[], rules: Ranked[], sources: Ranked[], destinations: Ranked[] }} */
  const { width, timeline, rules, sources, destinations } = await get("overview", span(route));
  if (!timeline.length) return { node: notice("No events in this span of time", "Try a wider one."), mayRefresh: true };

  /** @param {string} name @param {readonly (keyof Bucket)[]} kinds */
  const over = (name, kinds) => {
    const bars = timeline.map((bucket) => ({
      start: bucket.start,
      end: bucket.start + width,
      title: `${time(bucket.start * 1000)}: ${kinds.map((kind) => `${count(bucket[kind])} ${kind}`).join(", ")}`,
      parts: kinds.map((kind) => /** @type {[string, number]} */ ([kind, bucket[kind]])),
    }));
    const note = h(
      "span",
      { class: "quiet" },
      ` in each ${width === 1 ? "second" : duration(width).replace(/^1 /, "")}; drag to zoom`,
    );
    return card(h("span", {}, name, note), chart(name, bars, { format: short, zoom }));
  };
  /** @param {keyof Bucket} kind */
  const total = (kind) => timeline.reduce((sum, bucket) => sum + bucket[kind], 0);
  const node = h(
    "div",
    { class: "stack" },
    tiles([
      ...SEVERITIES.map(
        (kind) => /** @type {[string, string, string]} */ ([`${kind} severity`, count(total(kind)), kind]),
      ),
      ["events from traffic", count(total("events"))],
    ]),
    h("div", { class: "columns" }, over("Alerts", SEVERITIES), over("Events", ["events"])),
    h(
      "div",
      { class: "tops" },
      top("Top rules", rules, (row) => `rule:${row.sid ?? 0}`),
      top("Top sources", sources, (row) => `src:${row.item}`),
      top("Top destinations", destinations, (row) => `dest:${row.item}`),
    ),
  );
  return { node, mayRefresh: true };
}
