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

export const scheduleText = (schedule) => t(`kind.${schedule.kind}`, schedule);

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
