// Builds the page. Strings only ever become text nodes, so traffic cannot become markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {Record<string, (() => unknown) | undefined>} Keys What each key does. */
/** @typedef {{ node: Node, keys?: Keys, shown?: () => void, mayRefresh?: boolean, staleAt?: number }} Screen */

const TOAST_MILLISECONDS = 8000;

/** Characters that cannot be seen, or that reorder the text around them. */
const HIDDEN = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
function visible(text) {
  return text.replace(HIDDEN, (hidden) => `\\u${hidden.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : visible(String(child)));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id An element of index.html. */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Child} title
 * @param {(Child | Child[])[]} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} advice
 */
export function notice(title, ...advice) {
  return h("div", { class: "notice" }, h("h2", {}, title), h("div", { class: "quiet" }, ...advice));
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h("dl", {}, ...given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {[string, string, string?][]} figures Each with its name, and perhaps a class. */
export function tiles(figures) {
  const all = figures.map(([name, figure, kind]) => h("div", { class: kind }, h("strong", {}, figure), name));
  return h("div", { class: "tiles" }, all);
}

let toastTimer = 0;

/** @param {Child[]} children */
export function toast(...children) {
  const box = part("toast");
  box.replaceChildren(h("span", {}, children));
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => (box.hidden = true), TOAST_MILLISECONDS);
}

/**
 * A button that waits for its work. A failure is left for main.js to report.
 * @param {Child} label
 * @param {() => unknown} work
 * @param {Attributes} [attributes]
 */
export function button(label, work, attributes = {}) {
  const click = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await work();
    } finally {
      element.ariaBusy = null;
    }
  };
  const element = h("button", { type: "button", click, ...attributes }, label);
  return element;
}

/** @param {string} text */
export async function copy(text) {
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!window.isSecureContext) return void window.prompt("Copy this:", text);
  await navigator.clipboard.writeText(text);
  toast("Copied");
}
