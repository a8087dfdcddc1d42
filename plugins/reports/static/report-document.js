// A report's text and outline. Only what changed is drawn again, so it can be read as it grows.

import { fillProse, h, jumpTo, sync } from "../toolkit.js";
import { citations } from "./citations.js";
import { sectionStatus } from "./report-state.js";
import { t } from "./words.js";

const idOf = (part) => `part-${part.section_id || part.anchor}`;

export function documentPane(signal) {
  const element = h("div", { class: "document" });
  const cited = citations(element, signal);

  function partElement({ id, heading, html, plan, warnings, growing }, previous) {
    const part = previous ?? h("section", { id, tabindex: -1 });
    part.ariaBusy = growing ? "true" : null;
    sync(part, [
      ["heading", heading, () => h("h2", {}, heading)],
      ["warnings", warnings, cautions],
      ["plan", plan, () => h("p", { class: "plan", hidden: !plan }, plan)],
      ["text", html, (_, old) => fillProse(old ?? h("div", { class: "prose" }), html, cited.mark)],
    ]);
    return part;
  }

  function draw(report) {
    const { title, language, notes, parts, references, about, ...headings } = report.document;
    element.lang = language === "zh" ? "zh-Hans" : language;
    const rows = [
      ["title", title, () => h("p", { class: "title" }, title)],
      ["notes", notes, cautions],
      ...parts.map((part) => [idOf(part), shown(part, report), partElement]),
      references.length > 0 && [
        "references",
        references,
        (_, old) => cited.list(headings.references_heading, references, old),
      ],
      !report.busy &&
        report.written > 0 && ["about", about, () => facts(headings.about_heading, about)],
    ];
    sync(element, rows.filter(Boolean));
  }

  return { element, draw };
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
