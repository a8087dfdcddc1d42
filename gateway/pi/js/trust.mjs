// Tells the log and `doctor` of a workspace whose own resources pi leaves out without a word.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

// Node keeps one copy of this file, so the sessions of one host do not repeat the warning.
let hasWarned = false;

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  pi.on("session_start", (_event, ctx) => {
    if (ctx.isProjectTrusted() || (hasWarned && ctx.sessionManager.getSessionFile())) return;
    hasWarned = true;
    ctx.ui.notify(
      "the workspace is not trusted, so pi skips the settings, skills, extensions and MCP " +
        `servers in ${ctx.cwd}/.pi, and any .agents/skills in or above that workspace`,
      "warning",
    );
  });
}
