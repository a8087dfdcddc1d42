// Toasts, and announcements for screen readers.

import { h } from "./dom.js";

const SHOWN_MS = 8000;

const toasts = h("div", { class: "toasts", role: "alert" });
const spoken = h("div", { class: "unseen", role: "log" });
document.body.append(toasts, spoken);

function addBriefly(parent, text) {
  const line = parent.appendChild(h("p", {}, text));
  setTimeout(() => line.remove(), SHOWN_MS);
}

export const toast = (text) => addBriefly(toasts, text);
export const showError = (error) => toast(error.message);

/** For screen readers only. */
export const announce = (text) => addBriefly(spoken, text);
