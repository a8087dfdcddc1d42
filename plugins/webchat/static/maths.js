// Typesetting formulas as MathML, with Temml.

import { allowedFragment } from "./allowed.js";
import { loadStyles } from "./dom.js";
import { markupFor } from "./rendering.js";

const LONGEST = 4000;
const LONGEST_NARROW = 40;
const MOST_ELEMENTS = 5000;
const MATHML_TAGS = `math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts
  mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover none`;
const WORDS = `accent|accentunder|columnalign|display|displaystyle|fence|form|largeop|linebreak|\
mathvariant|movablelimits|notation|separator|stretchy|symmetric`;
const SIZES = `depth|height|linethickness|lspace|mathsize|maxsize|minsize|rspace|scriptlevel|\
voffset|width`;
const SIZE = String.raw`\+?\d{1,3}(\.\d+)?(em|ex|pt|px|%)?`;
const SMALL_STEP_BACK = String.raw`-0(\.\d+)?em`;
// Colours are left out, since one of the two themes would hide them, and so are long steps back.
const RULES = {
  tags: new Map([
    ...MATHML_TAGS.split(/\s+/).map((tag) => [tag, "http://www.w3.org/1998/Math/MathML"]),
    ["span", "http://www.w3.org/1999/xhtml"],
  ]),
  classes: /^((tml|chr|wbk|ff)-[a-z\d-]+|mathcal|mathscr|(up|down)strike|sout)$/,
  attributes: new RegExp(`^((${WORDS}):[a-z -]+|(${SIZES}):(${SIZE}|${SMALL_STEP_BACK}))$`),
  styles: new RegExp(
    `^(display:block math|font-weight:bold|font-style:italic|text-align:[a-z]+|math-depth:\\d|` +
      `margin-left:${SMALL_STEP_BACK}|(width|(padding|margin|border)(-top|-right|-bottom|-left)?)` +
      `:(${SIZE} ?){1,4}(solid|dashed|double)?)$`,
  ),
};
// A macro that doubles itself, or a billion columns, fills the memory before any time limit is up.
const UNBOUNDED =
  /\\([gex]?def|(future)?let|(re)?newcommand|providecommand)(?![a-zA-Z])|\{align(ed)?at\*?\}(?!\{\d\})/;
const DELIMITED = /^(?:\$\$(.*)\$\$|\$(.*)\$|\\[([](.*)\\[)\]])$/s;

let styles = null;

/** Typeset an element's `data-formula` in a moment. If that fails, its text stays as it is. */
export async function typeset(element) {
  const source = element.dataset.formula;
  if (source.length > LONGEST || UNBOUNDED.test(source)) return;
  const body = DELIMITED.exec(source)?.slice(1).join("") ?? source;
  const isDisplay = !/^(\$(?!\$)|\\\()/.test(source);
  // In LaTeX a bare % drops the rest of the line, but after a number a model means per cent.
  const text = body.replace(/(?<=\d)%/g, "\\%");
  styles ??= loadStyles(new URL("vendor-temml.css", import.meta.url));
  const job = { kind: "formula", variant: isDisplay ? "display" : "inline", text };
  const [markup] = await Promise.all([markupFor(job, element), styles]);
  const math = markup && allowedFragment(markup, RULES);
  if (!math?.textContent.trim() || math.querySelectorAll("*").length > MOST_ELEMENTS) return;
  element.className = `formula ${job.variant}`;
  if (isDisplay || text.length > LONGEST_NARROW) element.tabIndex = 0; // A wide one scrolls.
  element.replaceChildren(math);
}

/** Put the LaTeX of the selected formulas on the clipboard. Their glyphs alone lose the meaning. */
function copySources(event) {
  const selection = getSelection();
  if (selection.isCollapsed || event.target.closest?.("input, textarea")) return;
  const range = selection.getRangeAt(0);
  const formulas = [...document.querySelectorAll(".formula")].filter((each) =>
    range.intersectsNode(each),
  );
  if (formulas.length === 0) return;
  if (formulas[0].contains(range.startContainer)) range.setStartBefore(formulas[0]);
  if (formulas.at(-1).contains(range.endContainer)) range.setEndAfter(formulas.at(-1));
  // Only the browser knows how the rest reads as text, so the sources stand in for a moment.
  const shown = formulas.map((each) => [...each.childNodes]);
  for (const each of formulas) each.replaceChildren(each.dataset.formula);
  event.clipboardData.setData("text/plain", selection.toString());
  event.preventDefault();
  for (const [index, each] of formulas.entries()) each.replaceChildren(...shown[index]);
}

document.addEventListener("copy", copySources);
