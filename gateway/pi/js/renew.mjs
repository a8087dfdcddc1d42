// Makes a pi outside the sandbox renew one login, with its own code and under its own lock, and
// exit. `logins.py` starts it.

import { existsSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import * as sdk from "@earendil-works/pi-coding-agent";

/** @param {sdk.ExtensionAPI} pi */
export default async function (pi) {
  const { file, key, token } = JSON.parse(process.env.PI_GATEWAY_RENEWAL ?? "");
  const renew = file === "auth.json" ? providerRenewal(key) : await mcpRenewal(pi, key, token);
  pi.on("session_start", async (_event, ctx) => {
    try {
      await renew(ctx);
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      writeSync(2, `${reason.replace(/\s+/g, " ")}\n`);
      process.exit(1);
    }
    process.exit(0);
  });
}

/** @param {string} provider */
function providerRenewal(provider) {
  return async (/** @type {sdk.ExtensionContext} */ { modelRegistry }) => {
    if (await modelRegistry.getProviderAuth(provider)) return;
    throw new Error(
      `the OAuth login of ${provider} cannot be renewed, since the extension that provides it ` +
        "lies where the sandbox can write; move that extension out of the workspace",
    );
  };
}

/**
 * pi hands a server's login only to whoever makes its transport, so this offers to, and makes none.
 *
 * @param {sdk.ExtensionAPI} pi
 * @param {string} key
 * @param {string} token
 */
async function mcpRenewal(pi, key, token) {
  const { promise, resolve } = Promise.withResolvers();
  await sdk.createMcpExtension({
    loadConfig: () => ({ servers: [serverOf(key)], errors: [] }),
    createTransport(_server, _cwd, login) {
      resolve(login);
      throw new Error("no connection is needed");
    },
  })(pi);
  const refusal = { response: new Response(null, { status: 401 }), token };
  return async () => (await promise).onUnauthorized(refusal);
}

/**
 * Return the server that a key of mcp-auth.json stands for, with the user's OAuth settings for it.
 *
 * @param {string} key
 */
function serverOf(key) {
  const [, name = "", url = ""] = key.match(/^mcp__(.+?)\|(.+)/) ?? [];
  const source = join(sdk.getAgentDir(), "mcp.json");
  const text = existsSync(source) ? readFileSync(source, "utf8").trim() : "{}";
  const [, listed] =
    Object.entries(JSON.parse(text).mcpServers ?? {}).find(
      ([each, server]) => each.replaceAll("-", "_") === name && URL.parse(server.url)?.href === url,
    ) ?? [];
  return { name, source, config: { url, oauth: listed?.oauth } };
}
