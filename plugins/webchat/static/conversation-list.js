// The conversations in the menu, a page at a time: drafts, the pinned ones, and the rest by date.

import { currentRoute, linkTo } from "./address.js";
import { call } from "./api.js";
import { on } from "./bus.js";
import { manageButton } from "./conversation-actions.js";
import { h, sync } from "./dom.js";
import { drafts } from "./drafts.js";
import { dayOf, t } from "./language.js";
import { linkToRow, placeOf, titleOf, waitingWords } from "./rows.js";
import { expectRows, state } from "./state.js";
import { loadLocal, saveLocal } from "./storage.js";
import { unsent } from "./unsent.js";

const RETRY_MS = 3000;

const inOrder = (a, b) =>
  b.pinned - a.pinned || b.lastActive - a.lastActive || (a.key < b.key) - (a.key > b.key);

export function conversationList(signal) {
  const list = h("ul", { class: "chats", "aria-label": t("conversations") });
  const scopes = h("div", { class: "segments", role: "group", "aria-label": t("scope") });
  const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && load(last));
  let everywhere = Boolean(loadLocal("everywhere"));
  let listed = null; // The keys that the gateway has listed, once it has.
  let last = null; // The last row of the last page, if there are more.
  let asked = 0;

  /** Load the page after a row, or else start again from the top. */
  async function load(after) {
    const [mine, takeRows] = [++asked, expectRows()];
    const from = after && { pinned: after.pinned, time: after.lastActive, key: after.key };
    const query = new URLSearchParams({ everywhere, ...from });
    const page = await call("GET", `webchat/conversations?${query}`).catch(() => null);
    if (mine !== asked || signal.aborted) return;
    if (!page) return setTimeout(() => mine === asked && !state.offline && load(after), RETRY_MS);
    listed = new Set([...(after ? listed : []), ...page.conversations.map((row) => row.key)]);
    last = page.more ? page.conversations.at(-1) : null;
    takeRows(page.conversations);
  }

  function draw() {
    const rows = [...(listed ?? [])]
      .map((key) => state.conversations.get(key))
      .filter((row) => row && (everywhere || row.chat) && !(last && inOrder(row, last) > 0))
      .sort(inOrder);
    const written = writtenHere();
    const items = [...withHeadings(rows, written)];
    for (const { chat } of rows) written.delete(chat);
    items.unshift(...localItems(written));
    if (last) items.push([`after ${last.key}`, null, moreButton]);
    if (listed && !items.length)
      items.push(["", null, () => h("li", { class: "none" }, t("noChats"))]);
    sync(list, items);
    sync(
      scopes,
      [false, true].map((each) => [each, [each, each === everywhere], scopeButton]),
    );
  }

  function moreButton() {
    const button = h("button", { class: "button", onclick: () => load(last) }, t("moreChats"));
    nearEnd.disconnect();
    nearEnd.observe(button);
    return h("li", { class: "more" }, button);
  }

  function scopeButton([scope, isChosen]) {
    const onclick = () => {
      everywhere = scope;
      saveLocal("everywhere", scope ? "yes" : "");
      draw();
      load();
    };
    const attributes = { id: `scope-${scope}`, "aria-pressed": String(isChosen), onclick };
    return h("button", attributes, t(scope ? "allChannels" : "webChats"));
  }

  on("hello", () => load(), signal);
  on("row", ({ row }) => listed?.add(row.key), signal);
  for (const type of ["state", "unsent", "drafts"]) on(type, draw, signal);
  signal.addEventListener("abort", () => nearEnd.disconnect());
  return [scopes, list];
}

/** By chat, the start of what has been written in this browser and not sent. */
function writtenHere() {
  const waiting = unsent().map(({ chat, text, files }) => [chat, text || files[0].name]);
  return new Map([...drafts(), ...waiting].map(([chat, text]) => [chat, text.slice(0, 80)]));
}

function* withHeadings(rows, written) {
  let above = null;
  for (const row of rows) {
    const heading = row.pinned ? t("pinned") : dayOf(new Date(row.lastActive * 1000));
    if (heading !== above) yield [`# ${heading}`, heading, headingItem];
    above = heading;
    const current = state.open.includes(row.key);
    const mark = row.running ? "working" : row.unread > 0 && "unread";
    const waiting = row.question && waitingWords(row);
    const note = !current && written.has(row.chat) ? t("draft") : placeOf(row);
    const shown = { key: row.key, title: titleOf(row), href: linkToRow(row) };
    yield [`key ${row.key}`, { ...shown, note, mark, waiting, current }, rowItem];
  }
}

/** Items for the chats that are in the list only because something was written in them. */
function localItems(written) {
  const { view, argument } = currentRoute();
  return [...written].map(([chat, title]) => {
    const current = view === "chat" && argument === chat;
    return [
      `chat ${chat}`,
      { title, href: linkTo("chat", chat), note: t("draft"), current },
      rowItem,
    ];
  });
}

const headingItem = (text) => h("li", { class: "heading" }, text);

function rowItem({ key, title, href, note, mark, waiting, current }) {
  const attributes = { id: `open-${key ?? href}`, class: "menu-link", href };
  return h(
    "li",
    {},
    h(
      "a",
      { ...attributes, "aria-current": current && "page" },
      h(
        "span",
        { class: "row-words" },
        h("span", { class: "clipped", dir: "auto" }, title),
        waiting ? h("span", { class: "asking" }, waiting) : note && h("small", {}, note),
      ),
      mark && !waiting && h("span", { class: `dot ${mark}`, role: "img", "aria-label": t(mark) }),
    ),
    key && manageButton(key, title),
  );
}
