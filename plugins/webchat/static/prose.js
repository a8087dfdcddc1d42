// The gateway's HTML, made fit for the page. Nowhere else is a string parsed as HTML.

import { copyButton } from "./clipboard.js";
import { diffElement } from "./diff.js";
import { h } from "./dom.js";
import { highlight } from "./highlight.js";
import { t } from "./language.js";
import { typeset } from "./maths.js";

const LINKABLE = /^(https?:\/\/|mailto:)/i;
const sources = new WeakMap();

/**
 * Blocks that did not change are left alone, so text can be selected while more streams in.
 * `prepare` may change the content first.
 */
export function fillProse(element, html, prepare) {
  const template = h("template"); // Nothing in a template loads or runs.
  template.innerHTML = html;
  prepare?.(template.content);
  const blocks = [...template.content.children];
  blocks.forEach((block, index) => {
    const [old, source] = [element.children[index], block.outerHTML];
    if (sources.get(old) === source) return;
    template.content.replaceChildren(block);
    refine(template.content);
    const refined = template.content.firstElementChild;
    sources.set(refined, source);
    if (old) old.replaceWith(refined);
    else element.append(refined);
  });
  while (element.children.length > blocks.length) element.lastElementChild.remove();
  return element;
}

function refine(content) {
  const all = (selector) => content.querySelectorAll(selector);
  // Pictures become links, since loading one would tell its host what the model chose to.
  for (const image of all("img")) {
    const address = image.getAttribute("src");
    const label = image.alt || address;
    image.replaceWith(image.closest("a") ? label : h("a", { href: address }, label));
  }
  for (const link of all("a")) {
    if (!LINKABLE.test(link.getAttribute("href"))) link.replaceWith(...link.childNodes);
    else Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  // A message's headings rank below the one that names its author.
  for (const heading of all("h1, h2, h3, h4, h5, h6")) {
    heading.replaceWith(h("h3", { class: heading.localName }, ...heading.childNodes));
  }
  for (const table of all("table")) wrap(table, h("div", { class: "table", tabindex: 0 }));
  for (const pre of all("pre:not(.plain)")) frameCode(pre);
  for (const formula of all("[data-formula]")) typeset(formula);
}

function frameCode(pre) {
  const name = pre.querySelector("code")?.className.replace("language-", "");
  if (/^(diff|patch)$/i.test(name)) return pre.replaceWith(diffElement(pre.textContent));
  const text = pre.textContent.replace(/\n$/, "");
  if (name === "math") {
    return pre.replaceWith(h("p", { class: "plain" }, h("span", { "data-formula": text }, text)));
  }
  if (name) highlight(pre.firstElementChild, name.toLowerCase());
  const copy = copyButton(t("copyCode"), text);
  const bar = h("div", { class: "code-bar" }, h("span", {}, name), copy);
  pre.tabIndex = 0;
  wrap(pre, h("div", { class: name ? "code" : "code unnamed" }, bar));
}

function wrap(inner, outer) {
  inner.replaceWith(outer);
  outer.append(inner);
}
