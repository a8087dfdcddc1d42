// A web chat: its thread above, the composer below.

import { linkToNewChat } from "./address.js";
import { banners } from "./banners.js";
import { on } from "./bus.js";
import { composer } from "./composer.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { setupBar } from "./setup-bar.js";
import { thread } from "./thread.js";

export function open(chat, signal) {
  const links = banners(chat, signal);
  const messages = thread({ chat }, { onEntries: links.notice, onEdit }, signal);
  const setup = setupBar(chat, messages.conversation, signal);
  const writing = composer(chat, messages.conversation, signal);
  const element = h(
    "div",
    { class: "chat", "data-drop": t("drop") },
    links.element,
    messages.element,
    writing.element,
    setup,
  );

  function onEdit(text, files) {
    writing.add(text, files);
  }

  function drag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault(); // Or the browser would leave the page to show the file.
    element.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") writing.attach(event.dataTransfer.files);
  }

  for (const type of ["dragover", "dragleave", "drop"])
    window.addEventListener(type, drag, { signal });
  on("chat_gone", (event) => event.chat === chat && location.replace(linkToNewChat()), signal);
  return { element, title: messages.title, actions: messages.actions, focus: writing.focus };
}
