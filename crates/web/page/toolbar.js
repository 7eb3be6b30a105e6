// The search box and the span of time.

import { download } from "./api.js";
import { button, copy, h } from "./dom.js";
import { RECENT, changed, current, go, span } from "./route.js";

/** @param {string | undefined} time @returns {string} As a datetime-local field holds it. */
function field(time) {
  return time && !Number.isNaN(Date.parse(time)) ? new Date(time).toISOString().slice(0, 19) : "";
}

/**
 * @param {import("./route.js").Route} route
 * @param {string} [hint] What the search box suggests. Without it there is no box.
 */
export function toolbar({ parameters }, hint) {
  const search = h("input", {
    id: "search",
    type: "search",
    "aria-label": "Search",
    placeholder: hint,
    spellcheck: "false",
  });
  search.value = parameters.q ?? "";
  const [from, to] = ["from", "to"].map((name) =>
    h("input", { type: "datetime-local", step: 1, "aria-label": `${name} (UTC)`, value: field(parameters[name]) }),
  );
  const between = h("span", { class: "between" }, from, "to", to, "UTC");
  const choices = [["", "All time"], ...[...RECENT].map(([key, { name }]) => [key, name]), ["between", "Between…"]];
  const choice = h("select", { "aria-label": "Time" }, ...choices.map(([value, name]) => h("option", { value }, name)));
  choice.value = RECENT.has(parameters.last ?? "") ? String(parameters.last) : from.value || to.value ? "between" : "";
  between.hidden = choice.value !== "between";

  const apply = () => {
    const [start, end] = [from, to].map(({ value }) =>
      value && !between.hidden ? `${field(`${value}Z`)}Z` : undefined,
    );
    go(changed({ q: search.value.trim(), last: between.hidden ? choice.value : undefined, from: start, to: end }));
  };
  choice.addEventListener("change", () => {
    between.hidden = choice.value !== "between";
    if (between.hidden) apply();
  });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    apply();
  };
  const applyButton = h("button", { class: "primary" }, hint ? "Search" : "Show");
  if (!hint) between.append(applyButton);
  return h("form", { submit }, hint && search, choice, between, hint && applyButton, button("Copy link", copyLink));
}

/** "The last hour" is fixed first, so that the link shows the same hour to whoever opens it. */
function copyLink() {
  const route = current();
  const fixed = route.parameters.last ? { ...span(route), to: new Date().toISOString(), last: undefined } : {};
  return copy(new URL(changed(fixed), location.href).href);
}

/** @param {string} label @param {import("./api.js").Parameters} parameters */
export function exports(label, parameters) {
  const formats = ["csv", "json"].map((format) =>
    button(format.toUpperCase(), () => download(`export.${format}`, parameters)),
  );
  return h("span", { class: "actions last" }, h("span", { class: "quiet" }, label), formats);
}
