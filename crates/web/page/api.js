// Talks to the server.

import { h } from "./dom.js";

/** @typedef {Record<string, any>} Eve A record as it was logged. Any member may be missing or of any type. */
/**
 * @typedef {object} Group
 * @property {number} id
 * @property {number} count
 * @property {number} received
 * @property {number} archived
 * @property {boolean} starred
 * @property {number} comments
 * @property {number} first
 */
/** @typedef {{ id: string, time: number, summary: string, record: Eve, group?: Group }} Event */
/** @typedef {Event & { group: Group }} Alert */
/** @typedef {{ events: Event[], next: string | null }} Page */
/** @typedef {Record<string, string | undefined>} Parameters */
/**
 * @typedef {object} Status
 * @property {{ importing: boolean, following: boolean, faults: string[] }} intake
 * @property {{ events: number, alerts: number, unreadable: number, expired: number }} totals
 */

const TOKEN = "lapwing-token";

export class Refusal extends Error {
  /**
   * @param {number} status 0 if the server did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem(TOKEN),
  /** @param {string} text */
  set: (text) => localStorage.setItem(TOKEN, text),
};

/** @param {Parameters} parameters Empty ones are left out. */
export function queryString(parameters) {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function request(path, options) {
  const headers = new Headers(options?.headers);
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal(0, "The console does not answer. Is it still running?");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/**
 * @param {string} path
 * @param {Parameters} [parameters]
 * @returns {Promise<any>}
 */
export async function get(path, parameters = {}) {
  return (await request(path + queryString(parameters))).json();
}

/** @param {{ group: number, archived?: number, starred?: boolean, comment?: string }[]} marks */
export async function mark(marks) {
  await request("marks", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(marks),
  });
}

/**
 * A plain link could not carry the token.
 * @param {string} path
 * @param {Parameters} [parameters]
 */
export async function download(path, parameters = {}) {
  const response = await request(path + queryString(parameters));
  const name = response.headers.get("Content-Disposition")?.split('"')[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
