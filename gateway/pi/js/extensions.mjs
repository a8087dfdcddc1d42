// What a host has to know about the user's own extensions.

import nodeModule from "node:module";
import { fileURLToPath } from "node:url";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

// The gateway names its own extensions by a hash of their text. They keep no state in the module.
const GATEWAYS_FILE = /\/[0-9a-f]{24}\.mjs$/;
const NPM_PACKAGE = /.*\/node_modules\/(@[^/]+\/)?[^/]+/;

/**
 * Return the files of the loaded extensions that are neither pi's nor the gateway's.
 *
 * @param {Pi.ResourceLoader} loader
 */
export function usersExtensions(loader) {
  return loader
    .getExtensions()
    .extensions.map((each) => each.resolvedPath)
    .filter((path) => !path.startsWith("builtin:") && !GATEWAYS_FILE.test(path));
}

/**
 * Return the files that Node itself imports during some work, or null if it cannot say.
 *
 * @param {() => Promise<void>} work
 */
export async function importsDuring(work) {
  /** @type {string[]} */
  const files = [];
  const hooks = nodeModule.registerHooks?.({
    resolve(specifier, context, next) {
      const found = next(specifier, context);
      if (found.url.startsWith("file:")) files.push(fileURLToPath(found.url));
      return found;
    },
  });
  await work().finally(() => hooks?.deregister());
  return hooks ? files : null;
}

/**
 * Return a file of the user's that pi left to Node instead of compiling a fresh copy of it.
 * The libraries that extensions depend on do not count.
 *
 * @param {string[]} extensions
 * @param {string[] | null} imported
 * @param {string} piFolder
 */
export function firstSharedModule(extensions, imported, piFolder) {
  if (!imported) return extensions.find((path) => !path.endsWith(".ts"));
  const packageOf = (/** @type {string} */ path) => path.match(NPM_PACKAGE)?.[0];
  const packages = new Set([undefined, ...extensions.map(packageOf)]);
  return imported.find(
    (path) =>
      packages.has(packageOf(path)) && !path.startsWith(piFolder) && !GATEWAYS_FILE.test(path),
  );
}

/**
 * Return the first verdict of the `project_trust` handlers, if one of them decides.
 *
 * @param {Pi.LoadExtensionsResult} loaded
 * @param {string} cwd
 * @param {Pi.ProjectTrustStore} store
 */
export async function askAboutTrust({ extensions }, cwd, store) {
  const nothing = async () => undefined;
  const ui = { select: nothing, input: nothing, confirm: async () => false, notify() {} };
  for (const handler of extensions.flatMap((each) => each.handlers.get("project_trust") ?? [])) {
    try {
      const verdict = /** @type {Pi.ProjectTrustEventResult} */ (
        await handler({ type: "project_trust", cwd }, { cwd, mode: "rpc", hasUI: false, ui })
      );
      if (verdict.trusted === "undecided") continue;
      if (verdict.remember === true) store.set(cwd, verdict.trusted === "yes");
      return verdict.trusted === "yes";
    } catch (error) {
      console.error("a project_trust handler failed:", error);
    }
  }
}
