// Registering the service worker, and telling it which files the page is made of.

const SETTLE_MS = 1000;

async function register() {
  const script = new URL("service-worker.js", import.meta.url);
  await navigator.serviceWorker.register(script, { scope: new URL("..", script) });
  const registration = await navigator.serviceWorker.ready;
  // The worker does not see the requests of a first visit.
  const [folder, files] = [new URL(".", script).href, new Set()];
  let timer;
  new PerformanceObserver((list) => {
    const loaded = list.getEntries().filter(({ name }) => name.startsWith(folder));
    if (loaded.length === 0) return;
    for (const { name } of loaded) files.add(name);
    clearTimeout(timer);
    timer = setTimeout(() => registration.active?.postMessage({ keep: [...files] }), SETTLE_MS);
  }).observe({ type: "resource", buffered: true });
}

// There is none over plain HTTP, or in some private windows. The page works without it.
register().catch(() => {});
