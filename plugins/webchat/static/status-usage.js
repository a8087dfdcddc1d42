// The card of what was spent today, and by each agent and conversation.

import { call } from "./api.js";
import { h } from "./dom.js";
import { amount, dollars, translator } from "./language.js";
import { linkToRow } from "./rows.js";
import { card, fold, row, rows } from "./status-parts.js";

const TITLES_FRESH_MS = 60_000;
const NO_CONVERSATION = "-";

const t = translator({
  outside: ["Reports and other work outside conversations", "报告及对话之外的其他工作"],
  mainChat: ["The main conversation", "主对话"],
  heartbeat: ["The heartbeat", "心跳"],
  job: ["Scheduled job {id}", "定时任务 {id}"],
  delegated: ["A task from another agent", "其他助手委派的任务"],
  webChat: ["A conversation in the web chat", "网页聊天中的对话"],
  direct: ["Chat with {id}", "与 {id} 的私聊"],
  directOn: ["{platform} chat with {id}", "{platform} 上与 {id} 的私聊"],
  groupOn: ["{platform} group {id}", "{platform} 群组 {id}"],
  threadIn: ["{chat}, a thread", "{chat} 中的话题"],
  chatOn: ["A conversation in {platform}", "{platform} 中的对话"],
  ofAgent: ["Agent {agent}", "助手 {agent}"],
});

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

function chatName({ channel, kind, id, thread }) {
  const word = kind === "group" ? "groupOn" : channel ? "directOn" : "direct";
  const chat = t(word, { platform: channel && capitalised(channel), id });
  return thread ? t("threadIn", { chat }) : chat;
}

/** What a key says of a conversation that has no title, once its `agent:<name>:` is taken off. */
const NAMES = [
  [/^main:main$/, () => t("mainChat")],
  [/^heartbeat$/, () => t("heartbeat")],
  [/^cron:(?<id>.+)/s, ({ id }) => t("job", { id })],
  [/^delegated:/, () => t("delegated")],
  [/^webchat:/, () => t("webChat")],
  [/^open-webui:/, () => t("chatOn", { platform: "Open WebUI" })],
  [/^librechat:/, () => t("chatOn", { platform: "LibreChat" })],
  [
    /^(?:(?<channel>[^:]+):(?:account:[^:]+:)?)??(?<kind>dm|group):(?<id>.+?)(?<thread>:thread:.+)?$/s,
    chatName,
  ],
];

/** Return a conversation's name, and its agent unless that is the usual one. */
function nameFromKey(key) {
  if (key === NO_CONVERSATION) return [t("outside")];
  const [, agent = "main", rest] = key.match(/^(?:agent:([^:]+):)?(.+)/s);
  const [pattern, name] = NAMES.find(([pattern]) => pattern.test(rest)) ?? [];
  // Any other key is a name that a client of the API chose.
  return [name?.(rest.match(pattern).groups) ?? rest, agent !== "main" && t("ofAgent", { agent })];
}

/** Fill `titles` with those that are missing or old. Resolves to whether any was asked for. */
export async function fetchTitles(usage, titles) {
  const isOld = (key) => Date.now() - (titles.get(key)?.askedAt ?? 0) > TITLES_FRESH_MS;
  const keys = (usage?.conversations ?? [])
    .map(({ name }) => name)
    .filter((key) => key !== NO_CONVERSATION && isOld(key));
  if (!keys.length) return false;
  const askedAt = Date.now();
  for (const key of keys) titles.set(key, { ...titles.get(key), askedAt });
  const query = new URLSearchParams(keys.map((key) => ["key", key]));
  const answer = await call("GET", `webchat/titles?${query}`).catch(() => null); // Names will do.
  if (answer) for (const key of keys) titles.set(key, { askedAt });
  for (const row of answer?.conversations ?? [])
    titles.set(row.key, { title: row.title, href: linkToRow(row), askedAt });
  return true;
}

const figure = (word, used, limit, format) =>
  h(
    "div",
    {},
    h("dt", {}, t(word)),
    h(
      "dd",
      {},
      format(used),
      limit != null && [
        h("small", {}, t("ofBudget", { limit: format(limit) })),
        h("progress", { value: used, max: limit, "aria-label": t(word) }),
      ],
    ),
  );

const spent = ({ tokens, cost }) =>
  h("small", { class: "spending" }, t("spending", { tokens: amount(tokens), cost: dollars(cost) }));

const agentRow = (agent) => row(agent.name, [], spent(agent));

function conversationRow({ name: key, title, href, ...used }) {
  const [name, agent] = nameFromKey(key);
  const label = href?.startsWith("#/")
    ? h("a", { id: `usage-of-${encodeURIComponent(key)}`, href }, title || name)
    : title || name;
  return row(label, [agent], spent(used));
}

export function usageCard(titles) {
  const titled = (each) => {
    const { title, href } = titles.get(each.name) ?? {};
    return { ...each, title, href };
  };
  const breakdown = (word, items) => h("li", {}, fold(word, t(word), rows(items, t("noUsage"))));
  return {
    pick: ({ usage }) => usage && { ...usage, conversations: usage.conversations.map(titled) },
    draw: ({ today, budget, agents, conversations }) =>
      card(
        t("usage"),
        { wide: true },
        budget.spent && h("p", { class: "problem" }, t("budgetSpent")),
        h(
          "dl",
          { class: budget.spent ? "figures usage spent" : "figures usage" },
          figure("costToday", today.cost, budget.dailyUsd, dollars),
          figure("tokensToday", today.tokens, budget.dailyTokens, amount),
        ),
        rows([
          breakdown("byAgent", agents.map(agentRow)),
          breakdown("byConversation", conversations.map(conversationRow)),
        ]),
      ),
  };
}
