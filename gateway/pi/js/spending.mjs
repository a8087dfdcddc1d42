// Reports the usage that the gateway does not see in a run's events, and asks it before each
// request that keeps a prompt cache warm. `spending.py` is the other end.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */
/**
 * @typedef {object} HistorySize
 * @property {number | undefined} known The file's size when only this session had written to it.
 * @property {(ctx: Pi.ExtensionContext) => number | undefined} now
 */

const DECISION_MS = 15_000;

/**
 * @param {Pi.ExtensionAPI} pi
 * @param {HistorySize} size
 */
export function watchSpending(pi, size) {
  pi.on("message_end", ({ message }, ctx) => {
    if (message.role === "toolResult") report(ctx, message.usage, { model: message.toolName });
    // Most providers report usage only at the end of a reply, but charge for one that is cut.
    const isCut = message.role === "assistant" && ["aborted", "error"].includes(message.stopReason);
    if (isCut && message.content.length > 0 && !message.usage.totalTokens) {
      const input = ctx.getContextUsage()?.tokens ?? 0;
      report(ctx, { input, cost: { total: (input * (ctx.model?.cost.input ?? 0)) / 1e6 } });
    }
  });
  pi.on("session_tree", ({ summaryEntry }, ctx) => report(ctx, summaryEntry?.usage));

  // A compaction has events of its own, unless an extension appends it. Those that come before pi
  // has accepted the prompt are not part of the run.
  let [isAccepting, isCounted] = [false, false];
  pi.on("input", ({ source }, ctx) => {
    isAccepting = source === "rpc" && ctx.isIdle();
  });
  pi.on("before_agent_start", () => {
    isAccepting = false;
  });
  pi.on("session_before_compact", ({ reason }) => {
    isCounted = !isAccepting || reason === "manual";
  });
  const endCompaction = () => {
    isCounted = false;
  };
  pi.on("session_compact", endCompaction);
  pi.on("session_compact_failed", endCompaction);

  // No event tells an extension of every such entry. A session may start twice with one manager.
  pi.on("session_start", (_event, ctx) => {
    const manager = /** @type {Pi.SessionManager} */ (ctx.sessionManager);
    /** @type {Pi.SessionManager} */
    const pis = Object.getPrototypeOf(manager);
    manager.appendCompaction = (summary, firstKept, tokens, details, fromHook, usage) => {
      if (!isCounted) report(ctx, usage);
      return pis.appendCompaction.call(
        manager,
        summary,
        firstKept,
        tokens,
        details,
        fromHook,
        usage,
      );
    };
    manager.appendUsage = (...fields) => {
      const before = size.now(ctx);
      const entry = pis.appendUsage.apply(manager, fields);
      const after = size.now(ctx);
      if (before === size.known) size.known = after;
      report(ctx, entry.usage, {
        model: `${entry.provider}/${entry.model}`,
        sizes: [before, after],
      });
      return entry;
    };
  });

  pi.on("cache_warming_decision", async (_event, ctx) => {
    // The entry for this request would hide what something else has added to the history.
    const isStale = ctx.isIdle() && size.now(ctx) !== size.known;
    if (!isStale && (await ctx.ui.confirm("gateway:warm", "", { timeout: DECISION_MS }))) return;
    // A later extension could overrule "stop". Left undecided, warming ends until the next request.
    return new Promise(() => {});
  });
}

/** @type {(ctx: Pi.ExtensionContext, usage: object | undefined, facts?: RpcRecord) => void} */
function report(ctx, usage, facts) {
  if (!usage) return;
  const model = `${ctx.model?.provider}/${ctx.model?.id}`;
  ctx.ui.notify(`gateway:usage ${JSON.stringify({ model, usage, ...facts })}`);
}
