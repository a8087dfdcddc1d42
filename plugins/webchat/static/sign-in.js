// Getting this browser's credential, from a link's code or from the token, and giving it up.
//
// All tabs share one credential. The bus tells of "signed_in" when this tab gets another, and of
// "signed_out", with a promise of what to tell the person, when nothing private may stay in view.
//
// A browser that is refused, but not revoked, is locked: it keeps what was typed, and shows none
// of it until the gateway lets it in again.

import { call, currentToken, useToken } from "./api.js";
import { emit, on } from "./bus.js";
import { confirmed } from "./dialogs.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { logo } from "./icons.js";
import { translator } from "./language.js";
import {
  closeStorage,
  eraseStorage,
  loadLocal,
  localKeys,
  saveEvenIfClosed,
  saveLocal,
  watchLocal,
} from "./storage.js";

const t = translator({
  notEnded: [
    "You are signed out here, and this browser has been cleared. The gateway has not confirmed it, so it still lists this browser and would accept a copy of its credential. This page keeps trying while it is open. You can also revoke the browser under Access.",
    "已在此处退出，浏览器中的数据也已清除。但网关尚未确认，因此仍会列出此浏览器，其凭据的副本也仍然有效。只要本页开着，就会继续尝试。你也可以在“权限”中撤销此浏览器。",
  ],
  kept: [
    "Any drafts, attachments and unsent messages stay in this browser for when you sign in again.",
    "草稿、附件和未发送的消息仍保留在此浏览器中，重新登录后即可继续使用。",
  ],
  eraseKept: ["Erase them", "清除这些内容"],
  eraseAsk: ["Erase what this browser has kept?", "清除此浏览器保留的内容？"],
  eraseHow: [
    "Its drafts, attachments and unsent messages cannot be brought back. The conversations stay on the gateway.",
    "草稿、附件和未发送的消息将无法恢复。对话仍保留在网关上。",
  ],
  erase: ["Erase", "清除"],
});

const RETRY_MS = 2000;

// It is loaded now, because the form may be needed while the gateway is down.
const picture = logo();

// A browser whose storage is full or blocked has no storage events.
const tabs = new BroadcastChannel("pi-gateway:sign-out");

/** After a sign-out, the page only waits to be loaded again. */
let isSignedOut = false;
let givenUp = "";
let isTrading = false;
/** The credential that the gateway has refused, if it has not let this tab in since. */
let refused = null;

const isCredential = (text) => /^pgb_[0-9a-f]{64}$/.test(text);

/** A lock names its credential, so that a late refusal cannot lock a newer sign-in. */
const lockName = () => (isCredential(currentToken()) ? currentToken().slice(-8) : "none");

export const isLocked = () => !isSignedOut && loadLocal("locked") === lockName();

/** Remember a refusal, for the other tabs and for a reload while the gateway is down. */
export function lock() {
  refused = currentToken();
  if (localKeys("").length) saveLocal("locked", lockName()); // A stranger's browser stays empty.
}

function unlock() {
  refused = null;
  saveLocal("locked", "");
}

export const hasCode = () => location.hash.startsWith("#code=");

/** Trade the code in the address for a credential. Returns what went wrong, if anything. */
export async function redeemCode() {
  const code = location.hash.slice("#code=".length);
  history.replaceState(null, "", location.pathname);
  try {
    keep((await call("POST", "sign-in", { code }, "")).token);
    return "";
  } catch (error) {
    return error.status === 401 ? t("usedLink") : error.message;
  }
}

const trade = async (token) => (await call("POST", "access/browsers", undefined, token)).token;

/** Earlier versions of the page kept the gateway's token itself. */
async function tradeKeptToken() {
  const token = currentToken();
  if (!token || isCredential(token) || isTrading) return;
  isTrading = true;
  const credential = await trade(token).catch(() => null); // The next connection tries again.
  isTrading = false;
  if (currentToken() === token) keep(credential);
  else endOnGateway(credential);
}

/** Store a credential for every tab. There is none when authentication is off. */
function keep(credential) {
  if (!credential) return;
  saveEvenIfClosed("token", credential);
  adopt(credential);
}

