// The loaded part of one conversation's transcript, kept in step with the gateway.

import { call } from "./api.js";
import { on } from "./bus.js";
import { expectRows, state } from "./state.js";
import { throttled } from "./throttle.js";
import { noteArrived } from "./unsent.js";

const RETRY_MS = 3000;
const GAP_MS = 100;
const READ_AGAIN = 5;
const REMEMBERED = 30;

/** What was loaded of the conversations that were left, so that they open without the gateway. */
const left = new Map();

on("conversations", ({ gone }) => {
  for (const [id, { keys }] of left) if (keys.some((key) => gone.includes(key))) left.delete(id);
});

export class Conversation {
  loaded = false;
  /** Why it could not be loaded, if it could not. */
  problem = "";
  hasEarlier = false;
  hasLater = false;
  /** The keys of its transcripts. A web chat has one for each agent, and writes to the first. */
  keys = [];
  isShared = false;
  #entries = new Map();
  #drafts = new Map();
  /** The numbers of the first and last entries that were read, shown or not. */
  #span = null;
  /** Events that came while a request was on its way, and may be newer than its answer. */
  #meanwhile = null;
  #queue = Promise.resolve();
  #running = null;

  /**
   * `which` is `{chat}` or `{key}`, and `around` the number of an entry to start at, if any.
   * `changed` is given the entry if one is new, as a finished reply is.
   */
  constructor(which, around, changed, signal) {
    Object.assign(this, { which, around, changed, signal });
    const id = JSON.stringify(which);
    if (!around && left.has(id)) this.#restore(left.get(id));
    signal.addEventListener("abort", () => this.#remember(id));

    const catchUp = throttled(() => this.#inTurn(() => this.#catchUp()), GAP_MS, signal);
    const isOwn = (key) => this.keys.includes(key) || !this.loaded;
    on("hello", () => this.#reload(), signal);
    on("entry", ({ entry }) => this.#isOwn(entry) && this.#apply(entry.id, entry), signal);
    on("entry_gone", ({ id }) => this.#drafts.has(id) && this.#apply(id, null), signal);
    on(
      "conversations",
      ({ changed, gone }) => {
        if (gone.some(isOwn)) this.#reload({ afresh: true });
        else if (changed.some((row) => isOwn(row.key))) catchUp();
      },
      signal,
    );
    if (state.known) this.#reload();
  }

  /** In order, with the previews and statuses last. */
  get entries() {
    const drafts = [...this.#drafts.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
    return [...this.#stored, ...(this.hasLater ? [] : drafts)];
  }

  get #stored() {
    return [...this.#entries.values()].sort((a, b) => a.number - b.number);
  }

  /** Its rows in the list, that of its first transcript first. It has none until it has begun. */
  get rows() {
    return this.keys.map((key) => state.conversations.get(key)).filter(Boolean);
  }

  loadEarlier() {
    return this.#inTurn(async () => {
      const page = await this.#read({ before: this.#span[0] });
      this.hasEarlier = page.more;
      this.#take(page);
    });
  }

  loadLater() {
    return this.#inTurn(async () => {
      const page = await this.#read({ after: this.#span[1] });
      this.hasLater = page.more;
      this.#take(page);
    });
  }

  /** Leave an earlier part for the end. */
  showLatest() {
    if (!this.hasLater) return;
    this.hasLater = false;
    this.#reload();
  }

  #isOwn({ draft, chat, conversation }) {
    if (!this.which.chat) return false;
    return chat === this.which.chat || (draft ? this.isShared : this.keys.includes(conversation));
  }

  #apply(id, entry) {
    const isNew = entry && !entry.draft && !this.#entries.has(entry.number);
    this.#meanwhile?.push([id, entry]);
    this.#put(id, entry);
    this.changed((isNew && entry.role === "agent") || entry?.silent ? entry : undefined);
  }

  #put(id, entry) {
    this.#drafts.delete(id);
    if (entry?.draft) this.#drafts.set(id, entry);
    else if (entry && (!this.hasLater || entry.number <= this.#span[1]))
      this.#entries.set(entry.number, entry);
  }

  /** Requests go one at a time, since each builds on what the last has brought. */
  #inTurn(work) {
    const done = this.#queue.then(() => this.signal.aborted || work());
    this.#queue = done.catch(() => {});
    return done;
  }

  async #read(range) {
    const takeRows = expectRows();
    this.#meanwhile = [];
    const query = new URLSearchParams({ ...this.which, ...range });
    const page = await call("GET", `webchat/thread?${query}`);
    [this.keys, this.isShared] = [page.keys, page.shared];
    // One that was deleted while the page was away has sent no event.
    if (!page.conversations.length && !this.#meanwhile.length)
      for (const key of page.keys) state.conversations.delete(key);
    takeRows(page.conversations);
    return page;
  }

  /** Take in a page. It replaces the entries after the number `from`, if that is given. */
  #take({ entries, span }, from = Infinity) {
    for (const number of this.#entries.keys()) if (number > from) this.#entries.delete(number);
    if (span) {
      const [first, last] = this.#span ?? span;
      this.#span = [Math.min(first, span[0]), Math.max(last, span[1])];
    }
    for (const entry of entries) this.#put(entry.id, entry);
    for (const [id, entry] of this.#meanwhile.splice(0)) this.#put(id, entry);
    for (const entry of entries) if (entry.role === "person") noteArrived(entry.key);
    this.changed();
  }

  #reload({ afresh = false } = {}) {
    this.#inTurn(async () => {
      if (this.around) await this.#loadAround();
      else if (afresh || !this.hasLater) await this.#loadLatest(afresh);
    }).catch((error) => {
      this.problem = error.message;
      this.changed();
      if (error.status !== 400) setTimeout(() => state.offline || this.#reload(), RETRY_MS);
    });
  }

