// Buttons that approve, discard or delete. One takes a press only once it has stood still for long
// enough to be read, so that a tap which was meant for something else cannot land on it.

import { h } from "./dom.js";
import { showError } from "./notices.js";

const STILL_MS = 500;
const AFTER_PRESS_MS = 900; // Longer than the slowest double click that systems allow by default.
const SHIFT_PX = 8;

/** Each such button in the page, with where it last stood and when it can be pressed. */
const guarded = new Map();
let checking = false;
/** Until then, no button takes a press, not even one that has yet to appear. */
let heldUntil = 0;

/** `action` may be async. The button is off until it ends, and an error is shown as a toast. */
export function guardedButton(attributes, action, ...children) {
  const button = h("button", { type: "button", class: "button", ...attributes }, ...children);
  const guard = { top: null, readyAt: 0, busy: false };

  button.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  button.addEventListener("click", async () => {
    if (button.ariaDisabled === "true") return;
    guard.busy = true;
    holdAllBack(AFTER_PRESS_MS);
    try {
      await action();
    } catch (error) {
      showError(error);
    }
    guard.busy = false;
    holdBack(button, guard, 0);
  });
  guarded.set(button, guard);
  holdBack(button, guard, STILL_MS);
  return button;
}

// It is not `disabled`, which would drop the focus.
function holdBack(button, guard, ms) {
  guard.readyAt = Math.max(guard.readyAt, heldUntil, performance.now() + ms);
  button.ariaDisabled = "true";
  clearTimeout(guard.timer);
  guard.timer = setTimeout(
    () => (button.ariaDisabled = String(guard.busy)),
    guard.readyAt - performance.now(),
  );
}

function holdAllBack(ms) {
  heldUntil = Math.max(heldUntil, performance.now() + ms);
  for (const [button, guard] of guarded) holdBack(button, guard, ms);
}

function notePositions(onShift) {
  for (const [button, guard] of guarded) {
    const { top } = button.getBoundingClientRect();
    if (guard.top === null || Math.abs(top - guard.top) > SHIFT_PX) onShift?.(button, guard);
    guard.top = top;
    if (!button.isConnected) guarded.delete(button);
  }
}

function afterChange() {
  if (checking || !guarded.size) return;
  checking = true;
  // The timer runs after that frame's resize observers, which may scroll.
  requestAnimationFrame(() =>
    setTimeout(() => {
      checking = false;
      notePositions((button, guard) => holdBack(button, guard, STILL_MS));
    }),
  );
}

new MutationObserver(afterChange).observe(document.body, { childList: true, subtree: true });
document.addEventListener("scroll", () => checking || notePositions(), { capture: true });
document.addEventListener("input", afterChange); // The text box may have grown.

// Each of these can put a button where there was none: a tap may close a menu, for example.
const onUncovered = ({ target }) =>
  guarded.has(target.closest?.("button")) || holdAllBack(STILL_MS);
for (const type of ["click", "close", "resize", "visibilitychange"])
  window.addEventListener(type, onUncovered, { capture: true });
window.visualViewport?.addEventListener("resize", onUncovered);
