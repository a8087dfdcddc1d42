// Gives pi in a terminal what it needs to go on with a chat's session. The gateway writes
// `const settings = {...}` above this text.

import { restoreToolsAfterGuest } from "./guests.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  if (settings.provider) pi.registerProvider(settings.provider.name, settings.provider);
  if (settings.usesDefaultTools) restoreToolsAfterGuest(pi);
}
