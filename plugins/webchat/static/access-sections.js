// The Access view's lists. `rows(listing, act)` turns GET /api/access into rows for `sync`.

import { t } from "./access-words.js";
import { confirmed } from "./dialogs.js";
import { h } from "./dom.js";
import { guardedButton } from "./guard.js";
import { language, timeOf } from "./language.js";
import { confirmAndSignOut } from "./menu.js";

const LEVELS = ["guest", "trusted", "owner"];
const TONES = { waiting: "warn", refused: "bad" };

const at = (seconds) => timeOf(new Date(seconds * 1000));
const pill = (text, tone = "good") => h("span", { class: `pill ${tone}` }, text);
const note = (word, ...more) => [word, null, () => h("li", { class: "none" }, t(word), more)];

/** A button's name also says which row it is in, since every row has the same ones. */
const action = (word, subject, run) =>
  guardedButton({ "aria-label": t("about", { action: t(word), subject }) }, run, t(word));

const row = (name, details, buttons = []) =>
  h(
    "li",
    { class: "row" },
    h(
      "div",
      { class: "described" },
      h("span", { class: "name" }, name),
      details.map((text) => text && h("small", {}, text)),
    ),
    buttons.length > 0 && h("div", { class: "buttons" }, buttons),
  );

function personRow({ id, version, name, standing, code, time }, act) {
  async function change(wanted) {
    const asking = () => confirmed(t("ownerAsk", { id }), t("ownerHow"), t("makeOwner"));
    if (wanted === "owner" && !(await asking())) return;
    await act("POST", "access/people", { id, version, action: wanted, language });
  }

  const offered = LEVELS.filter((level) => level !== standing);
  offered.push(standing === "waiting" ? "refuse" : "revoke");
  const wordFor = (each) => (standing === "refused" && each === "revoke" ? "lift" : each);
  return row(
    // The id comes first, because a stranger can choose any name.
    [h("span", {}, id), pill(t(standing), TONES[standing])],
    [name && [t("calledBy"), h("bdi", {}, name)], code && t("asked", { code, time: at(time) })],
    offered.map((each) => action(wordFor(each), id, () => change(each))),
  );
}

function approvalRow({ id, rule, agent, folder, group, session, time }, act) {
  const revoke = () =>
    act("DELETE", `access/approvals/${id}`, undefined, t("revoked", { name: rule }));
  return row(
    [h("code", {}, rule), pill(t(session ? "oneSession" : "always"), session ? "good" : "warn")],
    [
      t(group ? "placeInGroup" : "place", { agent, folder, group }),
      time > 0 && t("given", { time: at(time) }),
    ],
    [action("revoke", rule, revoke)],
  );
}

const configRow = (rule) =>
  row([h("code", {}, rule), pill(t("inConfig"), "plain")], [t("inConfigHow")]);

/** A row that is shown already gets only its new time, so that its button stays as it is. */
function browserRow({ id, name, time, lastUsed, current }, act, before) {
  const times = t("times", { time: at(time), lastUsed: at(lastUsed) });
  if (before) {
    before.querySelector("small").textContent = times;
    return before;
  }
  name ||= t("unnamed");
  async function revoke() {
    const question = t("revokeAsk", { name, time: at(time) });
    if (!(await confirmed(question, t("revokeHow"), t("revoke")))) return;
    await act("DELETE", `access/browsers/${id}`, undefined, t("revoked", { name }));
  }
  return row(
    [h("span", {}, name), current && pill(t("thisBrowser"))].filter(Boolean),
    [times],
    [
      current
        ? action("signOut", name, confirmAndSignOut)
        : action("revoke", `${name}, ${at(time)}`, revoke),
    ],
  );
}

const people = {
  title: "people",
  rows: ({ people }, act) => [
    ...people.map((each) => [each.id, each, () => personRow(each, act)]),
    note(people.length ? "levels" : "nobody"),
  ],
};

const approvals = {
  title: "approvals",
  rows({ approvals, allowedByConfig, toolsThatAsk }, act) {
    const rows = [
      ...approvals.map((each) => [each.id, each, () => approvalRow(each, act)]),
      ...[...new Set(allowedByConfig)].map((rule) => [`config ${rule}`, rule, configRow]),
    ];
    if (!toolsThatAsk.length) return [...rows, note("nothingAsks")];
    return rows.length ? rows : [note("noApprovals")];
  },
};

const browsers = {
  title: "browsers",
  rows({ browsers }, act) {
    if (!browsers) return [note("authenticationOff")];
    const build = (each, before) => browserRow(each, act, before);
    return [
      ...browsers.map((each) => [`${each.id} ${each.current}`, each, build]),
      note("addBrowser", h("code", {}, "pi-gateway token --link")),
    ];
  },
};

export const SECTIONS = [people, approvals, browsers];
