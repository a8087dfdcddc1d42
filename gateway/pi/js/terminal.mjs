// Gives pi in a terminal what it needs to go on with a chat's session. The gateway writes
// `const settings = {...}` above this text.

import { writeFileSync } from "node:fs";
import { restoreToolsAfterGuest } from "./guests.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  if (settings.provider) pi.registerProvider(settings.provider.name, settings.provider);
  if (settings.usesDefaultTools) restoreToolsAfterGuest(pi);

  // The chat takes in only the session that pi was started on.
  const lent = process.argv[process.argv.indexOf("--session") + 1];
  pi.on("session_start", (_event, ctx) => {
    if (ctx.sessionManager.getSessionFile() === lent) return;
    writeFileSync(`${lent}.left`, "");
    ctx.ui.notify("This is not the chat's session. The chat can take it up with /sessions.");
  });
}
