// The fields in which sources are named and files are chosen or dropped, for a new report or later.

import { h, icon, iconButton, request, showError, showForm, sync } from "../toolkit.js";
import { reportPath } from "./report-feed.js";
import { t } from "./words.js";

const MAX_FILES = 200;
const MAX_MEGABYTES = 50;
const UPLOAD_MS = 600_000;

/**
 * `named` is the text area for paths and URLs. Until `signal` aborts, files can be dropped anywhere
 * on the page. `post` sends the sources with some other fields, and resolves to the answer.
 */
export function sourceFields(named, signal) {
  let files = [];
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: picked });
  const list = h("ul", { class: "chosen-files", "aria-label": t("files") });
  const problem = h("p", { class: "problem", role: "status" });
  const choose = h(
    "button",
    { type: "button", class: "button", onclick: () => picker.click() },
    icon("attach"),
    t("chooseFiles"),
  );
  const hint = h("small", {}, t("filesHow", { megabytes: MAX_MEGABYTES }));
  const zone = h("div", { class: "drop-zone" }, choose, hint, picker);
  Object.assign(named, { spellcheck: false, autocapitalize: "off" });
  named.setAttribute("aria-describedby", "sources-how");
  const element = h(
    "div",
    { class: "source-fields" },
    h("label", { for: named.id }, t("sources")),
    named,
    h("small", { id: "sources-how" }, t("sourcesHow")),
    zone,
    list,
    problem,
  );

  function picked() {
    add(picker.files);
    picker.value = ""; // Or the same file could not be chosen again.
  }

  function add(offered) {
    const refused = [];
    for (const file of offered) {
      if (files.some((each) => keyOf(each) === keyOf(file))) continue;
      const bytes = files.reduce((sum, each) => sum + each.size, file.size);
      (files.length < MAX_FILES && bytes <= MAX_MEGABYTES * 2 ** 20 ? files : refused).push(file);
    }
    const names = refused.slice(0, 5).map((file) => file.name);
    const limits = { names: names.join(", "), count: MAX_FILES, megabytes: MAX_MEGABYTES };
    problem.textContent = refused.length ? t("tooManyFiles", limits) : "";
    draw();
  }

  function remove(file) {
    files = files.filter((each) => each !== file);
    problem.textContent = "";
    choose.focus();
    draw();
  }

  function draw() {
    const row = (file) =>
      h(
        "li",
        {},
        icon("file"),
        h("bdi", { class: "clipped" }, file.name),
        iconButton("close", t("removeFile", file), () => remove(file)),
      );
    sync(
      list,
      files.map((file) => [keyOf(file), null, () => row(file)]),
    );
  }

  function drag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault(); // Or the browser would leave the page to show the file.
    zone.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") add(event.dataTransfer.files);
  }

  async function post(path, fields = {}) {
    const sources = named.value.split("\n").flatMap((line) => line.trim() || []);
    const body = JSON.stringify({ ...fields, sources, files: await Promise.all(files.map(read)) });
    return (await request("POST", path, { body, signal: AbortSignal.timeout(UPLOAD_MS) })).json();
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    window.addEventListener(type, drag, { signal });
  }
  return { element, post, isEmpty: () => !files.length && !named.value.trim() };
}

/** Ask for more sources for a report. The form stays open if none of them can be read. */
export function addSources(id, onAdded, signal) {
  const closed = new AbortController();
  const named = h("textarea", { id: "more-sources", rows: 2, dir: "auto" });
  const fields = sourceFields(named, closed.signal);

  async function submit() {
    if (fields.isEmpty()) throw new Error(t("noSourcesGiven"));
    const { added = true, skipped = [] } = await fields.post(reportPath(id, "/sources"));
    const unread = new Error(t("notRead", { causes: skipped.slice(0, 10).join("; ") }));
    onAdded(added);
    if (!added) throw unread;
    if (skipped.length) showError(unread);
  }

  showForm({ title: t("addSources"), action: t("add"), submit, signal }, fields.element);
  fields.element.closest("dialog").addEventListener("close", () => closed.abort());
}

const keyOf = ({ name, size, lastModified }) => `${size} ${lastModified} ${name}`;

/** A dropped folder, or a file that has gone since it was chosen, cannot be read. */
const read = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(t("fileNotRead", file)));
    reader.readAsDataURL(file);
  });
