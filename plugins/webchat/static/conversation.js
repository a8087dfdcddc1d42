// One conversation's entries, kept in step with the gateway.

import { call, chatPath } from "./api.js";
import { on } from "./bus.js";
import { state } from "./state.js";
import { discard } from "./unsent.js";

const RETRY_MS = 3000;

export class Conversation {
  loaded = false;
  more = false;
  #entries = new Map();
  /** Changes that came while the latest page was on its way, and may be newer than it. */
  #meanwhile = null;

  /** `changed` is given the entry if one is new, as a finished reply is. */
  constructor(chat, changed, signal) {
    Object.assign(this, { chat, changed, signal });
    on("hello", () => this.#load(), signal);
    on("entry", ({ entry }) => entry.chat === chat && this.#apply(entry.id, entry), signal);
    on("entry_gone", (event) => event.chat === chat && this.#apply(event.id, null), signal);
    if (state.known) this.#load();
  }

  get entries() {
    return [...this.#entries.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  async loadEarlier() {
    const oldest = this.entries.find((entry) => !entry.draft);
    const page = await call("GET", chatPath(this.chat, `/entries?before=${oldest.id}`));
    for (const entry of page.entries) this.#entries.set(entry.id, entry);
    this.more = page.more;
    this.changed();
  }

  #apply(id, entry) {
    const known = this.#entries.get(id);
    this.#meanwhile?.set(id, entry);
    if (entry) this.#entries.set(id, entry);
    else this.#entries.delete(id);
    const finished = entry?.role === "agent" && !entry.draft && (!known || known.draft);
    this.changed(finished || entry?.silent ? entry : undefined);
  }

  async #load() {
    const meanwhile = (this.#meanwhile = new Map());
    const page = await call("GET", chatPath(this.chat, "/entries")).catch((error) => error);
    if (this.#meanwhile !== meanwhile || this.signal.aborted) return;
    this.#meanwhile = null;
    if (page instanceof Error) {
      setTimeout(() => this.signal.aborted || state.offline || this.#load(), RETRY_MS);
      return;
    }
    // Earlier pages stay, unless so much was missed that there would be a hole after them.
    const first = page.entries.find((entry) => !entry.draft);
    const joins = page.more && this.#entries.has(first.id);
    const earlier = joins ? this.entries.filter((each) => each.id < first.id && !each.draft) : [];
    const all = [...earlier, ...page.entries].map((entry) => [entry.id, entry]);
    this.#entries = new Map([...new Map([...all, ...meanwhile])].filter(([, entry]) => entry));
    if (!earlier.length) this.more = page.more;
    this.loaded = true;
    for (const entry of page.entries) discard(entry.key); // It arrived, though no answer did.
    this.changed();
  }
}
