// The frame around the views: the menu, the title bar, and following the address.

import { currentRoute, linkToNewChat } from "./address.js";
import { emit, on } from "./bus.js";
import { h, sync } from "./dom.js";
import { iconButton } from "./icons.js";
import { t } from "./language.js";
import { menu } from "./menu.js";
import { linkToRow, titleOf, waitingWords } from "./rows.js";
import { hasCode } from "./sign-in.js";
import { state } from "./state.js";
import { loadLocal, saveLocal } from "./storage.js";
import { findView, viewsAreKnown } from "./views.js";

const MOST_ASKING = 2;

const narrow = matchMedia("(max-width: 48rem)");

export function shell(root, signal) {
  let view = { title: () => "" };
  let shown = null; // The address of that view.
  let stay = new AbortController();

  const title = h("h1", { tabindex: -1 });
  const trouble = h("p", { class: "pill warn", role: "status" });
  const opener = iconButton("menu", t("menu"), () => setDrawer(true), {
    class: "icon-button narrow-only",
    "aria-expanded": "false",
  });
  const elsewhere = h("div", { class: "elsewhere", "aria-live": "polite" });
  const actions = h("div", { class: "bar-actions" });
  const stage = h("div", { class: "stage" });
  const main = h(
    "main",
    {},
    h("header", { class: "bar" }, opener, title, trouble, actions),
    elsewhere,
    stage,
  );
  const nav = menu({ close: closeDrawer, skip: enter }, signal);
  const app = h(
    "div",
    { class: "app" },
    nav,
    h("div", { class: "scrim", onclick: closeDrawer }),
    main,
  );

  function setDrawer(open) {
    app.classList.toggle("drawer-open", open);
    opener.setAttribute("aria-expanded", open);
    main.inert = open;
    if (open) nav.querySelector(".narrow-only").focus();
  }

  function closeDrawer() {
    if (!main.inert) return;
    setDrawer(false);
    opener.focus();
  }

  function enter() {
    // On a touch screen, focusing the text box would cover half the view with a keyboard.
    const mayType = view.wantsKeyboard || matchMedia("(pointer: fine)").matches;
    (view.focus && mayType ? view : title).focus();
  }

  function describe() {
    title.textContent = view.title();
    const asking = [...state.conversations.values()].filter((row) => row.question);
    document.title = `${asking.length ? "● " : ""}${view.title()} · pi-gateway`;
    const others = state.offline ? [] : asking.filter((row) => !isInView(row));
    sync(
      elsewhere,
      others
        .slice(0, MOST_ASKING)
        .map((row) => [row.key, [row.title, row.question], () => askingLink(row)]),
    );
    const text = state.offline ? t("reconnecting") : "";
    if (trouble.textContent !== text) trouble.textContent = text;
  }

  async function navigate() {
    if (hasCode()) return;
    if (!isValid(currentRoute())) history.replaceState(null, "", loadLocal("place"));
    if (!isValid(currentRoute())) history.replaceState(null, "", linkToNewChat());
    const route = currentRoute();
    const found = findView(route.view);
    if (!found) return; // It may be a plugin's, and the gateway has yet to name those.
    shown = location.hash;
    saveLocal("place", shown);
    stay.abort();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    setDrawer(false);
    stay = new AbortController();
    const visit = stay.signal;
    const opened = await openView(found, route.argument, visit);
    if (visit.aborted) return;
    view = opened;
    stage.replaceChildren(view.element);
    actions.replaceChildren(view.actions ?? "");
    emit("state");
    if (!main.inert) enter(); // The menu may have been opened while the view was loading.
  }

  on("state", describe, signal);
  on("views", () => (shown === location.hash && isValid(currentRoute())) || navigate(), signal);
  window.addEventListener("hashchange", navigate, { signal });
  narrow.addEventListener("change", () => setDrawer(false), { signal });
  nav.addEventListener("keydown", (event) => event.key === "Escape" && closeDrawer());
  signal.addEventListener("abort", () => stay.abort());
  root.replaceChildren(app);
  navigate();
}

const isInView = ({ key }) => state.showsEnd && state.open.includes(key);

const askingLink = (row) =>
  h(
    "a",
    { href: linkToRow(row) },
    h("b", {}, waitingWords(row)),
    h("span", { class: "clipped", dir: "auto" }, titleOf(row)),
  );

/** A view that fails, as a plugin's may, costs only itself. */
async function openView({ module, label }, argument, signal) {
  try {
    const { open } = await import(module);
    if (signal.aborted) return null;
    const view = await open(argument, signal);
    if (view.element instanceof Element && typeof view.title() === "string") return view;
    throw new TypeError(`${module}: open() must return {element, title()}`);
  } catch (error) {
    console.error(error);
    const retry = h("button", { class: "button", onclick: () => location.reload() }, t("retry"));
    const element = h("div", { class: "welcome" }, h("p", {}, t("viewFailed")), retry);
    return { element, title: () => label ?? "pi-gateway" };
  }
}

function isValid({ view, argument }) {
  const found = findView(view);
  return found
    ? Boolean(found.label || found.needsNoArgument || argument)
    : Boolean(view) && !viewsAreKnown();
}
