// A form in a dialog. It stays open, with what was typed, until the gateway has taken it.

import { showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { t } from "./language.js";

/** `submit` is async, and runs once at a time. Its error is shown in the form. */
export function showForm({ title, action, submit, signal }, ...fields) {
  const problem = h("p", { class: "problem", role: "alert" });
  const button = h("button", { class: "button primary" }, action);
  const close = () => dialog.close();

  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled === "true") return;
    // The browser takes spaces for an answer, so they are removed to get its own complaint.
    for (const field of form.querySelectorAll("textarea:required, input[type=text]:required")) {
      if (!field.value.trim()) field.value = "";
    }
    if (!form.reportValidity()) return;
    button.ariaDisabled = "true";
    problem.textContent = "";
    try {
      await submit();
      close();
    } catch (error) {
      problem.textContent = error.message;
      button.ariaDisabled = null;
    }
  }

  const cancel = h("button", { type: "button", class: "button", onclick: close }, t("cancel"));
  const buttons = h("div", { class: "buttons" }, cancel, button);
  const form = h("form", { class: "fields", onsubmit }, ...fields, problem, buttons);
  const dialog = showDialog(title, form);
  signal.addEventListener("abort", close);
}
