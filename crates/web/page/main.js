// Shows the screen that the address names, passes keys to it, and keeps the status line fresh.

import { Refusal, get } from "./api.js";
import { h, notice, part, toast } from "./dom.js";
import { count, counted } from "./format.js";
import { current, go, link, refresh } from "./route.js";
import { event } from "./screens/event.js";
import { health } from "./screens/health.js";
import { inbox } from "./screens/inbox.js";
import { overview } from "./screens/overview.js";
import { search } from "./screens/search.js";
import { trouble } from "./screens/trouble.js";
import { toolbar } from "./toolbar.js";
import { undo } from "./triage.js";

const POLL_MILLISECONDS = 2000;

const TABS = [
  { name: "inbox", title: "Inbox", draw: inbox, hint: "Filter alerts: 10.0.0.0/8  severity:1  trojan" },
  { name: "overview", title: "Overview", draw: overview },
  { name: "search", title: "Search", draw: search, hint: "Search all events: host:10.0.0.5  port:443  bad.example" },
  { name: "health", title: "Health", draw: health },
];

const help = /** @type {HTMLDialogElement} */ (part("help"));

/** @type {import("./dom.js").Screen | undefined} Undefined while one loads. */
let screen;
/** Tells the latest request for a screen from those that it has overtaken. */
let requests = 0;
/** @type {import("./api.js").Status["totals"] | undefined} What the store held when the screen was drawn. */
let drawnFrom;
/** Keys act in order, each after the one before has finished. */
let typed = Promise.resolve();

/** @type {import("./dom.js").Keys} */
const KEYS = {
  ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => go(link(tab.name))])),
  "/": () => document.getElementById("search")?.focus(),
  "?": () => help.showModal(),
  r: refresh,
  z: undo,
};

function navigate() {
  const route = current();
  const tab = TABS.find((tab) => tab.name === route.screen);
  const anchors = TABS.map((it) => h("a", { href: link(it.name), "aria-current": it === tab && "page" }, it.title));
  part("screens").replaceChildren(...anchors);
  part("toolbar").replaceChildren(...(tab ? [toolbar(route, tab.hint)] : []));
  document.title = `${tab?.title ?? "Event"} · lapwing`;
  part("screen").ariaBusy = "true";
  draw();
}

async function draw() {
  const [route, request] = [current(), ++requests];
  const nowhere = async () => ({
    node: notice("There is no such screen", h("a", { href: link("inbox") }, "Go to the inbox")),
  });
  const build = route.screen === "event" ? event : (TABS.find((tab) => tab.name === route.screen)?.draw ?? nowhere);
  screen = undefined;
  const status = await showStatus();
  /** @type {import("./dom.js").Screen} */
  const built = await build(route).catch(trouble);
  if (request !== requests) return;
  [screen, drawnFrom] = [built, status?.totals];
  part("news").hidden = true;
  part("screen").replaceChildren(built.node);
  if (part("screen").ariaBusy) (built.shown ?? (() => window.scrollTo(0, 0)))();
  part("screen").ariaBusy = null;
}

/** @returns {Promise<import("./api.js").Status | undefined>} */
async function showStatus() {
  try {
    /** @type {import("./api.js").Status} */
    const status = await get("status");
    const { intake, totals } = status;
    const state = intake.importing ? "Importing" : intake.following ? "Following" : "";
    const unreadable = totals.unreadable > 0 && counted(totals.unreadable, "unreadable line");
    const expired = totals.expired > 0 && `${count(totals.expired)} deleted by retention`;
    const parts = [state, counted(totals.events, "event"), counted(totals.alerts, "alert"), unreadable, expired];
    part("status").textContent = parts.filter(Boolean).join(" · ");
    showFaults(intake.faults);
    return status;
  } catch (error) {
    showFaults(error instanceof Refusal && error.status !== 401 ? [error.message] : []);
  }
}

/** @param {string[]} faults */
function showFaults(faults) {
  if (part("faults").textContent !== faults.join(""))
    part("faults").replaceChildren(...faults.map((it) => h("p", {}, it)));
  part("faults").hidden = !faults.length;
}

/** A list that is being worked through must not shift, so it only offers to refresh. */
async function poll() {
  const totals = document.hidden ? undefined : (await showStatus())?.totals;
  if (totals && screen) {
    const arrived = totals.events + totals.expired - (drawnFrom ? drawnFrom.events + drawnFrom.expired : -1);
    if ((arrived && screen.mayRefresh) || Date.now() > (screen.staleAt ?? Infinity)) await draw();
    else if (arrived > 0 && current().screen !== "event") {
      part("news").textContent = `${counted(arrived, "new event")}: refresh`;
      part("news").hidden = false;
    }
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

/** @param {KeyboardEvent} press */
function onKey(press) {
  const target = /** @type {HTMLElement} */ (press.target);
  if (press.ctrlKey || press.metaKey || press.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), select, textarea"))
    return void (press.key === "Escape" && target.blur());
  if (press.key === "Enter" && target.matches("a, button, summary")) return;
  const act = screen?.keys?.[press.key] ?? KEYS[press.key];
  if (!act) return;
  press.preventDefault();
  typed = typed.then(async () => void (await act())).catch(report);
}

/** @param {unknown} error */
function report(error) {
  toast(error instanceof Error ? error.message : String(error));
}

window.addEventListener("hashchange", navigate);
window.addEventListener("keydown", onKey);
window.addEventListener("unhandledrejection", (rejection) => report(rejection.reason));
part("show-help").addEventListener("click", () => help.showModal());
part("news").addEventListener("click", refresh);
navigate();
setTimeout(poll, POLL_MILLISECONDS);
