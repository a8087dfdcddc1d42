// Reading a git patch into its files.

// Every line of a file's text has a sign in front, so none can pass for this one.
const FILE_START = /(?<=^|\n)(?=diff --git )/;
const FIELD =
  /^(diff --git|index|(?:old|new|new file|deleted file) mode|(?:dis)?similarity index|(?:rename|copy) (?:from|to)|Binary files|---|\+\+\+) (.*)$/s;
const QUOTED = /^"((?:[^"\\]|\\.)*)"$/s;
const ESCAPES = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/**
 * Return `{lead, files}`, where `lead` is what comes before the first header of git's. That is the
 * whole of an approval's diff, in which "--- a" is a removed line that began with two dashes.
 */
export function readPatch(patch) {
  const hasCrlfThroughout = /^diff --git [^\n]*\r\n/.test(patch);
  const parts = (hasCrlfThroughout ? patch.replaceAll("\r\n", "\n") : patch).split(FILE_START);
  const lead = parts[0].startsWith("diff --git ") ? "" : parts.shift();
  return { lead: { body: lead, ...counts(lead) }, files: parts.map(readFile) };
}

/** Return whether the line at an offset names a file, as the first two of `diff -u` do. */
export function isFileLabel(text, at) {
  const labels = /(?:--- .*\n\+\+\+ .*\n|(?<=(?:^|\n)--- .*\n)\+\+\+ .*\n)@@ -\d/y;
  labels.lastIndex = at;
  return labels.test(text);
}

function readFile(text) {
  const fields = {};
  let at = 0;
  while (at < text.length) {
    const end = text.indexOf("\n", at) + 1 || text.length + 1;
    const [, key, value] = FIELD.exec(text.slice(at, end - 1)) ?? [];
    if (!key || key in fields) break;
    fields[key] = value;
    at = end;
  }
  const body = text.slice(at);
  const isBinary = "Binary files" in fields || body.startsWith("GIT binary patch\n");
  const shown = isBinary ? "" : body;
  return {
    name: nameIn(fields),
    oldName: unquoted(fields["rename from"] ?? fields["copy from"] ?? ""),
    change: changeIn(fields),
    modes: "new mode" in fields ? [fields["old mode"], fields["new mode"]] : null,
    isBinary,
    body: shown,
    ...counts(shown, true),
  };
}

function changeIn(fields) {
  if ("new file mode" in fields || fields["---"] === "/dev/null") return "created";
  if ("deleted file mode" in fields || fields["+++"] === "/dev/null") return "deleted";
  if ("rename to" in fields) return "renamed";
  return "copy to" in fields ? "copied" : null;
}

function nameIn(fields) {
  const moved = fields["rename to"] ?? fields["copy to"];
  if (moved) return unquoted(moved);
  const label = [fields["+++"], fields["---"]].find((each) => each && each !== "/dev/null");
  // The first line has the same name twice. A name may hold spaces, so only halving it is safe.
  const twice = fields["diff --git"];
  return unquoted(label?.split("\t")[0] ?? twice.slice(0, twice.length / 2)).replace(/^[ab]\//, "");
}

/** Undo git's quoting, in which a character outside ASCII is its UTF-8 bytes in octal. */
function unquoted(name) {
  const inner = QUOTED.exec(name)?.[1];
  if (inner === undefined) return name;
  return inner.replace(/((?:\\[0-3][0-7]{2})+)|\\(.)/gs, (_, octal, letter) => {
    if (letter) return ESCAPES[letter] ?? letter;
    const bytes = Uint8Array.from(octal.slice(1).split("\\"), (each) => Number.parseInt(each, 8));
    return new TextDecoder().decode(bytes);
  });
}

function counts(body, isPastHeader = false) {
  const found = { added: 0, removed: 0, lines: 0 };
  for (let at = 0; at < body.length; at = body.indexOf("\n", at) + 1 || body.length) {
    const kind = { "+": "added", "-": "removed" }[body[at]];
    if (kind && (isPastHeader || !isFileLabel(body, at))) found[kind] += 1;
    found.lines += 1;
  }
  return found;
}
