// Each sensor's throughput, loss and memory.

import { get } from "../api.js";
import { chart, ranking } from "../chart.js";
import { card, h, notice, tiles } from "../dom.js";
import { bitRate, bytes, count, counted, duration, percent, short, time } from "../format.js";
import { span } from "../route.js";
import { sensorList } from "./sensors.js";

/** A sensor that falls silent sends no event that would redraw the screen. */
const REDRAW_MILLISECONDS = 5000;

/** @typedef {{ counter: string, cause: string, count: number }} Counted */
/** @typedef {{ time: number, seconds: number, packets: number, bits: number, lost: number, memory: number }} Sample */
/**
 * @typedef {object} Sensor
 * @property {string} name
 * @property {number} uptime
 * @property {number | null} rules
 * @property {number} offered
 * @property {number} bytes
 * @property {Counted[]} lost
 * @property {Counted[]} blind_spots
 * @property {[string, number][]} memory
 * @property {Sample[]} samples
 * @property {import("./sensors.js").Status | null} status
 */

/** @param {string} title @param {Counted[]} counters @param {string} none */
function causes(title, counters, none) {
  const rows = counters.map((it) => ({ name: it.cause, value: it.count, note: it.counter }));
  return card(title, rows.length ? ranking(rows, count) : h("p", { class: "quiet" }, none));
}

/** @param {Sample[]} samples @param {string} name @param {keyof Sample} kind @param {(value: number) => string} format */
function history(samples, name, kind, format) {
  const bars = samples.map((sample, index) => ({
    start: Math.max(sample.time - sample.seconds, (samples[index - 1] ?? { time: 0 }).time),
    end: sample.time,
    title: `${time(sample.time * 1000)}: ${format(sample[kind])}`,
    parts: [/** @type {[string, number]} */ ([kind === "lost" ? "high" : "events", sample[kind]])],
  }));
  return card(name, chart(name, bars, { format, unit: kind === "memory" ? 2 ** 20 : 1 }));
}

/** @param {Sensor} sensor */
function section({ name, uptime, rules, offered, bytes: volume, lost, blind_spots, memory, samples }) {
  const heading = h("h1", {}, name || "Sensor");
  const latest = samples.at(-1);
  if (!latest)
    return h(
      "section",
      { class: "stack" },
      heading,
      h("p", { class: "quiet" }, "It did not report in this span of time."),
    );
  const age = duration(Math.max(0, Date.now() / 1000 - latest.time));
  const about = [`Last reported ${age} ago`, `up ${duration(uptime)}`, rules !== null && counted(rules, "rule")];
  const loss = lost.reduce((sum, it) => sum + it.count, 0);
  const uses = memory.map(([name, value]) => ({ name, value }));
  return h(
    "section",
    { class: "stack" },
    h("div", {}, heading, h("span", { class: "quiet" }, about.filter(Boolean).join(" · "))),
    tiles([
      [`at ${short(latest.packets)} packets a second`, bitRate(latest.bits)],
      ["inspected in this span", bytes(volume)],
      [`of ${counted(offered, "packet")} lost`, percent(loss, offered), loss ? "high" : ""],
      ["memory in use", bytes(latest.memory)],
    ]),
    samples.length > 1 &&
      h(
        "div",
        { class: "columns" },
        history(samples, "Throughput", "bits", bitRate),
        history(samples, "Packets a second", "packets", short),
        history(samples, "Lost packets a second", "lost", short),
        history(samples, "Memory", "memory", bytes),
      ),
    h(
      "div",
      { class: "columns three" },
      causes("Lost packets by cause", lost, "No packet was lost."),
      causes("Inspected or logged in part", blind_spots, "Nothing was left out."),
      card("Memory by use", uses.length ? ranking(uses, bytes) : h("p", { class: "quiet" }, "None is in use.")),
    ),
  );
}

/** @param {import("../route.js").Route} route @returns {Promise<import("../dom.js").Screen>} */
export async function health(route) {
  /** @type {Sensor[]} */
  const sensors = await get("sensors", span(route));
  const none = () =>
    notice(
      "No sensor has reported",
      "Health comes from stats records. Add stats to the types of the sensor's eve-log.",
    );
  const statuses = sensors.flatMap((sensor) => sensor.status ?? []);
  const list = statuses.length > 0 && sensorList(statuses);
  const sections = sensors.filter((sensor) => sensor.samples.length || !sensor.status).map(section);
  return {
    node: sensors.length ? h("div", { class: "stack" }, list, sections) : none(),
    mayRefresh: true,
    staleAt: list || !sensors.length ? Date.now() + REDRAW_MILLISECONDS : undefined,
  };
}
