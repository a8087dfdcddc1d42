// One hosted session. It speaks the part of pi's RPC protocol that the gateway uses, so that the
// gateway drives it just as it drives a whole pi process.

import { hash, randomUUID } from "node:crypto";
import { setImmediate as nextRound, setTimeout as sleep } from "node:timers/promises";
import { BrokenSetup, SharedModule } from "./setup.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

const CLOSING_STEP_MS = 2000;
const BUSY_MS = 2;
const SIGN_OF_LIFE_MS = 200;

export class HostedSession {
  #factory;
  #argv;
  #hostUi;
  #tell;
  #closed = new AbortController();
  /** @type {Pi.AgentSessionRuntime | undefined} */
  #runtime;
  /** @type {Map<string, (answer: RpcRecord) => void>} */
  #dialogs = new Map();
  /** The text that the gateway has been sent since the last message ended. */
  #streamed = "";
  /** The index of the block that the last of that text belongs to. */
  #block = 0;
  #lastSignOfLife = 0;
  /** @type {Promise<unknown> | undefined} Resolves when the last `bash` command has ended. */
  #bashEnded;

  /**
   * @param {import("./setup.mjs").SessionFactory} factory
   * @param {string[]} argv
   * @param {Pi.ExtensionUIContext} hostUi
   * @param {(record: RpcRecord) => void} tell
   */
  constructor(factory, argv, hostUi, tell) {
    this.#factory = factory;
    this.#argv = argv;
    this.#hostUi = hostUi;
    this.#tell = tell;
  }

