// One report, kept in step with the gateway. Events only say when to look again: the gateway
// alone numbers citations and renders text, and so a missed event loses nothing.

import { call, events, refresher } from "../toolkit.js";

const GAP_MS = 700;
const RESTING_MS = 5000; // A resting report has no stream, and anyone may set it to work.

export const reportPath = (id, rest = "") => `reports/${encodeURIComponent(id)}${rest}`;

/**
 * Returns a function that looks again. `changed` gets the report and when it was asked for, `noted`
 * progress notes, and `failed` an ApiError.
 */
export function followReport(id, { changed, noted, failed }, signal) {
  let stream = null;
  const refresh = refresher(load, signal, { everyMs: RESTING_MS, gapMs: GAP_MS });

  async function load() {
    const askedAt = performance.now();
    const report = await call("GET", reportPath(id)).catch((error) => error);
    if (signal.aborted) return;
    if (report instanceof Error) return report.status && failed(report);
    changed(report, askedAt);
    if (report.busy && !stream && !document.hidden) listen();
  }

  async function listen() {
    stream = new AbortController();
    try {
      for await (const event of events(reportPath(id, "/events"), stream.signal)) {
        if (event.type === "thinking") noted(event.content);
        refresh();
      }
    } catch {
      // The next look opens another, if there is still work.
    }
    stream = null;
    refresh();
  }

  // A hidden page lets go, since a browser allows one host only six connections.
  document.addEventListener("visibilitychange", () => stream?.abort(), { signal });
  signal.addEventListener("abort", () => stream?.abort());
  return refresh;
}
