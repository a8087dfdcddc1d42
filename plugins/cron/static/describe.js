// A job's schedule, times and destination, in the person's terms.

import { language, timeOf } from "../toolkit.js";
import { t } from "./words.js";

const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;
const PARTS = {
  weekday: "short",
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
};
const formats = new Map(); // By zone, since making one is slow.
const TIME_ON_WEEKDAYS = /^(\d\d?) (\d\d?) \* \* (\*|[0-7](?:-[0-7])?(?:,[0-7](?:-[0-7])?)*)$/;

/** The commonest cron lines are put into words, and the others shown as they are. */
export function scheduleText(schedule) {
  const [, minute, hour, weekdays] = schedule.expr.match(TIME_ON_WEEKDAYS) ?? [];
  if (!weekdays) return t(`kind.${schedule.kind}`, schedule);
  const time = `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
  if (weekdays === "*") return t("daily", { ...schedule, time });
  const days = weekdays.replace(/\d/g, weekdayName).replaceAll("-", "–").replaceAll(",", ", ");
  return t("weekly", { ...schedule, time, days });
}

// The first of January 2023 was a Sunday, which is both 0 and 7 in a cron line.
const weekdayName = (digit) =>
  new Date(2023, 0, 1 + Number(digit)).toLocaleString(locale, { weekday: "short" });

/** An instant in the schedule's own zone, so that "9am" is shown as nine wherever the browser is. */
export function timeIn({ timezone }, seconds) {
  try {
    if (!formats.has(timezone))
      formats.set(timezone, new Intl.DateTimeFormat(locale, { ...PARTS, timeZone: timezone }));
    return formats.get(timezone).format(seconds * 1000);
  } catch {
    return timeOf(new Date(seconds * 1000)); // The browser does not know that zone.
  }
}

/** Return "silent", "owner" or a chat's address. */
export function destinationOf({ delivery }) {
  const { mode, channel, to } = typeof delivery === "string" ? { mode: delivery } : delivery;
  if (mode === "silent") return "silent";
  if (!to) return "owner";
  return !channel || channel === "last" || to.startsWith(`${channel}:`) ? to : `${channel}:${to}`;
}

export const webChatIn = (address) => address.match(/^webchat:(.+)/)?.[1];
