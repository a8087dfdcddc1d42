// The fields for a job's time, which show how the gateway understands what is typed.

import { h } from "../toolkit.js";
import { scheduleText, timeIn } from "./describe.js";
import { callCron } from "./requests.js";
import { t } from "./words.js";

const PAUSE_MS = 400;

export const labelled = (word, field, ...more) =>
  h("div", {}, h("label", { for: field.id }, t(word)), field, ...more);

/** `changed()` resolves to the typed schedule, or to undefined if `current` was left as it is. */
export function scheduleFields(current, defaultZone) {
  const plain = { type: "text", required: true, autocomplete: "off", autocapitalize: "off" };
  const text = h("input", {
    ...plain,
    id: "job-schedule",
    maxlength: 200,
    value: current && (current.kind === "every" ? `every ${current.expr}` : current.expr),
    "aria-describedby": "job-understood",
  });
  const zone = h("input", {
    ...plain,
    id: "job-zone",
    list: "job-zones",
    value: current?.timezone ?? defaultZone,
  });
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const understood = h("div", { id: "job-understood", role: "status" }, t("scheduleHow"));
  let timer = 0;

  const isUntouched = () => [text, zone].every((field) => field.value === field.defaultValue);
  const read = () => callCron("GET", "schedule", { text: text.value, timezone: zone.value.trim() });

  async function explain() {
    const mine = timer;
    const isBlank = !text.value.trim() || isUntouched();
    const shown = isBlank ? [t("scheduleHow")] : await read().then(reading, refusal);
    if (mine === timer) understood.replaceChildren(...shown);
  }

  for (const field of [text, zone])
    field.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(explain, PAUSE_MS);
    });

  // It is read again, since "in 20m" counts from the moment of saving.
  async function changed() {
    if (current && isUntouched()) return undefined;
    const { schedule } = await read().catch((error) => {
      throw new Error(error.message.replaceAll("`", '"'));
    });
    return schedule;
  }

  const elements = [
    labelled("schedule", text, understood),
    labelled("timezone", zone, h("datalist", { id: "job-zones" }, zones)),
  ];
  return { elements, changed };
}

const reading = ({ schedule, nextRunsAt }) => [
  h("strong", {}, scheduleText(schedule)),
  h(
    "ul",
    {},
    nextRunsAt.map((time) => h("li", {}, timeIn(schedule, time))),
  ),
];

/** The gateway's reasons are written for chats, with examples between backticks. */
function refusal({ message }) {
  const parts = message.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
  return [h("span", { class: "problem" }, parts)];
}