function adopt(credential) {
  const before = currentToken();
  if (isSignedOut || credential === before) return;
  useToken(credential);
  emit("signed_in");
  endOnGateway(before); // Or two tabs that sign in at once would leave one too many.
}

/** Resolves to whether the credential is known to be of no use any more. */
async function endOnGateway(credential) {
  if (!isCredential(credential)) return true;
  return call("POST", "sign-out", undefined, credential).then(
    () => true,
    (error) => error.status === 401,
  );
}

/** End access in every tab of this browser, erase all that it has kept, and tell the gateway. */
export function signOut() {
  tabs.postMessage(null);
  return leave({ erasing: true });
}

function followSignOut() {
  // A tab that was frozen may hear of it only after the next sign-in, whose drafts must stay.
  leave({ erasing: ["", currentToken()].includes(loadLocal("token")) });
}

async function leave({ erasing }) {
  if (isSignedOut) return;
  isSignedOut = true;
  givenUp = currentToken();
  useToken("");
  closeStorage();
  const erased = erasing && eraseStorage();
  const ended = endOnGateway(givenUp).then((isEnded) => isEnded || givenUp === refused);
  emit(
    "signed_out",
    ended.then((isEnded) => (isEnded ? "" : t("notEnded"))),
  );
  await Promise.all([erased, closeNotifications()]);
  // Loading the page again empties its memory. While the gateway is down, that would fail.
  let isEnded = await ended;
  while (!(isEnded && (await isPageServed()))) {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    isEnded ||= await endOnGateway(givenUp);
  }
  location.reload();
}

const isPageServed = () =>
  fetch(location.pathname, { method: "HEAD" }).then(
    ({ ok }) => ok,
    () => false,
  );

export async function closeNotifications() {
  try {
    const worker = await navigator.serviceWorker?.getRegistration();
    for (const each of (await worker?.getNotifications()) ?? []) each.close();
  } catch {
    // Where they cannot be listed, they could not be shown.
  }
}

/** Do as the other tabs and the gateway say. Call it once, after listening for "signed_out". */
export function followSignIns() {
  const follow = (stored) => (stored ? adopt(loadLocal("token") || stored) : followSignOut());
  tabs.onmessage = followSignOut;
  const followLock = () => isLocked() && emit("refused", { method: "GET" });
  watchLocal("token", follow);
  watchLocal("locked", followLock);
  // A page that comes back from the history has missed every event.
  window.addEventListener("pageshow", ({ persisted }) => {
    if (persisted && currentToken()) follow(loadLocal("token"));
    if (persisted) followLock();
  });
  on("revoked", signOut);
  on("hello", unlock);
  on("hello", tradeKeptToken);
}

async function confirmAndErase() {
  if (await confirmed(t("eraseAsk"), t("eraseHow"), t("erase"))) await signOut();
}

/** `complaint` is a text, or a promise of one. */
export function signInForm(complaint) {
  const problem = h("p", { id: "problem", class: "problem", role: "alert" });
  const field = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    placeholder: t("token"),
    "aria-label": t("token"),
    "aria-describedby": "problem",
  });
  let isAsking = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isAsking) return;
    isAsking = true;
    try {
      const credential = await trade(field.value.trim());
      keep(credential);
      await endOnGateway(givenUp);
      if (isSignedOut || !credential) location.reload();
    } catch (error) {
      problem.textContent = [401, 403].includes(error.status) ? t("wrongToken") : error.message;
      field.select();
    }
    isAsking = false;
  }

  Promise.resolve(complaint).then((text) => (problem.textContent = text));
  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { onsubmit },
      picture,
      h("h1", {}, "pi-gateway"),
      h("p", {}, t("tokenHow"), h("code", {}, "pi-gateway token")),
      field,
      h("button", { class: "button primary" }, t("signIn")),
      problem,
      h("p", {}, t("linkHow"), h("code", {}, "pi-gateway token --link")),
      isLocked() &&
        h(
          "div",
          { class: "kept" },
          h("p", {}, t("kept")),
          guardedButton({}, confirmAndErase, t("eraseKept")),
        ),
    ),
  );
}
