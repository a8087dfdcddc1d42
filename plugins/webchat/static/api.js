// Calls to the gateway. The credential travels in a header, never in a URL.

import { emit } from "./bus.js";
import { t } from "./language.js";
import { loadLocal } from "./storage.js";

const TIMEOUT_MS = 30_000;

/** This browser's credential, or the gateway's token until that has been traded for one. */
let token = loadLocal("token");

/** A failed request. `status` is 0 when no answer came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => Boolean(token);
export const currentToken = () => token;

export function useToken(value) {
  token = value;
}

export const chatPath = (chat, rest = "") => `webchat/chats/${encodeURIComponent(chat)}${rest}`;

/**
 * Make a request and return the response. Throw an ApiError unless it is a success.
 * `bearer` is sent in place of the browser's credential, and its refusal is the caller's concern.
 */
export async function request(method, path, { body, signal, bearer = undefined } = {}) {
  const sent = bearer ?? token;
  // A header is bytes, and the gateway reads them as Latin-1.
  const headers = sent && !/[^ -\xff]/.test(sent) ? { Authorization: `Bearer ${sent}` } : {};
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  // The browser's cache outlasts signing out, and a plugin or a proxy may allow caching.
  const options = { method, headers, body, signal, cache: "no-store" };
  const response = await fetch(`api/${path}`, options).catch(unreachable);
  if (response.ok) return response;
  const { error, revoked } = await response.json().catch(() => ({}));
  // Another tab may have signed in anew while this request was under way.
  if (response.status === 401 && bearer === undefined && sent === token) {
    emit(revoked ? "revoked" : "refused", { method });
  }
  throw new ApiError(response.status, error ?? t("unreachable"));
}

/** Make a request with a JSON body, and return the parsed answer. */
export async function call(method, path, fields, bearer = undefined) {
  const options = { body: JSON.stringify(fields), bearer, signal: AbortSignal.timeout(TIMEOUT_MS) };
  return (await request(method, path, options)).json().catch(unreachable);
}

function unreachable() {
  throw new ApiError(0, t("unreachable"));
}
