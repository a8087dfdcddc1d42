// The scrolling list of messages. It follows the end unless the person has scrolled away.

import { currentRoute } from "./address.js";
import { call } from "./api.js";
import { emit, on } from "./bus.js";
import { Conversation } from "./conversation.js";
import { manageButton } from "./conversation-actions.js";
import { h, jumpTo, sync } from "./dom.js";
import { iconButton, logo } from "./icons.js";
import { t } from "./language.js";
import { spokenForm, unsentElement } from "./message.js";
import { announce, showError } from "./notices.js";
import { titleOf, waitingWords } from "./rows.js";
import { state } from "./state.js";
import { entryRows } from "./thread-rows.js";
import { unsent } from "./unsent.js";

const NEAR_END_PX = 60;

/**
 * `which` is `{chat}` or `{key}`. `onEntries` is given the loaded entries whenever they may have
 * changed, and `onEdit` the text and files of an unsent message that is to be written anew.
 */
export function thread(which, { onEntries, onEdit }, signal) {
  let wanted = Number(currentRoute().detail) || 0; // The entry that a search has led to.
  let following = !wanted;
  let lastTop = 0;
  let readUpTo = 0;

  const conversation = new Conversation(which, wanted, draw, signal);
  const list = h("div", { class: "messages" });
  const scroller = h(
    "section",
    { id: "thread", class: "scroller", tabindex: 0, "aria-label": t("messages"), onscroll },
    list,
  );
  const jump = iconButton("down", t("latest"), toEnd, { class: "icon-button jump", hidden: true });
  const actions = h("div");
  const title = () => titleOf(conversation.rows[0] ?? (which.key && { ...which, title: "" }));

  function onscroll() {
    const { scrollHeight, scrollTop, clientHeight } = scroller;
    // Growing content moves the end away too, but only a person scrolls up.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) following = !conversation.hasLater;
    else if (scrollTop < lastTop) following = false;
    lastTop = scrollTop;
    jump.hidden = following;
  }

  function toEnd() {
    following = true;
    conversation.showLatest();
    scroller.scrollTop = scroller.scrollHeight;
  }

  async function showEarlier() {
    const anchor = list.querySelector("article") ?? list.lastElementChild;
    const top = anchor.getBoundingClientRect().top;
    following = false;
    scroller.focus({ preventScroll: true });
    await conversation.loadEarlier().catch(showError);
    if (anchor.isConnected) scroller.scrollTop += anchor.getBoundingClientRect().top - top;
  }

  function showLater() {
    scroller.focus({ preventScroll: true });
    conversation.loadLater().catch(showError);
  }

  function draw(newEntry) {
    if (signal.aborted) return;
    const { entries, hasEarlier, hasLater, rows: listed } = conversation;
    if (state.showsEnd === hasLater) return onState();
    const question = entries.findLast((entry) => entry.awaits_answer);
    state.lastQuestion = Number.parseInt(question?.id ?? "1", 10);
    const rows = entryRows(conversation);
    const keys = new Set(entries.map((entry) => entry.key));
    for (const each of unsent()) {
      if (each.chat === which.chat && !keys.has(each.key))
        rows.push([each.key, each, () => unsentElement(each, onEdit)]);
    }
    if (hasEarlier) rows.unshift(["earlier", null, () => pageButton("earlier", showEarlier)]);
    rows.push(
      ...(hasLater ? [["later", null, () => pageButton("later", showLater)]] : ending(rows)),
    );
    sync(list, rows);
    sync(
      actions,
      listed.slice(0, 1).map(({ key }) => [key, title(), () => manageButton(key, title(), "bar")]),
    );
    onEntries?.(entries);
    showWanted();
    markAsRead();
    // The list is no live region: a screen reader would start over with every streamed word.
    if (newEntry) announce(spokenForm(newEntry));
  }

  /** The rows after the last message: what the agent is doing, or why there is nothing. */
  function ending(rows) {
    const { loaded, problem, isShared, rows: listed } = conversation;
    const asking = listed.find((row) => row.question);
    if (!loaded) {
      const cause = state.offline ? t("unreachable") : problem;
      return cause ? [["problem", t("notLoaded", { cause }), emptyNote]] : [];
    }
    if (state.offline) return [];
    if (asking) return [["waiting", waitingWords(asking), waitingNote]];
    if (listed.some((row) => row.running)) return [["working", null, working]];
    if (rows.length) return [];
    return [which.key ? ["none", t("noSuchChat"), emptyNote] : ["welcome", isShared, welcome]];
  }

  function showWanted() {
    const found = wanted && list.isConnected && list.querySelector(`#entry-${wanted}`);
    if (!found) return;
    wanted = 0;
    found.classList.add("found");
    requestAnimationFrame(() => jumpTo(found, "center"));
  }

  function markAsRead() {
    if (document.hidden || !conversation.loaded || conversation.hasLater || state.offline) return;
    for (const { key, unread } of conversation.rows) {
      if (unread <= readUpTo || !conversation.entries.some((e) => e.number >= unread)) continue;
      readUpTo = unread;
      call("POST", "webchat/label", { key, read: unread }).catch(() => (readUpTo = 0));
    }
  }

  function onState() {
    const showing = { open: conversation.keys, showsEnd: !conversation.hasLater };
    const isKnown = Object.entries(showing).every(([name, now]) => `${state[name]}` === `${now}`);
    Object.assign(state, showing);
    if (isKnown) draw();
    else emit("state"); // For the menu and the title bar, which have had their turn.
  }

  const resizing = new ResizeObserver(() => following && toEnd());
  resizing.observe(list);
  resizing.observe(scroller);
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    state.open = [];
  });
  on("state", onState, signal);
  on("unsent", () => draw(), signal);
  on("sent", toEnd, signal);
  document.addEventListener("visibilitychange", markAsRead, { signal });
  const element = h("div", { class: "thread" }, scroller, jump);
  return { element, conversation, title, actions };
}

const pageButton = (word, onclick) => h("button", { class: "button earlier", onclick }, t(word));
const emptyNote = (text) => h("div", { class: "welcome" }, h("p", {}, text));
const waitingNote = (text) => h("p", { class: "waiting" }, text);

const working = () =>
  h("div", { class: "typing", role: "img", "aria-label": t("working") }, h("i"), h("i"), h("i"));

const welcome = (isShared) =>
  h(
    "div",
    { class: "welcome" },
    logo(),
    h("h2", {}, t("welcome")),
    h("p", {}, t(isShared ? "sharedHow" : "welcomeHow")),
  );
