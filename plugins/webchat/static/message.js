// One message, sent or not.

import { call, chatPath } from "./api.js";
import { copyButton } from "./clipboard.js";
import { h } from "./dom.js";
import { localFile, storedFile } from "./files.js";
import { icon } from "./icons.js";
import { t, timeOf } from "./language.js";
import { showError, toast } from "./notices.js";
import { fillProse } from "./prose.js";
import { discard, resend } from "./unsent.js";

export function entryElement(entry, previous) {
  const growing = previous?.querySelector(".prose");
  if (entry.draft && entry.html && growing) {
    fillProse(growing, entry.html);
    return previous;
  }
  const date = new Date(entry.id / 1000);
  return article(
    entry.role,
    { "aria-busy": entry.draft && "true" },
    entry.files.map((file) => storedFile(entry.chat, file)),
    entry.html ? fillProse(h("div", { class: "prose" }), entry.html) : plain(entry.text),
    entry.buttons.length > 0 && choices(entry),
    !entry.draft &&
      h(
        "div",
        { class: "meta" },
        entry.silent && h("span", { class: "silent" }, icon("check"), t("silent")),
        h("time", { datetime: date.toISOString() }, timeOf(date)),
        entry.role === "agent" && entry.text && copyButton(t("copy"), entry.text),
      ),
  );
}

export function unsentElement({ key, text, files, problem }) {
  const action = (word, act) =>
    h("button", { class: "button", onclick: () => leave(act) }, t(word));
  const leave = (act) => {
    keepFocus();
    act(key);
  };
  return article(
    "person",
    { "data-unsent": true },
    files.map(localFile),
    plain(text),
    problem
      ? h("p", { class: "problem", role: "alert" }, t("notSent", { cause: problem }))
      : h("div", { class: "meta" }, t("sending")),
    problem && h("div", { class: "buttons" }, action("resend", resend), action("discard", discard)),
  );
}

export function spokenForm({ silent, html, text, files, buttons }) {
  if (silent) return t("silent");
  const words = html ? fillProse(h("div"), html).textContent : text;
  const extras = [...files.map((file) => file.name), ...buttons.map((button) => button.label)];
  return `${t("agent")}: ${[words, ...extras].join("\n")}`;
}

function article(role, attributes, files, ...parts) {
  return h(
    "article",
    { class: role, ...attributes },
    h("h2", { class: "unseen" }, t(role)),
    files.length > 0 && h("div", { class: "files" }, files),
    ...parts,
  );
}

const plain = (text) => text && h("p", { class: "plain", dir: "auto" }, text);

function choices({ chat, buttons }) {
  async function press(value) {
    keepFocus();
    const { note } = await call("POST", chatPath(chat, "/press"), { value });
    if (note) toast(note);
  }
  const button = ({ label, value }) =>
    h("button", { class: "button choice", onclick: () => press(value).catch(showError) }, label);
  return h("div", { class: "buttons" }, buttons.map(button));
}

/** For a button that is about to go, which would drop the focus to the top of the page. */
function keepFocus() {
  document.getElementById("thread").focus({ preventScroll: true });
}
