// Renaming, pinning and deleting a conversation.

import { call } from "./api.js";
import { confirmed, showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { icon, iconButton } from "./icons.js";
import { t } from "./language.js";
import { showError, toast } from "./notices.js";
import { titleOf } from "./rows.js";
import { state } from "./state.js";

const LONGEST_NAME = 60;
const REFUSALS = { 409: "stopFirst", 412: "wentOn" };

export const manageButton = (key, title, place = "list") =>
  iconButton("more", t("manage", { title }), () => manage(key), { id: `${place}-manage-${key}` });

function manage(key) {
  const row = state.conversations.get(key);
  const name = h("input", { value: titleOf(row), maxlength: LONGEST_NAME, dir: "auto" });

  async function label(fields) {
    await call("POST", "webchat/label", { key, ...fields });
    dialog.close();
  }

  function onsubmit(event) {
    event.preventDefault();
    label({ name: name.value.trim() }).catch(showError);
  }

  function remove() {
    dialog.close();
    return confirmAndDelete(row);
  }

  const pin = () => label({ pinned: !row.pinned });
  const dialog = showDialog(
    titleOf(row),
    h(
      "form",
      { class: "inline-form", onsubmit },
      h("label", {}, h("small", {}, t("name")), name),
      h("button", { class: "button primary" }, t("rename")),
    ),
    h(
      "div",
      { class: "buttons" },
      guardedButton({}, pin, icon("pin"), t(row.pinned ? "unpin" : "pin")),
      guardedButton({ class: "button risky" }, remove, icon("trash"), t("deleteChat")),
      // It has the focus, or a phone's keyboard would cover the dialog.
      h("button", { class: "button", autofocus: true, onclick: () => dialog.close() }, t("close")),
    ),
  );
}

/** The gateway refuses if the conversation has gone on since `row` was read. */
async function confirmAndDelete(row) {
  if (state.conversations.get(row.key)?.running) return toast(t("stopFirst"));
  const isShared = row.key.endsWith(":main:main");
  const how = t(isShared ? "deleteSharedHow" : row.chat ? "deleteHow" : "deleteOtherHow");
  if (!(await confirmed(t("deleteTitled", { title: titleOf(row) }), how, t("delete")))) return;
  document.getElementById("new-chat").focus(); // The button that had the focus is about to go.
  try {
    await call("POST", "webchat/delete", { key: row.key, lastActive: row.lastActive });
  } catch (error) {
    toast(error.status in REFUSALS ? t(REFUSALS[error.status]) : error.message);
  }
}
