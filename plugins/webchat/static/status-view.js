// How the gateway is doing. It is asked only while someone is looking.

import { call } from "./api.js";
import { h, sync } from "./dom.js";
import { t } from "./language.js";
import { showError } from "./notices.js";
import { fetchStatus } from "./state.js";
import { CARDS } from "./status-cards.js";

const REFRESH_MS = 3000;

export function open(_, signal) {
  const grid = h("div", { class: "cards" });
  let asked = 0;

  async function refresh() {
    const mine = ++asked;
    const status = await fetchStatus();
    if (!status || mine !== asked) return;
    const shown = CARDS.map((card) => [card, card.pick(status)]).filter(([, data]) => data);
    sync(
      grid,
      shown.map(([card, data]) => [card, data, () => card.draw(data, act)]),
    );
  }

  /** Resolves to whether the gateway did it. */
  async function act(method, path, fields) {
    const answer = await call(method, path, fields).catch(showError);
    await refresh();
    return Boolean(answer);
  }

  const timer = setInterval(() => document.hidden || refresh(), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  refresh();
  const attributes = { class: "scroller", tabindex: 0, "aria-label": t("status") };
  return { element: h("section", attributes, grid), title: () => t("status") };
}
