// Talking to a report's assistant: what it is doing or asking, and a box to answer or interrupt.

import {
  announce,
  fillProse,
  fitToText,
  h,
  iconButton,
  isSendKey,
  linkTo,
  loadLocal,
  request,
  saveLocal,
  showError,
  sync,
} from "../toolkit.js";
import { reportPath } from "./report-feed.js";
import { t } from "./words.js";

const TIMEOUT_MS = 600_000; // A message waits for the outline or an edit to be finished.

const RESUME = /^`?\/report\s+resume\s+(\w+)`?$/i;

/** `onSent` is told whether the gateway took a message for the assistant. */
export function assistant(id, onSent) {
  const field = h(
    "textarea",
    { rows: 1, dir: "auto", maxlength: 20_000, "aria-label": t("message") },
    loadLocal(`report:${id}`),
  );
  const sendButton = iconButton("up", t("send"), submit, { class: "icon-button send" });
  const above = h("div", { class: "report-question" });
  const row = h("div", { class: "composer-row" }, field, sendButton);
  const element = h("div", { hidden: true }, above, h("div", { class: "composer" }, row));
  let [busy, question, progress, sending] = [false, null, "", false];

  /** Resolves to whether the gateway took it. */
  async function tell(text) {
    sending = true;
    redraw();
    const options = { body: JSON.stringify({ text }), signal: AbortSignal.timeout(TIMEOUT_MS) };
    const resumed = text.match(RESUME)?.[1]; // The command that saving a report shows.
    const path = resumed ? reportPath(resumed, "/resume") : reportPath(id, "/input");
    const taken = await request("POST", path, options).catch(showError);
    if (taken && resumed) location.assign(linkTo("reports", resumed));
    sending = false;
    if (taken) [busy, question, progress] = [true, null, ""];
    redraw();
    onSent(Boolean(taken) && !resumed);
    return Boolean(taken);
  }

  async function submit() {
    if (sendButton.disabled) return;
    field.focus();
    if (await tell(field.value.trim())) field.value = "";
    edited();
  }

  function choose(option) {
    document.getElementById("report").focus({ preventScroll: true }); // The button is about to go.
    tell(option);
  }

  function edited() {
    saveLocal(`report:${id}`, field.value);
    fitToText(field);
    redraw();
  }

  function questionElement({ html, options }) {
    const prose = fillProse(h("div", { class: "prose" }), html);
    const button = (option) =>
      h("button", { class: "button choice", onclick: () => choose(option) }, option);
    announce(`${t("agent")}: ${[prose.textContent, ...options].join("\n")}`);
    return h("div", {}, prose, h("div", { class: "buttons" }, options.map(button)));
  }

  function redraw() {
    field.readOnly = sending;
    field.placeholder = t(busy ? "interrupt" : "instruct");
    sendButton.disabled = sending || !field.value.trim();
    if (sending || busy) {
      const text = sending ? t("sending") : progress || t("working");
      sync(above, [["progress", text, progressElement]]);
    } else {
      sync(above, question ? [["question", question, questionElement]] : []);
    }
  }

  function draw(report) {
    ({ busy, question } = report);
    if (!busy) progress = "";
    if (element.hidden) queueMicrotask(() => fitToText(field));
    element.hidden = false;
    redraw();
  }

  function note(text) {
    progress = text;
    redraw();
  }

  field.addEventListener("input", edited);
  field.addEventListener("keydown", (event) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    submit();
  });
  return { element, draw, note };
}

const progressElement = (text) =>
  h(
    "p",
    { class: "progress" },
    h("span", { class: "dot working" }),
    h("span", { class: "clipped" }, text),
  );