  /** @param {RpcRecord} command */
  async handle(command) {
    if (command.type === "extension_ui_response") return this.#dialogs.get(command.id)?.(command);
    let isAnswered = false;
    const respond = (/** @type {RpcRecord} */ fields) => {
      if (isAnswered) return;
      isAnswered = true;
      this.#tell({ type: "response", id: command.id, success: !("error" in fields), ...fields });
    };
    try {
      respond({ data: await this.#run(command, (data) => respond({ data })) });
    } catch (error) {
      respond({ error: error instanceof Error ? error.message : String(error) });
    }
  }

  /** End the run, the MCP servers and the extensions. Nothing is written to the history after. */
  async close() {
    this.#closed.abort();
    for (const answer of this.#dialogs.values()) answer({});
    const session = this.#runtime?.session;
    if (!session) return;
    session.abortBash();
    if (this.#bashEnded) await atMost(CLOSING_STEP_MS, this.#bashEnded);
    // The runtime's own `dispose` would wait for ever for a tool or a handler that hangs.
    await atMost(CLOSING_STEP_MS, session.abort());
    const goodbye = session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
    if (!(await atMost(CLOSING_STEP_MS, goodbye))) {
      // Handlers run in order, and the one that ends the MCP servers is behind the one that hangs.
      const { extensions } = session.resourceLoader.getExtensions();
      const mcp = extensions.find(({ path }) => path === "builtin:mcp");
      const handlers = mcp?.handlers.get("session_shutdown") ?? [];
      await atMost(CLOSING_STEP_MS, Promise.all(handlers.map((handler) => handler())));
    }
    session.dispose();
  }

  /**
   * @param {RpcRecord} command
   * @param {(data: RpcRecord) => void} respondEarly
   */
  async #run(command, respondEarly) {
    if (command.type === "switch_session") return this.#load(command.sessionPath);
    if (command.type === "close") return this.close();
    const session = this.#runtime?.session;
    if (!session) throw new Error("no session is loaded");
    switch (command.type) {
      case "prompt":
        return session.prompt(command.message, {
          images: command.images,
          streamingBehavior: command.streamingBehavior,
          source: "rpc",
          // The response has to come before the run's first event.
          preflightResult: (disposition) => respondEarly({ disposition }),
        });
      case "abort":
        return session.abort();
      case "clear_queue":
        return void session.clearQueue();
      case "compact":
        return session.compact(command.customInstructions);
      case "get_state":
        return stateOf(session);
      case "get_commands":
        return { commands: commandsOf(session) };
      case "bash": {
        const result = this.#bash(session, command.command);
        this.#bashEnded = result.catch(() => {});
        return result;
      }
      case "abort_bash":
        return session.abortBash();
      case "get_available_models":
        return { models: session.modelRuntime.getAvailableSnapshot() };
      case "get_available_thinking_levels":
        return { levels: session.getAvailableThinkingLevels() };
      case "set_thinking_level":
        return session.setThinkingLevel(command.level);
      case "set_model": {
        const model = session.modelRuntime
          .getAvailableSnapshot()
          .find(({ provider, id }) => provider === command.provider && id === command.modelId);
        if (!model) throw new Error(`Model not found: ${command.provider}/${command.modelId}`);
        return session.setModel(model);
      }
      default:
        throw new Error(`Unknown command: ${command.type}`);
    }
  }

  /**
   * @param {Pi.AgentSession} session
   * @param {string} command
   */
  async #bash(session, command) {
    const taken = await session.extensionRunner.emitUserBash({
      type: "user_bash",
      command,
      excludeFromContext: false,
      cwd: session.sessionManager.getCwd(),
    });
    this.#closed.signal.throwIfAborted();
    if (!taken?.result) {
      return session.executeBash(command, undefined, { operations: taken?.operations });
    }
    session.recordBashResult(command, taken.result);
    return taken.result;
  }

  /** @param {string | null} path */
  async #load(path) {
    try {
      if (this.#runtime && path) {
        const { cancelled } = await this.#runtime.switchSession(path);
        if (cancelled) return { cancelled };
      } else {
        const runtime = await this.#factory.open(this.#argv, path, {
          closed: this.#closed.signal,
          onQueued: (isWaiting) => this.#tell({ type: "queued", isWaiting }),
        });
        if (this.#closed.signal.aborted) return runtime.session.dispose();
        this.#runtime = runtime;
        runtime.setRebindSession(() => this.#bind(runtime));
        await this.#bind(runtime);
      }
    } catch (error) {
      if (error instanceof BrokenSetup) return { broken: error.message };
      if (error instanceof SharedModule) return { sharedModule: error.message };
      if (error instanceof TypeError) return { typeError: error.message };
      throw error;
    }
    const { session, services } = /** @type {Pi.AgentSessionRuntime} */ (this.#runtime);
    return { ...stateOf(session), ...this.#factory.describe(services) };
  }

  /** @param {Pi.AgentSessionRuntime} runtime */
  async #bind(runtime) {
    const { session } = runtime;
    const uiContext = this.#ui();
    for (const { message } of runtime.diagnostics) uiContext.notify(message, "warning");
    session.subscribe((event) => {
      if (event.type === "message_update") return this.#stream(event.assistantMessageEvent);
      const record = reduced(event, this.#streamed);
      if (!record) return;
      this.#tell(record);
      if (record.type === "message_end") this.#streamed = "";
    });
    const { onProviderStreamEvent } = session.agent;
    session.agent.onProviderStreamEvent = async (...event) => {
      await giveWayIfBusy();
      await onProviderStreamEvent?.(...event);
    };
    await session.bindExtensions({
      mode: "rpc",
      uiContext,
      commandContextActions: {
        waitForIdle: () => session.waitForIdle(),
        newSession: (options) => runtime.newSession(options),
        fork: (entry, options) => runtime.fork(entry, options),
        navigateTree: (entry, options) => session.navigateTree(entry, options),
        switchSession: (path, options) => runtime.switchSession(path, options),
        reload: () => session.reload(),
      },
      shutdownHandler: () => this.#tell({ type: "shutdown_requested" }),
      onError: ({ extensionPath, event, error }) =>
        this.#tell({ type: "extension_error", extensionPath, event, error }),
    });
  }

  /**
   * Pass text on. Of a long thought or tool call, the gateway only needs to know that it goes on.
   *
   * @param {RpcRecord} update
   */
  #stream({ type, delta, contentIndex }) {
    if (!delta) return;
    if (type === "text_delta") {
      const text = this.#streamed && contentIndex !== this.#block ? `\n\n${delta}` : delta;
      this.#tell({ type: "text", text, isFirst: !this.#streamed });
      this.#streamed += text;
      this.#block = contentIndex;
    } else if (performance.now() - this.#lastSignOfLife > SIGN_OF_LIFE_MS) {
      this.#lastSignOfLife = performance.now();
      this.#tell({ type: "streaming" });
    }
  }

  /** @returns {Pi.ExtensionUIContext} */
  #ui() {
    const ignore = () => {};
    return {
      ...this.#hostUi,
      setStatus: ignore,
      setWidget: ignore,
      setTitle: ignore,
      setEditorText: ignore,
      pasteToEditor: ignore,
      notify: (message, notifyType) =>
        this.#tell({ type: "extension_ui_request", method: "notify", message, notifyType }),
      select: async (title, options, limits) =>
        (await this.#ask({ method: "select", title, options }, limits)).value,
      confirm: async (title, message, limits) =>
        (await this.#ask({ method: "confirm", title, message }, limits)).confirmed ?? false,
      input: async (title, placeholder, limits) =>
        (await this.#ask({ method: "input", title, placeholder }, limits)).value,
      editor: async (title, prefill) =>
        (await this.#ask({ method: "editor", title, prefill })).value,
    };
  }

  /**
   * Open a dialog, and return its answer, which is empty if it is cancelled or takes too long.
   *
   * @param {RpcRecord} question
   * @param {Pi.ExtensionUIDialogOptions} [limits]
   * @returns {Promise<RpcRecord>}
   */
  async #ask(question, { signal, timeout } = {}) {
    if (signal?.aborted || this.#closed.signal.aborted) return {};
    const id = randomUUID();
    this.#tell({ type: "extension_ui_request", id, timeout, ...question });
    const { promise, resolve } = Promise.withResolvers();
    const cancel = () => resolve({});
    const timer = timeout ? setTimeout(cancel, timeout) : undefined;
    signal?.addEventListener("abort", cancel);
    this.#dialogs.set(id, resolve);
    return promise.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#dialogs.delete(id);
    });
  }
}

/** @type {number | undefined} When this round of the event loop was first seen to be at work. */
let busySince;

/** Pause a model's stream that comes faster than it is handled, or it would hold up the others. */
function giveWayIfBusy() {
  if (busySince !== undefined) return performance.now() - busySince > BUSY_MS && nextRound();
  busySince = performance.now();
  setImmediate(() => {
    busySince = undefined;
  });
}

/** @type {(ms: number, work: Promise<unknown>) => Promise<boolean>} Whether it ended in time. */
async function atMost(ms, work) {
  const done = new AbortController();
  return Promise.race([work.then(() => true), sleep(ms, false, done)]).finally(() => done.abort());
}

/** @param {Pi.AgentSession} session */
function stateOf({ model, thinkingLevel }) {
  const { provider, id, contextWindow, input } = model ?? {};
  return { model: { provider, id, contextWindow, input }, thinkingLevel };
}

/**
 * Return a session's commands, in the order in which pi looks for one.
 *
 * @param {Pi.AgentSession} session
 */
function commandsOf({ extensionRunner, promptTemplates, resourceLoader }) {
  /** @type {(source: string, name: string, found: RpcRecord) => RpcRecord} */
  const listed = (source, name, { description, sourceInfo }) => ({
    name,
    description,
    source,
    sourceInfo,
  });
  return [
    ...extensionRunner.getRegisteredCommands().map((c) => listed("extension", c.invocationName, c)),
    ...promptTemplates.map((each) => listed("prompt", each.name, each)),
    ...resourceLoader.getSkills().skills.map((each) => listed("skill", `skill:${each.name}`, each)),
  ];
}

/**
 * Return a message's text blocks, or null if its one block has been streamed, since encoding a long
 * reply a second time would hold up the other sessions.
 *
 * @param {string | RpcRecord[]} content
 * @param {string} streamed
 */
function textBlocks(content, streamed) {
  if (typeof content === "string") return content;
  const blocks = content.filter(({ type }) => type === "text");
  const isPlain = blocks.length === 1 && !blocks[0].textSignature?.includes("commentary");
  return isPlain && blocks[0].text === streamed ? null : blocks;
}

/**
 * Return as much of an event as the gateway reads, or nothing. Tools' results, images and the
 * model's thinking are most of what pi would send.
 *
 * @param {Pi.AgentSessionEvent} event
 * @param {string} streamed
 * @returns {RpcRecord | undefined}
 */
function reduced(event, streamed) {
  switch (event.type) {
    case "message_end": {
      const { message } = event;
      if (message.role === "custom" && message.display) {
        const content = textBlocks(message.content, "");
        return { type: event.type, message: { role: message.role, display: true, content } };
      }
      if (message.role !== "user" && message.role !== "assistant") return;
      const content = textBlocks(message.content, streamed);
      return { type: event.type, message: { ...message, content } };
    }
    case "tool_execution_end": {
      // The gateway keeps a result's text, and only compares its pictures with others.
      const content = [event.result?.content ?? []]
        .flat()
        .map((block) =>
          block?.type === "text" ? block : hash("sha1", `${JSON.stringify(block)}`),
        );
      return { ...event, result: { content } };
    }
    case "turn_start":
    case "tool_execution_start":
    case "auto_retry_start":
    case "compaction_start":
    case "compaction_end":
    case "agent_settled":
      return event;
  }
}
