// Alerts, grouped by rule and hosts.

import { button, h, notice } from "../dom.js";
import { count, counted, ends, severity, time } from "../format.js";
import { List } from "../list.js";
import { changed, link, span } from "../route.js";
import { exports } from "../toolbar.js";
import { comment, isArchived, star, toggleArchived, toggleStarred } from "../triage.js";

/** @typedef {import("../api.js").Alert} Alert */
/** @typedef {import("../api.js").Group} Group */

/** @type {{ name: string, title: string, holds: (group: Group) => boolean, empty: [string, string] }[]} */
const VIEWS = [
  {
    name: "inbox",
    title: "Open",
    holds: (it) => !isArchived(it),
    empty: ["The inbox is empty", "New alerts will appear here."],
  },
  {
    name: "starred",
    title: "Starred",
    holds: (it) => it.starred,
    empty: ["Nothing is starred", "Press s on an alert to keep it here."],
  },
  {
    name: "archived",
    title: "Archived",
    holds: isArchived,
    empty: ["Nothing is archived", "Press e on an alert once it is dealt with."],
  },
  { name: "all", title: "All", holds: () => true, empty: ["There are no alerts", "Other events are under Search."] },
];

/** @param {import("../api.js").Eve} record @returns {string} The name or the URL that the alert is about. */
function subject({ http, tls, quic, dns }) {
  const url = http && `${http.hostname ?? ""}${http.url ?? ""}`;
  return url || tls?.sni || quic?.sni || (dns?.queries ?? dns?.query)?.[0]?.rrname || "";
}

/** @param {import("../route.js").Route} route @returns {Promise<import("../dom.js").Screen>} */
export async function inbox(route) {
  const view = VIEWS.find((view) => view.name === route.parameters.view) ?? VIEWS[0];
  const asked = { q: route.parameters.q, ...span(route) };
  /** @type {Set<Group>} */
  const selected = new Set();
  const empty = () =>
    Object.values(asked).some(Boolean)
      ? notice("No alerts match", "Try a wider search or span of time.")
      : notice(...view.empty);
  const list = new List({ path: "groups", parameters: { ...asked, view: view.name }, row, empty });

  /** The selection, or else the row under the cursor. */
  const targets = () => (selected.size ? [...selected] : list.current ? [list.current.group] : []);
  const bulk = h(
    "span",
    { class: "actions", hidden: true },
    button(view.name === "archived" ? "Return to inbox" : "Archive", () => apply(toggleArchived, targets())),
    button("Star", () => apply(toggleStarred, targets())),
    button("Comment", () => comment(targets(), settle)),
  );
  const all = h("input", { type: "checkbox", "aria-label": "Select all", change: selectAll });

  function showSelection() {
    bulk.hidden = !selected.size;
    all.checked = selected.size > 0 && selected.size === list.items.length;
    all.indeterminate = selected.size > 0 && !all.checked;
    list.node.querySelectorAll("input").forEach((box, index) => (box.checked = selected.has(list.items[index].group)));
  }

  /** @param {Group | undefined} group */
  function select(group) {
    if (group && !selected.delete(group)) selected.add(group);
    showSelection();
  }

  function selectAll() {
    if (selected.size) selected.clear();
    else list.items.forEach(({ group }) => selected.add(group));
    showSelection();
  }

  async function settle() {
    selected.clear();
    await list.keep(({ group }) => view.holds(group));
    showSelection();
  }

  /** @param {(groups: Group[]) => Promise<void>} change @param {Group[]} groups */
  async function apply(change, groups) {
    await change(groups);
    await settle();
  }

  /** @param {Alert} alert */
  function row({ id, time: last, summary, record, group }) {
    const fresh =
      group.archived > 0 && !isArchived(group) && `${count(group.received - group.archived)} since archived`;
    const tags = [
      record.alert?.action === "blocked" && "blocked",
      fresh,
      group.comments > 0 && counted(group.comments, "comment"),
    ];
    const details = h(
      "div",
      { class: "details quiet" },
      [record.alert?.category, subject(record)].filter(Boolean).join(" · "),
    );
    const title = h(
      "a",
      { class: "title", href: link(`event/${id}`), title: summary },
      summary || `Rule ${record.alert?.signature_id}`,
    );
    return h(
      "li",
      { class: `group${isArchived(group) ? " archived" : ""}` },
      h("input", {
        type: "checkbox",
        "aria-label": "Select",
        checked: selected.has(group),
        change: () => select(group),
      }),
      star(group, () => apply(toggleStarred, [group])),
      h("span", { class: `badge ${severity(record)}` }, severity(record)),
      h(
        "div",
        { class: "what" },
        h(
          "div",
          { class: "line" },
          title,
          tags.map((tag) => tag && h("span", { class: "tag" }, tag)),
        ),
        details,
      ),
      ends(record, "inbox", false),
      h("strong", { class: "count", title: counted(group.count, "alert") }, `${count(group.count)}×`),
      h("time", { class: "quiet", title: `UTC. First seen ${time(group.first)}` }, time(last)),
      button(isArchived(group) ? "Restore" : "Archive", () => apply(toggleArchived, [group]), { class: "archive" }),
    );
  }

  await list.start();
  const tabs = VIEWS.map((it) =>
    h("a", { href: changed({ view: it.name }), "aria-current": it === view && "page" }, it.title),
  );
  const exported = exports("Export every matching alert", { ...asked, q: `type:alert ${asked.q ?? ""}` });
  const bar = h("div", { class: "bar" }, all, h("nav", { "aria-label": "Views" }, tabs), bulk, exported);
  return {
    node: h("div", { class: "panel" }, bar, list.node),
    shown: () => list.reveal(),
    get mayRefresh() {
      return !list.items.length;
    },
    keys: {
      ...list.keys,
      x: () => select(list.current?.group),
      "*": selectAll,
      e: () => apply(toggleArchived, targets()),
      s: () => apply(toggleStarred, targets()),
      c: () => comment(targets(), settle),
    },
  };
}
