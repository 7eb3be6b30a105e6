// The sensors of a cluster, one on each row.

import { card, h } from "../dom.js";
import { count, counted, duration, percent } from "../format.js";
import { link } from "../route.js";

/**
 * @typedef {object} Status
 * @property {string} sensor
 * @property {"running" | "stopped" | "silent"} state
 * @property {number} heard
 * @property {number} packets
 * @property {number} lost
 * @property {number} alerts
 * @property {{ version: string | null, loaded: number, failed: number, refusal: Refusal | null }} rules
 * @property {{ waiting: number, discarded: number }} spool
 */
/** @typedef {{ version: string | null, reason: string }} Refusal */

/** In the order of the list, each with its colour. */
const STATES = { silent: "high", stopped: "medium", running: "events" };
const HEADINGS = ["Sensor", "State", "Last heard", "Rule version", "Rules"];
const FIGURES = ["Packets", "Lost", "Alerts", "Records waiting", "Discarded"];

/** @param {string} text @param {unknown} [isBad] */
const figure = (text, isBad) => h("td", { class: isBad ? "figure bad" : "figure" }, text);

/** @param {Status} status */
function row({ sensor, state, heard, packets, lost, alerts, rules, spool }) {
  const { refusal } = rules;
  return h(
    "tr",
    {},
    h("td", {}, h("a", { href: link("search", { q: `sensor:"${sensor}"` }) }, sensor)),
    h("td", {}, h("span", { class: `badge ${STATES[state]}` }, state)),
    h("td", {}, `${duration(Math.max(0, Date.now() / 1000 - heard))} ago`),
    h(
      "td",
      {},
      rules.version ? h("code", {}, rules.version) : h("span", { class: "quiet" }, "its own files"),
      refusal && h("div", { class: "bad" }, `Refused ${refusal.version ?? "the latest set"}: ${refusal.reason}`),
    ),
    h("td", {}, count(rules.loaded), rules.failed > 0 && h("span", { class: "bad" }, ` ${count(rules.failed)} failed`)),
    figure(count(packets + lost)),
    figure(percent(lost, packets + lost), lost),
    figure(count(alerts)),
    figure(count(spool.waiting)),
    figure(count(spool.discarded), spool.discarded),
  );
}

/** @param {Status[]} statuses */
export function sensorList(statuses) {
  const inState = (/** @type {string} */ state) => statuses.filter((status) => status.state === state);
  const silent = inState("silent").length;
  const headings = [
    ...HEADINGS.map((name) => h("th", {}, name)),
    ...FIGURES.map((name) => h("th", { class: "figure" }, name)),
  ];
  const rows = Object.keys(STATES).flatMap(inState).map(row);
  return card(
    counted(statuses.length, "sensor"),
    silent > 0 &&
      h(
        "p",
        { role: "alert" },
        `${counted(silent, "sensor")} fell silent.`,
        !inState("running").length && " As none is heard from, check Kafka and the hub too.",
      ),
    h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows))),
  );
}
