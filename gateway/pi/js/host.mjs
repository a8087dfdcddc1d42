// The extension that makes one pi a host for many sessions. `shared_host.py` is its other end.
//
// Both ways, a batch of `[session, record]` pairs travels over pi's own stdio: to us as a command,
// and back as a notification. Session 0 is the host itself.

import { containFaults } from "./faults.mjs";
import { HostedSession } from "./session.mjs";
import { SessionFactory } from "./setup.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

// Waking the gateway costs more than most events do, so those that hold nothing up are gathered.
const BATCH_MS = 20;
const PROGRESS = new Set(["turn_start", "message_update", "message_end", "tool_execution_start"]);

/** @param {RpcRecord} record */
const mayWait = (record) => PROGRESS.has(record.type) || record.data?.disposition === "started";

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  /** @type {Map<number, HostedSession>} */
  const sessions = new Map();
  /** @type {[number, RpcRecord][]} */
  const unsent = [];
  /** @type {Map<number, RpcRecord>} Each session's last record in `unsent`. */
  const latest = new Map();
  let flushed = Promise.withResolvers();
  /** @type {NodeJS.Immediate | undefined} */
  let soon;
  /** @type {NodeJS.Timeout | undefined} */
  let later;
  /** @type {Pi.ExtensionUIContext} */
  let ui;
  /** @type {SessionFactory} */
  let factory;
  /** @type {typeof Pi} */
  let sdk;
  let allowExit = () => {};

  /** @type {(session: number, record: RpcRecord) => void} */
  function send(session, record) {
    const text = record.assistantMessageEvent;
    const earlier = latest.get(session)?.assistantMessageEvent;
    if (text && earlier) {
      earlier.delta += text.delta;
      return;
    }
    unsent.push([session, record]);
    latest.set(session, record);
    if (!mayWait(record)) soon ??= setImmediate(flush);
    later ??= setTimeout(flush, BATCH_MS);
  }

  function flush() {
    clearImmediate(soon);
    clearTimeout(later);
    soon = later = undefined;
    latest.clear();
    if (unsent.length > 0) ui.notify(`gateway:${JSON.stringify(unsent.splice(0))}`);
    flushed.resolve(undefined);
    flushed = Promise.withResolvers();
  }

  pi.events.on("gateway:sdk", (given) => {
    sdk = /** @type {typeof Pi} */ (given);
  });

  pi.on("session_start", (_event, ctx) => {
    ui = ctx.ui;
    factory = new SessionFactory(sdk, ctx.modelRegistry);
    allowExit = containFaults(sdk.getPackageDir(), (fault) => send(0, fault));
  });

  pi.registerCommand("gateway-host", {
    async handler(batch) {
      for (const [id, command] of JSON.parse(batch)) {
        if (id === 0) {
          send(0, { type: "alive", memory: process.memoryUsage.rss() });
        } else if (command.type === "create") {
          const tell = (/** @type {RpcRecord} */ record) => send(id, record);
          sessions.set(id, new HostedSession(factory, command.arguments, ui, tell));
        } else {
          void sessions.get(id)?.handle(command);
          if (command.type === "close") sessions.delete(id);
        }
      }
      // pi responds to the command when this returns, and that can travel with the next batch.
      later ??= setTimeout(flush, BATCH_MS);
      await flushed.promise;
    },
  });

  pi.on("session_shutdown", async () => {
    allowExit();
    await Promise.allSettled([...sessions.values()].map((session) => session.close()));
  });
}
