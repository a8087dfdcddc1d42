// The side menu: the conversations, and links to the other views.

import { currentRoute, linkTo, linkToNewChat } from "./address.js";
import { hasToken } from "./api.js";
import { followAttention } from "./attention.js";
import { on } from "./bus.js";
import { conversationList } from "./conversation-list.js";
import { confirmed } from "./dialogs.js";
import { h, sync } from "./dom.js";
import { drafts } from "./drafts.js";
import { guardedButton } from "./guard.js";
import { icon, iconButton, logo } from "./icons.js";
import { t } from "./language.js";
import { notificationButton } from "./notifications.js";
import { signOut } from "./sign-in.js";
import { unsent } from "./unsent.js";
import { allViews } from "./views.js";

export function menu({ close, skip }, signal) {
  const foot = h("div", { class: "menu-foot" });
  let notes = new Map();

  function draw() {
    const { view } = currentRoute();
    const links = allViews()
      .filter((each) => each.label)
      .map((each) => ({ ...each, current: each.name === view, note: notes.get(each.name) || "" }));
    sync(foot, [
      ...links.map((each) => [each.name, each, viewLink]),
      ...(hasToken() ? [["", null, signOutButton]] : []),
    ]);
  }

  const startChat = () => (location.hash = linkToNewChat());
  const search = { class: "icon-button", href: linkTo("search"), "aria-label": t("search") };
  on("state", draw, signal);
  on("views", draw, signal);
  followAttention((latest) => {
    notes = latest;
    draw();
  }, signal);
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
      h(
        "button",
        { id: "new-chat", class: "button", onclick: startChat },
        icon("plus"),
        t("newChat"),
      ),
      h("a", { ...search, title: t("search") }, icon("search")),
    ),
    conversationList(signal),
    foot,
  );
}

function viewLink({ name, label, icon: drawing, current, note }) {
  const attributes = { class: "menu-link", href: linkTo(name), "aria-current": current && "page" };
  const dot = note && h("span", { class: "dot", role: "img", "aria-label": note });
  return h(
    "a",
    { id: `view-${name}`, title: note || null, ...attributes },
    icon(drawing),
    label,
    dot,
  );
}

const signOutButton = () =>
  guardedButton({ class: "menu-link" }, confirmAndSignOut, icon("leave"), t("signOut"));

/** Sign out, after asking if that would erase something that was typed. */
export async function confirmAndSignOut() {
  const losesNothing = !drafts().size && !unsent().length;
  if (losesNothing || (await confirmed(t("signOut"), t("signOutHow"), t("signOutAndErase"))))
    await signOut();
}
