// The form that adds or edits a job.

import { announce, h, showForm } from "../toolkit.js";
import { destinationOf, webChatIn } from "./describe.js";
import { callCron, changeJob } from "./requests.js";
import { labelled, scheduleFields } from "./schedule-fields.js";
import { t } from "./words.js";

const BAD_NAME = /[\s/`]|^\.+$/; // A browser takes dots in a path for a way up.

const randomId = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0");

/** `job` is null for a new one. */
export async function showJobForm(job, refresh, signal) {
  const choices = await callCron("GET", "choices");
  if (signal.aborted || document.querySelector("dialog[open]")) return; // It was a double tap.

  // It is chosen once, so that sending the form again cannot add a second job.
  const spareId = randomId();
  const text = h(
    "textarea",
    { id: "job-text", rows: 3, dir: "auto", required: true, maxlength: 20_000 },
    job?.payload.text,
  );
  const when = scheduleFields(job?.schedule, choices.timezone);
  const where = destinationFields(job && destinationOf(job), choices, `webchat:job-${spareId}`);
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
    const id = job?.id ?? (name.value.trim() || spareId);
    const schedule = await when.changed();
    const fields = { task: text.value.trim(), schedule, delivery: where.changed() };
    if (agent.value !== agentId) fields.agentId = agent.value;
    // A reminder from a chat is deleted after its run, which would end it though it now repeats.
    if (schedule && schedule.kind !== "at") fields.deleteAfterRun = false;
    const saving = job
      ? changeJob(job, { action: "update", ...fields })
      : callCron("POST", "jobs", {}, { id, ...fields });
    await saving.finally(refresh);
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

/** `changed()` returns the chosen delivery, or undefined if it is the one that the job has. */
function destinationFields(current, { chats, ownerChat }, newChat) {
  const options = new Map([
    [newChat, t("ownChat")],
    ["owner", ownerChat ? `${t("ownerChat")} · ${ownerChat}` : t("noOwnerChat")],
    ...chats.map(({ address, label }) => [address, chatName(address, label)]),
    ["silent", t("silent")],
  ]);
  if (current && !options.has(current)) options.set(current, current);
  options.set("other", t("otherChat"));
  const choice = select("job-destination", [...options], current ?? newChat);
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

  function changed() {
    if (choice.value === current) return undefined;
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
