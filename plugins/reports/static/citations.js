// A report's citations: each opens its quotation, and leads to its reference and back.

import { h, iconButton, jumpTo, sync } from "../toolkit.js";
import { t } from "./words.js";

const REFERENCE = /^#ref[-.](\d+)$/;

/** `mark` prepares prose that goes into `holder`, and `list` draws the references. */
export function citations(holder, signal) {
  let known = [];
  let lastOpened = null;

  function open(button) {
    const reference = known.find(({ number }) => String(number) === button.dataset.cites);
    if (!reference) return;
    lastOpened = button;
    const dialog = quotationDialog(reference);
    signal.addEventListener("abort", () => dialog.remove(), { once: true });
    document.body.appendChild(dialog).showModal();
  }

  function back(number) {
    const all = [...holder.querySelectorAll(`[data-cites="${number}"]`)];
    jumpTo(all.includes(lastOpened) ? lastOpened : all[0], "center");
  }

  function row(reference) {
    const { number } = reference;
    return h(
      "li",
      { id: `ref-${number}`, tabindex: -1 },
      h("span", { class: "number" }, `[${number}]`),
      evidence(reference),
      iconButton("up", t("toCitation", { number }), () => back(number)),
    );
  }

  function list(heading, references, previous) {
    known = references;
    const section =
      previous ?? h("section", { class: "references" }, h("h2", {}, heading), h("ul"));
    sync(
      section.lastChild,
      references.map((reference) => [reference.number, reference, row]),
    );
    return section;
  }

  holder.addEventListener("click", ({ target }) => target.dataset.cites && open(target));
  return { mark, list };
}

function mark(content) {
  for (const link of content.querySelectorAll("a")) {
    const number = link.getAttribute("href")?.match(REFERENCE)?.[1];
    if (!number) continue;
    const described = { "aria-label": t("citation", { number }), "aria-haspopup": "dialog" };
    link.replaceWith(h("button", { class: "cite", "data-cites": number, ...described }, number));
  }
}

function evidence({ source, place, author, date, url, quotation }) {
  const outside = { href: url, title: url, target: "_blank", rel: "noopener noreferrer" };
  const name = /^https?:\/\//i.test(url) ? h("a", outside, source) : source;
  const details = [place, author, date].filter(Boolean).map((detail) => ` · ${detail}`);
  return h(
    "figure",
    { class: "evidence" },
    h("blockquote", { dir: "auto" }, quotation),
    h("figcaption", {}, name, details),
  );
}

function quotationDialog(reference) {
  function toReference() {
    dialog.close();
    jumpTo(document.getElementById(`ref-${reference.number}`), "center");
  }

  const dialog = h(
    "dialog",
    { closedby: "any", "aria-labelledby": "dialog-title", "aria-describedby": "dialog-text" },
    h("h2", { id: "dialog-title" }, t("citation", reference)),
    Object.assign(evidence(reference), { id: "dialog-text" }),
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button", onclick: toReference }, t("toReference")),
      h("button", { class: "button", autofocus: true, onclick: () => dialog.close() }, t("close")),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  return dialog;
}
