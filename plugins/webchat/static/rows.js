// How a conversation's row is named, and where it leads.

import { linkTo } from "./address.js";
import { t } from "./language.js";

const BRANDS = { telegram: "Telegram", discord: "Discord", slack: "Slack" };

export const titleOf = (row) => row?.title.replace(/^\/gateway:/, "/") || row?.key || t("newChat");

/** A conversation of another channel is opened by its key, and can only be read. */
export const linkToRow = ({ chat, key }, number) =>
  chat ? linkTo("chat", chat, number) : linkTo("conversation", key, number);

/** Where a conversation takes place. That is empty for a web chat's own. */
export function placeOf({ key, chat, channel }) {
  if (key.endsWith(":main:main")) return chat ? t("place.shared") : t("place.main");
  if (chat) return "";
  if (key.includes(":delegated:")) return t("place.delegated");
  const name = channel ?? key.match(/^agent:[^:]+:(\w+):(?:account|dm|group):/)?.[1];
  if (name) return BRANDS[name] ?? (name === "feishu" ? t("place.feishu") : name);
  return t(`place.${key.match(/(?:^|:)(cron|heartbeat)(?::|$)/)?.[1] ?? "api"}`);
}

export const waitingWords = ({ question }) => t(question.approval ? "askingApproval" : "asking");
