// Dialogs that cover the page.

import { h, randomName } from "./dom.js";
import { guardedButton } from "./guard.js";
import { t } from "./language.js";

/** Show a dialog until it is closed, and return it. */
export function showDialog(title, ...content) {
  const id = `title-${randomName(4)}`;
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), ...content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** Ask before something that cannot be taken back. It resolves to whether to go ahead. */
export function confirmed(title, explanation, action) {
  const dialog = showDialog(
    title,
    h("p", { id: "dialog-text" }, explanation),
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button", onclick: () => dialog.close() }, t("cancel")),
      guardedButton({ class: "button danger" }, () => dialog.close("yes"), action),
    ),
  );
  dialog.setAttribute("aria-describedby", "dialog-text");
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}
