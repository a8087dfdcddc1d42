// Runs plain model calls side by side. A request is a command, and its answers are notifications.

import { withRoomToAnswer } from "./budgets.mjs";
import { tokensIn } from "./tokens.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  /** @type {Map<number, AbortController>} */
  const running = new Map();

  /**
   * @param {RpcRecord} request
   * @param {Pi.ExtensionContext} ctx
   * @param {AbortSignal} signal
   * @param {(news: RpcRecord) => void} tell
   */
  async function complete(request, ctx, signal, tell) {
    const [provider, ...id] = (request.model ?? "").split("/");
    const model = request.model ? ctx.modelRegistry.find(provider, id.join("/")) : ctx.model;
    if (!model || model.id === "unknown") {
      return tell({ error: `pi knows no model ${request.model ?? "to use"}`, lasting: true });
    }
    const input = tokensIn(`${request.system}${request.text}`);
    const stream = ctx.modelRegistry.streamSimple(
      withRoomToAnswer(model, input),
      {
        systemPrompt: request.system,
        messages: [{ role: "user", content: request.text, timestamp: Date.now() }],
      },
      { signal, maxTokens: request.maxTokens ?? undefined, maxRetries: 0 },
    );
    let hasHung = false;
    const hang = () => {
      hasHung = true;
      running.get(request.id)?.abort();
    };
    const quiet = request.quietSeconds ? setTimeout(hang, request.quietSeconds * 1000) : undefined;
    for await (const event of stream) {
      quiet?.refresh();
      if (event.type === "text_delta" && request.streams) tell({ delta: event.delta });
    }
    clearTimeout(quiet);
    const message = await stream.result();
    if (message.stopReason === "aborted" && !message.usage.input) {
      // Most providers report usage only at the end, but they charge for what they have read.
      const cost = { ...message.usage.cost, total: (input * model.cost.input) / 1e6 };
      message.usage = { ...message.usage, input, cost };
    }
    tell({ message, hasHung });
  }

  pi.registerCommand("gateway-complete", {
    async handler(argument, ctx) {
      const request = JSON.parse(argument);
      if (request.cancel) return running.get(request.id)?.abort();
      const tell = (/** @type {RpcRecord} */ news) =>
        ctx.ui.notify(`gateway:${JSON.stringify({ id: request.id, ...news })}`);
      const controller = new AbortController();
      running.set(request.id, controller);
      // Not awaited, so that pi is free for the next request.
      complete(request, ctx, controller.signal, tell)
        .catch((error) => tell({ error: String(error) }))
        .finally(() => running.delete(request.id));
    },
  });
}
