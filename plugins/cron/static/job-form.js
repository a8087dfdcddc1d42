// The form that adds or edits a job.

import { announce, h, showForm } from "../toolkit.js";
import { destinationOf, webChatIn } from "./describe.js";
import { chatFor, idFrom } from "./job-names.js";
import { callCron, changeJob, removeJob } from "./requests.js";
import { labelled, scheduleFields } from "./schedule-fields.js";
import { t } from "./words.js";

const BAD_NAME = /[\s/`]|^\.+$/; // A browser takes dots in a path for a way up.

/** `job` is null for a new one. */
export async function showJobForm(job, refresh, signal) {
  const choices = await callCron("GET", "choices");
  if (signal.aborted || document.querySelector("dialog[open]")) return; // It was a double tap.

  /** The id and text of each Save that got no answer, and so may have been carried out. */
  const unanswered = [];
  const text = h(
    "textarea",
    { id: "job-text", rows: 3, dir: "auto", required: true, maxlength: 20_000 },
    job?.payload.text,
  );
  const when = scheduleFields(job?.schedule, choices.timezone);
  const where = destinationFields(job && destinationOf(job), choices);
  const agentId = job?.agentId ?? choices.agents[0];
  const agents = [...new Set([...choices.agents, agentId])].map((id) => [id, id]);
  const agent = select("job-agent", agents, agentId);
  const name = h("input", {
    id: "job-name",
    type: "text",
    maxlength: 64,
    autocapitalize: "off",
    oninput: () => name.setCustomValidity(BAD_NAME.test(name.value.trim()) ? t("badName") : ""),
  });

  async function submit() {
    const [task, typedId] = [text.value.trim(), name.value.trim()];
    const schedule = await when.changed();
    const { jobs } = await callCron("GET", "jobs");
    const saved = jobs.find(({ id, payload }) => unanswered.includes(`${id} ${payload.text}`));
    let old = saved ?? job;
    const others = jobs.filter((each) => each.id !== old?.id);
    const takenIds = others.map((each) => each.id);
    const id = typedId || old?.id || idFrom(task, takenIds);
    if (old && old.id !== id) {
      await removeJob(old); // It has been given another name since the Save that was not answered.
      old = null;
    }
    const takenChats = [...others.map(destinationOf), ...choices.chats.map((each) => each.address)];
    const fields = { task, schedule, delivery: where.changed(chatFor(id, takenChats)) };
    if (agent.value !== (old?.agentId ?? agentId)) fields.agentId = agent.value;
    // A reminder from a chat is deleted after its run, which would end it though it now repeats.
    if (schedule && schedule.kind !== "at") fields.deleteAfterRun = false;
    try {
      if (old) await changeJob(old, { action: "update", ...fields });
      else await callCron("POST", "jobs", {}, { id, ...fields });
    } catch (error) {
      const isUnknown = !error.status || error.status >= 500;
      if (isUnknown && !takenIds.includes(id)) unanswered.push(`${id} ${task}`);
      throw error;
    } finally {
      refresh();
    }
    announce(t("done.save", { id }));
  }

  showForm(
    { title: job ? t("editJob", job) : t("newJob"), action: t("save"), submit, signal },
    labelled("text", text),
    when.elements,
    where.elements,
    agents.length > 1 && labelled("agent", agent),
    !job && labelled("name", name),
  );
}

/** `changed(newChat)` returns the chosen delivery, or undefined if it is the one that the job has. */
function destinationFields(current, { chats, ownerChat }) {
  const options = new Map([
    ["new", t("ownChat")],
    ["owner", ownerChat ? `${t("ownerChat")} · ${ownerChat}` : t("noOwnerChat")],
    ...chats.map(({ address, label }) => [address, chatName(address, label)]),
    ["silent", t("silent")],
  ]);
  if (current && !options.has(current)) options.set(current, current);
  options.set("other", t("otherChat"));
  const choice = select("job-destination", [...options], current ?? "new");
  const address = h("input", {
    id: "job-address",
    type: "text",
    placeholder: "telegram:123456",
    autocapitalize: "off",
  });
  const other = Object.assign(labelled("address", address), { hidden: true });
  choice.addEventListener("change", () => {
    address.required = choice.value === "other";
    other.hidden = !address.required;
  });

  function changed(newChat) {
    if (choice.value === current) return undefined;
    if (choice.value === "new") return { to: newChat };
    if (choice.value === "other") return { to: address.value };
    return { silent: "silent", owner: "announce" }[choice.value] ?? { to: choice.value };
  }

  return { elements: [labelled("destination", choice), other], changed };
}

function chatName(address, label) {
  if (!label) return address;
  return `${webChatIn(address) ? t("webChat") : address} · ${label}`;
}

const select = (id, options, chosen) =>
  h(
    "select",
    { id },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
