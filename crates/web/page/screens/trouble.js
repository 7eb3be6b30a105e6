// What is shown when a screen cannot be.

import { Refusal, token } from "../api.js";
import { button, h, notice } from "../dom.js";
import { refresh } from "../route.js";

/** @type {Record<number, string | undefined>} */
const TITLES = { 400: "That cannot be searched for", 404: "Not found" };

/** @param {Error} error @returns {import("../dom.js").Screen} */
export function trouble(error) {
  const status = error instanceof Refusal ? error.status : 500;
  if (status === 401) return signIn();
  const title = TITLES[status];
  const message = h("p", { role: "alert" }, error.message);
  return {
    node: notice(title ?? "Something went wrong", message, !title && button("Try again", refresh)),
    mayRefresh: !status,
  };
}

/** @returns {import("../dom.js").Screen} */
function signIn() {
  const field = h("input", { type: "password", "aria-label": "Token", required: true, pattern: " *[!-~]+ *" });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    token.set(field.value.trim());
    refresh();
  };
  const advice = token.get()
    ? h("p", { role: "alert" }, "That token was refused.")
    : h("p", {}, "It is in the file given to --token-file.");
  const form = h("form", { class: "actions", submit }, field, h("button", { class: "primary" }, "Sign in"));
  return { node: notice("This console needs its token", advice, form), shown: () => field.focus() };
}
