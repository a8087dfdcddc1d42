// A report's text and outline. Only what changed is drawn again, so it can be read as it grows.

import { fillProse, h, jumpTo, loadStyles, sync } from "../toolkit.js";
import { citations } from "./citations.js";
import { sectionStatus } from "./report-state.js";
import { standings } from "./standings.js";
import { alignNumbers } from "./tables.js";
import { t } from "./words.js";

await Promise.all(
  ["document.css", "charts.css"].map((name) => loadStyles(new URL(name, import.meta.url))),
);

const idOf = (part) => `part-${part.section_id || part.anchor}`;

export function documentPane(signal) {
  const element = h("div", { class: "document" });
  const cited = citations(element, signal);
  const checked = standings(element, signal);

  function prepare(content) {
    cited.mark(content);
    checked.mark(content);
    alignNumbers(content);
    for (const button of content.querySelectorAll("button")) attach(button);
  }

  function partElement({ id, heading, html, plan, warnings, growing }, previous) {
    const part = previous ?? h("section", { id, tabindex: -1 });
    part.ariaBusy = growing ? "true" : null;
    sync(part, [
      ["heading", heading, () => h("h2", {}, heading)],
      ["warnings", warnings, cautions],
      ["plan", plan, () => h("p", { class: "plan", hidden: !plan }, plan)],
      ["text", html, (_, old) => fillProse(old ?? h("div", { class: "prose" }), html, prepare)],
    ]);
    return part;
  }

  function draw(report) {
    const { title, language, notes, parts, references, about, ...rest } = report.document;
    checked.know(rest.standings);
    element.lang = language === "zh" ? "zh-Hans" : language;
    const rows = [
      ["title", title, () => h("p", { class: "title" }, title)],
      rest.tally && ["tally", rest.tally, () => h("p", { class: "tally" }, rest.tally)],
      ["notes", notes, cautions],
      ...parts.map((part) => [idOf(part), shown(part, report), partElement]),
      references.length > 0 && [
        "references",
        references,
        (_, old) => cited.list(rest.references_heading, references, old),
      ],
      rest.standings.length > 0 && [
        "key",
        rest.standings,
        () => checked.key(rest.standings_heading),
      ],
      !report.busy &&
        report.written > 0 && ["about", about, () => facts(rest.about_heading, about)],
    ];
    sync(element, rows.filter(Boolean));
  }

  return { element, draw };
}

/** At the start of a line, a citation or mark would seem to belong to the next sentence. */
function attach(button) {
  const holder = h("span", { class: "attached" });
  button.replaceWith(holder);
  holder.append(button);
}

/** Until a section has text, its plan stands in. A draft in the making is not warned about. */
function shown(part, report) {
  const section = report.outline.find((each) => each.section_id === part.section_id);
  const stands = section && sectionStatus(section, part, report);
  return {
    id: idOf(part),
    heading: part.heading,
    html: part.html,
    plan: stands === "pending" ? section.requirements || t("section.pending") : "",
    warnings: ["pending", "writing"].includes(stands) ? [] : part.warnings,
    growing: stands === "writing",
  };
}

const cautions = (texts) =>
  h(
    "div",
    { class: "cautions", role: "note", hidden: !texts.length },
    texts.map((text) => h("p", {}, text)),
  );

const facts = (heading, pairs) =>
  h(
    "section",
    { class: "about" },
    h("h2", {}, heading),
    h("dl", {}, ...pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])),
  );

/** Rows for `sync`. */
export function outlineRows(report) {
  return report.outline.map((section, index) => {
    const part = report.document.parts.find((each) => each.section_id === section.section_id);
    const row = {
      target: idOf(section),
      title: `${index + 1}. ${section.title}`,
      stands: sectionStatus(section, part, report),
    };
    return [row.target, row, outlineRow];
  });
}

function outlineRow({ target, title, stands }) {
  const onclick = () => jumpTo(document.getElementById(target));
  return h(
    "li",
    { "data-stands": stands },
    h(
      "button",
      { id: `to-${target}`, class: "menu-link", onclick },
      h("span", { class: stands === "writing" ? "dot working" : "dot" }),
      h("span", { class: "described" }, title, h("small", {}, t(`section.${stands}`))),
    ),
  );
}
