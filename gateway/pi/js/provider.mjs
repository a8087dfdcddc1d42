// Gives pi in a terminal the config's local model. The gateway writes `const settings = {...}` above
// this text.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  if (settings.provider) pi.registerProvider(settings.provider.name, settings.provider);
}
