// One event: its rule, its payload, the rest of its flow, and what can be done about it.

import { download, get } from "../api.js";
import { button, card, copy, facts, h } from "../dom.js";
import { bytes, counted, ends, host, severity, time } from "../format.js";
import { go, link, refresh } from "../route.js";
import { comment, isArchived, star, toggleArchived, toggleStarred } from "../triage.js";
import { payloads } from "./payload.js";
import { eventRow } from "./search.js";

/** @typedef {import("../api.js").Event} Event */
/** @typedef {import("../api.js").Eve} Eve */
/** @typedef {import("../api.js").Page} Page */

/** How long before an event a lookup of its hosts is taken to have led to it. */
const LOOKUP_MILLISECONDS = 3_600_000;
/** The most members that are listed of one object. The raw record has them all. */
const MAX_MEMBERS = 200;
const ADDRESS = /^[0-9a-f.:]+$/i;

/** The screen that the analyst came from. */
let origin = "";
window.addEventListener("hashchange", ({ oldURL }) => {
  const hash = oldURL && new URL(oldURL).hash;
  if (oldURL && !hash.startsWith("#/event/")) origin = hash;
});

/** @param {unknown} value @param {string} [path] @returns {[string, string][]} Nested members, by dotted names. */
function members(value, path = "") {
  if (typeof value !== "object" || value === null) return [[path, String(value ?? "")]];
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) return [[path, value.join(", ")]];
  return Object.entries(value).flatMap(([name, member]) => members(member, path ? `${path}.${name}` : name));
}

/** @param {unknown} object */
function listing(object) {
  return facts(
    members(object)
      .filter(([name]) => !/_body(_printable)?$/.test(name))
      .slice(0, MAX_MEMBERS),
  );
}

/** @param {Eve} record */
function about(record) {
  const { flow } = record;
  /** @param {string} way */
  const traffic = (way) =>
    flow?.[`pkts_${way}`] >= 0 && `${counted(flow[`pkts_${way}`], "packet")}, ${bytes(flow[`bytes_${way}`])}`;
  return facts([
    ["Hosts", record.src_ip && ends(record, "search", true)],
    ["Protocol", [record.proto, record.app_proto].filter(Boolean).join(", ")],
    ["Logged", record.timestamp],
    ["Action", record.alert?.action],
    ["To the server", traffic("toserver")],
    ["To the client", traffic("toclient")],
    ["Sensor", [record.host, record.in_iface].filter(Boolean).join(", ")],
  ]);
}

/** @param {Eve} alert @param {string | null} text */
function ruleCard({ gid, signature_id: sid, rev, category, references, metadata }, text) {
  const missing = "The log does not hold this rule's text. Give the console the rules with -S.";
  return card(
    "Rule",
    text ? h("pre", { "aria-label": "Rule text" }, text) : h("p", { class: "quiet" }, missing),
    facts([
      ["Id", h("a", { href: link("inbox", { q: `rule:${sid}`, view: "all" }) }, `${gid ?? 1}:${sid}:${rev ?? 0}`)],
      ["Category", category],
      ...members({ references, ...metadata }).slice(0, MAX_MEMBERS),
    ]),
  );
}

/** @param {Eve} record Only numbers and addresses go into the lines, since they are pasted into settings. */
function suppression({ alert, src_ip, dest_ip }) {
  const rule = `suppress gen_id ${Number(alert.gid ?? 1)}, sig_id ${Number(alert.signature_id)}`;
  /** @param {string} track @param {unknown} ip */
  const tracked = (track, ip) =>
    typeof ip === "string" && ADDRESS.test(ip) && `${rule}, track ${track}, ip ${host(ip)}`;
  const lines = {
    "This source": tracked("by_src", src_ip),
    "This destination": tracked("by_dst", dest_ip),
    Everywhere: rule,
  };
  const rows = Object.entries(lines).map(
    ([name, line]) =>
      line &&
      h(
        "div",
        { class: "copy" },
        h("span", { class: "quiet" }, name),
        h("code", {}, line),
        button("Copy", () => copy(line)),
      ),
  );
  return card(h("span", {}, "Suppress", h("span", { class: "quiet" }, " with a line in threshold.config")), rows);
}

