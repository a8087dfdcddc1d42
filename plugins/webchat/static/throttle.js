// Throttling and repeating requests to the gateway.

/**
 * A function that has `work` run soon: one run at a time, and `gapMs` apart. A call during a run
 * causes one more, so the last change is never missed. Nothing runs while the page is hidden.
 */
export function throttled(work, gapMs, signal) {
  let wanted = false;
  let running = false;

  async function drain() {
    if (running) return;
    running = true;
    while (wanted && !document.hidden && !signal.aborted) {
      wanted = false;
      await work().catch(reportError);
      await new Promise((resolve) => setTimeout(resolve, gapMs));
    }
    running = false;
  }

  document.addEventListener("visibilitychange", drain, { signal });
  return () => {
    wanted = true;
    drain();
  };
}

/** Call a function now, and then every `ms` milliseconds. */
export function repeat(action, ms, signal) {
  const timer = setInterval(action, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
  action();
}
