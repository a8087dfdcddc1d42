// Divides a small context window between the prompt, the history and the answer.

/** pi's own fixed budgets work from this window up, even for Chinese. */
const LARGE_WINDOW = 128_000;
/** pi takes this off every request's limit, which is half of a window of 8k. */
const PIS_MARGIN = 4096;
const PIS_RESERVE = 16_384;
const PIS_KEEP = 20_000;
const SHORTEST_ANSWER = 256;

/** @param {{ contextWindow: number } | undefined} model */
export function isSmall(model) {
  return model !== undefined && model.contextWindow > 0 && model.contextWindow < LARGE_WINDOW;
}

/**
 * Return the budgets in tokens. A value that the user has set stands if it leaves the others room.
 *
 * @param {number} free What the system prompt and the tools leave of the window.
 * @param {{ reserveTokens: number, keepRecentTokens: number }} settings
 */
export function budgets(free, { reserveTokens, keepRecentTokens }) {
  const usual = Math.min(free / 3, PIS_RESERVE);
  const mayReserve = reserveTokens >= Math.min(usual, 1024) && reserveTokens <= (free * 2) / 3;
  const reserve = reserveTokens !== PIS_RESERVE && mayReserve ? reserveTokens : usual;
  const history = free - reserve;
  const mayKeep = keepRecentTokens !== PIS_KEEP && keepRecentTokens <= history / 2;
  return {
    /** Kept free for the answer. The history is summarised when it grows into this. */
    reserve: Math.floor(reserve),
    /** The latest messages, which are not summarised. */
    keep: mayKeep ? keepRecentTokens : Math.min(history / 4, PIS_KEEP),
    summary: history / 5,
    /** The results of one message's tool calls. */
    results: history / 3,
  };
}

/**
 * Return the model to make one request with, so that its answer may fill most of what is left of
 * the window. The rest allows for an input that was underestimated.
 *
 * @template {{ contextWindow: number, maxTokens: number }} Model
 * @param {Model} model
 * @param {number} input
 * @returns {Model}
 */
export function withRoomToAnswer(model, input) {
  if (!isSmall(model)) return model;
  // With no room left, an overflow is better than an answer of one word: pi recovers from it.
  const room = Math.max(Math.floor(0.75 * (model.contextWindow - input)), SHORTEST_ANSWER);
  const maxTokens = Math.min(model.maxTokens, room);
  return { ...model, maxTokens, contextWindow: model.contextWindow + PIS_MARGIN };
}
