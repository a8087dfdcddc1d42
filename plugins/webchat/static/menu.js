// The side menu: the conversations, and links to the other views.

import { currentRoute, linkTo, linkToNewChat } from "./address.js";
import { call, chatPath, hasToken } from "./api.js";
import { on } from "./bus.js";
import { h, sync } from "./dom.js";
import { icon, iconButton, logo } from "./icons.js";
import { t } from "./language.js";
import { saveLocal } from "./storage.js";
import { confirmed } from "./dialogs.js";
import { showError, toast } from "./notices.js";
import { signOut } from "./sign-in.js";
import { state, titleOf } from "./state.js";
import { unsent } from "./unsent.js";
import { allViews } from "./views.js";

export function menu({ close, skip }, signal) {
  const list = h("ul", { class: "chats", "aria-label": t("conversations") });
  const foot = h("div", { class: "menu-foot" });
  let seen = null; // The last entry that the person saw, by conversation.

  function draw() {
    const { view, argument } = currentRoute();
    const open = view === "chat" ? argument : null;
    if (state.known) seen ??= new Map([...state.chats].map(([id, chat]) => [id, chat.last]));
    seen?.set(open, state.chats.get(open)?.last);
    const rows = listed().map(({ id, title, last, question }) => {
      const mark = state.busy.includes(id) ? "working" : last && seen?.get(id) !== last && "unread";
      return [id, { id, title, mark: question ? "asking" : mark, current: id === open }, chatRow];
    });
    sync(
      list,
      rows.length || !state.known
        ? rows
        : [["", null, () => h("li", { class: "none" }, t("noChats"))]],
    );
    const links = allViews().filter((each) => each.label);
    sync(foot, [
      ...links.map((each) => [each.name, { ...each, current: each.name === view }, viewLink]),
      ...(hasToken() ? [["", null, () => iconButton("leave", t("signOut"), signOut)]] : []),
    ]);
  }

  on("state", draw, signal);
  on("unsent", draw, signal);
  on("views", draw, signal);
  return h(
    "nav",
    { "aria-label": t("menu"), onclick: (event) => event.target.closest("a") && close() },
    h("button", { class: "button skip", onclick: skip }, t("skip")),
    h(
      "div",
      { class: "brand" },
      logo(),
      h("span", {}, "pi-gateway"),
      iconButton("close", t("closeMenu"), close, { class: "icon-button narrow-only" }),
    ),
    h(
      "button",
      { id: "new-chat", class: "button", onclick: startChat },
      icon("plus"),
      t("newChat"),
    ),
    list,
    foot,
  );
}

/** Newest first, after any that exist only here because their first message is unsent. */
function listed() {
  const local = unsent().filter(({ chat }) => !state.chats.has(chat));
  return [
    ...new Map(
      local.map(({ chat, text }) => [chat, { id: chat, title: text.slice(0, 80) }]),
    ).values(),
    ...[...state.chats.values()].sort((a, b) => b.last.localeCompare(a.last)),
  ];
}

function chatRow({ id, title, mark, current }) {
  title ||= t("newChat");
  return h(
    "li",
    {},
    h(
      "a",
      {
        id: `open-${id}`,
        class: "menu-link",
        href: linkTo("chat", id),
        "aria-current": current && "page",
      },
      h("span", { class: "clipped" }, title),
      mark === "asking"
        ? h("span", { class: "asking" }, t(mark))
        : mark && h("span", { class: `dot ${mark}`, role: "img", "aria-label": t(mark) }),
    ),
    iconButton("trash", t("deleteChat", { title }), () => deleteChat(id), { id: `delete-${id}` }),
  );
}

function viewLink({ name, label, icon: drawing, current }) {
  const attributes = { class: "menu-link", href: linkTo(name), "aria-current": current && "page" };
  return h("a", attributes, icon(drawing), label);
}

function startChat() {
  location.hash = linkToNewChat();
}

async function deleteChat(id) {
  if (state.busy.includes(id)) return toast(t("stopFirst"));
  if (!(await confirmed(t("deleteChat", { title: titleOf(id) }), t("deleteHow"), t("delete"))))
    return;
  document.getElementById("new-chat").focus(); // The button that had the focus is about to go.
  saveLocal(`draft:${id}`, "");
  await call("DELETE", chatPath(id)).catch(showError);
}
