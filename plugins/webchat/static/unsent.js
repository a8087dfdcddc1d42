// Messages that the gateway has not confirmed. Each keeps its key, so sending again is safe.
// All tabs share them: one that a tab has discarded is gone from the store, and no tab sends it.

import { call, chatPath, request } from "./api.js";
import { emit, on } from "./bus.js";
import { randomName } from "./dom.js";
import { language, t } from "./language.js";
import { state } from "./state.js";
import { unsentStore } from "./storage.js";

// An older message may no longer be what the person wants done, so it waits to be asked for.
const FRESH_MS = 10 * 60_000;
const UPLOAD_MS = 10 * 60_000;

const otherTabs = new BroadcastChannel("pi-gateway:unsent");
const messages = new Map();
const lines = new Map();
/** The keys of the messages that this tab is sending. */
const sending = new Set();

const restored = unsentStore.all().then((found) => {
  for (const message of found.filter((each) => !each.isDraft).sort((a, b) => a.time - b.time)) {
    const problem = t(message.wasRefused ? "refusedEarlier" : "unreachable");
    messages.set(message.key, { ...message, isStored: true, problem });
  }
  emit("unsent");
});

export const unsent = () => [...messages.values()];

/** With `replaces`, an entry's number, it is sent in a fork from just before that entry. */
export function send(chat, text, files = [], replaces = 0) {
  // message_keys.py reads these parts.
  const parts = [
    replaces && `edit${replaces}`,
    `saw${state.lastQuestion}`,
    language === "zh" && "zh",
  ];
  const key = [...parts.filter(Boolean), randomName(8)].join("-");
  const message = { key, chat, text, files, time: Date.now() };
  messages.set(key, message);
  // Where the browser stores nothing, the message lives in this tab alone.
  resend(
    key,
    unsentStore.put(message).then((stored) => (message.isStored = Boolean(stored))),
  );
  emit("sent");
}

/** Send one of the gateway's commands, even if a template of the user's has taken its name. */
export const sendCommand = (chat, command) => send(chat, command.replace("/", "/gateway:"));

/** A conversation's messages go one at a time, so that text cannot overtake an upload. */
export function resend(key, stored) {
  const message = messages.get(key);
  if (!message || sending.has(key)) return;
  sending.add(key);
  const turn = Promise.all([lines.get(message.chat), stored]);
  lines.set(
    message.chat,
    turn.then(() => deliver(message)),
  );
  setProblem(message, "");
}

export async function discard(key) {
  if (!messages.delete(key)) return;
  emit("unsent");
  otherTabs.postMessage({ key, isGone: true });
  await unsentStore.delete(key);
}

/** A message that is in the transcript has arrived, even if no answer did. */
export function noteArrived(key) {
  // One that is being sent may yet be refused, and its own request will tell.
  if (!sending.has(key)) discard(key);
}

function setProblem(message, problem) {
  if (!messages.has(message.key)) return;
  message.problem = problem;
  emit("unsent");
  if (problem) otherTabs.postMessage(message);
}

async function isWanted({ key, isStored }) {
  if (isStored && !(await unsentStore.mayHold(key))) discard(key);
  return messages.has(key);
}

async function deliver(message) {
  const { key, chat, text, files } = message;
  try {
    for (const file of files) if (file.blob && (await isWanted(message))) await upload(chat, file);
    if (!(await isWanted(message))) return;
    const fields = { key, text, files: files.map((file) => file.id) };
    const { entry } = await call("POST", chatPath(chat, "/entries"), fields);
    if (messages.has(key)) emit("entry", { entry });
  } catch (error) {
    // What the gateway has refused may be unwanted by the time that it would be taken.
    message.wasRefused = error.status > 401 && error.status < 500;
    if (message.wasRefused && (await isWanted(message))) await unsentStore.put(message);
    setProblem(message, error.status === 409 ? t("stopFirst") : error.message);
  } finally {
    sending.delete(key);
  }
}

function upload(chat, { id, name, voice, blob }) {
  const path = chatPath(chat, `/files/${id}?${new URLSearchParams({ name, voice })}`);
  return request("PUT", path, { body: blob, signal: AbortSignal.timeout(UPLOAD_MS) });
}

otherTabs.onmessage = ({ data }) => {
  if (data.isGone) messages.delete(data.key);
  else if (data.isStored && !sending.has(data.key)) messages.set(data.key, data);
  emit("unsent");
};
on("entry", ({ entry }) => discard(entry.key));
on("signed_out", () => messages.clear());
on("chat_gone", ({ chat }) => {
  for (const each of unsent()) if (each.chat === chat) discard(each.key);
});
on("hello", async () => {
  await restored;
  for (const { key, problem, time, wasRefused } of unsent()) {
    if (problem && !wasRefused && Date.now() - time < FRESH_MS) resend(key);
  }
});
