// Notifications of a finished turn or a waiting question, while the page is in the background.

import { on } from "./bus.js";
import { iconButton } from "./icons.js";
import { t } from "./language.js";
import { toast } from "./notices.js";
import { linkToRow, titleOf, waitingWords } from "./rows.js";
import { state } from "./state.js";
import { loadLocal, saveLocal } from "./storage.js";

// In this time, a tab that shows the conversation marks it as read.
const READING_MS = 1500;

const isPossible = "Notification" in window && "serviceWorker" in navigator;
const openedAt = Date.now() / 1000;

export const wantsNotifications = () =>
  isPossible && Notification.permission === "granted" && Boolean(loadLocal("notify"));

export function notificationButton(signal) {
  const button = iconButton("bell", t("notifications"), toggle);
  const draw = () => (button.ariaPressed = String(wantsNotifications()));

  async function toggle() {
    if (!isPossible) return toast(t("noNotifications"));
    const turnsOn = !wantsNotifications();
    if (turnsOn && (await Notification.requestPermission()) !== "granted")
      return toast(t("notificationsBlocked"));
    saveLocal("notify", turnsOn ? "yes" : "");
    toast(t(turnsOn ? "notificationsOn" : "notificationsOff"));
    draw();
  }

  window.addEventListener("storage", draw, { signal });
  on("row", follow, signal);
  navigator.serviceWorker?.addEventListener("message", openPressed, { signal });
  draw();
  return button;
}

/** The service worker says where the notification that was pressed leads. */
function openPressed({ data }) {
  if (data?.open) location.hash = data.open;
}

/** What a row has that is worth a notification, as a text that changes with each new thing. */
function newsIn(row) {
  if (row?.question) return `question ${row.question.number}`;
  return row?.unread && !row.running ? `reply ${row.unread}` : "";
}

function follow({ row, before }) {
  const news = newsIn(row);
  if (news === newsIn(before) || !wantsNotifications()) return;
  if (!news) return withdraw(row.key).catch(console.error);
  if (!before && row.lastActive < openedAt) return;
  setTimeout(() => {
    const now = state.conversations.get(row.key);
    const isLookingElsewhere = document.hidden || !document.hasFocus();
    if (newsIn(now) === news && isLookingElsewhere) show(now).catch(console.error);
  }, READING_MS);
}

// It has the conversation's title and none of the reply, since a locked screen shows it to anyone.
async function show(row) {
  const body = row.question ? waitingWords(row) : t("finished");
  const options = { body, tag: row.key, renotify: true, data: { hash: linkToRow(row) } };
  await (await navigator.serviceWorker.ready).showNotification(titleOf(row), options);
}

async function withdraw(tag) {
  const worker = await navigator.serviceWorker.getRegistration();
  for (const each of (await worker?.getNotifications({ tag })) ?? []) each.close();
}
