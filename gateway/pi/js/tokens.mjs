// Estimates tokens. pi counts four characters to each, which is a quarter of the truth for Chinese.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {Pi.AgentSession["messages"][number]} Message */

const IMAGE_TOKENS = 1200;
const FRAME_TOKENS = 5;

/**
 * Count a quarter for an ASCII character, three quarters for a digit, and one for a Chinese one.
 *
 * @param {string} text
 */
export function tokensIn(text) {
  const extraBytes = Buffer.byteLength(text) - text.length;
  const digits = text.length - text.replace(/\d+/g, "").length;
  return Math.ceil((text.length + 1.5 * extraBytes + 2 * digits) / 4);
}

/** @param {Message[]} messages */
export function tokensInMessages(messages) {
  return sum(messages.map((message) => FRAME_TOKENS + tokensInMessage(message)));
}

/** @param {Message} message */
function tokensInMessage(message) {
  if ("summary" in message) return tokensIn(message.summary);
  if ("output" in message) return tokensIn(message.command + message.output);
  if (typeof message.content === "string") return tokensIn(message.content);
  return sum(
    message.content.map((block) => {
      if (block.type === "image") return IMAGE_TOKENS;
      return tokensIn(block.type === "text" ? block.text : JSON.stringify(block));
    }),
  );
}

/**
 * Return the index from which the groups of messages have no more than so many tokens together.
 *
 * @param {number} most
 * @param {Message[][]} groups
 */
export function firstWithin(most, groups) {
  let total = 0;
  const lastTooOld = groups.findLastIndex((messages) => {
    total += tokensInMessages(messages);
    return total > most;
  });
  return lastTooOld + 1;
}

/**
 * Return the longest start of a text that has no more than so many tokens.
 *
 * @param {string} text
 * @param {number} most
 */
export function startOf(text, most) {
  return fitting(most, (length) => text.slice(0, length));
}

/**
 * Return a text of about so many tokens at most, with a note in place of its middle.
 *
 * @param {string} text
 * @param {number} most
 * @param {string} [note]
 */
export function shortened(text, most, note = "A part is left out here.") {
  if (tokensIn(text) <= most) return text;
  const half = Math.max(most - tokensIn(note), 0) / 2;
  const end = fitting(half, (length) => text.slice(Math.max(text.length - length, 0)));
  return `${startOf(text, half)}\n[${note}]\n${end}`.toWellFormed();
}

/** @type {(most: number, take: (length: number) => string) => string} */
function fitting(most, take) {
  let [low, high] = [0, Math.floor(4 * most)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (tokensIn(take(middle)) <= most) low = middle;
    else high = middle - 1;
  }
  return take(low);
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, each) => total + each, 0);
}
