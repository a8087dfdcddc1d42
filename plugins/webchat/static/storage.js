// What the browser keeps between visits. Where storage is blocked or full, the page does without.

const PREFIX = "pi-gateway:";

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
  try {
    if (value) localStorage.setItem(PREFIX + key, value);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    // It still holds for this visit.
  }
}

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function withUnsentStore(use) {
  try {
    const opening = indexedDB.open("pi-gateway");
    opening.onupgradeneeded = () => opening.result.createObjectStore("unsent", { keyPath: "key" });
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
  put: (message) => withUnsentStore((store) => store.put(message)),
  delete: (key) => withUnsentStore((store) => store.delete(key)),
};