  async #loadLatest(afresh) {
    const page = await this.#read({});
    // Earlier pages stay, unless so much was missed that there would be a hole after them.
    const joins = !afresh && page.more && this.#span?.[1] >= page.span[0];
    if (!joins) [this.#span, this.hasEarlier] = [null, page.more];
    [this.loaded, this.hasLater, this.problem] = [true, false, ""];
    this.#drafts = new Map(page.drafts.map((draft) => [draft.id, draft]));
    this.#take(page, joins ? page.span[0] - 1 : 0);
  }

  async #loadAround() {
    const later = await this.#read({ after: this.around });
    const earlier = await this.#read({ before: this.around + 1 });
    [this.hasEarlier, this.hasLater] = [earlier.more, later.more];
    [this.loaded, this.around, this.problem] = [true, 0, ""];
    this.#drafts = new Map(earlier.drafts.map((draft) => [draft.id, draft]));
    this.#take(earlier, 0);
    this.#take(later);
  }

  /** Read what is new, and again what may have changed: the open calls and the last few entries. */
  async #catchUp() {
    if (!this.loaded || this.hasLater) return;
    const [stored, running] = [this.#stored, this.rows.find((row) => row.running)?.running];
    const ended = running === this.#running ? null : this.#running;
    const mayChange = ({ message, tool }, index) =>
      index >= stored.length - READ_AGAIN ||
      (message && (message === ended || (message === running && tool?.seconds === null)));
    let after = (stored.find(mayChange)?.number ?? this.#span?.[0] ?? 1) - 1;
    try {
      for (let more = true; more; ) {
        const page = await this.#read({ after });
        const isAhead = (entry) => page.more && entry.number > page.span[1];
        this.#take({ ...page, entries: [...page.entries, ...this.#stored.filter(isAhead)] }, after);
        [more, after] = [page.more, page.span?.[1]];
      }
      this.#running = running;
    } catch {
      setTimeout(() => state.offline || this.#reload(), RETRY_MS);
    }
  }

  #remember(id) {
    left.delete(id);
    if (!this.loaded || this.hasLater || !this.rows.length) return;
    const { keys, isShared, hasEarlier } = this;
    left.set(id, { keys, isShared, hasEarlier, entries: this.#entries, span: this.#span });
    if (left.size > REMEMBERED) left.delete(left.keys().next().value);
  }

  #restore({ entries, span, ...rest }) {
    Object.assign(this, rest, { loaded: true });
    [this.#entries, this.#span] = [entries, span];
  }
}
