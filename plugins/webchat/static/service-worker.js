// Lets the installed app open while the gateway is down, and opens it from a notification.
//
// Only the page's own public files are kept, never an answer of the API. A kept file is used only
// when the gateway does not answer, and all are dropped as soon as one is seen to have changed.

const PAGE = self.registration.scope;
const FILES = new URL(".", self.location).href;
const CACHE = `pi-gateway ${PAGE}`;
const PROXY_WITHOUT_GATEWAY = [502, 503, 504, 530];

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("fetch", (event) => {
  const key = keyOf(event.request.url);
  const isPublic = event.request.method === "GET" && !event.request.headers.has("Authorization");
  if (key && isPublic) event.respondWith(freshOrKept(event, key));
});

self.addEventListener("message", (event) => {
  if (event.data?.keep) event.waitUntil(keepMissing([PAGE, ...event.data.keep]));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data?.hash ?? ""));
});

/** Return the address under which a file is kept, or null. A fragment may hold a sign-in code. */
function keyOf(url) {
  const [address] = url.split(/[?#]/);
  return address === PAGE || address.startsWith(FILES) ? address : null;
}

async function freshOrKept(event, key) {
  const response = await fetch(event.request).catch(() => Response.error());
  if (response.type === "error" || PROXY_WITHOUT_GATEWAY.includes(response.status)) {
    return (await caches.match(key, { cacheName: CACHE })) ?? response;
  }
  event.waitUntil(keep(key, response.clone()));
  return response;
}

async function keep(key, response) {
  // What lacks these is not from the gateway, but may be a proxy's sign-in page.
  const isOurs = response.headers.has("ETag") && response.headers.has("Content-Security-Policy");
  if (response.status !== 200 || response.redirected || !isOurs) return;
  const old = await caches.match(key, { cacheName: CACHE });
  if (old?.headers.get("ETag") === response.headers.get("ETag")) return;
  if (old) await caches.delete(CACHE);
  await (await caches.open(CACHE)).put(key, response);
}

async function keepMissing(urls) {
  for (const key of urls.map(keyOf).filter(Boolean)) {
    if (!(await caches.match(key, { cacheName: CACHE }))) await keep(key, await fetch(key));
  }
}

async function show(hash) {
  const windows = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  const open = windows.find(({ url }) => keyOf(url) === PAGE);
  if (!open) return self.clients.openWindow(Object.assign(new URL(PAGE), { hash }).href);
  open.postMessage({ open: hash });
  return open.focus();
}
