// Puts the gateway's notes into each request to the model, but never into the history. A note that
// is withdrawn is therefore gone from every session, and no summary can keep or lose one.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {{ title: string, lines: [text: string, time: number][] }} Notes */
/** @typedef {Pi.ContextEvent["messages"][number]} Message */

// The notes lie on the session's manager, which outlasts a reload of the extensions.
const KEY = Symbol.for("pi-gateway.notes");
const HEADER = /^\[\S+ (group|direct) chat \|.*\n/;

/** @type {(sessionManager: any) => Notes} */
export function notesOf(sessionManager) {
  return sessionManager[KEY] ?? { title: "", lines: [] };
}

/** @param {Pi.ExtensionAPI} pi */
export function addNotes(pi) {
  pi.registerCommand("gateway-notes", {
    async handler(json, ctx) {
      Object.assign(ctx.sessionManager, { [KEY]: JSON.parse(json) });
    },
  });
  // The messages are a copy. Returning others would make pi fold the prompts, and lose its cache.
  pi.on("context", ({ messages }, ctx) => {
    const { title, lines } = notesOf(ctx.sessionManager);
    if (lines.length === 0) return;
    const summarisedAt = messages.find(({ role }) => role === "compactionSummary")?.timestamp ?? 0;
    const carriers = messages.filter((each) => HEADER.test(textOf(each)?.text ?? ""));
    const latest = carriers.at(-1) ?? messages.findLast(textOf);
    // A note stays with one message from turn to turn, so the provider's cache stays good.
    const placed = Map.groupBy(lines, ([, time]) => {
      return carriers.find(({ timestamp }) => timestamp > Math.max(time, summarisedAt)) ?? latest;
    });
    for (const [message, own] of placed) {
      const section = `${[title, ...own.map(([text]) => text)].join("\n")}\n\n`;
      const block = message && textOf(message);
      if (block) {
        const at = HEADER.exec(block.text)?.[0].length ?? 0;
        block.text = block.text.slice(0, at) + section + block.text.slice(at);
      } else {
        const summary = messages.find((each) => each.role === "compactionSummary");
        if (summary) summary.summary += `\n\n${section}`;
      }
    }
  });
}

/**
 * Return the first text of a person's message.
 *
 * @param {Message} message
 */
function textOf(message) {
  if (message.role !== "user" || typeof message.content === "string") return;
  return message.content.find((block) => block.type === "text");
}
