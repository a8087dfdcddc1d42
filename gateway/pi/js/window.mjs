// Keeps every session of this pi within its model's context window. Importing it is enough.
//
// pi's budgets are fixed numbers that suit large windows, and an extension cannot change them. So
// this changes each session in memory, as it is bound. It uses two of pi's private methods.

import { realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { budgets, isSmall, withRoomToAnswer } from "./budgets.mjs";
import { limitNotes, notesOf } from "./notes.mjs";
import { summarise, summarisedRequest, transcriptOf } from "./summary.mjs";
import { firstWithin, shortened, sum, tokensIn, tokensInMessages } from "./tokens.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/** @typedef {NonNullable<Pi.AgentSession["model"]>} Model */
/**
 * @typedef {object} PrivateMethods
 * @property {(reason: string, willRetry: boolean) => Promise<boolean>} _runAutoCompaction
 * @property {(
 *   preparation: import("./summary.mjs").Preparation,
 *   model: Model,
 *   instructions: string | undefined,
 *   signal: AbortSignal,
 *   reason: string,
 * ) => Promise<Pi.CompactionResult>} _runDefaultCompaction
 */

/** With fewer tokens than this beside the prompt, nearly every message needs a summary. */
const COMFORTABLE = 3000;
const LEAST_USABLE = 256;
const LEAST_WORTH_SUMMARISING = 500;
const LEAST_FOR_ANSWER = 512;
const MESSAGE_TOO_LONG = "The message alone is too long for this model.";
const SHORT_RESULT = 100;
const CLEARED_RESULT = "[This earlier result is left out, because your context window is small.]";
const CUT_RESULT =
  "The middle of this result is left out, because your context window is small. " +
  "Ask for a smaller part to see it.";

/** Gives one session budgets that follow from its present model's window. */
class ContextWindow {
  #sdk;
  #session;
  #private;
  #usersSettings;
  /** @type {Map<string, number>} The tokens that each model has reported for an estimated one. */
  #scales = new Map();
  #failedSummaries = 0;

  /**
   * @param {typeof Pi} sdk
   * @param {Pi.AgentSession} session
   */
  constructor(sdk, session) {
    this.#sdk = sdk;
    this.#session = session;
    this.#private = /** @type {PrivateMethods} */ (/** @type {unknown} */ (session));
    const { settingsManager } = session;
    this.#usersSettings = settingsManager.getCompactionSettings.bind(settingsManager);
    settingsManager.getCompactionSettings = (model) => this.#settings(model);
    limitNotes(session.sessionManager, () => this.#roomForNotes());
    this.#fitRequests();
    this.#fitToolResults();
    this.#fitSummaries();
  }

  /** Tell the user if the prompt leaves the model little room. */
  warnIfTight() {
    const model = this.#model;
    if (!isSmall(model) || this.#free(model) >= COMFORTABLE) return;
    this.#session.extensionRunner.getUIContext().notify(this.#tooSmall(model), "warning");
  }

  get #model() {
    return /** @type {Model} */ (this.#session.routedModel?.model ?? this.#session.model);
  }

  get #history() {
    const { messages } = this.#session.sessionManager.buildSessionProjection();
    return messages.filter(({ role }) => role !== "system");
  }

  get #promptTokens() {
    const notes = notesOf(this.#session.sessionManager).lines.map(([text]) => text);
    return this.#tokensWithoutNotes + tokensIn(notes.join());
  }

  get #tokensWithoutNotes() {
    const { systemPrompt, agent } = this.#session;
    const tools = agent.state.tools.map(({ name, description, parameters }) =>
      JSON.stringify({ type: "function", function: { name, description, parameters } }),
    );
    return tokensIn(systemPrompt + tools.join());
  }

  /** The scale is left out, since the notes that are sent should not change from turn to turn. */
  #roomForNotes() {
    const model = this.#model;
    return isSmall(model) ? (model.contextWindow - this.#tokensWithoutNotes) / 4 : Infinity;
  }

  /** @param {Model} model */
  #scale({ provider, id }) {
    return this.#scales.get(`${provider}/${id}`) ?? 1;
  }

  /** @param {Model} model */
  #free(model) {
    return model.contextWindow - this.#scale(model) * this.#promptTokens;
  }

  /** @param {Model} model */
  #budgets(model) {
    return budgets(Math.max(this.#free(model), LEAST_USABLE), this.#usersSettings(model));
  }

  /** @param {Model} model */
  #tooSmall(model) {
    const { provider, id, contextWindow } = model;
    return (
      `The context window of ${provider}/${id} is too small: the prompt and the tools take about ` +
      `${Math.round(contextWindow - this.#free(model))} of its ${contextWindow} tokens. ` +
      "Raise it in the model's server and in `contextWindow`, or give the agent fewer tools."
    );
  }

  /** Compare the last usage with our estimate, unless the history has been shortened since. */
  #learnScale() {
    const history = this.#history;
    const change = this.#session.sessionManager
      .getBranch()
      .findLast(({ type }) => type === "compaction" || type === "context_edit");
    const since = change ? Date.parse(change.timestamp) : 0;
    const at = history.findLastIndex((each) => each.role === "assistant" && each.usage.totalTokens);
    const last = history[at];
    if (last?.role !== "assistant" || last.timestamp < since) return;
    const reported = last.usage.input + last.usage.cacheRead + last.usage.cacheWrite;
    const scale = reported / (this.#promptTokens + tokensInMessages(history.slice(0, at)));
    // Some servers report only what they had not cached.
    this.#scales.set(`${last.provider}/${last.model}`, Math.min(Math.max(scale, 0.7), 3));
  }

  /** @param {Parameters<Pi.SettingsManager["getCompactionSettings"]>[0]} asked */
  #settings(asked) {
    const [settings, model] = [this.#usersSettings(asked), this.#model];
    if (!isSmall(model)) return settings;
    const { reserve, keep } = this.#budgets(model);
    const keepRecentTokens = this.#inPisTokens(keep / this.#scale(model));
    return { ...settings, reserveTokens: reserve, keepRecentTokens };
  }

  /**
   * Return pi's own count of the latest messages that fit in `most`. It is never more than half of
   * the history, so that there is something to summarise if the server's window is smaller still.
   *
   * @param {number} most
   */
  #inPisTokens(most) {
    const history = this.#history;
    const half = Math.max(tokensInMessages(history) / 2, LEAST_WORTH_SUMMARISING);
    const first = firstWithin(
      Math.min(most, half),
      history.map((message) => [message]),
    );
    return Math.max(sum(history.slice(first).map(this.#sdk.estimateTokens)), 1);
  }

  /** Summarise just before a request that needs it. pi's own checks overlook the new message. */
  #fitRequests() {
    const { agent } = this.#session;
    const prepare = agent.prepareRequest;
    const compact = this.#private._runAutoCompaction.bind(this.#session);
    this.#private._runAutoCompaction = async (reason, willRetry) =>
      reason === "threshold" && isSmall(this.#model) ? false : compact(reason, willRetry);
    const estimate = () => this.#promptTokens + tokensInMessages(this.#history);
    agent.prepareRequest = async (request, signal) => {
      let prepared = await prepare?.(request, signal);
      const model = prepared?.model ?? request.model;
      if (!isSmall(model)) return prepared ?? undefined;
      this.#learnScale();
      if (this.#free(model) < LEAST_USABLE) throw new Error(this.#tooSmall(model));
      const scale = this.#scale(model);
      const { reserve, keep, summary } = this.#budgets(model);
      const history = this.#history;
      const room = this.#free(model) - LEAST_FOR_ANSWER - (history.length > 1 ? summary : 0);
      // It would reach the model only as a summary, and its sender would not know.
      if (history.at(-1)?.role === "user" && scale * tokensInMessages(history.slice(-1)) > room) {
        throw new Error(MESSAGE_TOO_LONG);
      }
      const excess = estimate() - (model.contextWindow - reserve) / scale;
      if (excess > 0 && this.#usersSettings(model).enabled && !signal?.aborted) {
        if (!this.#clearOldResults(excess, keep / scale)) await compact("threshold", false);
        prepared = await prepare?.(request, signal);
        if (prepared?.context) prepared.context.messages = prepared.context.messages.map(unsized);
      }
      return { ...prepared, model: withRoomToAnswer(model, scale * estimate()) };
    };
  }

  /**
   * Leave out the long tool results of earlier turns, if that frees enough to save a summary.
   *
   * @param {number} needed
   * @param {number} keep The latest results stay if they lie within so many tokens of the end.
   */
  #clearOldResults(needed, keep) {
    const { sessionManager } = this.#session;
    const { entries } = sessionManager.buildSessionProjection();
    const turnStart = entries.findLastIndex(({ messages }) => messages[0]?.role === "user");
    const end = Math.min(
      turnStart,
      firstWithin(
        keep,
        entries.map(({ messages }) => messages),
      ),
    );
    const old = entries.slice(0, Math.max(end, 0)).filter(({ messages }) => {
      return messages[0]?.role === "toolResult" && tokensInMessages(messages) > SHORT_RESULT;
    });
    if (sum(old.map(({ messages }) => tokensInMessages(messages) - SHORT_RESULT)) < needed) {
      return false;
    }
    for (const { sourceEntry } of old) {
      sessionManager.appendContextEdit(sourceEntry.id, { content: CLEARED_RESULT });
    }
    return true;
  }

  /** pi lets a result have 50 kB, which is more than a whole window of 8k. */
  #fitToolResults() {
    const { agent } = this.#session;
    const after = agent.afterToolCall;
    agent.afterToolCall = async (call, signal) => {
      const [changes, model] = [await after?.(call, signal), this.#model];
      if (!isSmall(model)) return changes;
      const content = changes?.content ?? call.result.content ?? [];
      const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
      const calls = call.assistantMessage.content.filter(({ type }) => type === "toolCall");
      const most = this.#budgets(model).results / this.#scale(model) / calls.length;
      if (tokensIn(texts.join("\n")) <= most) return changes;
      const text = shortened(texts.join("\n"), most, CUT_RESULT);
      const images = content.filter(({ type }) => type !== "text");
      return { ...changes, content: [{ type: "text", text }, ...images] };
    };
  }

  /** pi gets here only if none of the user's extensions has written the summary. */
  #fitSummaries() {
    const [sdk, session] = [this.#sdk, this.#session];
    const pisOwn = this.#private._runDefaultCompaction.bind(session);
    this.#private._runDefaultCompaction = async (
      preparation,
      chosen,
      instructions,
      signal,
      why,
    ) => {
      const model = this.#model;
      const isUnread = why !== "manual" && this.#history.at(-1)?.role === "user";
      if (isUnread && summarisedRequest(session, preparation.firstKeptEntryId)) {
        throw new Error(MESSAGE_TOO_LONG);
      }
      const { reserve, summary: length } = this.#budgets(model);
      // Even a large window may be too small for the history of a larger one.
      const fits = () => tokensIn(transcriptOf(sdk, preparation)) < model.contextWindow - reserve;
      if (!isSmall(model) && (model.contextWindow <= 0 || fits())) {
        return pisOwn(preparation, chosen, instructions, signal, why);
      }
      // If the last try failed for its size, a smaller one has to follow.
      const scale = this.#scale(model) * 1.5 ** Math.min(this.#failedSummaries++, 2);
      const job = { model, length, scale, instructions, signal };
      const result = await summarise(sdk, session, preparation, job);
      this.#failedSummaries = 0;
      return result;
    };
  }
}

/**
 * Hide a size that the history had before it was shortened, or pi would limit the answer by it.
 *
 * @param {import("./tokens.mjs").Message} message
 */
function unsized(message) {
  if (message.role !== "assistant" || !message.usage.totalTokens) return message;
  return { ...message, usage: { ...message.usage, totalTokens: 1 } };
}

/** @param {typeof Pi} sdk */
function fitEverySession(sdk) {
  const { prototype } = sdk.AgentSession;
  if (!("_runAutoCompaction" in prototype && "_runDefaultCompaction" in prototype)) return false;
  const { bindExtensions, setModel } = prototype;
  /** @type {WeakMap<Pi.AgentSession, ContextWindow>} */
  const windows = new WeakMap();
  prototype.bindExtensions = async function (bindings) {
    if (!windows.has(this)) windows.set(this, new ContextWindow(sdk, this));
    await bindExtensions.call(this, bindings);
    windows.get(this)?.warnIfTight();
  };
  prototype.setModel = async function (...choice) {
    await setModel.apply(this, choice);
    windows.get(this)?.warnIfTight();
  };
  return true;
}

// The SDK lies beside pi's program. Importing it by name would have pi compile our files in every
// new sandbox.
async function importSdk() {
  return import(new URL("index.js", pathToFileURL(realpathSync(process.argv[1]))).href);
}

const isFitting = await importSdk()
  .then(fitEverySession)
  .catch(() => false);

/** @param {Pi.ExtensionContext} ctx */
export function warnIfUnfitted({ model, ui }) {
  if (isFitting || !isSmall(model)) return;
  const problem = `This pi cannot be fitted to the small context window of ${model?.id}`;
  ui.notify(`${problem}, so answers may be cut short. Leave agent.piCliPath unset.`, "warning");
}
