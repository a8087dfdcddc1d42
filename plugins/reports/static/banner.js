// Links from a conversation to the reports that it started or names.

import { call, h, icon, linkTo, loadStyles, refresher, sync } from "../toolkit.js";
import { reportStatus, statusPill } from "./report-state.js";
import { t } from "./words.js";

const GAP_MS = 2000;

await loadStyles(new URL("reports.css", import.meta.url));

export function open(chat, signal) {
  const element = h("ul", { class: "chat-reports", "aria-label": t("chatReports"), hidden: true });
  const refresh = refresher(load, signal, { gapMs: GAP_MS });
  let latest = { cues: [], busy: false };

  async function load() {
    const answer = await call("GET", "reports").catch(() => null);
    if (!answer) return;
    const own = answer.reports.filter(
      (report) =>
        report.chat === `webchat:${chat}` || latest.cues.some((cue) => cue.includes(report.id)),
    );
    sync(
      element,
      own.map((report) => [report.id, report, link]),
    );
    element.hidden = !own.length;
    // A turn can be at work on a report for long without a word.
    if (latest.busy || own.some((report) => report.busy)) refresh();
  }

  function update(now) {
    latest = now;
    refresh();
  }

  return { element, update };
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
