// The scheduled jobs, at #/jobs/.

import { h, icon, loadStyles, refresher, showError, sync } from "../toolkit.js";
import { jobCard } from "./job-card.js";
import { showJobForm } from "./job-form.js";
import { callCron } from "./requests.js";
import { t } from "./words.js";

const REFRESH_MS = 5000;
const GAP_MS = 700;

await loadStyles(new URL("jobs.css", import.meta.url));

export function open(_, signal) {
  const list = h("ul", { class: "jobs" });
  const problem = h("p", { class: "problem", role: "alert" });
  const cards = new Map();
  const refresh = refresher(load, signal, { everyMs: REFRESH_MS, gapMs: GAP_MS });
  let isLoaded = false;

  async function load() {
    const answer = await callCron("GET", "jobs", { lastRun: true }).catch((error) => error);
    const trouble = answer instanceof Error ? answer.message : "";
    if (problem.textContent !== trouble) problem.textContent = trouble;
    if (trouble) return isLoaded || sync(list, []);
    isLoaded = true;
    draw(answer.jobs);
    if (answer.jobs.some((job) => job.lastRun?.status === "running")) refresh();
  }

  // They keep the gateway's order, by name. Sorted by time, they would move under the pointer.
  function draw(jobs) {
    const hadFocus = list.contains(document.activeElement);
    const ids = new Set(jobs.map((job) => job.id));
    for (const id of cards.keys()) if (!ids.has(id)) cards.delete(id);
    for (const { id } of jobs) if (!cards.has(id)) cards.set(id, jobCard(id, refresh, signal));
    const rows = jobs.map((job) => [job.id, job, cards.get(job.id).draw]);
    sync(list, rows.length ? rows : [noticeRow("noJobs")]);
    if (hadFocus && !list.contains(document.activeElement)) add.focus({ preventScroll: true });
  }

  const onclick = () => showJobForm(null, refresh, signal).catch(showError);
  const add = h("button", { class: "button primary", onclick }, icon("plus"), t("newJob"));
  const head = h("div", { class: "sheet-head" }, h("p", {}, t("jobsHow")), add);
  sync(list, [noticeRow("loading")]);
  return {
    element: h("div", { class: "scroller" }, h("div", { class: "sheet" }, head, problem, list)),
    title: () => t("jobs"),
  };
}

// No job's id has a slash.
const noticeRow = (word) => ["/", word, () => h("li", { class: "none" }, t(word))];
