// Colouring code, with highlight.js.

import { allowedFragment } from "./allowed.js";
import { markupFor } from "./rendering.js";

const LONGEST = 50_000;
const RULES = {
  tags: new Map([["span", "http://www.w3.org/1999/xhtml"]]),
  classes: /^hljs-[a-z_-]+$/,
};
const ALIASES = { jsonl: "json", svelte: "xml", vue: "xml" };

let latest = null;

/** Colour a `code` element in a moment, if its language is known. Its text never changes. */
export async function highlight(code, language) {
  const text = code.textContent.replace(/\n$/, "");
  const variant = Object.hasOwn(ALIASES, language) ? ALIASES[language] : language;
  if (text.length > LONGEST) return;
  // Code that is still being written keeps the colours that it had, and does not flicker.
  if (latest?.variant === variant && text.startsWith(latest.text)) show(code, latest);
  const markup = await markupFor({ kind: "code", variant, text }, code);
  if (!markup) return;
  latest = { variant, text, markup };
  show(code, latest);
}

function show(code, { text, markup }) {
  const coloured = allowedFragment(markup, RULES);
  if (coloured?.textContent !== text) return;
  code.replaceChildren(coloured, code.textContent.slice(text.length));
}
