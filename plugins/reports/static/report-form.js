// Asking for a new report. What is typed stays in the browser until the gateway has taken it.

import { h, linkTo, loadLocal, saveLocal } from "../toolkit.js";
import { sourceFields } from "./source-fields.js";
import { t } from "./words.js";

const TYPES = ["analysis", "research", "daily"];
const MANNERS = ["interactive", "unattended"];

export function reportForm(signal) {
  const topic = draftField("topic", { rows: 2, required: true, maxlength: 4000 });
  const named = draftField("sources", { rows: 3 });
  const sources = sourceFields(named, signal);
  const start = h("button", { class: "button primary" }, t("startReport"));
  const problem = h("p", { class: "problem", role: "alert" });
  let sending = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (!topic.value.trim()) topic.value = "";
    if (sending || !form.reportValidity()) return;
    [sending, start.textContent] = [true, t("sending")];
    problem.textContent = "";
    try {
      const { id } = await sources.post("reports", {
        topic: topic.value.trim(),
        type: form.elements.type.value,
        interactive: form.elements.manner.value === "interactive",
      });
      for (const { name } of [topic, named]) saveLocal(`report:${name}`, "");
      if (!signal.aborted) location.replace(linkTo("reports", id));
    } catch (error) {
      problem.textContent = error.message;
      [sending, start.textContent] = [false, t("startReport")];
    }
  }

  const form = h(
    "form",
    { class: "sheet fields report-form", onsubmit },
    h("div", {}, h("label", { for: topic.id }, t("topic")), topic),
    sources.element,
    choice("reportType", "type", TYPES, (type) => [t(`type.${type}`)]),
    choice("manner", "manner", MANNERS, (word) => [t(word), h("small", {}, t(`${word}How`))]),
    problem,
    h(
      "div",
      { class: "buttons" },
      start,
      h("a", { class: "button", href: linkTo("reports") }, t("cancel")),
    ),
  );
  return {
    element: h("div", { class: "scroller" }, form),
    title: () => t("newReport"),
    focus: () => topic.focus(),
  };
}

function draftField(name, attributes) {
  const oninput = ({ target }) => saveLocal(`report:${name}`, target.value);
  const own = { id: `new-${name}`, name, dir: "auto", oninput };
  return h("textarea", { ...own, ...attributes }, loadLocal(`report:${name}`));
}

/** The first value is the default. */
function choice(legend, name, values, describe) {
  const option = (value, index) =>
    h(
      "label",
      { class: "option" },
      h("input", { type: "radio", name, value, checked: index === 0 }),
      h("span", { class: "described" }, describe(value)),
    );
  return h("fieldset", {}, h("legend", {}, t(legend)), values.map(option));
}
