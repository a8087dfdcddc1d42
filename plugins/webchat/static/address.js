// The current view and its argument, which are kept in the URL's fragment.

import { randomName } from "./dom.js";

export const linkTo = (view, argument = "", detail = "") =>
  `#/${view}/${encodeURIComponent(argument)}${detail && `/${detail}`}`;
export const linkToNewChat = () => linkTo("chat", randomName(6));

export function currentRoute() {
  const [, view = "", argument = "", detail = ""] = location.hash.split("/");
  try {
    return { view, argument: decodeURIComponent(argument), detail };
  } catch {
    return { view: "", argument: "" };
  }
}
