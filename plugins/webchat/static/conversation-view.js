// A conversation of another channel, a job or the API. It can be read and stopped, not written to.

import { on } from "./bus.js";
import { stopButton } from "./composer.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { placeOf } from "./rows.js";
import { thread } from "./thread.js";

export function open(key, signal) {
  const messages = thread({ key }, {}, signal);
  const note = h("p");
  const stop = stopButton(messages.conversation, () => {}, signal);

  function describe() {
    const [row] = messages.conversation.rows;
    note.textContent = row ? t("readOnly", { place: placeOf(row) || t("webChats") }) : "";
  }

  on("state", describe, signal);
  return {
    element: h(
      "div",
      { class: "chat" },
      messages.element,
      h("div", { class: "read-only" }, note, stop),
    ),
    title: messages.title,
    actions: messages.actions,
  };
}
