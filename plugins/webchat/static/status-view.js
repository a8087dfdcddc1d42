// How the gateway is doing. It is asked only while someone is looking.
//
// A card is `{pick, draw}`. `pick(status)` takes what it shows from GET /api/status, or nothing to
// hide it. `draw(data)` returns its element, and runs whenever that data changes.

import { call } from "./api.js";
import { emit } from "./bus.js";
import { h, setText, sync } from "./dom.js";
import { translator } from "./language.js";
import { showError } from "./notices.js";
import { channels, config, figures, prompt, switchesCard, work, workers } from "./status-cards.js";
import { undeliveredCard } from "./status-undelivered.js";
import { fetchTitles, usageCard } from "./status-usage.js";
import { refresher } from "./toolkit.js";
import { usageChartCard } from "./usage-chart.js";

const REFRESH_MS = 3000;
const GAP_MS = 500;

const t = translator({
  loading: ["Loading…", "加载中…"],
  noStatus: ["The status could not be loaded: {reason}", "无法加载状态：{reason}"],
  oldStatus: ["These figures may be out of date: {reason}", "以下数据可能已过时：{reason}"],
});

export function open(_, signal) {
  const notice = h("p", { class: "status-notice", role: "status" }, t("loading"));
  const grid = h("div", { class: "cards" });
  const titles = new Map();
  const undelivered = undeliveredCard(act);
  const usual = [
    figures,
    work,
    usageCard(titles),
    usageChartCard(),
    channels,
    workers,
    switchesCard(act),
    prompt,
  ];
  let status = null;
  let asked = 0;
  let answered = 0;

  function draw() {
    const picked = new Map(
      [config, undelivered, ...usual].map((card) => [card, card.pick(status)]),
    );
    const order = picked.get(undelivered).isFlagged
      ? [undelivered, config, ...usual]
      : [config, ...usual, undelivered];
    sync(
      grid,
      order.filter((card) => picked.get(card)).map((card) => [card, picked.get(card), card.draw]),
    );
  }

  async function refresh() {
    const mine = ++asked;
    const answer = await call("GET", "status").catch((error) => error);
    if (mine < answered || signal.aborted) return;
    answered = mine;
    if (answer instanceof Error) {
      return setText(notice, t(status ? "oldStatus" : "noStatus", { reason: answer.message }));
    }
    status = answer;
    setText(notice, "");
    draw();
    fetchTitles(status.usage, titles).then((wereAsked) => wereAsked && draw());
  }

  /** Resolves to the gateway's answer, or to nothing if it refused, once the page is up to date. */
  async function act(method, path, fields) {
    const answer = await call(method, path, fields).catch(showError);
    emit("acted");
    await refresh();
    return answer;
  }

  refresher(refresh, signal, { everyMs: REFRESH_MS, gapMs: GAP_MS });
  const attributes = { class: "scroller", tabindex: 0, "aria-label": t("status") };
  return { element: h("section", attributes, notice, grid), title: () => t("status") };
}
