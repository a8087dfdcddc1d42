// What the browser keeps between visits. Where storage is blocked or full, the page does without.

const PREFIX = "pi-gateway:";
const DATABASE = "pi-gateway";
const DELETING_MS = 2000;

/** Once the person has signed out, what the page still holds must not be written back. */
let isClosed = false;

export function loadLocal(key) {
  try {
    return localStorage.getItem(PREFIX + key) ?? "";
  } catch {
    return "";
  }
}

/** The keys in localStorage that begin with some text. */
export function localKeys(start) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** Store a value in localStorage. An empty value removes the key. */
export function saveLocal(key, value) {
  if (!isClosed) saveEvenIfClosed(key, value);
}

export function saveEvenIfClosed(key, value) {
  try {
    if (value) localStorage.setItem(PREFIX + key, value);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    // It still holds for this visit.
  }
}

/** Call `listener` with each new value that another tab stores under a key. */
export function watchLocal(key, listener) {
  window.addEventListener("storage", (event) => {
    if (event.key === null || event.key === PREFIX + key) listener(event.newValue ?? "");
  });
}

/** Erase what this tab alone has kept, and keep nothing more until the page is loaded again. */
export function closeStorage() {
  isClosed = true;
  try {
    sessionStorage.clear();
  } catch {
    // Then nothing was kept.
  }
}

/** Erase what the tabs share. localStorage is erased before this returns. */
export async function eraseStorage() {
  try {
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(PREFIX)) localStorage.removeItem(key);
    }
    // Another tab's transaction can hold this up. It then goes ahead even if the page has gone.
    const patience = new Promise((resolve) => setTimeout(resolve, DELETING_MS));
    await Promise.race([done(indexedDB.deleteDatabase(DATABASE)), patience]);
  } catch {
    // Then nothing was kept.
  }
}

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = (event) => {
      event.preventDefault(); // Or Firefox reports it as uncaught.
      reject(request.error);
    };
  });

async function withUnsentStore(use, { creating = false } = {}) {
  if (isClosed) return undefined;
  try {
    const opening = indexedDB.open(DATABASE);
    opening.onupgradeneeded = () =>
      creating
        ? opening.result.createObjectStore("unsent", { keyPath: "key" })
        : opening.transaction.abort();
    const database = await done(opening);
    const request = use(database.transaction("unsent", "readwrite").objectStore("unsent"));
    database.close(); // Takes effect after the transaction.
    return await done(request);
  } catch {
    return undefined;
  }
}

/** Unsent messages. They are in IndexedDB because it can hold their files too. */
export const unsentStore = {
  all: async () => (await withUnsentStore((store) => store.getAll())) ?? [],
  /** Resolves to false only if the store can be read, and lacks the key. */
  mayHold: async (key) => (await withUnsentStore((store) => store.count(key))) !== 0,
  put: (message) => withUnsentStore((store) => store.put(message), { creating: true }),
  delete: (key) => withUnsentStore((store) => store.delete(key)),
};
