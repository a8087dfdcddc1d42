// Toasts, announcements for screen readers, and the dialog that confirms a destructive action.

import { h } from "./dom.js";
import { t } from "./language.js";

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

export function confirmed(title, explanation, action) {
  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title", "aria-describedby": "dialog-text" },
    h("h2", { id: "dialog-title" }, title),
    h("p", { id: "dialog-text" }, explanation),
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button", onclick: () => dialog.close() }, t("cancel")),
      h("button", { class: "button danger", onclick: () => dialog.close("yes") }, action),
    ),
  );
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
