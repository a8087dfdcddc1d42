// Finding a conversation by its name, or a message by its words, at #/search/<words>.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { h, setText } from "./dom.js";
import { t, timeOf } from "./language.js";
import { linkToRow, placeOf, titleOf } from "./rows.js";
import { throttled } from "./throttle.js";

const GAP_MS = 250;

export function open(words, signal) {
  const field = h("input", {
    type: "search",
    value: words,
    maxlength: 1000,
    "aria-label": t("search"),
    placeholder: t("searchHow"),
  });
  const note = h("p", { class: "none", role: "status" });
  const list = h("ul", { class: "hits" });
  const search = throttled(load, GAP_MS, signal);

  async function load() {
    const q = field.value.trim();
    history.replaceState(null, "", linkTo("search", q)); // So that Back returns to the results.
    if (!q) return show([], "");
    try {
      const found = await call("GET", `webchat/search?${new URLSearchParams({ q })}`);
      const hits = [...found.named.map((conversation) => ({ conversation })), ...found.messages];
      const count = t(hits.length ? "found" : "nothingFound", { count: hits.length });
      show(hits, found.complete ? count : `${count} ${t("stillIndexing")}`);
      if (!found.complete) search(); // Each search indexes some more.
    } catch (error) {
      show([], error.message);
    }
  }

  function show(hits, text) {
    setText(note, text);
    const shown = JSON.stringify(hits);
    if (list.shown !== shown) list.replaceChildren(...hits.map(hitItem));
    list.shown = shown;
  }

  field.addEventListener("input", (event) => event.isComposing || search());
  field.addEventListener("compositionend", search);
  if (words) search();
  const form = h("form", { role: "search", onsubmit: (event) => event.preventDefault() }, field);
  return {
    element: h("div", { class: "scroller" }, h("div", { class: "search" }, form, note, list)),
    title: () => t("search"),
    focus: () => field.focus(),
    wantsKeyboard: !words,
  };
}

function hitItem({ conversation, number, role, author, time, excerpt = [] }) {
  const who =
    role && (author || t(role === "user" ? (conversation.chat ? "person" : "someone") : "agent"));
  const when = timeOf(new Date((time ?? conversation.lastActive) * 1000));
  return h(
    "li",
    {},
    h(
      "a",
      { class: "card", href: linkToRow(conversation, number) },
      h("b", { class: "clipped", dir: "auto" }, titleOf(conversation)),
      h("small", {}, [placeOf(conversation), who, when].filter(Boolean).join(" · ")),
      excerpt.length > 0 &&
        h(
          "span",
          { dir: "auto" },
          excerpt.map((piece, index) => (index % 2 ? h("mark", {}, piece) : piece)),
        ),
    ),
  );
}
