// Puts the gateway's notes into each request to the model, but never into the history. A note that
// is withdrawn is therefore gone from every session, and no summary can keep or lose one.

import { tokensIn } from "./tokens.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {{ title: string, lines: [text: string, time: number][] }} Notes */
/** @typedef {Pi.ContextEvent["messages"][number]} Message */

// These lie on the session's manager, which outlasts a reload of the extensions.
const NOTES = Symbol.for("pi-gateway.notes");
const ROOM = Symbol.for("pi-gateway.room-for-notes");
const HEADER = /^\[\S+ (group|direct) chat \|.*\n/;
const LEFT_OUT = "> (Older notes are left out, because your context window is small.)";
const WARNING = "The model's context window is too small for all notes, so it gets the latest.";

/** @type {(sessionManager: any, room: () => number) => void} `room` gives a number of tokens. */
export function limitNotes(sessionManager, room) {
  sessionManager[ROOM] = room;
}

/** @type {(sessionManager: any) => Notes} Return the latest notes that there is room for. */
export function notesOf(sessionManager) {
  /** @type {Notes} */
  const { title, lines } = sessionManager[NOTES] ?? { title: "", lines: [] };
  let room = (lines.length > 0 ? sessionManager[ROOM]?.() : undefined) ?? Infinity;
  if (room === Infinity) return { title, lines };
  const fitting = lines.toSorted((one, other) => one[1] - other[1]).reverse();
  const kept = fitting.filter(([text]) => {
    room -= tokensIn(text);
    return room >= 0;
  });
  return { title, lines: kept.length < lines.length ? [[LEFT_OUT, 0], ...kept.reverse()] : lines };
}

/** @param {Pi.ExtensionAPI} pi */
export function addNotes(pi) {
  pi.registerCommand("gateway-notes", {
    async handler(json, ctx) {
      Object.assign(ctx.sessionManager, { [NOTES]: JSON.parse(json) });
      if (notesOf(ctx.sessionManager).lines[0]?.[0] === LEFT_OUT) ctx.ui.notify(WARNING, "warning");
    },
  });
  // The messages are a copy. Returning others would make pi fold the prompts, and lose its cache.
  pi.on("context", ({ messages }, ctx) => {
    const { title, lines } = notesOf(ctx.sessionManager);
    if (lines.length === 0) return;
    const summarisedAt = messages.find(({ role }) => role === "compactionSummary")?.timestamp ?? 0;
    const carriers = messages.filter((each) => HEADER.test(textOf(each)?.get() ?? ""));
    const latest = carriers.at(-1) ?? messages.findLast(textOf);
    // A note stays with one message from turn to turn, so the provider's cache stays good.
    const placed = Map.groupBy(lines, ([, time]) => {
      return carriers.find(({ timestamp }) => timestamp > Math.max(time, summarisedAt)) ?? latest;
    });
    for (const [message, own] of placed) {
      const text = message && textOf(message);
      const section = [title, ...own.map(([line]) => line), "\n"].join("\n");
      const header = HEADER.exec(text?.get() ?? "")?.[0] ?? "";
      text?.set(header + section + text.get().slice(header.length));
    }
  });
}

/**
 * Give access to the first text of a message that the model reads as the user's.
 *
 * @param {Message} message
 * @returns {{ get: () => string, set: (text: string) => void } | undefined}
 */
function textOf(message) {
  /** @type {(holder: any, key: string) => ReturnType<typeof textOf>} */
  const field = (holder, key) =>
    holder && { get: () => holder[key], set: (text) => Object.assign(holder, { [key]: text }) };
  if (message.role === "compactionSummary") return field(message, "summary");
  if (message.role !== "user" && message.role !== "custom") return;
  if (typeof message.content === "string") return field(message, "content");
  return field(
    message.content.find(({ type }) => type === "text"),
    "text",
  );
}
