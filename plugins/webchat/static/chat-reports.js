// Links from a conversation to the reports that it started or names.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { h, sync } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { throttled } from "./throttle.js";
import { reportStatus, statusPill } from "./report-state.js";
import { state } from "./state.js";

// Listing reports loads their engine into the gateway, so list only if the chat seems to have one.
const CUE = /^\/report\b|\breports\/[0-9a-f]{8}\/|\/report resume [0-9a-f]{8}/i;
const GAP_MS = 2000;

export function chatReports(chat, signal) {
  const element = h("ul", { class: "chat-reports", "aria-label": t("chatReports"), hidden: true });
  const refresh = throttled(load, GAP_MS, signal);
  let cues = [];
  let seen = "";

  async function load() {
    const answer = await call("GET", "reports").catch(() => null);
    if (!answer) return;
    const own = answer.reports.filter(
      (report) => report.chat === `webchat:${chat}` || cues.some((cue) => cue.includes(report.id)),
    );
    sync(
      element,
      own.map((report) => [report.id, report, link]),
    );
    element.hidden = !own.length;
    // A turn can be at work on a report for long without a word.
    if (state.busy.includes(chat) || own.some((report) => report.busy)) refresh();
  }

  function notice(entries) {
    cues = entries.map((entry) => entry.text).filter((text) => CUE.test(text));
    const wanted = cues.length > 0 && state.plugins?.includes("reports");
    const now = wanted ? `${entries.at(-1).id} ${state.busy.includes(chat)} ${state.offline}` : "";
    if (!wanted) element.hidden = true;
    else if (now !== seen) refresh();
    seen = now;
  }

  return { element, notice };
}

const link = (report) =>
  h(
    "li",
    {},
    h(
      "a",
      { id: `report-${report.id}`, class: "button", href: linkTo("reports", report.id) },
      icon("report"),
      h("span", { class: "clipped" }, report.title),
      statusPill(reportStatus(report)),
    ),
  );
