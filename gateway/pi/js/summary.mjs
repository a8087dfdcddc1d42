// Summarises a history in requests that fit the model's window. pi would send it all at once, and
// throw away a summary that reaches the limit of tokens.

import { withRoomToAnswer } from "./budgets.mjs";
import { shortened, startOf, tokensIn } from "./tokens.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {Pi.SessionBeforeCompactEvent["preparation"]} Preparation */
/** @typedef {NonNullable<Pi.CompactionResult["usage"]>} Usage */
/**
 * @typedef {object} Job
 * @property {NonNullable<Pi.AgentSession["model"]>} model
 * @property {number} length The most tokens that the summary may have.
 * @property {number} scale The model's tokens for each estimated one.
 * @property {string | undefined} instructions
 * @property {AbortSignal} signal
 */

/** What pi's instructions add to a request. */
const INSTRUCTION_TOKENS = 600;
const INPUT_SHARE = 0.7;
const MOST_REQUESTS = 8;
/** A slow model may take longer over a summary than the gateway waits for a silent one. */
const SIGN_OF_LIFE_MS = 1000;
const REASONING = /^\s*<think>.*?(<\/think>|$)/s;

/**
 * Return the text of the messages that are to be summarised.
 *
 * @param {typeof Pi} sdk
 * @param {Preparation} preparation
 */
export function transcriptOf(sdk, { messagesToSummarize, turnPrefixMessages }) {
  return sdk.serializeConversation(
    sdk.convertToLlm([...messagesToSummarize, ...turnPrefixMessages]),
  );
}

/**
 * Summarise piece by piece, with each request adding to the summary so far.
 *
 * @param {typeof Pi} sdk
 * @param {Pi.AgentSession} session
 * @param {Preparation} preparation
 * @param {Job} job
 * @returns {Promise<Pi.CompactionResult>}
 */
export async function summarise(sdk, session, preparation, job) {
  const { model, scale } = job;
  const length = job.length / scale;
  const input = (INPUT_SHARE * model.contextWindow) / scale;
  const pieceSize = Math.max(input - INSTRUCTION_TOKENS - length, INSTRUCTION_TOKENS);
  // A larger model may have written the earlier summary, so it is read like the rest.
  const whole = [preparation.previousSummary, transcriptOf(sdk, preparation)].join("\n\n").trim();
  let unread = shortened(whole, (MOST_REQUESTS - 0.5) * pieceSize);
  let summary = "";
  /** @type {Usage | undefined} */
  let usage;
  try {
    while (unread) {
      const piece = startOf(unread, summary ? pieceSize : pieceSize + length);
      unread = unread.slice(piece.length);
      const text = await request(sdk, session, job, piece, summary, (used) => {
        usage = usage ? added(usage, used) : used;
      });
      job.signal.throwIfAborted();
      // A model may spend its whole limit on reasoning, and an excerpt is better than nothing.
      summary = shortened(text.replace(REASONING, "").trim() || `${summary}\n${piece}`, length);
    }
  } catch (error) {
    if (usage?.totalTokens) {
      session.sessionManager.appendUsage("compaction", model.provider, model.id, usage);
    }
    throw error;
  }
  const { firstKeptEntryId, tokensBefore } = preparation;
  summary += latestRequest(sdk, session, firstKeptEntryId, length / 2);
  return { summary, firstKeptEntryId, tokensBefore, usage };
}

/**
 * @param {typeof Pi} sdk
 * @param {Pi.AgentSession} session
 * @param {Job} job
 * @param {string} piece
 * @param {string} summary
 * @param {(usage: Usage) => void} onUsage
 */
function request(sdk, session, job, piece, summary, onUsage) {
  const focus = `Use no more than ${Math.floor(job.length / 2)} words. ${job.instructions ?? ""}`;
  const input = job.scale * (INSTRUCTION_TOKENS + tokensIn(piece + summary + focus));
  /** @type {Pi.AgentSession["agent"]["streamFunction"]} */
  const stream = async (model, context, options) => {
    let toldAt = 0;
    const onProviderStreamEvent = () => {
      if (performance.now() - toldAt < SIGN_OF_LIFE_MS) return;
      toldAt = performance.now();
      session.extensionRunner.getUIContext().notify("gateway:summarising");
    };
    const watched = { ...options, onProviderStreamEvent };
    const events = await session.agent.streamFunction(model, context, watched);
    const message = await events.result();
    onUsage(message.usage);
    if (message.stopReason === "length") message.stopReason = "stop";
    return events;
  };
  return sdk.generateSummary(
    [{ role: "user", content: piece.toWellFormed(), timestamp: Date.now() }],
    withRoomToAnswer(job.model, input),
    0,
    undefined,
    undefined,
    job.signal,
    focus,
    summary,
    "off",
    stream,
    undefined,
    session.settingsManager.getRetrySettings(),
  );
}

/**
 * Return the person's latest message if it is summarised, since the work on it may still go on.
 *
 * @param {typeof Pi} sdk
 * @param {Pi.AgentSession} session
 * @param {string} firstKeptId
 * @param {number} most
 */
function latestRequest(sdk, session, firstKeptId, most) {
  const request = summarisedRequest(session, firstKeptId);
  if (!request) return "";
  const messages = sdk.convertToLlm(sdk.sessionEntryToContextMessages(request));
  return `\n\n## Latest Request\n${shortened(sdk.serializeConversation(messages), most)}`;
}

/**
 * Return the entry of the person's latest message, if it is among those that are summarised.
 *
 * @param {Pi.AgentSession} session
 * @param {string} firstKeptId
 */
export function summarisedRequest(session, firstKeptId) {
  const branch = session.sessionManager.getBranch();
  const at = branch.findLastIndex((each) => "message" in each && each.message.role === "user");
  return at < branch.findIndex(({ id }) => id === firstKeptId) ? branch[at] : undefined;
}

/** @type {<T extends Record<string, any>>(one: T, other: T) => T} */
function added(one, other) {
  const total = Object.entries(one).map(([key, value]) => [
    key,
    typeof value === "object" ? added(value, other[key]) : (value ?? 0) + (other[key] ?? 0),
  ]);
  return Object.fromEntries(total);
}
