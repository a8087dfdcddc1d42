// What plugins show above a conversation.
//
// A view's `banner.js` is loaded only once a message matches the view's cue. It exports
// `open(chat, signal)`, which returns `{element, update?({cues, busy})}`.

import { on } from "./bus.js";
import { h, sync } from "./dom.js";
import { state } from "./state.js";
import { allViews } from "./views.js";

/** Give `notice` the chat's loaded entries whenever they may have changed. */
export function banners(chat, signal) {
  const element = h("div", { class: "banners" });
  const known = new Map(); // By the view's name.
  let entries = [];

  function draw() {
    const views = allViews().filter((view) => view.banner);
    for (const [name, each] of known) {
      if (views.some((view) => view.name === name)) continue;
      each.close();
      known.delete(name);
    }
    for (const view of views) {
      if (!known.has(view.name)) known.set(view.name, pluginBanner(view.banner, chat));
      known.get(view.name).notice(entries);
    }
    sync(
      element,
      [...known].map(([name, each]) => [name, null, () => each.element]),
    );
  }

  function notice(latest) {
    entries = latest;
    if (!signal.aborted) draw();
  }

  for (const type of ["views", "state"]) on(type, draw, signal);
  signal.addEventListener("abort", () => {
    for (const each of known.values()) each.close();
  });
  return { element, notice };
}

/** One view's banner in one chat. If it fails, it goes away and costs nothing else. */
function pluginBanner({ cue, module }, chat) {
  const element = h("div");
  const life = new AbortController();
  let pattern = null;
  let opening = null;
  let seen = "";

  async function open() {
    const loaded = await import(module);
    if (life.signal.aborted) return null;
    const banner = await loaded.open(chat, life.signal);
    if (!life.signal.aborted) element.appendChild(banner.element);
    return banner;
  }

  async function update(entries) {
    if (life.signal.aborted) return;
    pattern ??= new RegExp(cue, "i");
    const cues = entries.map((entry) => entry.text).filter((text) => pattern.test(text));
    element.hidden = !cues.length;
    const busy = state.busy.includes(chat);
    const now = `${entries.at(-1)?.id} ${cues.length} ${busy}`;
    if (!cues.length || now === seen) return;
    seen = now;
    opening ??= open();
    await (await opening)?.update?.({ cues, busy });
  }

  function close() {
    life.abort();
    element.replaceChildren();
  }

  function fail(error) {
    console.error(error);
    close();
  }

  return { element, close, notice: (entries) => update(entries).catch(fail) };
}
