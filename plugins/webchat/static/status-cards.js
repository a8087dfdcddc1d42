// The status page's cards, in order.
//
// `pick(status)` takes what a card shows from GET /api/status, or nothing to hide it.
// `draw(data, act)` runs whenever that changes.

import { h } from "./dom.js";
import { ago, amount, dollars, duration, language, sizeOf, t } from "./language.js";
import { WORDS } from "./words.js";

const TONES = { connected: "good", idle: "good", busy: "good", failed: "bad" };

const card = (title, { note, wide }, ...body) =>
  h(
    "div",
    { class: wide ? "card wide" : "card" },
    h("div", { class: "card-head" }, h("h2", {}, t(title)), note && h("small", {}, note)),
    ...body,
  );

const rows = (items, otherwise) =>
  items.length ? h("ul", {}, items) : h("p", { class: "none" }, otherwise);

const described = (name, details) =>
  h(
    "span",
    { class: "described" },
    name,
    details.map((text) => text && h("small", {}, text)),
  );

const row = (name, details, ...end) => h("li", { class: "row" }, described(name, details), ...end);

const pill = (state) =>
  h(
    "span",
    { class: `pill ${TONES[state] ?? "warn"}` },
    WORDS[`state.${state}`] ? t(`state.${state}`) : state,
  );

const config = {
  pick: ({ config }) => (config.error || config.needsRestart.length > 0) && config,
  draw: ({ error, needsRestart }) =>
    card(
      "config",
      { wide: true },
      error && [h("p", {}, t("configError")), h("pre", { class: "problem" }, error)],
      needsRestart.length > 0 && h("p", {}, t("needsRestart", { keys: needsRestart.join(", ") })),
    ),
};

const figures = {
  pick: ({ demo, model, uptime, queue, outbox }) => ({
    model: demo ? t("demo") : (model ?? "–"),
    uptime: duration(uptime),
    running: queue.running,
    waiting: queue.waiting,
    outgoing: outbox.waiting,
  }),
  draw: (values) =>
    h(
      "dl",
      { class: "card wide figures" },
      Object.entries(values).map(([word, value]) =>
        h("div", {}, h("dt", {}, t(word)), h("dd", {}, value)),
      ),
    ),
};

const usage = {
  pick: ({ usage }) => usage,
  draw({ today, budget, days, agents, conversations }) {
    const figure = (word, used, limit, format) =>
      h(
        "div",
        {},
        h("dt", {}, t(word)),
        h(
          "dd",
          {},
          format(used),
          limit != null && [
            h("small", {}, t("ofBudget", { limit: format(limit) })),
            h("progress", { value: used, max: limit, "aria-label": t(word) }),
          ],
        ),
      );
    const spent = ({ tokens, cost }) =>
      h("small", {}, t("spending", { tokens: amount(tokens), cost: dollars(cost) }));
    const breakdown = (word, all) =>
      h(
        "li",
        {},
        h(
          "details",
          { id: word, open: document.getElementById(word)?.open }, // It outlasts new figures.
          h("summary", { id: `${word}-toggle`, class: "row" }, described(t(word), [])),
          rows(
            all.map((each) => row(each.name, [], spent(each))),
            t("noUsage"),
          ),
        ),
      );
    return card(
      "usage",
      { wide: true },
      budget.spent && h("p", { class: "problem" }, t("budgetSpent")),
      h(
        "dl",
        { class: budget.spent ? "figures usage spent" : "figures usage" },
        figure("costToday", today.cost, budget.dailyUsd, dollars),
        figure("tokensToday", today.tokens, budget.dailyTokens, amount),
      ),
      rows([
        breakdown("byDay", days),
        breakdown("byAgent", agents),
        breakdown("byConversation", conversations),
      ]),
    );
  },
};

const channels = {
  pick: ({ channels }) =>
    channels.map(({ lastContact, ...rest }) => ({
      ...rest,
      when: lastContact && ago(lastContact),
    })),
  draw: (all) =>
    card(
      "channels",
      {},
      rows(
        all.map(({ name, state, when, error }) =>
          row(name, [when && t("lastContact", { when }), error], pill(state)),
        ),
      ),
    ),
};

const workers = {
  pick: ({ pool }) => pool,
  draw: ({ workers, max, reasons }) =>
    card(
      "workers",
      { note: t("workerCount", { max }) },
      rows(
        workers.map(({ pid, state, layers }) =>
          row(t("process", { pid: pid ?? "…" }), [layers.join(" · ")], pill(state)),
        ),
        t("noWorkers"),
      ),
      ...reasons.map((reason) => h("p", { class: "none" }, t("processForEach", { reason }))),
    ),
};

const switches = {
  pick: ({ switches }) => switches.length > 0 && switches,
  draw(all, act) {
    const toggle = ({ id, enabled, label }) => {
      async function onchange({ target }) {
        const path = `switches/${encodeURIComponent(id)}`;
        if (!(await act("PUT", path, { enabled: target.checked }))) target.checked = enabled;
      }
      const box = {
        id: `switch-${id}`,
        type: "checkbox",
        role: "switch",
        checked: enabled,
        onchange,
      };
      return h(
        "li",
        {},
        h("label", { class: "row" }, described(id, [label[language]]), h("input", box)),
      );
    };
    return card("switches", {}, rows(all.map(toggle)), h("p", { class: "none" }, t("switchesHow")));
  },
};

const prompt = {
  pick: ({ prompt }) => prompt,
  draw(layers) {
    const layer = ({ id, bytes, text }) =>
      h(
        "li",
        {},
        h(
          "details",
          {},
          h("summary", { class: "row" }, described(id, []), h("small", {}, sizeOf(bytes))),
          h("pre", {}, text),
        ),
      );
    const total = layers.reduce((sum, { bytes }) => sum + bytes, 0);
    return card("prompt", { note: sizeOf(total) }, rows(layers.map(layer)));
  },
};

const undelivered = {
  pick: ({ outbox: { held, failed, failedCount } }) => ({ held, failed, failedCount }),
  draw({ held, failed, failedCount }, act) {
    const button = (word, verb, id) =>
      h(
        "button",
        { class: "button", onclick: () => act("POST", `outbox/${verb}`, { ids: [id] }) },
        t(word),
      );
    const items = [
      ...held.map(({ to, error }) => row(to, [error], pill("held"))),
      ...failed.map(({ id, to, text, error }) =>
        row(
          text,
          [`${to} · ${error}`],
          button("retry", "retry", id),
          button("discard", "drop", id),
        ),
      ),
    ];
    const note = failedCount > 0 && String(failedCount);
    return card("undelivered", { wide: true, note }, rows(items, t("allDelivered")));
  },
};

export const CARDS = [config, figures, usage, channels, workers, switches, prompt, undelivered];