/** @param {Event} event @param {Page} flow */
function flowCard({ id, record }, flow) {
  const others = flow.events.filter((other) => other.id !== id).reverse();
  const rows = others.map((other) => {
    const kind = other.record.event_type;
    const badge = h("span", { class: `badge ${kind === "alert" ? severity(other.record) : ""}` }, kind);
    const summary = h(
      "summary",
      {},
      badge,
      h("span", {}, other.summary),
      h("a", { href: link(`event/${other.id}`) }, "Open"),
    );
    return h("details", { class: "related" }, summary, listing(other.record[kind]));
  });
  const all =
    flow.next &&
    h("a", { href: link("search", { q: `flow:${record.flow_id}` }) }, "These are the latest. Search for all.");
  return card(
    "In the same flow",
    rows.length ? rows : h("p", { class: "quiet" }, "No other record of this flow is stored."),
    all,
  );
}

/** @param {Event} event @returns {Promise<Event[]>} The DNS answers that gave one of its hosts the other's address. */
async function lookups({ time, record }) {
  const { src_ip: client, dest_ip: server } = record.flow?.src_ip ? record.flow : record;
  if (record.event_type === "dns" || !ADDRESS.test(client) || !ADDRESS.test(server)) return [];
  const [from, to] = [time - LOOKUP_MILLISECONDS, time + 1].map((it) => new Date(it).toISOString());
  const asked = get("events", { q: `type:dns host:${client} "${server}"`, from, to, limit: "3" });
  // The event is worth showing without them.
  return asked.then(
    (/** @type {Page} */ page) => page.events,
    () => [],
  );
}

/** @param {import("../route.js").Route} route @returns {Promise<import("../dom.js").Screen>} */
export async function event(route) {
  /** @type {{ event: Event, comments: { time: number, text: string }[], rule: string | null, flow: Page, has_packets: boolean }} */
  const { event, comments, rule, flow, has_packets } = await get(`events/${encodeURIComponent(route.id)}`);
  const { record, group } = event;
  const back = () => go(origin || link(group ? "inbox" : "search"));
  const triage = group && {
    e: () => toggleArchived([group]).then(back),
    s: () => toggleStarred([group]).then(refresh),
    c: () => comment([group], refresh),
  };
  const unkept = "No packets were kept. Turn on pcap-log, or name the captures with --packets.";
  const actions = h(
    "div",
    { class: "actions" },
    button("← Back", back),
    group &&
      triage && [
        button(isArchived(group) ? "Return to inbox" : "Archive", triage.e),
        button("Comment", triage.c),
        star(group, triage.s),
      ],
    button("Download packets", () => download(`events/${event.id}/packets`), {
      class: "last",
      disabled: !has_packets,
      title: !has_packets && unkept,
    }),
    button("Copy link", () => copy(location.href)),
  );
  const siblings = `rule:${record.alert?.signature_id}${record.src_ip ? ` src:${record.src_ip} dest:${record.dest_ip}` : ""}`;
  const subtitle = group &&
    group.count > 1 && [
      " · ",
      h("a", { href: link("search", { q: siblings }) }, `${counted(group.count, "alert")} like this`),
      ` since ${time(group.first)}`,
    ];
  const badge = h(
    "span",
    { class: `badge ${group ? severity(record) : ""}` },
    group ? severity(record) : record.event_type,
  );
  const heading = h("h1", {}, badge, event.summary || `${record.event_type} record`);
  const remarks = comments.map((it) =>
    h("div", { class: "remark" }, h("time", { class: "quiet" }, time(it.time)), h("p", {}, it.text)),
  );
  const protocol = group ? record.app_proto : record.event_type;
  const answers = await lookups(event);
  const left = [
    card("Event", about(record)),
    record[protocol] && protocol !== "stats" && card(String(protocol).toUpperCase(), listing(record[protocol])),
    record.files && card("Files", listing(record.files)),
    remarks.length > 0 && card("Comments", remarks),
  ];
  const right = [
    group && ruleCard(record.alert ?? {}, rule),
    record.flow_id !== undefined && flowCard(event, flow),
    group && record.alert && suppression(record),
  ];
  const node = h(
    "div",
    { class: "stack" },
    actions,
    h("div", {}, heading, h("span", { class: "quiet" }, `${time(event.time)} UTC`, subtitle)),
    h("div", { class: "columns" }, h("div", { class: "stack" }, left), h("div", { class: "stack" }, right)),
    answers.length > 0 && card("Looked up shortly before", h("ul", { class: "rows" }, answers.map(eventRow))),
    payloads(record),
    h(
      "details",
      { class: "card" },
      h("summary", {}, "The whole record"),
      h("pre", {}, JSON.stringify(record, null, 2)),
    ),
  );
  return { node, keys: { ...triage, u: back, Escape: back } };
}
