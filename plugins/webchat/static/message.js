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

const CLOSED_APPROVAL = /^🔐.*\n\n→ [^\n]+$/su;

/** `editsIn` is the chat in which it can be sent again as a fork, if any. */
export function entryElement(entry, previous) {
  const growing = previous?.querySelector(".prose");
  if (entry.draft && entry.html && growing) {
    fillProse(growing, entry.html);
    return previous;
  }
  const classes = {
    [entry.role]: true,
    status: entry.quiet,
    notice: entry.kind === "system",
    question: entry.awaits_answer,
    replaced: entry.isReplaced,
    found: previous?.classList.contains("found"),
  };
  const attributes = {
    id: entry.number && `entry-${entry.number}`,
    class: Object.keys(classes)
      .filter((name) => classes[name])
      .join(" "),
    tabindex: -1,
    "aria-busy": entry.draft && "true",
  };
  const words = entry.html ? fillProse(h("div", { class: "prose" }), entry.html) : plain(entry);
  if (entry.kind === "system" && CLOSED_APPROVAL.test(entry.text))
    return article(attributes, t("agent"), [], closedApproval(words));
  return article(
    attributes,
    authorOf(entry),
    entry.files.map((file) => storedFile(entry.chat, file)),
    words,
    entry.buttons.length > 0 && choices(entry),
    !entry.draft && footer(entry),
  );
}

/** Fold an approval that has been closed to its first line and its outcome. */
function closedApproval(words) {
  const asked = words.firstElementChild?.textContent.split("\n")[0];
  const outcome = h("b", {}, words.lastElementChild?.textContent);
  const summary = h("summary", {}, h("span", { class: "clipped" }, asked), outcome);
  return h("details", { class: "closed-approval" }, summary, words);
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
    entry.isReplaced && entry.role === "person" && h("span", {}, t("replaced")),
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
    document.getElementById("thread").focus({ preventScroll: true }); // The button is about to go.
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

const plain = ({ text }) => text && h("p", { class: "plain", dir: "auto" }, asTyped(text));

/** Return a command that a button has sent as a person would have typed it. */
const asTyped = (text) => text.replace(/^\/gateway:/, "/").replace(/^\/undo turn-\w+$/, "/undo");

function choices({ chat, buttons, isOffline }) {
  const group = h("div", { class: "buttons" });

  async function press(value) {
    group.closest("article").focus({ preventScroll: true }); // The button is about to go.
    group.inert = true;
    try {
      const { note } = await call("POST", chatPath(chat, "/press"), { value });
      if (note) toast(note);
    } finally {
      group.inert = false;
    }
  }

  for (const { label, value } of buttons) {
    const attributes = { class: "button choice", disabled: isOffline };
    const words = asTyped(label) === "/undo" ? t("undo") : label;
    group.append(guardedButton(attributes, () => press(value), words));
  }
  return group;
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
