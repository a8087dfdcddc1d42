// The marks that say how a sentence fared in the check, and their key. A mark opens its meaning.

import { h, jumpTo, translator } from "../toolkit.js";

const STANDING = /^#standing-([a-z]+)$/;

const t = translator({
  toKey: ["Show all marks", "查看全部标记"],
  close: ["Close", "关闭"],
});

/** Give `know` the document's standings. `mark` prepares prose that goes into `holder`. */
export function standings(holder, signal) {
  let known = [];
  const named = (wanted) => known.find(({ name }) => name === wanted);

  function know(latest) {
    known = latest;
  }

  function mark(content) {
    for (const link of content.querySelectorAll("a")) {
      const standing = named(link.getAttribute("href")?.match(STANDING)?.[1]);
      if (!standing) continue;
      const { name, label } = standing;
      const about = { title: label, "aria-label": label, "aria-haspopup": "dialog" };
      const attributes = { class: `mark ${name}`, "data-standing": name, ...about };
      link.replaceWith(h("button", attributes, link.textContent));
    }
  }

  function open(name) {
    const dialog = meaningDialog(named(name));
    signal.addEventListener("abort", () => dialog.remove(), { once: true });
    document.body.appendChild(dialog).showModal();
  }

  const key = (heading) =>
    h("section", { class: "key" }, h("h2", {}, heading), h("ul", {}, known.map(keyRow)));

  holder.addEventListener("click", ({ target }) => {
    if (named(target.dataset.standing)) open(target.dataset.standing);
  });
  return { know, mark, key };
}

const keyRow = ({ name, label, mark, count, meaning }) =>
  h(
    "li",
    { id: `standing-${name}`, tabindex: -1 },
    h("span", { class: "count" }, count),
    h(
      "div",
      {},
      h("strong", {}, label),
      mark && [" ", h("span", { class: `mark ${name}` }, mark)],
      h("p", {}, meaning),
    ),
  );

function meaningDialog({ name, label, meaning }) {
  function toKey() {
    dialog.close();
    jumpTo(document.getElementById(`standing-${name}`), "center");
  }

  const dialog = h(
    "dialog",
    { closedby: "any", "aria-labelledby": "dialog-title", "aria-describedby": "dialog-text" },
    h("h2", { id: "dialog-title" }, label),
    h("p", { id: "dialog-text" }, meaning),
    h(
      "div",
      { class: "buttons" },
      h("button", { class: "button", onclick: toKey }, t("toKey")),
      h("button", { class: "button", autofocus: true, onclick: () => dialog.close() }, t("close")),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  return dialog;
}
