// What the gateway needs around the user's templates, skills and extension commands.
// `session.py` is the other end.

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

const LOOK_MS = 10;
// No event tells that another extension has swallowed a message, or that pi has refused it.
const START_MS = 5000;

/**
 * pi sees a command only at the very start of a prompt. So the gateway sends its header ahead, and
 * this puts it around the message that the command becomes.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function frameCommands(pi) {
  /** @type {{ text: string, before: string, after: string } | undefined} */
  let frame;
  pi.registerCommand("gateway-frame", {
    async handler(json) {
      frame = json ? JSON.parse(json) : undefined;
    },
  });
  pi.on("input", ({ source, text }) => {
    if (source === "rpc" && text !== frame?.text) frame = undefined;
  });
  pi.on("message_end", ({ message }) => {
    if (!frame || message.role !== "user") return;
    const { before, after } = frame;
    frame = undefined;
    const { content } = message;
    const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const words = blocks.flatMap((each) => ("text" in each ? [each.text] : [])).join("\n");
    const text = [before, words, after].filter(Boolean).join("\n");
    const images = typeof content === "string" ? [] : content.filter((b) => b.type === "image");
    return { message: { ...message, content: [{ type: "text", text }, ...images] } };
  });
}

/**
 * pi answers an extension's command when its handler returns, which may be before a run that it has
 * asked for has even begun. This adds a command that returns once all such work is over.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function offerWaiting(pi) {
  let startsBy = 0;
  pi.on("input", ({ source }, ctx) => {
    if (source === "extension" && ctx.isIdle()) startsBy = performance.now() + START_MS;
  });
  pi.on("before_agent_start", () => {
    startsBy = 0;
  });
  pi.registerCommand("gateway-wait", {
    async handler(_argument, ctx) {
      do {
        await ctx.waitForIdle();
        await sleep(LOOK_MS);
      } while (!ctx.isIdle() || performance.now() < startsBy);
    },
  });
}

/**
 * Keep extensions from moving pi to another session file, which the gateway would not know of.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function keepSession(pi) {
  /** @type {(ctx: Pi.ExtensionContext, target?: string) => { cancel: true } | undefined} */
  function refuseUnlessSame(ctx, target) {
    const file = ctx.sessionManager.getSessionFile();
    if (ctx.mode !== "rpc" || !file || (target && resolve(target) === resolve(file))) return;
    ctx.ui.notify("gateway:kept");
    return { cancel: true };
  }
  pi.on("session_before_switch", (event, ctx) => refuseUnlessSame(ctx, event.targetSessionFile));
  pi.on("session_before_fork", (_event, ctx) => refuseUnlessSame(ctx));
}
