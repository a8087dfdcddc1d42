// The browser's language: words, times and sizes.

import { WORDS } from "./words.js";

const locale = navigator.languages.find((tag) => /^(en|zh)\b/i.test(tag)) ?? "en";
export const language = locale.slice(0, 2).toLowerCase();

/** Return a `t` that knows these words, each as [English, Chinese], and the page's own. */
export function translator(words) {
  return (key, fields = {}) => {
    const text = (words[key] ?? WORDS[key])?.[language === "zh" ? 1 : 0] ?? key;
    return text.replace(/\{(\w+)\}/g, (_, name) => fields[name]);
  };
}

export const t = translator({});

export function timeOf(date) {
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(locale, {
    dateStyle: today ? undefined : "medium",
    timeStyle: "short",
  });
}

/** Name a day as a list's heading: today, yesterday, a date in this month, or else the month. */
export function dayOf(date) {
  const startOf = (day) => new Date(day).setHours(0, 0, 0, 0);
  const days = Math.max(0, Math.round((startOf(Date.now()) - startOf(date)) / 86_400_000));
  if (days < 2) return t(days ? "yesterday" : "today");
  const parts = days < 31 ? { weekday: "short", day: "numeric" } : { year: "numeric" };
  return date.toLocaleDateString(locale, { month: "long", ...parts });
}

/** Format how long something took, down to a tenth of a second. */
export function elapsed(seconds) {
  const [count, unit] =
    seconds < 120 ? [Math.max(0.1, seconds), "second"] : [seconds / 60, "minute"];
  const maximumFractionDigits = count < 10 ? 1 : 0;
  return count.toLocaleString(locale, {
    style: "unit",
    unit,
    unitDisplay: "narrow",
    maximumFractionDigits,
  });
}

const SPANS = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 });
const SIZES = Object.entries({ megabyte: 2 ** 20, kilobyte: 2 ** 10, byte: 1 });

function scaled(total, units) {
  const [unit, size] = units.find(([, size]) => total >= size) ?? units.at(-1);
  return [total / size, unit];
}

export function duration(seconds) {
  const [count, unit] = scaled(seconds, SPANS);
  return Math.floor(count).toLocaleString(locale, { style: "unit", unit, unitDisplay: "long" });
}

export function ago(epochSeconds) {
  const [count, unit] = scaled(Math.max(0, Date.now() / 1000 - epochSeconds), SPANS);
  return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(-Math.floor(count), unit);
}

export const amount = (count) =>
  count.toLocaleString(locale, { notation: "compact", maximumFractionDigits: 1 });

/** Format a cost. A cheap model's day can cost less than a cent, which must not show as zero. */
export function dollars(sum) {
  const digits = sum > 0 && sum < 0.01 ? { maximumSignificantDigits: 2 } : {};
  const currency = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
  return sum.toLocaleString(locale, { ...currency, ...digits });
}

export function sizeOf(bytes) {
  const [count, unit] = scaled(bytes, SIZES);
  if (unit === "byte") return `${count} B`;
  return count.toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: 1 });
}
