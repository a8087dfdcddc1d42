// A patch, coloured by file.

import { copyButton } from "./clipboard.js";
import { h } from "./dom.js";
import { translator } from "./language.js";
import { isFileLabel, readPatch } from "./patch.js";

const t = translator({
  copyDiff: ["Copy the diff", "复制差异"],
  files: ["{count} files", "{count} 个文件"],
  moreFiles: ["Show more files ({count} left)", "显示更多文件（还有 {count} 个）"],
  counts: ["Lines added: {added}, removed: {removed}", "新增 {added} 行，删除 {removed} 行"],
  created: ["New", "新建"],
  deleted: ["Deleted", "已删除"],
  renamed: ["Renamed", "已重命名"],
  copied: ["Copied", "已复制"],
  binary: ["Binary", "二进制"],
  mode: ["Mode {from} → {to}", "权限 {from} → {to}"],
});

const OPEN_FILE = { lines: 200, characters: 20_000 };
const OPEN_LINES_IN_ALL = 600;
const FILES_AT_ONCE = 100;
const PIECE_CHARACTERS = 4000;
const PIECES_AT_ONCE = 6;
const KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };
const PILLS = { created: "good", deleted: "bad" };
// These could hide or reorder the text around them.
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** Show a git patch by file. A diff without git's headers is shown whole, and never folded. */
export function diffElement(patch) {
  const { lead, files } = readPatch(patch);
  const total = (kind) => files.reduce((sum, file) => sum + file[kind], lead[kind]);
  const element = h(
    "div",
    { class: "code diff" },
    h(
      "div",
      { class: "code-bar" },
      h("span", {}, files.length > 1 ? t("files", { count: files.length }) : "diff"),
      " ",
      files.length !== 1 && countsElement({ added: total("added"), removed: total("removed") }),
      copyButton(t("copyDiff"), patch),
    ),
    lead.body && linesElement(lead.body, true),
  );
  let room = OPEN_LINES_IN_ALL;
  for (const file of files) {
    const isSmall = file.lines <= OPEN_FILE.lines && file.body.length <= OPEN_FILE.characters;
    file.isOpen = isSmall && file.lines <= room;
    if (file.isOpen) room -= file.lines;
  }
  appendFiles(element, files);
  return element;
}

function appendFiles(parent, files) {
  const [shown, rest] = [
    files.slice(0, FILES_AT_ONCE).map(fileElement),
    files.slice(FILES_AT_ONCE),
  ];
  function showRest({ currentTarget }) {
    currentTarget.remove();
    appendFiles(parent, rest).querySelector(".diff-head").focus();
  }
  parent.append(...shown);
  if (rest.length > 0) {
    const label = t("moreFiles", { count: rest.length });
    parent.append(h("button", { type: "button", class: "diff-more", onclick: showRest }, label));
  }
  return shown[0];
}

function fileElement(file) {
  const { name, oldName, change, modes, isBinary, body } = file;
  const pill = (text, tone = "") => [h("span", { class: `pill ${tone}` }, text), " "];
  const head = [
    h("span", { class: "diff-name" }, visible(oldName ? `${oldName} → ${name}` : name)),
    " ",
    ...(change ? pill(t(change), PILLS[change]) : []),
    ...(isBinary ? pill(t("binary")) : []),
    ...(modes ? pill(t("mode", { from: modes[0]?.slice(-3), to: modes[1].slice(-3) })) : []),
    body && countsElement(file),
  ];
  if (!body) {
    return h("div", { class: "diff-file" }, h("div", { class: "diff-head", tabindex: -1 }, head));
  }
  const build = () =>
    details.open && details.children.length < 2 && details.append(linesElement(body));
  const details = h(
    "details",
    { class: "diff-file", open: file.isOpen, ontoggle: build },
    h("summary", { class: "diff-head" }, head),
  );
  build();
  return details;
}

function countsElement({ added, removed }) {
  return h(
    "span",
    { class: "diff-counts", role: "img", "aria-label": t("counts", { added, removed }) },
    h("span", { class: "added" }, `+${added}`),
    " ",
    h("span", { class: "removed" }, `−${removed}`),
    "\n",
  );
}

/**
 * All of the text is in the page, but in pieces. Past the first few, a piece is laid out and
 * coloured only when it comes into view.
 */
function linesElement(body, mayHaveLabels = false) {
  // Carriage returns are shown only where some lines lack them, since then they are a change.
  const isAllCrlf = !/(?:^|\n)[-+ ][^\n]*(?<!\r)\n(?!\\)/.test(body);
  const text = visible(isAllCrlf ? body.replaceAll("\r\n", "\n") : body);
  const element = h("pre", { class: "diff-lines" });
  let lineStart = 0;
  for (let start = 0; start < text.length; ) {
    const end = pieceEnd(text, start);
    if (text[start - 1] === "\n") lineStart = start;
    const range = { start, end, lineStart };
    const piece = h("span", {}, text.slice(start, end));
    const colour = () => piece.replaceChildren(...lines(text, range, mayHaveLabels));
    if (element.childElementCount < PIECES_AT_ONCE) colour();
    else whenInView(piece, colour);
    element.append(piece);
    start = end;
  }
  return element;
}

function whenInView(piece, act) {
  piece.className = "distant";
  piece.addEventListener("contentvisibilityautostatechange", ({ skipped }) => {
    if (!skipped && piece.childElementCount === 0) act();
  });
}

/** A piece is whole lines, or a part of one line that is too long for a piece. */
function pieceEnd(text, start) {
  const piece = text.slice(start, start + PIECE_CHARACTERS);
  if (start + piece.length === text.length) return text.length;
  const whole = piece.lastIndexOf("\n") + 1;
  return start + (whole || piece.replace(/[\ud800-\udbff]$/, "").length);
}

function lines(text, { start, end, lineStart }, mayHaveLabels) {
  let at = start;
  return text
    .slice(start, end)
    .split(/(?<=\n)/)
    .map((line) => {
      const from = at === start ? lineStart : at;
      const kind = mayHaveLabels && isFileLabel(text, from) ? "label" : KINDS[text[from]];
      const classes = [kind, from < at && "continued"].filter(Boolean).join(" ");
      at += line.length;
      return h("span", { class: classes || null }, line);
    });
}

function visible(text) {
  return text.replace(INVISIBLE, (character) =>
    character === "\r" ? "\\r" : `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`,
  );
}
