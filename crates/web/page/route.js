// The address holds all that a screen shows, so any screen can be shared as a link.

import { queryString } from "./api.js";

/** @typedef {import("./api.js").Parameters} Parameters */
/** @typedef {{ screen: string, id: string, parameters: Parameters }} Route */

/** The spans that end now, by their `last` parameter, with their names and minutes. */
export const RECENT = new Map([
  ["15m", { name: "Last 15 minutes", minutes: 15 }],
  ["1h", { name: "Last hour", minutes: 60 }],
  ["24h", { name: "Last 24 hours", minutes: 24 * 60 }],
  ["7d", { name: "Last 7 days", minutes: 7 * 24 * 60 }],
  ["30d", { name: "Last 30 days", minutes: 30 * 24 * 60 }],
]);

/** @returns {Route} */
export function current() {
  const [path, ...query] = location.hash.split("?");
  const [, screen, id] = path.split("/");
  const parameters = Object.fromEntries(new URLSearchParams(query.join("?")));
  return { screen: screen || "inbox", id: id ?? "", parameters };
}

/**
 * A link that keeps the present span of time.
 * @param {string} path
 * @param {Parameters} [parameters]
 */
export function link(path, parameters = {}) {
  const { from, to, last } = current().parameters;
  return `#/${path}${queryString({ from, to, last, ...parameters })}`;
}

/** @param {Parameters} changes @returns {string} A link to the present screen. */
export function changed(changes) {
  const { screen, parameters } = current();
  return link(screen, { ...parameters, ...changes });
}

/** @param {Route} route @returns {Parameters} Its span of time, as the server takes it. */
export function span({ parameters: { from, to, last } }) {
  const recent = RECENT.get(last ?? "");
  return recent ? { from: new Date(Date.now() - recent.minutes * 60_000).toISOString() } : { from, to };
}

export function refresh() {
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {string} hash */
export function go(hash) {
  if (hash === location.hash) refresh();
  else location.hash = hash;
}
