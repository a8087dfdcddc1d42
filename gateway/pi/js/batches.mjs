// Gathers the sessions' records, since waking the gateway costs more than most of them do.

const BATCH_MS = 20;
const PROGRESS = new Set(["turn_start", "message_end", "tool_execution_start", "queued"]);

/** Sends progress within `BATCH_MS`, and whatever the gateway has to act on at once. */
export class Batches {
  #send;
  /** @type {string[]} */
  #records = [];
  /** @type {Map<number, string>} The text that each session has streamed since its last record. */
  #texts = new Map();
  #sent = Promise.withResolvers();
  /** @type {NodeJS.Immediate | undefined} */
  #soon;
  /** @type {NodeJS.Timeout | undefined} */
  #later;

  /** @param {(batch: string) => void} send */
  constructor(send) {
    this.#send = send;
  }

  /**
   * Throws if the record is not JSON, which then costs only its own session.
   *
   * @param {number} session
   * @param {RpcRecord} record
   */
  add(session, record) {
    if (record.type === "text") {
      this.#texts.set(session, (this.#texts.get(session) ?? "") + record.text);
      // A reply's first words do not wait, unless others are streaming too.
      if (record.isFirst && this.#texts.size === 1) this.#flush();
    } else {
      this.#endText(session);
      this.#records.push(JSON.stringify([session, record]));
      const mayWait = PROGRESS.has(record.type) || record.data?.disposition === "started";
      if (!mayWait) this.#soon ??= setImmediate(() => this.#flush());
    }
    void this.next();
  }

  /** Resolves when the next batch has been sent. */
  next() {
    this.#later ??= setTimeout(() => this.#flush(), BATCH_MS);
    return this.#sent.promise;
  }

  /** @param {number} session */
  #endText(session) {
    const assistantMessageEvent = { type: "text_delta", delta: this.#texts.get(session) };
    if (!this.#texts.delete(session)) return;
    this.#records.push(
      JSON.stringify([session, { type: "message_update", assistantMessageEvent }]),
    );
  }

  #flush() {
    clearImmediate(this.#soon);
    clearTimeout(this.#later);
    this.#soon = this.#later = undefined;
    for (const session of this.#texts.keys()) this.#endText(session);
    if (this.#records.length > 0) this.#send(`[${this.#records.splice(0)}]`);
    this.#sent.resolve(undefined);
    this.#sent = Promise.withResolvers();
  }
}
