// A list of events that is fetched a page at a time and can be walked by keyboard.

import { get } from "./api.js";
import { button, h } from "./dom.js";
import { time } from "./format.js";
import { go, link } from "./route.js";

/** @typedef {import("./api.js").Event} Event */

/** The row that the cursor was last on, so that it is still there on coming back from an event. */
let remembered = { hash: "", key: "", index: 0, rows: 0 };

/** @param {Event} event */
const keyOf = (event) => (event.group ? `group ${event.group.id}` : event.id);

/** @template {Event} Item */
export class List {
  /** @type {Item[]} */
  items = [];
  /** @type {string | null | undefined} Undefined before the first page. */
  #next;
  #cursor = 0;
  #hash = location.hash;
  #rows = h("ul", { class: "rows" });
  #footer = h("div", { class: "footer" });
  #source;
  node = h("div", { class: "list" }, this.#rows, this.#footer);

  /** @type {import("./dom.js").Keys} */
  keys = {
    j: () => this.#move(1),
    k: () => this.#move(-1),
    Enter: () => this.current && go(link(`event/${this.current.id}`)),
  };

  /**
   * @param {object} source
   * @param {string} source.path
   * @param {import("./api.js").Parameters} source.parameters
   * @param {(item: Item) => HTMLElement} source.row
   * @param {() => Node} source.empty
   */
  constructor(source) {
    this.#source = source;
  }

  /** @returns {Item | undefined} */
  get current() {
    return this.items[this.#cursor];
  }

  async start() {
    const before = remembered.hash === this.#hash ? remembered : { key: "", index: 0, rows: 0 };
    do await this.#fetch();
    while (this.#next && this.items.length && this.items.length < before.rows);
    const found = this.items.findIndex((item) => keyOf(item) === before.key);
    this.#cursor = found < 0 ? before.index : found;
    this.draw();
  }

  async #fetch() {
    /** @type {{ events: Item[], next: string | null }} */
    const page = await get(this.#source.path, { ...this.#source.parameters, before: this.#next ?? undefined });
    const known = new Set(this.items.map(keyOf));
    this.items.push(...page.events.filter((item) => !known.has(keyOf(item))));
    this.#next = page.next;
  }

  async #more() {
    if (this.#next) await this.#fetch();
    this.draw();
  }

  /** @param {(item: Item) => boolean} belongs Takes out the other items, and draws the list afresh. */
  async keep(belongs) {
    this.#cursor = this.items.slice(0, this.#cursor).filter(belongs).length;
    this.items = this.items.filter(belongs);
    if (this.items.length) this.draw();
    else await this.#more();
  }

  draw() {
    this.#rows.replaceChildren(...this.items.map((item, index) => this.#row(item, index)));
    // An id is the time in microseconds, times 1,024.
    const reached =
      this.#next && h("span", { class: "quiet" }, `Searched back to ${time(Number(this.#next) / 1_024_000)}`);
    if (reached)
      this.#footer.replaceChildren(
        reached,
        button("Show older", () => this.#more()),
      );
    else this.#footer.replaceChildren(...(this.items.length ? [] : [this.#source.empty()]));
    this.#point(this.#cursor);
  }

  /** @param {Item} item @param {number} index */
  #row(item, index) {
    const row = this.#source.row(item);
    row.addEventListener("pointerdown", () => this.#point(index));
    row.addEventListener("focusin", () => this.#point(index));
    return row;
  }

  /** @param {number} index */
  #point(index) {
    this.#rows.children[this.#cursor]?.removeAttribute("aria-current");
    this.#cursor = Math.max(0, Math.min(index, this.items.length - 1));
    this.#rows.children[this.#cursor]?.setAttribute("aria-current", "true");
    const key = this.current ? keyOf(this.current) : "";
    remembered = { hash: this.#hash, key, index: this.#cursor, rows: this.#cursor + 1 };
  }

  /** @param {number} step */
  async #move(step) {
    if (this.#cursor + step >= this.items.length) await this.#more();
    this.#point(this.#cursor + step);
    this.#rows.children[this.#cursor]?.querySelector(/** @type {"a"} */ ("a.title"))?.focus({ preventScroll: true });
    this.reveal();
  }

  reveal() {
    if (this.#cursor) this.#rows.children[this.#cursor]?.scrollIntoView({ block: "nearest" });
    else window.scrollTo(0, 0);
  }
}
