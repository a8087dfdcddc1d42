// pi skips the user's APPEND_SYSTEM.md when it is given a prompt to append. This puts it back.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/**
 * Return the text of the file that pi would choose: a trusted project's, or else the user's.
 *
 * @param {Pi.ExtensionContext} ctx
 */
function usersText(ctx) {
  const settings = process.env.PI_CODING_AGENT_DIR || "~/.pi/agent";
  const folders = [settings.replace(/^~(?=\/|$)/, homedir)];
  if (ctx.isProjectTrusted()) folders.unshift(join(ctx.cwd, ".pi"));
  for (const folder of folders) {
    const file = join(folder, "APPEND_SYSTEM.md");
    try {
      return readFileSync(file, "utf8").trim();
    } catch (error) {
      const { code } = /** @type {NodeJS.ErrnoException} */ (error);
      if (code === "ENOENT" || code === "ENOTDIR") continue;
      ctx.ui.notify(`${file} cannot be read (${code}), so it is left out`, "warning");
      break;
    }
  }
  return "";
}

/**
 * Put the user's text ahead of the gateway's. It is read once for each session, as pi reads it.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function keepUsersAppendedPrompt(pi) {
  let text = "";
  pi.on("session_start", (_event, ctx) => {
    text = usersText(ctx);
  });
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    // The config may hold a copy of it, in agent.appendSystemPrompt.
    if (!text || options.appendSystemPrompt.startsWith(`${text}\n`)) return;
    options.appendSystemPrompt = `${text}\n\n${options.appendSystemPrompt}`;
  });
}
