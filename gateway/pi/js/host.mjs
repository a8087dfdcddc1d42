// The extension that makes one pi a host for many sessions. `shared_host.py` is its other end.
//
// Both ways, a batch of `[session, record]` pairs travels over pi's own stdio: to us as a command,
// and back as a notification. Session 0 is the host itself.

import { Batches } from "./batches.mjs";
import { SharedModules } from "./extensions.mjs";
import { containFaults } from "./faults.mjs";
import { HostedSession } from "./session.mjs";
import { SessionFactory } from "./setup.mjs";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  /** @type {Map<number, HostedSession>} */
  const sessions = new Map();
  const batches = new Batches((batch) => ui.notify(`gateway:${batch}`));
  const report = (/** @type {RpcRecord} */ record) => batches.add(0, record);
  /** @type {typeof Pi} */
  let sdk;
  /** @type {Pi.ExtensionUIContext} */
  let ui;
  /** @type {SessionFactory} */
  let factory;
  let allowExit = () => {};

  pi.events.on("gateway:sdk", (given) => {
    sdk = /** @type {typeof Pi} */ (given);
  });

  pi.on("session_start", (_event, ctx) => {
    ui = ctx.ui;
    const modules = new SharedModules(sdk.getPackageDir(), (file) =>
      report({ sharedModule: file }),
    );
    factory = new SessionFactory(sdk, ctx.modelRegistry, modules);
    allowExit = containFaults(sdk.getPackageDir(), (fault) => report({ fault }));
  });

  pi.registerCommand("gateway-host", {
    async handler(batch) {
      for (const [id, command] of JSON.parse(batch)) {
        if (id === 0) {
          report({ memory: process.memoryUsage.rss() });
        } else if (command.type === "create") {
          const tell = (/** @type {RpcRecord} */ record) => batches.add(id, record);
          sessions.set(id, new HostedSession(factory, command.arguments, ui, tell));
        } else {
          void sessions.get(id)?.handle(command);
          if (command.type === "close") sessions.delete(id);
        }
      }
      await batches.next(); // So that pi's response to the command does not wake the gateway.
    },
  });

  pi.on("session_shutdown", async () => {
    allowExit();
    await Promise.allSettled([...sessions.values()].map((session) => session.close()));
  });
}
