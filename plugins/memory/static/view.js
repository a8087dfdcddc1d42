// The notes of the token's holder, at #/memory/: the general ones, and then each project's.

import {
  call,
  h,
  icon,
  iconButton,
  language,
  loadStyles,
  refresher,
  showError,
  sync,
  timeOf,
} from "../toolkit.js";
import { forgetNote, showNoteForm } from "./changes.js";
import { t } from "./words.js";

const REFRESH_MS = 5000;
const PENCIL = "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3";

await loadStyles(new URL("memory.css", import.meta.url));

export function open(_, signal) {
  const cards = h("div", { class: "note-groups" });
  const sharing = h("p");
  const problem = h("p", { class: "problem", role: "alert" });
  const refresh = refresher(load, signal, { everyMs: REFRESH_MS });
  let isLoaded = false;

  async function load() {
    const answer = await call("GET", "memory/notes").catch((error) => error);
    const trouble = answer instanceof Error ? answer.message : "";
    if (problem.textContent !== trouble) problem.textContent = trouble;
    if (trouble) return isLoaded || sync(cards, []);
    isLoaded = true;
    draw(answer);
  }

  function draw({ budget, linked, groups }) {
    const hadFocus = cards.contains(document.activeElement);
    sharing.textContent = linked.length ? t("linked", { accounts: linked.join(", ") }) : "";
    const rows = groups.map((group) => [group.project, { ...group, budget }, groupCard]);
    sync(cards, rows.length ? rows : [noticeRow("noNotes")]);
    if (hadFocus && !cards.contains(document.activeElement)) add.focus({ preventScroll: true });
  }

  function groupCard({ project, size, budget, notes }, previous) {
    const card = previous ?? h("section", { class: "card" }, h("div"), h("ul"));
    sync(card.firstChild, [["", { project, size, budget }, groupHead]]);
    sync(
      card.lastChild,
      notes.toReversed().map((note) => [note.id, { ...note, project }, noteRow]),
    );
    return card;
  }

  function noteRow(note) {
    const { number, text, time, source, leftOut } = note;
    const facts = [`#${number}`, timeOf(new Date(time * 1000)), source];
    const named = (verb) => ({
      id: `${verb}-note-${number}`,
      "aria-describedby": `note-${number}`,
    });
    const edit = () => showNoteForm(note, refresh, signal);
    const forget = () => forgetNote(note, refresh).catch(showError);
    return h(
      "li",
      {},
      h("p", { id: `note-${number}`, dir: "auto" }, text),
      h(
        "div",
        { class: "described" },
        h("small", {}, facts.join(" · ")),
        leftOut && h("span", { class: "pill warn" }, t("leftOut")),
      ),
      iconButton(PENCIL, t("editNote", note), edit, named("edit")),
      iconButton("trash", t("forgetNote", note), forget, named("forget")),
    );
  }

  const onclick = () => showNoteForm(null, refresh, signal);
  const add = h("button", { class: "button primary", onclick }, icon("plus"), t("newNote"));
  const about = h("div", { class: "described" }, h("p", {}, t("memoryHow")), sharing);
  const head = h("div", { class: "sheet-head" }, about, add);
  sync(cards, [noticeRow("loading")]);
  return {
    element: h("div", { class: "scroller" }, h("div", { class: "sheet" }, head, problem, cards)),
    title: () => t("memory"),
  };
}

const noticeRow = (word) => [null, word, () => h("p", { class: "none" }, t(word))];

function groupHead({ project, size, budget }) {
  const name = project.split(/[\\/]/).at(-1) || project;
  const count = (number) => number.toLocaleString(language);
  const used = t("used", { size: count(size), budget: count(budget) });
  return h(
    "div",
    { class: size > budget ? "note-budget over" : "note-budget" },
    h("h2", {}, project ? t("ofProject", { name }) : t("general")),
    h("small", {}, used),
    project && h("small", { class: "note-folder" }, project),
    h("progress", { value: size, max: budget, "aria-hidden": "true" }),
    size > budget && h("p", {}, t("overBudget")),
  );
}
