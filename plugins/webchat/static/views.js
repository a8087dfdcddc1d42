// The views, by the first part of the address: #/<name>/<argument>.
//
// A view's module exports `open(argument, signal)`, which returns `{element, title(), focus?(),
// actions?}`. `signal` aborts when the view is left, and `actions` goes into the title bar.
// A module is loaded when its view is first opened.

import { call } from "./api.js";
import { emit, on } from "./bus.js";
import { language, t } from "./language.js";

const OWN = [
  { name: "chat", module: "./chat-view.js" },
  { name: "conversation", module: "./conversation-view.js" },
  { name: "search", module: "./search-view.js", needsNoArgument: true },
  { name: "access", module: "./access-view.js", icon: "key", label: t("access") },
  { name: "status", module: "./status-view.js", icon: "pulse", label: t("status") },
];

/** The plugins' views, or null until the gateway has said. */
let added = null;

export const viewsAreKnown = () => added !== null;
export const allViews = () => [...(added ?? []), ...OWN];
export const findView = (name) => allViews().findLast((view) => view.name === name);

/** Ask which views there are. That changes whenever a plugin is turned on or off. */
export async function fetchViews() {
  const answer = await call("GET", "webchat/views").catch(() => null); // The title bar says so.
  if (!answer) return;
  added = answer.views.map(({ name, label, icon, bannerCue }) => ({
    name,
    module: `./${encodeURIComponent(name)}/view.js`,
    icon: icon || "file",
    label: label[language],
    banner: bannerCue && { cue: bannerCue, module: `./${encodeURIComponent(name)}/banner.js` },
  }));
  emit("views");
}

on("hello", fetchViews);
