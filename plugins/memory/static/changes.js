// Adding, editing and forgetting a note. A note is named by its id, which changes with it, so a
// list that is out of date can never reach another note that has been given the same number.

import { announce, call, confirmed, h, language, showForm } from "../toolkit.js";
import { t } from "./words.js";

const LONGEST_NOTE = 400;

const pathOf = (note) => `memory/notes${note ? `/${note.id}` : ""}?language=${language}`;

/** `note` is null for a new one. */
export function showNoteForm(note, refresh, signal) {
  const text = h(
    "textarea",
    {
      id: "note-text",
      rows: 4,
      dir: "auto",
      required: true,
      maxlength: LONGEST_NOTE,
      "aria-describedby": "note-how",
    },
    note?.text,
  );
  const everywhere = h("input", { type: "checkbox" });

  async function submit() {
    // Saving it as it is would replace its date and source.
    if (text.value === note?.text && !everywhere.checked) return;
    const fields = { text: text.value, everywhere: everywhere.checked };
    const { changed } = await call(note ? "PATCH" : "POST", pathOf(note), fields).finally(refresh);
    if (!changed) throw new Error(t("known"));
    announce(t("saved"));
  }

  showForm(
    { title: note ? t("editNote", note) : t("newNote"), action: t("save"), submit, signal },
    h(
      "div",
      {},
      h("label", { for: text.id }, t("note")),
      text,
      h("small", { id: "note-how" }, t("noteHow", { most: LONGEST_NOTE })),
    ),
    note?.project && h("label", { class: "note-scope" }, everywhere, t("everywhere")),
  );
}

export async function forgetNote(note, refresh) {
  if (!(await confirmed(t("forgetNote", note), t("forgetHow", note), t("forget")))) return;
  await call("DELETE", pathOf(note)).finally(refresh);
  announce(t("forgotten"));
}
