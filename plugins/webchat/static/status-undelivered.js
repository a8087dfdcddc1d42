// The card of messages that could not be delivered: reading, retrying, discarding, bringing back.
//
// A message keeps its place for as long as the page is open. A discarded one stays where it was,
// and a new one goes last, so that no other message moves under a finger.

import { call } from "./api.js";
import { h, setText, sync } from "./dom.js";
import { guardedButton } from "./guard.js";
import { icon } from "./icons.js";
import { timeOf, translator } from "./language.js";
import { announce, showError, toast } from "./notices.js";
import { card, fold, pill, row } from "./status-parts.js";

const t = translator({
  oneFailed: ["1 message could not be delivered.", "有 1 条消息无法送达。"],
  manyFailed: ["{count} messages could not be delivered.", "有 {count} 条消息无法送达。"],
  someHeld: ["Messages are held up, and will be tried again.", "有消息暂时发不出去，会自动重试。"],
  latestListed: ["The latest {count} are listed.", "这里列出最近的 {count} 条。"],
  to: ["To {to}", "发往 {to}"],
  fileNamed: ["File: {name}", "文件：{name}"],
  showAll: ["Show all", "显示全文"],
  showLess: ["Show less", "收起"],
  wholeText: ["The whole message", "消息全文"],
  restore: ["Bring back", "恢复"],
  keptUntil: ["Discarded. It can be brought back until {when}.", "已丢弃，{when} 前可以恢复。"],
  discardedEarlier: ["Discarded messages", "已丢弃的消息"],
  "done.retry": ["It is being sent again.", "正在重新发送。"],
  "done.discard": ["Discarded.", "已丢弃。"],
  "done.restore": ["Brought back. It has not been sent.", "已恢复，尚未发送。"],
  alreadyDone: ["That message had already been dealt with.", "这条消息已经处理过了。"],
});

export function undeliveredCard(act) {
  /** The ids that have been listed as undeliverable on this visit, in that order. */
  const placed = new Set();
  /** The whole texts that are being shown, by id. */
  const opened = new Map();

  const headline = h("p", { id: "undelivered-headline", tabindex: -1 });
  const heldList = h("ul");
  const list = h("ul");
  const cutNote = h("p", { class: "none" });
  const earlierList = h("ul");
  const earlierCutNote = h("p", { class: "none" });
  const earlier = fold("discarded", t("discardedEarlier"), earlierList, earlierCutNote);
  const element = card(
    t("undelivered"),
    { wide: true },
    headline,
    list,
    cutNote,
    heldList,
    earlier,
  );
  element.classList.add("undelivered");

  function action(verb, id, slot) {
    async function run() {
      const answer = await act("POST", `outbox/${verb}`, { ids: [id] });
      if (answer?.count) announce(t(`done.${verb}`));
      else if (answer) toast(t("alreadyDone"));
      // The button may have gone, or have moved to the top of the page with its message.
      if (document.activeElement === document.body) headline.focus({ preventScroll: true });
      else if (verb === "restore") document.activeElement.scrollIntoView({ block: "nearest" });
    }
    return guardedButton({ id: `${slot}-${id}`, "aria-describedby": `text-${id}` }, run, t(verb));
  }

  /** Return a message's text, and for a long one the button that shows the rest. */
  function readable({ id, text, isCut, isFile }) {
    const start = h("p", { id: `text-${id}`, class: "undelivered-text" });
    if (isFile) start.append(icon("file"), t("fileNamed", { name: text }));
    else start.append(isCut ? `${text}…` : text);
    if (isFile || !isCut) return [start];

    const whole = h("div", { class: "undelivered-text whole", tabindex: 0, role: "group" });
    whole.ariaLabel = t("wholeText");
    const toggle = h("button", { id: `more-${id}`, class: "undelivered-more", onclick });
    function show() {
      start.hidden = opened.has(id);
      toggle.ariaExpanded = String(start.hidden);
      whole.hidden = !start.hidden;
      whole.textContent = opened.get(id) ?? "";
      toggle.textContent = t(start.hidden ? "showLess" : "showAll");
    }
    async function onclick() {
      if (!opened.delete(id)) {
        const answer = await call("GET", `outbox/messages/${encodeURIComponent(id)}`).catch(
          showError,
        );
        if (answer) opened.set(id, answer.text);
      }
      show();
    }
    show();
    return [start, whole, toggle];
  }

  function messageRow(message) {
    const { id, to, error, keptUntil } = message;
    return h(
      "li",
      { class: keptUntil ? "undelivered-row discarded" : "undelivered-row" },
      h(
        "div",
        {},
        h("small", {}, t("to", { to })),
        readable(message),
        keptUntil
          ? h("small", {}, t("keptUntil", { when: timeOf(new Date(keptUntil * 1000)) }))
          : h("small", { class: "problem" }, error),
      ),
      h(
        "div",
        { class: "buttons" },
        !keptUntil && action("retry", id, "retry"),
        action(keptUntil ? "restore" : "discard", id, "keep"),
      ),
    );
  }

  const showMessages = (parent, messages) =>
    sync(
      parent,
      messages.map((each) => [each.id, each, messageRow]),
    );

  return {
    pick({ outbox: { waiting, ...outbox } }) {
      for (const { id } of outbox.failed) placed.add(id);
      return { ...outbox, isFlagged: placed.size > 0 || outbox.held.length > 0 };
    },
    draw({ held, failed, failedCount, discarded, discardedCount }) {
      const byId = new Map([...failed, ...discarded].map((each) => [each.id, each]));
      const others = discarded.filter(({ id }) => !placed.has(id)).reverse();
      const cut = (listed, count) =>
        count > listed.length ? t("latestListed", { count: listed.length }) : "";
      let word = held.length ? "someHeld" : "allDelivered";
      if (failedCount) word = failedCount === 1 ? "oneFailed" : "manyFailed";
      const focused = document.activeElement.id;

      element.classList.toggle("flagged", word !== "allDelivered");
      setText(headline, t(word, { count: failedCount }));
      showMessages(list, [...placed].map((id) => byId.get(id)).filter(Boolean));
      setText(cutNote, cut(failed, failedCount));
      sync(
        heldList,
        held.map((each) => [each.to, each, () => row(t("to", each), [each.error], pill("held"))]),
      );
      showMessages(earlierList, others);
      setText(earlierCutNote, cut(discarded, discardedCount));
      earlier.hidden = others.length === 0;
      // A message that is brought back goes from one list to the other.
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
      return element;
    },
  };
}
