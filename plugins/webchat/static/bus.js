// The event bus. It carries the gateway's events, by their type, and the page's own.

const target = new EventTarget();

export function emit(type, detail) {
  target.dispatchEvent(new CustomEvent(type, { detail }));
}

/** Listen until `signal` aborts, or for ever. */
export function on(type, listener, signal) {
  target.addEventListener(type, (event) => listener(event.detail), { signal });
}
