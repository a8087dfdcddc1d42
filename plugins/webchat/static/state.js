// What the page knows of the gateway, apart from messages. Every change emits "state".

import { emit, on } from "./bus.js";

export const state = {
  known: false,
  offline: false,
  /** The rows of all the conversations that the page has heard of, by key. */
  conversations: new Map(),
  /** The keys of those that are on the screen. */
  open: [],
  /** Whether the screen has their latest entries, and not an earlier part. */
  showsEnd: true,
  /** The time in the id of the last question that the screen has shown, or 1 if it has shown none. */
  lastQuestion: 1,
  /** The web chats in which a turn is running. */
  busy: [],
  commands: {},
  maxFileMb: Infinity,
};

let changes = 0;
const changedAt = new Map();

/** Call this before a request for rows. It returns the function that takes in the answer's. */
export function expectRows() {
  const asked = changes;
  return (rows) => {
    // An event that came meanwhile may be newer than the answer.
    const current = rows.filter(({ key }) => (changedAt.get(key) ?? 0) <= asked);
    for (const row of current) remember(row);
    emit("state");
  };
}

function remember(row) {
  const before = state.conversations.get(row.key);
  state.conversations.set(row.key, row);
  emit("row", { row, before });
}

function follow(type, change) {
  on(type, (event) => {
    change(event);
    emit("state");
  });
}

follow("hello", ({ busy, commands, maxFileMb }) => {
  Object.assign(state, { known: true, offline: false, busy, commands, maxFileMb });
});
follow("offline", () => (state.offline = true));
follow("busy", ({ chats }) => (state.busy = chats));
follow("conversations", ({ changed, gone }) => {
  changes++;
  for (const key of [...gone, ...changed.map((row) => row.key)]) changedAt.set(key, changes);
  for (const key of gone) state.conversations.delete(key);
  for (const row of changed) remember(row);
});
