// The frame around the views: the menu, the title bar, and following the address.

import { currentRoute, linkToNewChat } from "./address.js";
import { emit, on } from "./bus.js";
import { h, setText, sync } from "./dom.js";
import { iconButton } from "./icons.js";
import { translator } from "./language.js";
import { menu } from "./menu.js";
import { linkToRow, titleOf, waitingWords } from "./rows.js";
import { hasCode } from "./sign-in.js";
import { state } from "./state.js";
import { loadLocal, saveLocal } from "./storage.js";
import { findView, viewsAreKnown } from "./views.js";

const MOST_ASKING = 2;
const SLOW_MS = 300;

const t = translator({ loading: ["Loading…", "正在加载…"] });

const narrow = matchMedia("(max-width: 48rem)");

export function shell(root, signal) {
  let view = { title: () => "" };
  let spareTitle = "";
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
  const delay = h("p", { role: "status" });
  const waiting = h("div", { class: "welcome" }, delay);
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

  /** A plugin's `title` may throw, which must not hide a question that waits. */
  function viewTitle() {
    try {
      return String(view.title());
    } catch (error) {
      console.error(error);
      return spareTitle;
    }
  }

  function describe() {
    title.textContent = viewTitle();
    const asking = [...state.conversations.values()].filter((row) => row.question);
    document.title = `${asking.length ? "● " : ""}${title.textContent} · pi-gateway`;
    const others = state.offline ? [] : asking.filter((row) => !isInView(row));
    sync(
      elsewhere,
      others
        .slice(0, MOST_ASKING)
        .map((row) => [row.key, [row.title, row.question], () => askingLink(row)]),
    );
    const text = state.offline ? t("reconnecting") : "";
    setText(trouble, text);
    const why = t(state.offline ? "unreachable" : "loading");
    setText(delay, why);
  }

  function show(next, label = "pi-gateway") {
    view = next;
    spareTitle = label;
    stage.replaceChildren(view.element);
    actions.replaceChildren(view.actions ?? "");
    stage.inert = actions.inert = false;
    emit("state");
  }

  async function navigate() {
    if (hasCode()) return;
    if (!isValid(currentRoute())) history.replaceState(null, "", loadLocal("place"));
    if (!isValid(currentRoute())) history.replaceState(null, "", linkToNewChat());
    const route = currentRoute();
    const found = findView(route.view);
    shown = found ? location.hash : null;
    stay.abort();
    stage.inert = actions.inert = true; // The view that is being left no longer works.
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    setDrawer(false);
    stay = new AbortController();
    const visit = stay.signal;
    const showWaiting = () =>
      visit.aborted || show({ element: waiting, title: () => spareTitle }, found?.label);
    const timer = setTimeout(showWaiting, SLOW_MS);
    if (!found) return; // It may be a plugin's, and the gateway has yet to name those.
    saveLocal("place", shown);
    const opened = await openView(found, route.argument, visit);
    clearTimeout(timer);
    if (visit.aborted) return;
    show(opened, found.label);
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
