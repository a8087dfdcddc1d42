// One report: its controls above, the outline beside the document, and the assistant below.

import {
  announce,
  call,
  confirmed,
  h,
  icon,
  iconButton,
  linkTo,
  request,
  saveFile,
  saveLocal,
  showError,
  sync,
  titleChanged,
} from "../toolkit.js";
import { assistant } from "./report-assistant.js";
import { documentPane, outlineRows } from "./report-document.js";
import { followReport, reportPath } from "./report-feed.js";
import { reportStatus, statusPill } from "./report-state.js";
import { addSources } from "./source-fields.js";
import { t } from "./words.js";

const FORMATS = { md: "Markdown", html: "HTML", docx: "Word", pdf: "PDF" };
const EXPORT_MS = 300_000;

export function reportView(id, signal) {
  let report = null;
  let sentAt = null; // When this page sent a message whose outcome it has not seen yet.
  const pane = documentPane(signal);
  const panel = assistant(id, sent);
  const controls = h("div", { class: "report-controls" });
  const outline = h("ol", { class: "outline", "aria-labelledby": "outline-title" });
  const downloadButtons = Object.fromEntries(
    Object.entries(FORMATS).map(([format, label]) => [
      format,
      h("button", { class: "button", onclick: () => download(format) }, label),
    ]),
  );
  const downloads = h(
    "div",
    { class: "buttons", role: "group", "aria-labelledby": "downloads-title" },
    Object.values(downloadButtons),
  );
  const sideBox = (word, content) =>
    h("div", { hidden: true }, h("h2", { id: `${word}-title` }, t(word)), content);
  const side = h("aside", {}, sideBox("outline", outline), sideBox("downloads", downloads));
  const scroller = h(
    "section",
    { id: "report", class: "scroller", tabindex: 0, "aria-label": t("document") },
    h("div", { class: "report-page" }, side, pane.element),
  );
  const trouble = h("p", { class: "problem", role: "alert" });
  const news = h("p", { class: "report-news", role: "status" });
  const element = h("div", { class: "report" }, controls, trouble, news, scroller, panel.element);
  const refresh = followReport(id, { changed, noted: panel.note, failed }, signal);

  function sent(taken) {
    if (taken) sentAt = performance.now();
    news.textContent = "";
    refresh();
  }

  function changed(latest, askedAt) {
    const before = report;
    report = latest;
    const hadFocus = controls.contains(document.activeElement);
    sync(controls, controlRows());
    if (hadFocus && !controls.contains(document.activeElement)) scroller.focus();
    sync(outline, outlineRows(report));
    const notes = report.document.notes.filter((note) => note !== report.error);
    pane.draw({ ...report, document: { ...report.document, notes } });
    panel.draw(report);
    scroller.hidden = false;
    outline.parentElement.hidden = !report.outline.length;
    downloads.parentElement.hidden = !report.document.parts.some((part) => part.html);
    say(report.error ?? "");
    if (before && reportStatus(before) !== reportStatus(report)) {
      announce(t(`report.${reportStatus(report)}`));
    }
    if (before?.title !== report.title) titleChanged();
    if (sentAt !== null && askedAt >= sentAt && !report.busy) {
      sentAt = null;
      // Saving closes a report too, but leaves the assistant's last words.
      if (report.closed && !report.question) download(report.format);
    }
  }

  function sourcesAdded(added) {
    news.textContent = added ? t("sourcesAdded") : "";
    refresh();
  }

  function failed({ status, message }) {
    say(status === 404 ? t("noReport") : message);
    if (status !== 404) return;
    sync(controls, [["back", null, backLink]]);
    scroller.hidden = panel.element.hidden = true;
  }

  function say(problem) {
    if (trouble.textContent !== problem) trouble.textContent = problem;
  }

  function controlRows() {
    const chat = report.chat.match(/^webchat:(.+)/)?.[1];
    // A question with buttons has its own way to go on.
    const resumable = report.state !== "completed" && !report.question?.options.length;
    const verb = report.busy ? "pause" : (resumable || report.error) && "resume";
    return [
      ["back", null, backLink],
      ["standing", reportStatus(report), statusPill],
      verb && ["run", verb, runButton],
      ["sources", null, sourcesButton],
      chat && ["chat", chat, chatLink],
      ["delete", null, () => iconButton("trash", t("deleteReport"), remove)],
    ].filter(Boolean);
  }

  function sourcesButton() {
    return iconButton("attach", t("addSources"), () => addSources(id, sourcesAdded, signal));
  }

  function runButton(verb) {
    const onclick = () => call("POST", reportPath(id, `/${verb}`)).then(refresh, showError);
    const picture = icon(verb === "pause" ? "pause" : "play");
    return h("button", { id: "report-run", class: "button", onclick }, picture, t(verb));
  }

  async function download(format) {
    const button = downloadButtons[format];
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const options = { signal: AbortSignal.timeout(EXPORT_MS) };
    const name = `${report.title.slice(0, 60)}.${format}`;
    await request("GET", reportPath(id, `/file.${format}`), options)
      .then(async (file) => saveFile(await file.blob(), name))
      .catch(showError);
    button.ariaBusy = null;
  }

  async function remove() {
    if (!(await confirmed(t("deleteReport"), t("deleteReportHow", report), t("delete")))) return;
    if (!(await call("DELETE", reportPath(id)).catch(showError))) return;
    saveLocal(`report:${id}`, "");
    if (!signal.aborted) location.replace(linkTo("reports"));
  }

  return { element, title: () => report?.title ?? t("reports") };
}

const iconLink = (name, label, href) =>
  h("a", { class: "icon-button", href, title: label, "aria-label": label }, icon(name));

const backLink = () => iconLink("back", t("allReports"), linkTo("reports"));
const chatLink = (chat) => iconLink("chat", t("itsChat"), linkTo("chat", chat));
