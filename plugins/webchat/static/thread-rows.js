// Choosing how each entry of a conversation is shown, as rows for `sync`.

import { changesElement } from "./changes.js";
import { entryElement } from "./message.js";
import { state } from "./state.js";
import { toolCalls } from "./tool-calls.js";

export function entryRows({ which, keys, entries, rows: listed, hasEarlier, hasLater }) {
  const shown = entries.filter((entry) => !isButtonPress(entry));
  const running = listed.map((row) => row.running).filter(Boolean);
  const isAsking = listed.some((row) => row.question?.approval);
  // Of the options that replies offer, only the latest work, and only until the next message.
  const lastOffer = shown.findLast((entry) => entry.role === "person" || hasOffers(entry));
  // Only the agent's last turn can be undone.
  const lastWork = shown.findLast((entry) => entry.kind === "summary" || entry.canFork);
  const edits = editedSpans(shown);
  const rows = [];
  let calls = null;

  for (const entry of shown) {
    if (entry.tool) {
      calls ??= [];
      if (!calls.length) rows.push([`calls ${entry.number}`, calls, toolCalls]);
      const opensPage = hasEarlier && entry === shown[0];
      calls.push({ ...entry, isOpen: running.includes(entry.message), isAsking, opensPage });
      continue;
    }
    // The status of a turn says less than its calls and its question do.
    if (entry.quiet && (isAsking || calls?.some((call) => call.tool.seconds === null))) continue;
    calls = null;
    const chat = entry.conversation === keys[0] ? which.chat : undefined;
    if (entry.kind === "summary") {
      const facts = { ...entry, writesTo: chat, isLatest: entry === lastWork && !hasLater };
      rows.push([entry.id, { ...facts, undos: undosAfter(entry, shown) }, changesElement]);
    } else if (entry.text || entry.files.length) {
      const isSpent = hasOffers(entry) && entry !== lastOffer;
      const facts = { ...entry, buttons: isSpent ? [] : entry.buttons, isOwn: Boolean(which.chat) };
      facts.editsIn = entry.canFork && entry.chat && !running.length ? chat : undefined;
      facts.isReplaced = edits.some(([from, to]) => from <= entry.number && entry.number < to);
      facts.isOffline = entry.buttons.length > 0 && state.offline;
      rows.push([entry.id, facts, entryElement]);
    }
  }
  return rows;
}

const isButtonPress = ({ role, key }) => role === "person" && key.startsWith("stop:");
const hasOffers = ({ buttons }) => buttons.some(({ value }) => value.startsWith("say:"));

/** For each edit that the agent was given, the numbers of the original and of the edit. */
const editedSpans = (entries) =>
  entries
    .map(({ key, canFork, number }) => [canFork && Number(key.match(/^edit(\d+)-/)?.[1]), number])
    .filter(([original]) => original);

/** How many answers to /undo and /redo follow an entry. Each may change what can be undone. */
function undosAfter({ number }, entries) {
  const later = entries.filter((entry) => entry.number > number);
  const isUndo = ({ role, text }) => role === "person" && /^\/(gateway:)?(un|re)do\b/i.test(text);
  const asked = new Set(later.filter(isUndo).map((entry) => entry.message));
  return later.filter((entry) => entry.role === "agent" && asked.has(entry.message)).length;
}
