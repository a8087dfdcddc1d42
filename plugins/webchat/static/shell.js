// The frame around the views: the menu, the title bar, and following the address.

import { currentRoute, linkToNewChat } from "./address.js";
import { emit, on } from "./bus.js";
import { h } from "./dom.js";
import { iconButton } from "./icons.js";
import { t } from "./language.js";
import { loadLocal, saveLocal } from "./storage.js";
import { menu } from "./menu.js";
import { hasCode } from "./sign-in.js";
import { state } from "./state.js";
import { VIEWS } from "./views.js";

const narrow = matchMedia("(max-width: 48rem)");

export function shell(root, signal) {
  let view;
  let stay = new AbortController();

  const title = h("h1", { tabindex: -1 });
  const trouble = h("p", { class: "pill warn", role: "status" });
  const opener = iconButton("menu", t("menu"), () => setDrawer(true), {
    class: "icon-button narrow-only",
    "aria-expanded": "false",
  });
  const stage = h("div", { class: "stage" });
  const main = h("main", {}, h("header", { class: "bar" }, opener, title, trouble), stage);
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
    (view.focus && matchMedia("(pointer: fine)").matches ? view : title).focus();
  }

  function describe() {
    title.textContent = view.title();
    document.title = `${view.title()} · pi-gateway`;
    const text = state.offline ? t("reconnecting") : "";
    if (trouble.textContent !== text) trouble.textContent = text;
  }

  function navigate() {
    if (hasCode()) return;
    if (!isValid(currentRoute())) history.replaceState(null, "", loadLocal("place"));
    if (!isValid(currentRoute())) history.replaceState(null, "", linkToNewChat());
    saveLocal("place", location.hash);
    stay.abort();
    stay = new AbortController();
    view = VIEWS[currentRoute().view].open(currentRoute().argument, stay.signal);
    stage.replaceChildren(view.element);
    setDrawer(false);
    emit("state");
    enter();
  }

  on("state", describe, signal);
  on("plugins", () => isValid(currentRoute()) || navigate(), signal);
  window.addEventListener("hashchange", navigate, { signal });
  narrow.addEventListener("change", () => setDrawer(false), { signal });
  nav.addEventListener("keydown", (event) => event.key === "Escape" && closeDrawer());
  signal.addEventListener("abort", () => stay.abort());
  root.replaceChildren(app);
  navigate();
}

function isValid({ view, argument }) {
  if (!Object.hasOwn(VIEWS, view)) return false;
  const { link, needs } = VIEWS[view];
  const isOff = needs && state.plugins && !state.plugins.includes(needs);
  return !isOff && Boolean(link || argument);
}
