// What a turn has changed in the files: its last line, which opens to the diff, with Undo beside it.

import { call } from "./api.js";
import { diffElement } from "./diff.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { icon } from "./icons.js";
import { language, t } from "./language.js";
import { fillProse } from "./prose.js";
import { sendCommand } from "./unsent.js";

const FROM_CHECKPOINTS = / · \/diff$/m;

/** `writesTo` is the chat in which it can be undone, if any. Only the latest change can be. */
export function changesElement(entry, previous) {
  const { number, message, text, html, writesTo, isLatest } = entry;
  const words = fillProse(h("div"), html).textContent.replace(FROM_CHECKPOINTS, "");
  const body = h("div", { class: "changes-body" });
  const beside = h("div", { class: "changes-action" });
  const wasOpen = previous?.querySelector("details")?.open;
  let loading = null;

  async function load() {
    const query = new URLSearchParams({ message, language });
    try {
      const { patch, complete, undo } = await call("GET", `checkpoints/changes?${query}`);
      const cut = complete ? "" : h("p", { class: "none" }, t("diffCut"));
      body.replaceChildren(diffElement(patch), cut);
      if (!undo) beside.replaceChildren(h("span", { class: "pill warn" }, t("undone")));
      else if (writesTo && isLatest) beside.replaceChildren(undoButton(writesTo, undo));
    } catch (error) {
      loading = null;
      body.replaceChildren(h("p", { class: "none" }, error.message));
    }
  }

  function ontoggle({ target }) {
    if (target.open) loading ??= load();
  }

  if (isLatest && FROM_CHECKPOINTS.test(text)) loading = load();
  const summary = h("summary", { id: `changes-${number}` }, icon("diff"), h("span", {}, words));
  const open = wasOpen ?? Boolean(loading);
  return h("div", { class: "changes" }, h("details", { open, ontoggle }, summary, body), beside);
}

// The command names its turn, so a second press or a second tab cannot take back another.
const undoButton = (chat, command) =>
  guardedButton({}, () => sendCommand(chat, command), icon("undo"), t("undo"));
