// Archiving, starring and commenting, for the inbox and for one alert alike.

import { mark } from "./api.js";
import { button, h, toast } from "./dom.js";
import { counted } from "./format.js";
import { refresh } from "./route.js";

/** @typedef {import("./api.js").Group} Group */

/** @type {{ group: number, archived: number }[][]} What would undo each archiving, latest last. */
const history = [];

/** @param {Group} group */
export const isArchived = (group) => group.archived >= group.received;

/** @param {Group[]} groups They return to the inbox if all are archived already. */
export async function toggleArchived(groups) {
  if (!groups.length) return;
  const archives = !groups.every(isArchived);
  await mark(groups.map((group) => ({ group: group.id, archived: archives ? group.received : 0 })));
  history.push(groups.map((group) => ({ group: group.id, archived: group.archived })));
  for (const group of groups) group.archived = archives ? group.received : 0;
  toast(`${counted(groups.length, "group")} ${archives ? "archived" : "returned to the inbox"}`, button("Undo", undo));
}

export async function undo() {
  const marks = history.pop();
  if (!marks) return;
  await mark(marks);
  toast("Undone");
  refresh();
}

/** @param {Group[]} groups */
export async function toggleStarred(groups) {
  const starred = !groups.every((group) => group.starred);
  await mark(groups.map((group) => ({ group: group.id, starred })));
  for (const group of groups) group.starred = starred;
}

/** @param {Group} group @param {() => unknown} toggle */
export function star(group, toggle) {
  const attributes = { class: "star", "aria-label": "Star", "aria-pressed": String(group.starred), title: "Star (s)" };
  return button(group.starred ? "★" : "☆", toggle, attributes);
}

/** @param {Group[]} groups @param {() => unknown} saved Asks for a comment, and adds it to each group. */
export function comment(groups, saved) {
  if (!groups.length) return;
  const save = button(
    "Save",
    async () => {
      if (!text.reportValidity()) return;
      await mark(groups.map((group) => ({ group: group.id, comment: text.value })));
      for (const group of groups) group.comments += 1;
      dialog.close();
      saved();
    },
    { class: "primary" },
  );
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    save.click();
  };
  const text = h("textarea", { "aria-label": "Comment", rows: 4, maxlength: 10_000, required: true, keydown });
  const hint = h("span", { class: "quiet" }, "Shift+Enter starts a new line");
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "comment", close: () => dialog.remove() },
    h("h2", {}, groups.length > 1 ? `Comment on ${groups.length} groups` : "Comment"),
    text,
    h(
      "div",
      { class: "actions" },
      save,
      button("Cancel", () => dialog.close()),
      hint,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
