// Where a message is written.

import { call } from "./api.js";
import { attachments } from "./attachments.js";
import { on } from "./bus.js";
import { h, sync } from "./dom.js";
import { draftText, saveDraftText } from "./drafts.js";
import { guardedButton } from "./guard.js";
import { hints } from "./hints.js";
import { icon, iconButton } from "./icons.js";
import { t } from "./language.js";
import { announce, toast } from "./notices.js";
import { recordButton } from "./recorder.js";
import { send } from "./unsent.js";

const MAX_BYTES = 2 ** 20 - 1000; // The rest of the request takes a little.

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

/** The button that stops a conversation's running turn. `onHidden` is called if it had the focus. */
export function stopButton(conversation, onHidden, signal) {
  const holder = h("div", { class: "stop-holder" });

  // Each turn gets a button of its own, so a press that comes late cannot stop the next one.
  function build(message) {
    announce(t("working"));
    const stop = () => call("POST", "webchat/stop", { message });
    const attributes = { id: "stop", class: "icon-button stop", title: t("stop") };
    return guardedButton({ ...attributes, "aria-label": t("stop") }, stop, icon("stop"));
  }

  function draw() {
    const running = conversation.rows.find((row) => row.running)?.running;
    if (!running && holder.contains(document.activeElement)) onHidden();
    sync(holder, running ? [[running, running, build]] : []);
  }

  on("state", draw, signal);
  return holder;
}

export function composer(chat, conversation, signal) {
  const field = h(
    "textarea",
    { rows: 1, dir: "auto", placeholder: t("placeholder"), "aria-label": t("message") },
    draftText(chat),
  );
  const files = attachments(chat, changed, signal);
  const commands = hints(field, changed);
  const sendButton = iconButton("up", t("send"), submit, { class: "icon-button send" });
  const isEmpty = () => !field.value.trim() && !files.count();

  function changed() {
    saveDraftText(chat, field.value);
    draw();
  }

  function draw() {
    sendButton.disabled = isEmpty();
    commands.update();
    fitToText(field);
  }

  function submit() {
    if (isEmpty()) return;
    const text = field.value.trimEnd().toWellFormed?.() ?? field.value.trimEnd();
    if (new Blob([JSON.stringify(text)]).size > MAX_BYTES) return toast(t("tooLong"));
    send(chat, text, files.take());
    field.value = "";
    field.focus();
    changed();
  }

  /** Take a message back in, ahead of whatever has been typed since. */
  function add(text, attached) {
    field.value = [text, field.value].filter(Boolean).join("\n\n");
    for (const file of attached) files.keep(file);
    field.focus();
    changed();
  }

  function followOtherTab(its) {
    if (its !== chat) return;
    if (field.value !== draftText(chat)) field.value = draftText(chat);
    files.draw();
    draw();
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
  on("draft", followOtherTab, signal);
  on("hello", commands.update, signal);
  requestAnimationFrame(draw); // By then it is in the page, and has a height.

  const record = recordButton((note) => files.add([note], { voice: true }), signal);
  const row = h(
    "div",
    { class: "composer-row" },
    files.button,
    field,
    record,
    stopButton(conversation, () => field.focus(), signal),
    sendButton,
  );
  return {
    element: h("div", { class: "composer" }, commands.element, files.element, row),
    attach: files.add,
    add,
    focus: () => field.focus(),
  };
}
