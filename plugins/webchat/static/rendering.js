// Having the libraries render a model's text. Some texts would keep them busy for ever, so they run
// in a worker that can be ended, one text at a time.

const PATIENCE_MS = 2000;
const LONGEST_MARKUP = 1_000_000;
const KEPT_CHARACTERS = 4_000_000;

const kept = new Map();
let keptCharacters = 0;
let worker = null;
let queue = Promise.resolve();

/**
 * Return the markup for `{kind, variant, text}`, or null if there is none. It is not to be trusted.
 * The work is dropped if `element` leaves the page first, as a preview's does.
 */
export async function markupFor(job, element) {
  const key = JSON.stringify(job);
  await null; // By now, whoever built the element has put it in the page.
  if (kept.has(key)) return kept.get(key);
  const wasShown = element.isConnected;
  queue = queue.then(async () => {
    if (kept.has(key) || (wasShown && !element.isConnected)) return kept.get(key) ?? null;
    // A library that could not be fetched is tried again with the next text.
    return run(job).then(
      (markup) => keep(key, markup?.length <= LONGEST_MARKUP ? markup : null),
      () => null,
    );
  });
  return queue;
}

function run(job) {
  return new Promise((resolve, reject) => {
    let timer;
    const end = (settle) => {
      clearTimeout(timer);
      worker.terminate();
      worker = null;
      settle(null);
    };
    worker ??= new Worker(new URL("render-worker.js", import.meta.url));
    worker.onerror = (event) => {
      event.preventDefault();
      end(reject);
    };
    worker.onmessage = ({ data }) => {
      clearTimeout(timer);
      if (data.hasBegun) timer = setTimeout(end, PATIENCE_MS, resolve);
      else resolve(data.markup);
    };
    worker.postMessage(job);
  });
}

function keep(key, markup) {
  const size = (key) => key.length + (kept.get(key)?.length ?? 0);
  kept.set(key, markup);
  keptCharacters += size(key);
  for (const oldest of kept.keys()) {
    if (keptCharacters <= KEPT_CHARACTERS) break;
    keptCharacters -= size(oldest);
    kept.delete(oldest);
  }
  return markup;
}
