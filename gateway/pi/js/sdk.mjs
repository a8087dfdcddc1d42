// Hands pi's SDK to host.mjs. pi has to compile every file that imports it, and caches the result
// by the file's path, so this one stays where it is installed while the rest are copied.

import * as sdk from "@earendil-works/pi-coding-agent";

/** @param {sdk.ExtensionAPI} pi */
export default (pi) => pi.events.emit("gateway:sdk", sdk);
