// The side menu: the conversations, and links to the other views.

import { currentRoute, linkTo, linkToNewChat } from "./address.js";
import { hasToken, setToken } from "./api.js";
import { emit, on } from "./bus.js";
import { conversationList } from "./conversation-list.js";
import { h, sync } from "./dom.js";
import { icon, iconButton, logo } from "./icons.js";
import { t } from "./language.js";
import { notificationButton } from "./notifications.js";
import { allViews } from "./views.js";

export function menu({ close, skip }, signal) {
  const foot = h("div", { class: "menu-foot" });

  function draw() {
    const { view } = currentRoute();
    const links = allViews().filter((each) => each.label);
    sync(foot, [
      ...links.map((each) => [each.name, { ...each, current: each.name === view }, viewLink]),
      ...(hasToken() ? [["", null, signOutButton]] : []),
    ]);
  }

  const startChat = () => (location.hash = linkToNewChat());
  const search = { class: "icon-button", href: linkTo("search"), "aria-label": t("search") };
  on("state", draw, signal);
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
      notificationButton(signal),
      iconButton("close", t("closeMenu"), close, { class: "icon-button narrow-only" }),
    ),
    h(
      "div",
      { class: "menu-start" },
      h("button", { id: "new-chat", class: "button", onclick: startChat }, icon("plus"), t("newChat")),
      h("a", { ...search, title: t("search") }, icon("search")),
    ),
    conversationList(signal),
    foot,
  );
}

function viewLink({ name, label, icon: drawing, current }) {
  const attributes = { class: "menu-link", href: linkTo(name), "aria-current": current && "page" };
  return h("a", { id: `view-${name}`, ...attributes }, icon(drawing), label);
}

const signOutButton = () =>
  h("button", { class: "menu-link", onclick: signOut }, icon("leave"), t("signOut"));

function signOut() {
  setToken("");
  emit("refused");
}
