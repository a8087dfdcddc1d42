// What a turn has changed in the files: its last line, which opens to the diff, with Undo beside it.

import { call } from "./api.js";
import { diffElement } from "./diff.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { icon } from "./icons.js";
import { language, t } from "./language.js";
import { fillProse } from "./prose.js";
import { sendCommand } from "./unsent.js";

const SHORT_LINES = 20;
const FROM_CHECKPOINTS = / · \/diff$/m;

/** `writesTo` is the chat in which it can be undone, if any. Only the latest change can be. */
export function changesElement(entry, previous) {
  const { number, message, text, html, writesTo, isLatest } = entry;
  const words = fillProse(h("div"), html).textContent.replace(FROM_CHECKPOINTS, "");
  const body = h("div", { class: "changes-body" });
  const beside = h("div", { class: "changes-action" });
  const wasOpen = previous?.querySelector("details")?.open;
  let isLoaded = false;

  async function load() {
    if (isLoaded) return;
    isLoaded = true;
    const query = new URLSearchParams({ message, language });
    try {
      const { patch, complete, undo } = await call("GET", `checkpoints/changes?${query}`);
      const cut = complete ? "" : h("p", { class: "none" }, t("diffCut"));
      body.replaceChildren(diffElement(patch), cut);
      // A long diff would push the agent's answer off the screen.
      if (wasOpen === undefined && patch.split("\n", SHORT_LINES + 1).length <= SHORT_LINES)
        details.open = true;
      if (!undo) beside.replaceChildren(h("span", { class: "pill warn" }, t("undone")));
      else if (writesTo && isLatest) beside.replaceChildren(undoButton(undo));
    } catch (error) {
      isLoaded = false;
      body.replaceChildren(h("p", { class: "none" }, error.message));
    }
  }

  // The command names its turn, so a second press or a second tab cannot take back another.
  function undoButton(command) {
    const undo = () => {
      summary.focus({ preventScroll: true }); // The button is about to go.
      sendCommand(writesTo, command);
    };
    return guardedButton({}, undo, icon("undo"), t("undo"));
  }

  const ontoggle = () => details.open && load();
  if (isLatest && FROM_CHECKPOINTS.test(text)) load();
  const summary = h("summary", { id: `changes-${number}` }, icon("diff"), h("span", {}, words));
  const details = h("details", { open: wasOpen, ontoggle }, summary, body);
  return h("div", { class: "changes" }, details, beside);
}
