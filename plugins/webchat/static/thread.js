// The scrolling list of messages. It follows the end unless the person has scrolled away.

import { on } from "./bus.js";
import { Conversation } from "./conversation.js";
import { h, sync } from "./dom.js";
import { iconButton, logo } from "./icons.js";
import { t } from "./language.js";
import { entryElement, spokenForm, unsentElement } from "./message.js";
import { announce, showError } from "./notices.js";
import { state } from "./state.js";
import { unsent } from "./unsent.js";

const NEAR_END_PX = 60;

/** `onEntries` is given the loaded entries whenever they may have changed. */
export function thread(chat, onEntries, signal) {
  const conversation = new Conversation(chat, draw, signal);
  const list = h("div", { class: "messages" });
  const scroller = h(
    "section",
    { id: "thread", class: "scroller", tabindex: 0, "aria-label": t("messages"), onscroll },
    list,
  );
  const jump = iconButton("down", t("latest"), toEnd, { class: "icon-button jump", hidden: true });
  let following = true;
  let lastTop = 0;

  function onscroll() {
    const { scrollHeight, scrollTop, clientHeight } = scroller;
    // Growing content moves the end away too, but only a person scrolls up.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) following = true;
    else if (scrollTop < lastTop) following = false;
    lastTop = scrollTop;
    jump.hidden = following;
  }

  function toEnd() {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
  }

  async function showEarlier() {
    const anchor = list.querySelector("article");
    const top = anchor.getBoundingClientRect().top;
    following = false;
    scroller.focus({ preventScroll: true });
    await conversation.loadEarlier().catch(showError);
    scroller.scrollTop += anchor.getBoundingClientRect().top - top;
  }

  function draw(newEntry) {
    const rows = [
      ...conversation.entries.map((entry) => [entry.id, entry, entryElement]),
      ...unsent().flatMap((each) => (each.chat === chat ? [[each.key, each, unsentElement]] : [])),
    ];
    if (conversation.more) rows.unshift(["earlier", null, () => earlierButton(showEarlier)]);
    if (state.busy.includes(chat) && !state.offline) rows.push(["working", null, working]);
    if (conversation.loaded && !rows.length) rows.push(["welcome", null, welcome]);
    sync(list, rows);
    onEntries(conversation.entries);
    // The list is no live region: a screen reader would start over with every streamed word.
    if (newEntry) announce(spokenForm(newEntry));
  }

  const resizing = new ResizeObserver(() => following && toEnd());
  resizing.observe(list);
  resizing.observe(scroller);
  signal.addEventListener("abort", () => resizing.disconnect());
  on("state", () => draw(), signal);
  on("unsent", () => draw(), signal);
  return { element: h("div", { class: "thread" }, scroller, jump), toEnd };
}

const earlierButton = (onclick) => h("button", { class: "button earlier", onclick }, t("earlier"));

const working = () =>
  h("div", { class: "typing", role: "img", "aria-label": t("working") }, h("i"), h("i"), h("i"));

const welcome = () =>
  h("div", { class: "welcome" }, logo(), h("h2", {}, t("welcome")), h("p", {}, t("welcomeHow")));
