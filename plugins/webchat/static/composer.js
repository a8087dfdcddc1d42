// Where a message is written.

import { call, chatPath } from "./api.js";
import { attachments } from "./attachments.js";
import { on } from "./bus.js";
import { h } from "./dom.js";
import { hints } from "./hints.js";
import { iconButton } from "./icons.js";
import { t } from "./language.js";
import { loadLocal, saveLocal } from "./storage.js";
import { announce, showError } from "./notices.js";
import { recordButton } from "./recorder.js";
import { state } from "./state.js";
import { send } from "./unsent.js";

// Safari ends the composition before the Enter that confirms it, and marks that only with 229.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

export function isSendKey(event) {
  // A phone's keyboard has no Shift+Enter, so there Enter stays a line break.
  const sends = event.ctrlKey || event.metaKey || !matchMedia("(pointer: coarse)").matches;
  return event.key === "Enter" && !event.shiftKey && sends && !isComposing(event);
}

export function fitToText(field) {
  field.style.height = "auto";
  if (field.scrollHeight) field.style.height = `${field.scrollHeight}px`;
}

export function composer(chat, onSent, signal) {
  const field = h(
    "textarea",
    { rows: 1, dir: "auto", placeholder: t("placeholder"), "aria-label": t("message") },
    loadLocal(`draft:${chat}`),
  );
  const files = attachments(chat, changed, signal);
  const commands = hints(field, changed);
  const sendButton = iconButton("up", t("send"), submit, { class: "icon-button send" });
  const stopButton = iconButton("stop", t("stop"), stop, {
    class: "icon-button stop",
    hidden: true,
  });
  const isEmpty = () => !field.value.trim() && !files.count();

  function changed() {
    saveLocal(`draft:${chat}`, field.value);
    sendButton.disabled = isEmpty();
    commands.update();
    fitToText(field);
  }

  function submit() {
    if (isEmpty()) return;
    send(chat, field.value.trimEnd().toWellFormed?.() ?? field.value.trimEnd(), files.take());
    field.value = "";
    field.focus();
    changed();
    onSent();
  }

  function stop() {
    call("POST", chatPath(chat, "/stop")).catch(showError);
  }

  function followTurn() {
    const busy = state.busy.includes(chat);
    if (busy && stopButton.hidden) announce(t("working"));
    if (!busy && document.activeElement === stopButton) field.focus();
    stopButton.hidden = !busy;
  }

  function onKey(event) {
    if (isComposing(event)) return;
    if (commands.takes(event)) {
      event.preventDefault();
    } else if (isSendKey(event)) {
      event.preventDefault();
      submit();
    }
  }

  function onPaste(event) {
    // A spreadsheet puts a picture of its cells beside their text, and the text is what is meant.
    const { files: pasted, types } = event.clipboardData;
    if (!pasted.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    files.add(pasted);
  }

  field.addEventListener("input", changed);
  field.addEventListener("keydown", onKey);
  field.addEventListener("paste", onPaste);
  on("state", followTurn, signal);
  on("hello", commands.update, signal);
  queueMicrotask(changed); // By then it is in the page, and has a height.

  const record = recordButton((note) => files.add([note], { voice: true }), signal);
  const row = h(
    "div",
    { class: "composer-row" },
    files.button,
    field,
    record,
    stopButton,
    sendButton,
  );
  return {
    element: h("div", { class: "composer" }, commands.element, files.element, row),
    attach: files.add,
    focus: () => field.focus(),
  };
}
