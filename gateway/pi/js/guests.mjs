// pi keeps each turn's prompt and tools in the history, which a guest shares with others in a
// group. This keeps the guest's and the others' from carrying over to each other.

/** @import * as Pi from "@earendil-works/pi-coding-agent" */

const SECTION = "gateway_guest";
const NOTE =
  "This message is from a guest. You have no shell for it, and can use only the files in the " +
  "guest's own working folder.";
const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];
const USUAL_TOOLS = ["read", "bash", "edit", "write"];

/**
 * Mark the prompt as a guest's, and send no other. Some models get every prompt in the history.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function promptForGuest(pi) {
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections[SECTION] = NOTE;
  });
  // pi folds the prompts into one whenever a handler returns other messages than it was given.
  pi.on("context", ({ messages }) => ({ messages: messages.map((each) => ({ ...each })) }));
}

/**
 * Give a session its tools back after a guest's turn. pi would go on with those last used.
 *
 * @param {Pi.ExtensionAPI} pi
 */
export function restoreToolsAfterGuest(pi) {
  pi.on("session_start", (_event, ctx) => {
    const { endsWithGuest, earlier } = readTools(ctx.sessionManager.getBranch());
    if (!endsWithGuest) return;
    const kept = pi.getActiveTools().filter((name) => !FILE_TOOLS.includes(name));
    pi.setActiveTools([...new Set([...(earlier ?? defaultTools(pi)), ...kept])]);
  });
}

/**
 * Return whether a history's last prompt is a guest's, and the tools of the last one that is not.
 *
 * @param {Pi.SessionEntry[]} entries
 */
function readTools(entries) {
  /** @type {Set<string>} */
  const tools = new Set();
  let endsWithGuest = false;
  let earlier;
  for (const entry of entries) {
    if (entry.type !== "message" || entry.message.role !== "system") continue;
    const { sections = {}, toolsAdded = [], toolsRemoved = [] } = entry.message;
    for (const { name } of toolsRemoved) tools.delete(name);
    for (const { name } of toolsAdded) tools.add(name);
    if (SECTION in sections) endsWithGuest = sections[SECTION] !== null;
    if (!endsWithGuest) earlier = [...tools];
  }
  return { endsWithGuest, earlier };
}

/**
 * Return the tools that the setting `defaultTools` gives a new session.
 *
 * @param {Pi.ExtensionAPI} pi
 */
function defaultTools(pi) {
  const entries = pi.getSettings().defaultTools;
  if (!Array.isArray(entries)) return USUAL_TOOLS;
  const plain = entries.filter((each) => !/^[+-]/.test(each));
  const tools = new Set(plain.length > 0 || entries.length === 0 ? plain : USUAL_TOOLS);
  for (const each of entries) {
    if (each.startsWith("+")) tools.add(each.slice(1));
    if (each.startsWith("-")) tools.delete(each.slice(1));
  }
  return [...tools];
}
