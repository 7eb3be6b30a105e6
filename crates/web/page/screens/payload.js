// The bytes that an event quotes, as text and in hex.

import { card, h } from "../dom.js";
import { counted } from "../format.js";

const BYTES_PER_LINE = 16;
/** The most bytes shown of one payload. The record has them all. */
const MAX_SHOWN = 65_536;

/** @param {unknown} base64 @returns {string | undefined} One character for each byte. */
function decoded(base64) {
  try {
    return typeof base64 === "string" ? atob(base64) : undefined;
  } catch {
    return undefined;
  }
}

/** @param {string} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    const line = bytes.slice(at, at + BYTES_PER_LINE);
    const hex = [...line].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
    lines.push(
      `${at.toString(16).padStart(4, "0")}  ${hex.padEnd(BYTES_PER_LINE * 3)} ${line.replace(/[^ -~]/g, ".")}`,
    );
  }
  return lines.join("\n");
}

/** @param {import("../api.js").Eve} record @returns {HTMLElement[]} */
export function payloads(record) {
  const { http } = record;
  const quoted = [
    ["Payload", record.payload, record.payload_printable],
    ["HTTP request body", http?.http_request_body, http?.http_request_body_printable],
    ["HTTP response body", http?.http_response_body, http?.http_response_body_printable],
    ["Packet", record.packet],
  ];
  return quoted.flatMap(([name, base64, printable]) => {
    const exact = decoded(base64);
    const all = exact ?? String(printable ?? "");
    const shown = all.slice(0, MAX_SHOWN);
    const size = ` ${counted(all.length, "byte")}${shown === all ? "" : `, cut to ${counted(MAX_SHOWN, "byte")}`}`;
    const text = h(
      "pre",
      { "aria-label": `${name} as text` },
      shown.replaceAll("\r\n", "\n").replace(/[^ -~\n\t]/g, "."),
    );
    const hex = exact && h("pre", { class: "hex", "aria-label": `${name} in hex` }, hexDump(shown));
    const both = h("div", { class: "payload" }, name !== "Packet" && text, hex);
    return all ? [card(h("span", {}, name, h("span", { class: "quiet" }, size)), both)] : [];
  });
}
