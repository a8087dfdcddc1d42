// What has been typed or attached in each chat and not sent yet. All tabs share it, and it
// outlasts a reload. Every change emits "drafts", and one by another tab "draft" with its chat.

import { emit, on } from "./bus.js";
import { loadLocal, localKeys, saveLocal, unsentStore } from "./storage.js";

const PREFIX = "draft:";

const otherTabs = new BroadcastChannel("pi-gateway:drafts");
let filesByChat = new Map();

export const draftText = (chat) => loadLocal(PREFIX + chat);
export const draftFiles = (chat) => filesByChat.get(chat) ?? [];

/** Each chat that has a draft, with its text or else the name of a file. */
export function drafts() {
  const typed = localKeys(PREFIX).map((key) => [key.slice(PREFIX.length), loadLocal(key).trim()]);
  const attached = [...filesByChat].map(([chat, files]) => [chat, files[0]?.name]);
  return new Map([...attached, ...typed].filter(([, words]) => words));
}

export function saveDraftText(chat, text) {
  if (text === draftText(chat)) return;
  saveLocal(PREFIX + chat, text);
  emit("drafts");
}

export async function saveDraftFiles(chat, files) {
  filesByChat.set(chat, files);
  emit("drafts");
  const key = PREFIX + chat;
  await (files.length
    ? unsentStore.put({ key, chat, files, isDraft: true })
    : unsentStore.delete(key));
  otherTabs.postMessage(chat);
}

async function loadFiles(changedChat) {
  const records = (await unsentStore.all()).filter((each) => each.isDraft);
  const stored = new Map(records.map(({ chat, files }) => [chat, files]));
  if (changedChat) filesByChat.set(changedChat, stored.get(changedChat) ?? []);
  else filesByChat = new Map([...stored, ...filesByChat]);
  for (const chat of changedChat ? [changedChat] : stored.keys()) emit("draft", chat);
  emit("drafts");
}

otherTabs.onmessage = ({ data }) => loadFiles(data);
window.addEventListener("storage", ({ key }) => {
  const chat = key?.split(PREFIX)[1];
  if (chat) emit("draft", chat);
  emit("drafts");
});
on("chat_gone", ({ chat }) => {
  saveDraftText(chat, "");
  saveDraftFiles(chat, []);
});
loadFiles();
