// Reports: the list at #/reports/, the form at #/reports/new, and one report at #/reports/<id>.

import { call, h, icon, linkTo, loadStyles, refresher, sync, timeOf } from "../toolkit.js";
import { reportForm } from "./report-form.js";
import { reportStatus, statusPill } from "./report-state.js";
import { reportView } from "./report-view.js";
import { t } from "./words.js";

const REFRESH_MS = 3000;

await Promise.all(
  ["reports.css", "report.css"].map((name) => loadStyles(new URL(name, import.meta.url))),
);

export function open(argument, signal) {
  if (argument === "new") return reportForm(signal);
  return argument ? reportView(argument, signal) : listView(signal);
}

function listView(signal) {
  const list = h("ul", { class: "report-list" });

  async function load() {
    const answer = await call("GET", "reports").catch(() => null);
    if (!answer) return;
    const rows = answer.reports.map((report) => [report.id, report, reportRow]);
    const none = ["", null, () => h("li", { class: "none" }, t("noReports"))];
    sync(list, rows.length ? rows : [none]);
  }

  refresher(load, signal, { everyMs: REFRESH_MS });
  const start = { class: "button primary", href: linkTo("reports", "new") };
  const head = h(
    "div",
    { class: "sheet-head" },
    h("p", {}, t("reportsHow")),
    h("a", start, icon("plus"), t("newReport")),
  );
  return {
    element: h("div", { class: "scroller" }, h("div", { class: "sheet" }, head, list)),
    title: () => t("reports"),
  };
}

function reportRow(report) {
  const { id, title, createdAt, total, error } = report;
  const facts = [timeOf(new Date(createdAt * 1000)), total && t("sectionCount", report)];
  return h(
    "li",
    {},
    h(
      "a",
      { id: `report-${id}`, class: "card row", href: linkTo("reports", id) },
      h(
        "span",
        { class: "described" },
        title,
        h("small", {}, facts.filter(Boolean).join(" · ")),
        error && h("small", { class: "cause" }, error),
      ),
      statusPill(reportStatus(report)),
    ),
  );
}
