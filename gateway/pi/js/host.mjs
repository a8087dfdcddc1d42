// The extension that makes one pi a host for many sessions. `shared.py` is its other end.
//
// Both ways, a batch of `[session, record]` pairs travels over pi's own stdio: to us as a command,
// and back as a notification. Session 0 is the host itself.

// Only this file imports pi, because pi has to compile every file that does.
import * as sdk from "@earendil-works/pi-coding-agent";
import { containFaults } from "./faults.mjs";
import { HostedSession } from "./session.mjs";
import { SessionFactory } from "./setup.mjs";

/** @param {sdk.ExtensionAPI} pi */
export default function (pi) {
  /** @type {Map<number, HostedSession>} */
  const sessions = new Map();
  /** @type {[number, RpcRecord][]} */
  let unsent = [];
  /** @type {sdk.ExtensionUIContext} */
  let ui;
  /** @type {SessionFactory} */
  let factory;
  const allowExit = containFaults(sdk.getPackageDir(), (fault) => send(0, fault));

  /** @type {(session: number, record: RpcRecord) => void} */
  function send(session, record) {
    if (unsent.push([session, record]) > 1) return;
    setImmediate(() => {
      const batch = unsent;
      unsent = [];
      ui.notify(`gateway:${JSON.stringify(batch)}`);
    });
  }

  pi.on("session_start", (_event, ctx) => {
    ui = ctx.ui;
    factory = new SessionFactory(sdk, ctx.modelRegistry);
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
    },
  });

  pi.on("session_shutdown", async () => {
    allowExit();
    await Promise.allSettled([...sessions.values()].map((session) => session.close()));
  });
}
