// Messages that the gateway has not confirmed. Each keeps its key, so sending again is safe.

import { call, chatPath, request } from "./api.js";
import { emit, on } from "./bus.js";
import { randomName } from "./dom.js";
import { t } from "./language.js";
import { unsentStore } from "./storage.js";

// An older message may no longer be what the person wants done, so it waits to be asked for.
const FRESH_MS = 10 * 60_000;
const UPLOAD_MS = 10 * 60_000;

const messages = new Map();
const lines = new Map();

const restored = unsentStore.all().then((found) => {
  for (const message of found.sort((a, b) => a.time - b.time)) {
    messages.set(message.key, { ...message, problem: t("unreachable") });
  }
  emit("unsent");
});

export const unsent = () => [...messages.values()];

export function send(chat, text, files) {
  const message = { key: randomName(), chat, text, files, time: Date.now() };
  messages.set(message.key, message);
  resend(message.key, unsentStore.put(message));
}

/** A conversation's messages go one at a time, so that text cannot overtake an upload. */
export function resend(key, shelved) {
  const message = messages.get(key);
  message.problem = "";
  const turn = Promise.all([lines.get(message.chat), shelved]);
  lines.set(
    message.chat,
    turn.then(() => deliver(message)),
  );
  emit("unsent");
}

export function discard(key) {
  if (!messages.delete(key)) return;
  unsentStore.delete(key);
  emit("unsent");
}

async function deliver(message) {
  const { key, chat, text, files } = message;
  if (!messages.has(key)) return;
  try {
    for (const file of files) await upload(chat, file);
    const fields = { key, text, files: files.map((file) => file.id) };
    const { entry } = await call("POST", chatPath(chat, "/entries"), fields);
    if (messages.has(key)) emit("entry", { entry });
  } catch (error) {
    message.problem = error.message;
    emit("unsent");
  }
}

function upload(chat, { id, name, voice, blob }) {
  const path = chatPath(chat, `/files/${id}?${new URLSearchParams({ name, voice })}`);
  return request("PUT", path, { body: blob, signal: AbortSignal.timeout(UPLOAD_MS) });
}

on("entry", ({ entry }) => discard(entry.key));
on("chat_gone", ({ chat }) => unsent().forEach((each) => each.chat === chat && discard(each.key)));
on("hello", async () => {
  await restored;
  for (const { key, problem, time } of unsent()) {
    if (problem && Date.now() - time < FRESH_MS) resend(key);
  }
});
