// One job in the list: what it does and when, its buttons, and its runs.

import { announce, confirmed, guardedButton, h, linkTo, showError, sync } from "../toolkit.js";
import { destinationOf, scheduleText, timeIn, webChatIn } from "./describe.js";
import { showJobForm } from "./job-form.js";
import { callCron, changeJob, jobPath, removeJob, runJob } from "./requests.js";
import { t } from "./words.js";

const QUOTED = 120;
const TONES = { answered: "good", silent: "good", running: "good", started: "good", failed: "bad" };

/** `draw(job)` brings the card up to date, and returns its element. */
export function jobCard(id, refresh, signal) {
  let job = null;
  const element = h("li", { class: "card job" });
  const buttons = h("div", { class: "buttons", role: "group", "aria-label": id });
  const runs = h("ol");
  const history = h(
    "details",
    { ontoggle: loadRuns },
    h("summary", { class: "row" }, t("history")),
    runs,
  );

  async function loadRuns() {
    if (!history.open) return;
    const answer = await callCron("GET", `${jobPath(job)}/runs`).catch(showError);
    if (!answer) return;
    const row = ([run, schedule]) => h("li", {}, runFacts(run, schedule));
    const rows = answer.runs.map((run) => [run.due, [run, job.schedule], row]);
    sync(runs, rows.length ? rows : [["", null, () => h("li", { class: "none" }, t("notYet"))]]);
  }

  async function act(done, work) {
    try {
      await work();
      announce(t(`done.${done}`, { id }));
    } finally {
      refresh();
    }
  }

  async function remove() {
    const seen = job; // The list goes on changing behind the dialog.
    const { text } = seen.payload;
    const quoted = text.length > QUOTED ? `${text.slice(0, QUOTED)}…` : text;
    if (await confirmed(t("removeJob", seen), t("removeHow", { text: quoted }), t("remove")))
      await act("remove", () => removeJob(seen));
  }

  const actions = {
    run: () => act("run", () => runJob(job)),
    pause: () => act("pause", () => changeJob(job, { action: "pause" })),
    resume: () => act("resume", () => changeJob(job, { action: "resume" })),
    turnOn: () => act("resume", () => changeJob(job, { action: "update", enabled: true })),
    edit: () => showJobForm(job, refresh, signal),
    remove,
  };

  function buttonRow(slot, verb = slot) {
    const attributes = { id: `job-${slot}-${id}` };
    // These two only open a dialog. The others act at once, and so are guarded.
    const onclick = () => actions[verb]().catch(showError);
    const build = ["edit", "remove"].includes(verb)
      ? () => h("button", { ...attributes, class: "button", onclick }, t(verb))
      : () => guardedButton(attributes, actions[verb], t(verb));
    return [slot, [verb, job.revision], build];
  }

  function draw(latest) {
    job = latest;
    const { enabled, paused, inConfig } = job;
    const toggle = enabled ? (paused ? "resume" : "pause") : !inConfig && "turnOn";
    sync(element, [
      ["head", marksOf(job), (marks) => head(id, marks)],
      ["text", job.payload.text, (text) => h("p", { class: "job-text", dir: "auto" }, text)],
      ["facts", job, facts],
      ["note", inConfig, () => h("p", { class: "none", hidden: !inConfig }, t("inConfigHow"))],
      ["buttons", null, () => buttons],
      ["history", null, () => history],
    ]);
    sync(buttons, [
      buttonRow("run"),
      ...(toggle ? [buttonRow("toggle", toggle)] : []),
      ...(inConfig ? [] : [buttonRow("edit"), buttonRow("remove")]),
    ]);
    loadRuns();
    return element;
  }

  return { draw };
}

function marksOf({ enabled, paused, nextRunAt, inConfig }) {
  const resting = !enabled ? "off" : paused ? "paused" : !nextRunAt && "over";
  return [resting, inConfig && "inConfig"].filter(Boolean);
}

const head = (id, marks) =>
  h(
    "div",
    { class: "job-head" },
    h("h2", {}, id),
    marks.map((mark) => h("span", { class: `pill ${mark === "paused" ? "warn" : ""}` }, t(mark))),
  );

function facts(job) {
  const { schedule, nextRunAt, lastRun } = job;
  const fact = (word, value) => [h("dt", {}, t(word)), h("dd", {}, value)];
  return h(
    "dl",
    {},
    fact("schedule", scheduleText(schedule)),
    fact("next", nextRunAt ? timeIn(schedule, nextRunAt) : t("never")),
    fact("last", lastRun ? runFacts(lastRun, schedule) : t("never")),
    fact("destination", destination(job)),
    job.agentId && fact("agent", job.agentId),
  );
}

function destination(job) {
  const to = destinationOf(job);
  if (to === "silent") return t("silent");
  if (to === "owner") return t("ownerChat");
  const chat = webChatIn(to);
  return chat ? h("a", { id: `job-chat-${job.id}`, href: linkTo("chat", chat) }, t("webChat")) : to;
}

const runFacts = ({ due, status, duration, error }, schedule) =>
  h(
    "span",
    { class: "job-run" },
    timeIn(schedule, due),
    h("span", { class: `pill ${TONES[status] ?? "warn"}` }, t(`run.${status}`)),
    duration >= 1000 && h("small", {}, t("seconds", { count: Math.round(duration / 1000) })),
    error && h("span", { class: "problem" }, error),
  );
