// Choosing a chat's project, session or model. Each choice is sent as the chat command for it, so
// it waits for a running turn and leaves its mark in the transcript.

import { call } from "./api.js";
import { showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { icon } from "./icons.js";
import { t, timeOf } from "./language.js";
import { toast } from "./notices.js";
import { state } from "./state.js";
import { sendCommand } from "./unsent.js";

const FILTER_FROM = 12;

export const folderName = (folder) => folder.split("/").at(-1) || folder || t("workspace");

export async function chooseProject(chat, { projects }) {
  if (!state.commands.project) return toast(t("pluginOff", { name: "projects" }));
  const { folders = [] } = await call("GET", "projects").catch(() => ({}));
  const options = [...new Set([...projects, "", ...folders])].map((folder) => ({
    name: folderName(folder),
    detail: folder,
    current: folder === projects[0],
    command: `/project ${folder || "default"}`,
  }));
  const path = h("input", { required: true, placeholder: "~/code/app", autocapitalize: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    run(`/project ${path.value.trim()}`);
  };
  const form = h(
    "form",
    { class: "inline-form", onsubmit },
    h("label", {}, h("small", {}, t("otherFolder")), path),
    h("button", { class: "button" }, t("open")),
  );
  const run = choose(chat, t("project"), options, form);
}

export function chooseSession(chat, { sessions }) {
  if (!state.commands.resume) return toast(t("pluginOff", { name: "sessions" }));
  const options = sessions.map(({ id, title, lastActive, current }) => ({
    name: title || t("newSession"),
    detail: lastActive && timeOf(new Date(lastActive * 1000)),
    current,
    command: `/resume #${id.split("-").at(-1)}`,
  }));
  const action = (drawing, word, command) =>
    guardedButton({}, () => run(command), icon(drawing), t(word));
  const actions = h(
    "div",
    { class: "buttons start" },
    action("plus", "newSession", "/new"),
    action("branch", "fork", "/fork"),
    action("search", "terminalSessions", "/sessions"),
  );
  const run = choose(chat, t("sessions"), options, actions);
}

export async function chooseModel(chat, { model }) {
  const answer = await call("GET", "models").catch((error) => toast(error.message));
  if (!answer) return;
  const options = answer.models.map(({ provider, id }) => ({
    name: id,
    detail: provider,
    current: `${provider}/${id}` === model,
    command: `/model ${provider}/${id}`,
  }));
  choose(chat, t("model"), [{ name: t("defaultModel"), command: "/model default" }, ...options]);
}

/** Show a list of options. Return the function that closes it and sends a command. */
function choose(chat, title, options, ...more) {
  for (const other of document.querySelectorAll("dialog")) other.close(); // After a double tap.
  const list = h("ul", { class: "options" }, options.map(option));
  const filter = h("input", {
    type: "search",
    "aria-label": t("filter"),
    placeholder: t("filter"),
  });
  const onclick = () => dialog.close();
  const close = h("button", { class: "button", autofocus: true, onclick }, t("close"));
  const dialog = showDialog(
    title,
    options.length >= FILTER_FROM && filter,
    list,
    ...more,
    h("div", { class: "buttons" }, close),
  );

  function option({ name, detail, current, command }) {
    const words = h("span", { class: "described" }, name, detail && h("small", {}, detail));
    const attributes = { class: "option", "aria-current": current && "true" };
    const pick = () => (current ? dialog.close() : run(command));
    return h("li", {}, guardedButton(attributes, pick, words, current && icon("check")));
  }

  function run(command) {
    if (dialog.open) sendCommand(chat, command);
    dialog.close();
  }

  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const item of list.children)
      item.hidden = !item.textContent.toLowerCase().includes(wanted);
  });
  return run;
}
