// The files that will go with the message being written.

import { h, randomName, sync } from "./dom.js";
import { draftFiles, saveDraftFiles } from "./drafts.js";
import { localFile } from "./files.js";
import { guardedButton } from "./guard.js";
import { icon, iconButton } from "./icons.js";
import { t } from "./language.js";
import { toast } from "./notices.js";
import { state } from "./state.js";

const MAX_FILES = 10;

export function attachments(chat, changed, signal) {
  const files = () => draftFiles(chat);
  const element = h("ul", { class: "attachments" });
  const picker = h("input", { type: "file", multiple: true });
  const button = iconButton("attach", t("attach"), () => picker.click());
  const draw = () =>
    sync(
      element,
      files().map((file) => [file.id, null, () => item(file)]),
    );

  async function add(chosen, { voice = false } = {}) {
    for (const file of [...chosen]) {
      const { name, type, size } = file;
      if (size > state.maxFileMb * 2 ** 20) {
        toast(t("tooLarge", { name, mb: state.maxFileMb }));
        continue;
      }
      // Copied now: a folder cannot be read, and a file may have changed by the time it is resent.
      const content = await file.arrayBuffer().catch(() => toast(t("unreadable", { name })));
      if (content) keep({ id: randomName(), name, voice, blob: new Blob([content], { type }) });
    }
  }

  function keep(file) {
    if (files().length >= MAX_FILES) toast(t("tooMany", { count: MAX_FILES }));
    else replace([...files(), file]);
  }

  function item(file) {
    const remove = () => {
      button.focus();
      replace(files().filter((each) => each.id !== file.id));
    };
    const label = t("remove", file);
    const attributes = { class: "icon-button", title: label, "aria-label": label };
    return h("li", {}, localFile(file), guardedButton(attributes, remove, icon("close")));
  }

  function take() {
    const taken = files();
    if (taken.length) saveDraftFiles(chat, []);
    draw();
    return taken;
  }

  function replace(all) {
    saveDraftFiles(chat, all);
    draw();
    if (!signal.aborted) changed();
  }

  picker.addEventListener("change", () => {
    add(picker.files);
    picker.value = "";
  });
  draw();
  return { element, button, add, keep, take, draw, count: () => files().length };
}
