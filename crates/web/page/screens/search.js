// Events of every type, newest first.

import { h, notice } from "../dom.js";
import { ends, severity, time } from "../format.js";
import { List } from "../list.js";
import { link, span } from "../route.js";
import { exports } from "../toolbar.js";

/** @param {import("../api.js").Event} event */
export function eventRow({ id, time: when, summary, record }) {
  return h(
    "li",
    { class: "event" },
    h("time", { class: "quiet", title: "UTC" }, time(when)),
    h("span", { class: `badge ${record.event_type === "alert" ? severity(record) : ""}` }, record.event_type),
    h("a", { class: "title", href: link(`event/${id}`), title: summary }, summary || `${record.event_type} record`),
    ends(record, "search", true),
  );
}

/** @param {import("../route.js").Route} route @returns {Promise<import("../dom.js").Screen>} */
export async function search(route) {
  const [{ q = "" }, within] = [route.parameters, span(route)];
  // The sensor's own stats would crowd out the traffic, so they are listed only when asked for.
  const parameters = { q: /\bstats\b/i.test(q) ? q : `-type:stats ${q}`, ...within };
  const empty = () =>
    q || within.from || within.to
      ? notice(
          "No events match",
          "Text matches whole words; end it with * to match the start of one. Press ? for more.",
        )
      : notice("There are no events yet", "Start the console with -r CAPTURE, --eve LOG or --follow LOG.");
  const list = new List({ path: "events", parameters, row: eventRow, empty });
  await list.start();
  const bar = h(
    "div",
    { class: "bar" },
    h("h2", {}, "Events, newest first"),
    exports("Export all matches", parameters),
  );
  return {
    node: h("div", { class: "panel" }, bar, list.node),
    keys: list.keys,
    shown: () => list.reveal(),
    mayRefresh: !list.items.length && !q,
  };
}
