// The gateway's stream of changes. Each connection opens with a "hello", on which all is read again.

import { request } from "./api.js";
import { emit } from "./bus.js";
import { wantsNotifications } from "./notifications.js";

const LOCK = "pi-gateway:notifying";
const PAUSES_MS = [250, 500, 1000, 2000, 5000];
const SILENCE_MS = 60_000; // The gateway pings every 25 s.

let current = new AbortController();

/**
 * Keep the stream open while the page is visible. A browser allows a host only six connections, so
 * of the hidden tabs just one stays connected, and only if it is to notify.
 */
export function stayConnected(signal) {
  const restart = () => {
    current.abort();
    current = new AbortController();
    const until = current.signal;
    if (signal.aborted) return;
    if (!document.hidden) reconnectUntil(until);
    else if (wantsNotifications())
      navigator.locks.request(LOCK, { signal: until }, () => reconnectUntil(until)).catch(() => {});
  };
  document.addEventListener("visibilitychange", restart, { signal });
  window.addEventListener("online", restart, { signal });
  signal.addEventListener("abort", restart);
  restart();
}

async function reconnectUntil(signal) {
  let failures = 0;
  while (!signal.aborted) {
    try {
      for await (const event of events("webchat/events?chats=false", signal)) {
        failures = 0;
        emit(event.type, event);
      }
    } catch {
      // Whatever broke it, the remedy is the same.
    }
    if (failures && !signal.aborted) emit("offline");
    const pause = PAUSES_MS[Math.min(failures++, PAUSES_MS.length - 1)];
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** One connection's server-sent events. It throws if the line breaks or goes quiet. */
export async function* events(path, signal) {
  const attempt = new AbortController();
  const end = () => attempt.abort();
  signal.addEventListener("abort", end, { signal: attempt.signal });
  let watchdog = setTimeout(end, SILENCE_MS);
  try {
    const response = await request("GET", path, { signal: attempt.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, SILENCE_MS);
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
    }
  } finally {
    clearTimeout(watchdog);
    end();
  }
}
