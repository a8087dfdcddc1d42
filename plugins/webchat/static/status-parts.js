// The pieces that the status page's cards are made of.

import { h } from "./dom.js";
import { t } from "./language.js";
import { WORDS } from "./words.js";

const TONES = { connected: "good", idle: "good", busy: "good", failed: "bad" };

export const card = (title, { note, wide }, ...body) =>
  h(
    "div",
    { class: wide ? "card wide" : "card" },
    h("div", { class: "card-head" }, h("h2", {}, title), note && h("small", {}, note)),
    ...body,
  );

export const rows = (items, otherwise) =>
  items.length ? h("ul", {}, items) : h("p", { class: "none" }, otherwise);

export const described = (name, details) =>
  h(
    "span",
    { class: "described" },
    name,
    details.map((text) => text && h("small", {}, text)),
  );

export const row = (name, details, ...end) =>
  h("li", { class: "row" }, described(name, details), ...end);

export const pill = (state) =>
  h(
    "span",
    { class: `pill ${TONES[state] ?? "warn"}` },
    WORDS[`state.${state}`] ? t(`state.${state}`) : state,
  );

/** A part that opens. Its id keeps it open, and focused, when it is drawn again. */
export const fold = (id, title, ...content) =>
  h(
    "details",
    { id, open: document.getElementById(id)?.open },
    h("summary", { id: `${id}-toggle`, class: "row" }, described(title, [])),
    ...content,
  );
