// Who and what is let in: people, standing approvals and signed-in browsers.

import { SECTIONS } from "./access-sections.js";
import { t } from "./access-words.js";
import { call } from "./api.js";
import { emit } from "./bus.js";
import { h, loadStyles, setText, sync } from "./dom.js";
import { refresher } from "./toolkit.js";

await loadStyles(new URL("access.css", import.meta.url));

const REFRESH_MS = 3000;
const GAP_MS = 500;

export function open(_, signal) {
  const problem = h("p", { class: "problem", role: "alert" });
  const loading = h("p", { class: "none" }, t("loading"));
  const cards = SECTIONS.map(card);
  let asked = 0;

  async function refresh() {
    const mine = ++asked;
    const listing = await call("GET", "access").catch((error) => error);
    if (mine !== asked) return;
    const text = listing instanceof Error ? t("notLoaded", { cause: listing.message }) : "";
    setText(problem, text);
    loading.remove();
    if (!text) for (const each of cards) each.draw(listing);
  }

  function card({ title, rows }) {
    const heading = h("h2", { tabindex: -1 }, t(title));
    const list = h("ul");
    const outcome = h("div", { class: "outcome", role: "status" });
    const element = h("div", { class: "card wide", hidden: true }, heading, list, outcome);

    /** Make a request, and say below the list what came of it. */
    async function act(method, path, fields, done = "") {
      try {
        const { message = done, warnings = [] } = await call(method, path, fields);
        outcome.replaceChildren(h("p", {}, message), ...warnings.map(warning));
        outcome.scrollIntoView({ block: "nearest" });
      } finally {
        emit("acted");
        await refresh();
        // The button that had the focus has usually gone with its row.
        if (document.activeElement === document.body) heading.focus({ preventScroll: true });
      }
    }

    function draw(listing) {
      element.hidden = false;
      sync(list, rows(listing, act));
    }

    return { element, draw };
  }

  refresher(refresh, signal, { everyMs: REFRESH_MS, gapMs: GAP_MS });
  const grid = h(
    "div",
    { class: "cards access" },
    problem,
    loading,
    cards.map((each) => each.element),
  );
  const attributes = { class: "scroller", tabindex: 0, "aria-label": t("access") };
  return { element: h("section", attributes, grid), title: () => t("access") };
}

/** The gateway's warnings are written for a chat, with names from the config in backticks. */
const warning = (text) =>
  h(
    "p",
    { class: "warning" },
    text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part)),
  );
