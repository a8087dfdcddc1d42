// The line under the composer: a chat's project, session, model and context use.

import { call } from "./api.js";
import { emit, on } from "./bus.js";
import { h, sync } from "./dom.js";
import { icon } from "./icons.js";
import { amount, t } from "./language.js";
import { chooseModel, chooseProject, chooseSession, folderName } from "./setup-dialogs.js";
import { state } from "./state.js";
import { throttled } from "./throttle.js";

const GAP_MS = 1000;
const NEARLY_FULL = 0.8;

export function setupBar(chat, conversation, signal) {
  const element = h("div", { class: "setup", role: "group", "aria-label": t("setup") });
  const refresh = throttled(load, GAP_MS, signal);
  let setup = null;
  let seen = "";

  async function load() {
    const query = new URLSearchParams({ key: conversation.keys[0] });
    setup = (await call("GET", `webchat/setup?${query}`).catch(() => null)) ?? setup;
    if (!setup || signal.aborted) return;
    const { projects, sessions, model, context } = setup;
    const session = sessions.find((each) => each.current).title || t("newSession");
    const chips = [
      ["project", "folder", folderName(projects[0]), chooseProject],
      ["session", "branch", session, chooseSession],
      ["model", "chip", model.slice(model.indexOf("/") + 1) || t("defaultModel"), chooseModel],
    ];
    sync(element, [
      ...chips.map((each) => [each[0], each[2], () => chip(...each)]),
      ...(context.tokens ? [["context", context, contextUse]] : []),
    ]);
    emit("voice", setup.voice);
  }

  function chip(word, drawing, value, choose) {
    const label = `${t(word)}: ${value}`;
    const onclick = () => choose(chat, setup);
    return h(
      "button",
      { id: `setup-${word}`, class: `chip ${word}`, title: label, "aria-label": label, onclick },
      icon(drawing),
      h("span", { class: "clipped" }, value),
    );
  }

  function follow() {
    const [row] = conversation.rows;
    const now = JSON.stringify([
      conversation.keys[0],
      row?.lastActive,
      row?.running,
      state.offline,
    ]);
    if (conversation.keys.length && !state.offline && now !== seen) refresh();
    seen = now;
  }

  on("state", follow, signal);
  return element;
}

function contextUse({ tokens, window }) {
  if (!window)
    return h("span", { class: "context" }, t("contextTokens", { tokens: amount(tokens) }));
  const title = t("contextOf", { tokens: amount(tokens), window: amount(window) });
  const share = tokens / window;
  return h(
    "span",
    { class: share > NEARLY_FULL ? "context full" : "context", title },
    h("progress", { value: tokens, max: window, "aria-label": title }),
    t("contextShare", { percent: Math.max(1, Math.round(share * 100)) }),
  );
}
