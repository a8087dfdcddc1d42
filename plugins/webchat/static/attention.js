// What waits for an owner in the Access and Status views, for the dots on their links.

import { call } from "./api.js";
import { on } from "./bus.js";
import { translator } from "./language.js";
import { throttled } from "./throttle.js";

const EVERY_MS = 60_000;

const t = translator({
  pairing: ["Someone is waiting to be paired.", "有人正在等待配对。"],
  undeliverable: ["A message could not be delivered.", "有消息无法送达。"],
  badConfig: ["An edit of the config was not applied.", "配置的修改未能生效。"],
});

/** Call `onNews` with a map from a view's name to what waits there. Emit "acted" to ask again. */
export function followAttention(onNews, signal) {
  async function load() {
    const answer = await call("GET", "attention").catch(() => null); // The title bar says so.
    if (!answer || signal.aborted) return;
    const words = (...keys) =>
      keys
        .filter((key) => answer[key])
        .map((key) => t(key))
        .join(" ");
    onNews(
      new Map([
        ["access", words("pairing")],
        ["status", words("undeliverable", "badConfig")],
      ]),
    );
  }

  const refresh = throttled(load, 0, signal);
  const timer = setInterval(refresh, EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  for (const type of ["hello", "acted"]) on(type, refresh, signal);
}
