// Carries the gateway's tools and its tool gate over pi's own stdio, so the agent is handed no
// port and no token. The gateway writes `const settings = {...}` above this text.

import { statSync } from "node:fs";
import { keepUsersAppendedPrompt } from "./append.mjs";
import { frameCommands, keepSession, offerWaiting } from "./commands.mjs";
import { promptForGuest, restoreToolsAfterGuest } from "./guests.mjs";
import { addNotes } from "./notes.mjs";
import { watchSpending } from "./spending.mjs";
import { warnIfUnfitted } from "./window.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/**
 * @param {Pi.ExtensionContext} ctx
 * @param {"gate" | "run"} operation
 * @param {RpcRecord} payload
 * @param {AbortSignal | undefined} signal
 */
async function ask(ctx, operation, payload, signal) {
  // Without the signal, an abort would wait for the open dialog for ever.
  const reply = await ctx.ui.input(`gateway:${operation}`, JSON.stringify(payload), { signal });
  return reply === undefined ? { error: "The gateway did not answer." } : JSON.parse(reply);
}

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  if (settings.provider) pi.registerProvider(settings.provider.name, settings.provider);
  pi.on("session_start", (_event, ctx) => warnIfUnfitted(ctx));

  // pi reads no input until start-up is over, so a dialog opened now could never be answered.
  // Loading a conversation gives the extensions a fresh `ui`.
  pi.on("session_start", (event, ctx) => {
    if (event.reason !== "startup" || ctx.sessionManager.getSessionFile()) return;
    ctx.ui.select = ctx.ui.input = ctx.ui.editor = async () => undefined;
    ctx.ui.confirm = async () => false;
  });

  // Extensions may add to the history as its session ends. If something else has changed the file
  // since the last run, their entry would continue the old branch, and hide the newer one.
  /** @type {import("./spending.mjs").HistorySize} */
  const size = {
    known: undefined,
    now(ctx) {
      const file = ctx.sessionManager.getSessionFile();
      return file ? statSync(file, { throwIfNoEntry: false })?.size : undefined;
    },
  };
  /** @type {(event: unknown, ctx: Pi.ExtensionContext) => void} */
  const noteSize = (_event, ctx) => {
    size.known = size.now(ctx);
  };
  pi.on("session_start", noteSize);
  pi.on("agent_settled", noteSize);
  pi.on("session_shutdown", (event, ctx) => {
    const file = ctx.sessionManager.getSessionFile();
    if (!file || event.reason !== "quit" || size.now(ctx) === size.known) return;
    /** @type {Pi.SessionManager} */ (ctx.sessionManager).setSessionFile(file);
  });

  watchSpending(pi, size);
  if (settings.guest) promptForGuest(pi);
  else keepUsersAppendedPrompt(pi);
  if (settings.usesDefaultTools) restoreToolsAfterGuest(pi);
  frameCommands(pi);
  offerWaiting(pi);
  keepSession(pi);
  addNotes(pi);

  /** @param {(typeof settings.tools)[number]} tool */
  function register({ givesWay: _, ...tool }) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      async execute(_callId, input, signal, _onUpdate, ctx) {
        const answer = await ask(ctx, "run", { name: tool.name, input }, signal);
        if (answer.error) throw new Error(answer.error);
        const terminate = answer.final === true;
        return { content: [{ type: "text", text: answer.text }], details: {}, terminate };
      },
    });
  }
  for (const tool of settings.tools) if (!tool.givesWay) register(tool);
  // pi refuses to start if two extensions load with the same tool, so these wait for the others.
  const waiting = settings.tools.filter(({ givesWay }) => givesWay);
  pi.on("session_start", (_event, ctx) => {
    for (const tool of waiting.splice(0)) {
      const theirs = pi.getAllTools().find(({ name }) => name === tool.name);
      if (!theirs) register(tool);
      else {
        const clash = `The tool ${tool.name} of the gateway is not used`;
        ctx.ui.notify(`${clash}, because ${theirs.sourceInfo.path} has one.`, "warning");
      }
    }
  });

  // pi's tool events are only notices. This holds each call until the gateway has recorded it.
  pi.on("tool_call", async (event, ctx) => {
    const call = { name: event.toolName, input: event.input, cwd: ctx.cwd };
    const answer = await ask(ctx, "gate", call, ctx.signal);
    if (answer.error) return { block: true, reason: answer.error };
  });
}
