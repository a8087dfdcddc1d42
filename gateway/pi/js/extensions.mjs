// What a host has to know about the user's own extensions.

import nodeModule from "node:module";
import { fileURLToPath } from "node:url";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

// The gateway names its own extensions by a hash of their text. They keep no state in the module.
const GATEWAYS_FILE = /\/[0-9a-f]{24}\.mjs$/;
// The modules that those import lie beside them.
const GATEWAYS_FOLDER = fileURLToPath(new URL("..", import.meta.url));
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
 * Finds the user's files that pi leaves to Node instead of compiling a fresh copy for each session.
 * Node keeps one copy of those, and so one copy of their state. Libraries do not count.
 */
export class SharedModules {
  #piFolder;
  #isWatching;
  /** @type {Set<string>} */
  #imported = new Set();
  /** @type {Set<string | undefined>} The extensions' npm packages, with undefined for none. */
  #packages = new Set();

  /**
   * @param {string} piFolder
   * @param {(file: string) => void} onLateImport
   */
  constructor(piFolder, onLateImport) {
    this.#piFolder = piFolder;
    this.#isWatching = nodeModule.registerHooks?.({
      resolve: (specifier, context, next) => {
        const found = next(specifier, context);
        const file = found.url.startsWith("file:") && fileURLToPath(found.url);
        if (file) this.#imported.add(file);
        if (file && this.#isUsers(file)) onLateImport(file);
        return found;
      },
    });
  }

  /**
   * Return such a file of these extensions, and from now on report any that they import later.
   *
   * @param {string[]} extensions
   */
  find(extensions) {
    if (!this.#isWatching) return extensions.find((path) => !path.endsWith(".ts"));
    if (extensions.length === 0) return undefined;
    for (const path of ["", ...extensions]) this.#packages.add(path.match(NPM_PACKAGE)?.[0]);
    return [...this.#imported].find((file) => this.#isUsers(file));
  }

  /** @param {string} file */
  #isUsers(file) {
    const isOurs = [this.#piFolder, GATEWAYS_FOLDER].some((folder) => file.startsWith(folder));
    return !isOurs && !file.endsWith(".json") && this.#packages.has(file.match(NPM_PACKAGE)?.[0]);
  }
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
