// All that a plugin's view may import from the page. docs/plugins.md describes each name.
// Plugins depend on these, so a name can be added, but never changed or taken away.

import { call as callGateway } from "./api.js";
import { emit, on } from "./bus.js";
import { repeat, throttled } from "./throttle.js";
import { fetchViews } from "./views.js";

export { linkTo } from "./address.js";
export { request } from "./api.js";
export { fitToText, isSendKey } from "./composer.js";
export { events } from "./connection.js";
export { confirmed } from "./dialogs.js";
export { h, jumpTo, loadStyles, sync } from "./dom.js";
export { save as saveFile } from "./files.js";
export { showForm } from "./form-dialog.js";
export { guardedButton } from "./guard.js";
export { icon, iconButton } from "./icons.js";
export { language, timeOf, translator } from "./language.js";
export { announce, showError } from "./notices.js";
export { fillProse } from "./prose.js";
export { loadLocal, saveLocal } from "./storage.js";

/** Make a request under /api/ with a JSON body, and return the parsed answer. */
export async function call(method, path, fields) {
  try {
    return await callGateway(method, path, fields);
  } catch (error) {
    if (error.status === 404) fetchViews(); // The view's plugin may have been turned off.
    throw error;
  }
}

/**
 * Run `load` now, every `everyMs`, after a lost connection, and when a chat's turn starts or ends.
 * Runs are `gapMs` apart, and wait while the page is hidden. Return a function that asks for one.
 */
export function refresher(load, signal, { everyMs, gapMs = 0 } = {}) {
  const refresh = throttled(load, gapMs, signal);
  for (const type of ["hello", "busy"]) on(type, refresh, signal);
  if (everyMs) repeat(refresh, everyMs, signal);
  else refresh();
  return refresh;
}

/** Have the page ask the view for its title again. */
export const titleChanged = () => emit("state");
