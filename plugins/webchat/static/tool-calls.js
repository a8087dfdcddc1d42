// A run of tool calls in the thread. Each is one line, which opens to its input and output.

import { call } from "./api.js";
import { copyButton } from "./clipboard.js";
import { diffElement } from "./diff.js";
import { h, sync } from "./dom.js";
import { icon } from "./icons.js";
import { elapsed, t, timeOf } from "./language.js";

const ALWAYS_SHOWN = 4;
const ICONS = {
  done: "check",
  failed: "close",
  refused: "close",
  cut: "stop",
  running: "play",
  held: "pause",
};

export function toolCalls(calls, previous) {
  const element = previous ?? h("div", { class: "calls", role: "group", "aria-label": t("calls") });
  const isRead = ({ number }) =>
    element.querySelector(`#entry-${number}:is([open], :focus-within)`);
  // Where a page of the transcript begins, "Show earlier messages" is button enough.
  if (calls[0].opensPage) element.dataset.whole = "";
  const earlier = "whole" in element.dataset ? [] : calls.slice(0, -ALWAYS_SHOWN);
  const folded = earlier.length > 1 ? earlier.filter((each) => !isRead(each)) : [];

  function unfold() {
    element.dataset.whole = "";
    toolCalls(calls, element);
    element.querySelector("summary").focus();
  }

  const more = () => h("button", { class: "earlier-calls", onclick: unfold }, t("earlierCalls"));
  sync(element, [
    ...(folded.length ? [["more", JSON.stringify(calls.at(-1)), more]] : []),
    ...calls
      .filter((each) => !folded.includes(each))
      .map((e) => [e.number, summed(e), callElement]),
  ]);
  return element;
}

function summed({ number, conversation, text, time, tool, isOpen, isAsking }) {
  const ended = tool.refused ? "refused" : tool.failed ? "failed" : "done";
  const going = isAsking ? "held" : "running";
  const stage = tool.seconds !== null ? ended : isOpen ? going : "cut";
  return { number, conversation, text, time, name: tool.name, seconds: tool.seconds, stage };
}

function callElement(facts, previous) {
  const { number, text, name, seconds, stage } = facts;
  const body = h("div", { class: "call-body" });
  const ontoggle = () => details.open && !body.dataset.loaded && fill(body, facts);
  const outcome = seconds === null || stage === "refused" ? t(`call.${stage}`) : elapsed(seconds);
  const details = h(
    "details",
    { id: `entry-${number}`, class: `call ${stage}`, open: previous?.open, ontoggle },
    h(
      "summary",
      { id: `call-${number}` },
      icon(ICONS[stage]),
      h("b", {}, name),
      h("code", { class: "clipped" }, text.slice(0, 200)),
      h("small", {}, stage === "failed" ? `${t("call.failed")} · ${outcome}` : outcome),
    ),
    body,
  );
  return details;
}

async function fill(body, { number, conversation, text, time, stage }) {
  const query = new URLSearchParams({ key: conversation, number });
  try {
    const { tool } = await call("GET", `webchat/tool?${query}`);
    const hasEnded = tool.seconds !== null;
    body.dataset.loaded = "yes";
    body.replaceChildren(
      text && block(t(tool.name === "bash" ? "callCommand" : "callSubject"), text),
      tool.input && (tool.is_diff ? diffElement(tool.input) : block(t("callInput"), tool.input)),
      tool.output ? block(t("callOutput"), tool.output) : "",
      h(
        "small",
        {},
        t("callBegan", { time: timeOf(new Date(time * 1000)) }),
        hasEnded && !tool.output && ` ${t("noOutput")}`,
        stage === "cut" && ` ${t("callCutHow")}`,
      ),
    );
  } catch (error) {
    body.replaceChildren(h("p", { class: "problem" }, error.message));
  }
}

const block = (name, text) =>
  h(
    "div",
    { class: "code" },
    h(
      "div",
      { class: "code-bar" },
      h("span", {}, name),
      copyButton(t("copyNamed", { name }), text),
    ),
    h("pre", { tabindex: 0 }, text),
  );
