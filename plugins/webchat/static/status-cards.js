// The status page's cards on the config, the work under way, the channels and the prompt.

import { h } from "./dom.js";
import { ago, duration, language, sizeOf, translator } from "./language.js";
import { card, described, pill, row, rows } from "./status-parts.js";
import { fetchViews, findView } from "./views.js";

const HOLD_MS = 900; // As long as a guarded button is held after a press.

const t = translator({
  lastGoodServes: ["The last good config is still in use.", "仍在使用上一份有效的配置。"],
  otherWork: ["Other work under way", "其他进行中的工作"],
  oneCall: ["1 model call", "1 个模型调用"],
  calls: ["{count} model calls", "{count} 个模型调用"],
  workersHere: ["Other machines have workers of their own.", "其他机器有各自的工作进程。"],
  switchesHere: ["Other machines keep their own config.", "其他机器仍使用各自的配置。"],
});

export const config = {
  pick: ({ config }) => (config.error || config.needsRestart.length > 0) && config,
  draw: ({ error, needsRestart }) =>
    card(
      t("config"),
      { wide: true },
      error && [
        h("p", {}, t("configError")),
        h("pre", { class: "problem" }, error),
        h("p", { class: "none" }, t("lastGoodServes")),
      ],
      needsRestart.length > 0 && h("p", {}, t("needsRestart", { keys: needsRestart.join(", ") })),
    ),
};

export const figures = {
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

/** What plugins are doing outside any turn. One that has a view goes by that view's name. */
export const work = {
  pick({ completions }) {
    const all = Object.entries(completions.plugins);
    return all.length > 0 && all.map(([id, count]) => [findView(id)?.label ?? id, count]);
  },
  draw: (all) =>
    card(
      t("otherWork"),
      { wide: true },
      rows(
        all.map(([name, count]) =>
          row(name, [t(count === 1 ? "oneCall" : "calls", { count })], pill("busy")),
        ),
      ),
    ),
};

export const channels = {
  pick: ({ channels }) =>
    channels.map(({ lastContact, ...rest }) => ({
      ...rest,
      when: lastContact && ago(lastContact),
    })),
  draw: (all) =>
    card(
      t("channels"),
      {},
      rows(
        all.map(({ name, state, when, error }) =>
          row(name, [when && t("lastContact", { when }), error], pill(state)),
        ),
      ),
    ),
};

export const workers = {
  pick: ({ pool, node }) => ({ ...pool, node }),
  draw({ workers, max, reasons, node }) {
    const items = workers.map(({ pid, state, layers }) =>
      row(t("process", { pid: pid ?? "…" }), [layers.join(" · ")], pill(state)),
    );
    return card(
      t("workers"),
      { note: t("workerCount", { max }) },
      rows(items, t("noWorkers")),
      ...reasons.map((reason) => h("p", { class: "none" }, t("processForEach", { reason }))),
      node && h("p", { class: "none" }, t("workersHere")),
    );
  },
};

export function switchesCard(act) {
  /** While one is being saved, and for the length of a double tap, no switch can be flipped. */
  let isHeld = false;

  function hold(wanted) {
    isHeld = wanted;
    for (const box of document.querySelectorAll(".cards [role=switch]"))
      box.ariaDisabled = String(wanted);
  }

  function toggle({ id, enabled, label }) {
    async function onchange({ target }) {
      hold(true);
      const pause = new Promise((resolve) => setTimeout(resolve, HOLD_MS));
      const path = `switches/${encodeURIComponent(id)}`;
      const answer = await act("PUT", path, { enabled: target.checked });
      target.checked = answer?.enabled ?? enabled;
      pause.then(() => hold(false));
      await fetchViews();
    }
    const box = h("input", {
      id: `switch-${id}`,
      type: "checkbox",
      role: "switch",
      checked: enabled,
      "aria-disabled": String(isHeld),
      onclick: (event) => isHeld && event.preventDefault(),
      onchange,
    });
    return h("li", {}, h("label", { class: "row" }, described(id, [label[language]]), box));
  }

  return {
    pick: ({ switches, node }) => switches.length > 0 && { switches, node },
    draw: ({ switches, node }) =>
      card(
        t("switches"),
        {},
        rows(switches.map(toggle)),
        h("p", { class: "none" }, t("switchesHow")),
        node && h("p", { class: "none" }, t("switchesHere")),
      ),
  };
}

export const prompt = {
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
    return card(t("prompt"), { note: sizeOf(total) }, rows(layers.map(layer)));
  },
};
