// Numbers, times and hosts as people read them. Times are in UTC, so that a shared link reads the same for all.

import { h } from "./dom.js";
import { link } from "./route.js";

/** @param {number} number */
export const count = (number) => Math.round(number).toLocaleString("en");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${Number(((part / (whole || 1)) * 100).toPrecision(2))}%`;

/** @param {number} milliseconds */
export const time = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 19).replace("T", " ");

/** @param {number} number @param {number} base @param {string[]} units */
function scaled(number, base, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(number) / Math.log(base))));
  const value = number / base ** power;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)}${units[power]}`;
}

/** @param {number} number */
export const short = (number) => scaled(number, 1000, ["", "k", "M", "G"]);

/** @param {number} number */
export const bytes = (number) => scaled(number, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

/** @param {number} number */
export const bitRate = (number) => scaled(number, 1000, [" b/s", " kb/s", " Mb/s", " Gb/s"]);

/** @param {number} seconds */
export function duration(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length || seconds === length) ?? ["second", 1];
  return counted(Math.floor(seconds / length), unit);
}

/** @param {import("./api.js").Eve} record @returns {"high" | "medium" | "low"} */
export function severity(record) {
  const number = record.alert?.severity;
  return number <= 1 ? "high" : number === 2 ? "medium" : "low";
}

/** @param {unknown} address IPv6 is logged in full, but easier to read shortened. */
export function host(address) {
  const url = `http://[${address}]`;
  return URL.canParse(url) ? new URL(url).hostname.slice(1, -1) : String(address);
}

/**
 * A record's source and destination, each a link to a search for that host.
 * @param {import("./api.js").Eve} record
 * @param {string} screen
 * @param {boolean} hasPorts
 */
export function ends(record, screen, hasPorts) {
  const [source, destination] = ["src", "dest"].map((end) => {
    const [address, port] = [record[`${end}_ip`], record[`${end}_port`]];
    const anchor = address && h("a", { href: link(screen, { q: `host:${host(address)}` }) }, host(address));
    return h("span", {}, anchor, hasPorts && port !== undefined && h("span", { class: "quiet" }, ` :${port}`));
  });
  return h("span", { class: "ends" }, record.src_ip && [source, h("span", { class: "quiet" }, " → "), destination]);
}
