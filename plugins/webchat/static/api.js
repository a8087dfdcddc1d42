// Calls to the gateway. The token travels in a header, never in a URL.

import { emit } from "./bus.js";
import { t } from "./language.js";
import { loadLocal, saveLocal } from "./storage.js";

const TIMEOUT_MS = 30_000;

let token = loadLocal("token");

/** A failed request. `status` is 0 when no answer came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => Boolean(token);

export function setToken(value) {
  token = value;
  saveLocal("token", value);
}

export const chatPath = (chat, rest = "") => `webchat/chats/${encodeURIComponent(chat)}${rest}`;

/** Make a request and return the response. Throw an ApiError unless it is a success. */
export async function request(method, path, { body, signal } = {}) {
  // A header is bytes, and the gateway reads them as Latin-1.
  const headers = token && !/[^ -\xff]/.test(token) ? { Authorization: `Bearer ${token}` } : {};
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { method, headers, body, signal }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && path !== "sign-in") emit("refused");
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, error ?? t("unreachable"));
}

/** Make a request with a JSON body, and return the parsed answer. */
export async function call(method, path, fields) {
  const options = { body: JSON.stringify(fields), signal: AbortSignal.timeout(TIMEOUT_MS) };
  return (await request(method, path, options)).json().catch(unreachable);
}

function unreachable() {
  throw new ApiError(0, t("unreachable"));
}
