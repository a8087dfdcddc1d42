// The start: the app while the gateway lets us in, and the sign-in form when it does not.

import { call, hasToken } from "./api.js";
import { on } from "./bus.js";
import { stayConnected } from "./connection.js";
import { h } from "./dom.js";
import { language } from "./language.js";
import { shell } from "./shell.js";
import {
  closeNotifications,
  followSignIns,
  hasCode,
  isLocked,
  lock,
  redeemCode,
  signInForm,
} from "./sign-in.js";

const TYPING_MS = 3000;

const root = h("div", { class: "root" });

/** It ends when the app leaves the screen. Null while the app is not shown. */
let visit = null;
let connection = new AbortController();
/** Why a link did not work. It is worth saying only if the browser was not signed in already. */
let complaint = "";
let wasConnected = false;
/** The timer that will show the form, if the page has been refused in the background. */
let formTimer = null;

function showApp() {
  cancelFormTimer();
  if (!visit) {
    visit = new AbortController();
    shell(root, visit.signal);
  }
  // The stream is opened again with each new credential, so that it ends when that does.
  connection.abort();
  connection = new AbortController();
  stayConnected(connection.signal);
}

function showForm(problem) {
  cancelFormTimer();
  wasConnected = false;
  connection.abort();
  visit?.abort();
  visit = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  closeNotifications();
  document.title = "pi-gateway";
  root.replaceChildren(signInForm(problem));
  root.querySelector("input").focus();
}

/** The form takes the focus, so it waits for a pause, or half a message would go into it. */
function showFormAfterTyping() {
  clearTimeout(formTimer);
  formTimer = setTimeout(showForm, TYPING_MS, "");
}

function cancelFormTimer() {
  clearTimeout(formTimer);
  formTimer = null;
}

function onRefused({ method }) {
  if (!visit) return;
  lock();
  if (method !== "GET" || !wasConnected) showForm(complaint);
  else if (!formTimer) showFormAfterTyping();
}

function showSignedOut(problem) {
  document.body.replaceChildren(root); // Without the toasts and the announcements.
  showForm(problem);
  history.replaceState(null, "", location.pathname);
}

/** Ask before the app is shown, because that would store its place and name a conversation. */
const needsSignIn = () =>
  call("GET", "webchat/views", undefined, "").then(
    () => false,
    (error) => error.status === 401,
  );

document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
document.body.prepend(root);
// A link that is pasted into an open tab changes only the fragment.
window.addEventListener("hashchange", () => hasCode() && location.reload());
if (hasCode()) complaint = await redeemCode();
const wasLocked = isLocked();
const isRefused = wasLocked || (!hasToken() && (await needsSignIn()));

on("signed_in", showApp);
on("signed_out", showSignedOut);
on("refused", onRefused);
on("hello", () => {
  complaint = "";
  wasConnected = true;
});
root.addEventListener("input", () => formTimer && showFormAfterTyping());
followSignIns();
if (isRefused) {
  lock();
  showForm(complaint);
} else showApp();
// The refusal may have been a proxy's, or authentication may be off by now.
if (wasLocked)
  call("GET", "webchat/views").then(
    () => isLocked() && showApp(),
    () => {},
  );
