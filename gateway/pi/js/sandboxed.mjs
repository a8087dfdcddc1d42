// Has the gateway renew a sandboxed pi's OAuth logins, since a new token could not be saved here.
// `logins.py` is the other end.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

const PROVIDERS = "auth.json";
const MCP_SERVERS = "mcp-auth.json";
const FOLDER = (process.env.PI_CODING_AGENT_DIR ?? "~/.pi/agent").replace(/^~/, homedir);
const WAIT_MS = 58_000;
const LOOK_MS = 200;
const LONGEST_RENEWAL = 2 ** 15;

/** @type {Pi.ExtensionUIContext["input"]} */
let ask;

/** @param {Pi.ExtensionAPI} pi */
export default function (pi) {
  pi.on("session_start", (_event, ctx) => {
    ask = ctx.ui.input;
    // Every renewal of a provider's login goes through this method, which the SDK does not offer.
    const { credentials } = /** @type {RpcRecord} */ (ctx.modelRegistry).runtime;
    credentials.modify = async (/** @type {string} */ provider) => {
      const login = await credentials.read(provider);
      if (login?.type !== "oauth") throw new Error("logins cannot be changed in the sandbox");
      await renew(PROVIDERS, provider, login.access);
      return credentials.read(provider);
    };
  });
}

const { fetch } = globalThis;
globalThis.fetch = async (url, options) => {
  // A wrapper of the user's own may show pi the real files, and pi starts before the hook above.
  if (spendsLogin(options?.body)) throw new Error("logins are renewed outside the sandbox");
  const response = await fetch(url, options);
  if (response.status === 401) {
    // pi reads the file again after a refusal, and repeats the request if it finds a new token.
    const token = new Headers(options?.headers).get("authorization")?.replace(/^Bearer /, "");
    const key = Object.keys(read(MCP_SERVERS)).find((each) => tokenOf(MCP_SERVERS, each) === token);
    if (token && key) await renew(MCP_SERVERS, key, token).catch(() => {});
  }
  return response;
};

/**
 * Wait until the gateway has had a login's access token replaced.
 *
 * @param {string} file
 * @param {string} key
 * @param {string} token
 */
async function renew(file, key, token) {
  // While pi starts it reads no answer, but another extension may be waiting for the login.
  const renewed = new AbortController();
  const look = () => (tokenOf(file, key) ?? token) === token || renewed.abort();
  const timer = setInterval(look, LOOK_MS);
  const limits = { signal: renewed.signal, timeout: WAIT_MS };
  const failure = await ask("gateway:renew", JSON.stringify({ file, key, token }), limits);
  clearInterval(timer);
  if (failure === "" || renewed.signal.aborted) return;
  throw new Error(failure ?? "the gateway did not renew the login in time");
}

/** @param {unknown} body */
function spendsLogin(body) {
  const text = typeof body === "string" || body instanceof URLSearchParams ? `${body}` : "";
  if (text.length > LONGEST_RENEWAL || !text.includes("refresh_token")) return false;
  const sent = text.startsWith("{")
    ? parse(text).refresh_token
    : new URLSearchParams(text).get("refresh_token");
  const logins = [PROVIDERS, MCP_SERVERS].flatMap((file) => Object.values(read(file)));
  const stored = logins.map((each) => each?.refresh ?? each?.tokens?.refresh_token);
  return typeof sent === "string" && stored.includes(sent);
}

/** @type {(file: string, key: string) => string | undefined} */
function tokenOf(file, key) {
  const login = read(file)[key];
  return login?.access ?? login?.tokens?.access_token;
}

/** @param {string} file */
function read(file) {
  try {
    return parse(readFileSync(join(FOLDER, file), "utf8"));
  } catch {
    return {};
  }
}

/** @type {(text: string) => RpcRecord} */
function parse(text) {
  try {
    return JSON.parse(text.trim()) ?? {};
  } catch {
    return {};
  }
}
