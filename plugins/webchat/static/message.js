// One message, sent or not.

import { call, chatPath } from "./api.js";
import { copyButton } from "./clipboard.js";
import { showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { localFile, storedFile } from "./files.js";
import { guardedButton } from "./guard.js";
import { icon, iconButton } from "./icons.js";
import { t, timeOf } from "./language.js";
import { toast } from "./notices.js";
import { fillProse } from "./prose.js";
import { discard, resend, send } from "./unsent.js";

/** `editsIn` is the chat in which it can be sent again as a fork, if any. */
export function entryElement(entry, previous) {
  const growing = previous?.querySelector(".prose");
  if (entry.draft && entry.html && growing) {
    fillProse(growing, entry.html);
    return previous;
  }
  const kinds = [entry.role, entry.quiet && "status", entry.awaits_answer && "question"];
  const isFound = previous?.classList.contains("found");
  const attributes = {
    id: entry.number && `entry-${entry.number}`,
    class: [...kinds, entry.kind === "system" && "notice", isFound && "found"]
      .filter(Boolean)
      .join(" "),
    "aria-busy": entry.draft && "true",
  };
  return article(
    attributes,
    authorOf(entry),
    entry.files.map((file) => storedFile(entry.chat, file)),
    entry.html ? fillProse(h("div", { class: "prose" }), entry.html) : plain(entry),
    entry.buttons.length > 0 && choices(entry),
    !entry.draft && footer(entry),
  );
}

const authorOf = ({ role, author, chat }) =>
  role === "agent" ? t("agent") : (author ?? t(chat ? "person" : "someone"));

function footer(entry) {
  const date = new Date(entry.time * 1000);
  const isElsewhere = entry.isOwn && entry.to && !entry.chat && !entry.to.startsWith("api:");
  return h(
    "div",
    { class: "meta" },
    entry.author && h("span", { dir: "auto" }, entry.author),
    entry.silent && h("span", { class: "silent" }, icon("check"), t("silent")),
    entry.kind === "partial" && h("span", { class: "pill warn" }, t("stoppedHere")),
    isElsewhere && h("span", {}, t("sentTo", entry)),
    h("time", { datetime: date.toISOString() }, timeOf(date)),
    entry.role === "agent" && entry.text && copyButton(t("copy"), entry.text),
    entry.editsIn &&
      iconButton("pencil", t("editAsFork"), () => editAsFork(entry), {
        id: `edit-${entry.number}`,
      }),
  );
}

/** `onEdit` is given its text and files, once it has been taken back to be written anew. */
export function unsentElement({ key, text, files, problem }, onEdit) {
  const action = (word, act) => guardedButton({}, () => leave(act), t(word));
  const leave = (act) => {
    keepFocus();
    return act();
  };
  const edit = () => {
    onEdit(
      text,
      files.filter((file) => file.blob),
    );
    return discard(key);
  };
  return article(
    { class: "person", "data-unsent": true },
    t("person"),
    files.map(localFile),
    plain({ text }),
    problem
      ? h("p", { class: "problem", role: "alert" }, t("notSent", { cause: problem }))
      : h("div", { class: "meta" }, t("sending")),
    problem &&
      h(
        "div",
        { class: "buttons" },
        action("resend", () => resend(key)),
        action("edit", edit),
        action("discard", () => discard(key)),
      ),
  );
}

export function spokenForm({ silent, html, text, files, buttons }) {
  if (silent) return t("silent");
  const words = html ? fillProse(h("div"), html).textContent : text;
  const extras = [...files.map((file) => file.name), ...buttons.map((button) => button.label)];
  return `${t("agent")}: ${[words, ...extras].join("\n")}`;
}

function article(attributes, author, files, ...parts) {
  return h(
    "article",
    attributes,
    h("h2", { class: "unseen" }, author),
    files.length > 0 && h("div", { class: "files" }, files),
    ...parts,
  );
}

// The page sends commands in the spelling that no template of the user's can take.
const plain = ({ text }) =>
  text && h("p", { class: "plain", dir: "auto" }, text.replace(/^\/gateway:/, "/"));

function choices({ chat, buttons }) {
  async function press(value) {
    keepFocus();
    const { note } = await call("POST", chatPath(chat, "/press"), { value });
    if (note) toast(note);
  }
  const button = ({ label, value }) =>
    guardedButton(
      { class: "button choice" },
      () => press(value),
      label.startsWith("/undo turn-") ? t("undo") : label,
    );
  return h("div", { class: "buttons" }, buttons.map(button));
}

function editAsFork({ editsIn, number, chat, text, files }) {
  const field = h("textarea", { rows: 6, dir: "auto", "aria-label": t("message") }, text);
  const kept = chat === editsIn ? files : [];

  function submit() {
    if (!field.value.trim() && !kept.length) return field.focus();
    dialog.close();
    send(editsIn, field.value, kept, number);
  }

  const dialog = showDialog(
    t("editAsFork"),
    h("p", {}, t("editHow")),
    field,
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button", onclick: () => dialog.close() }, t("cancel")),
      guardedButton({ class: "button primary" }, submit, t("sendAsFork")),
    ),
  );
}

/** For a button that is about to go, which would drop the focus to the top of the page. */
function keepFocus() {
  document.getElementById("thread").focus({ preventScroll: true });
}
