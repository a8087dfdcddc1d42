// Where a report and its sections stand, in the person's terms.

import { h } from "../toolkit.js";
import { t } from "./words.js";

const TONES = { outlined: "warn", paused: "warn", failed: "bad" };

/** The gateway's `state` is the last one entered, whether or not work is going on. */
export function reportStatus({ state, busy, error }) {
  if (busy) return ["outlining", "writing", "finalizing"].includes(state) ? state : "working";
  if (error) return "failed";
  return ["outlined", "completed"].includes(state) ? state : "paused";
}

export const statusPill = (name) =>
  h("span", { class: `pill ${TONES[name] ?? "good"}` }, t(`report.${name}`));

/** `part` is the section's place in the document, which a skipped one may lack. */
export function sectionStatus({ status }, part, report) {
  if (status === "done" && part?.warnings.length) return "warned";
  if (status === "failed" && part?.html) return "unfinished";
  if (status !== "pending" || !part?.html) return status;
  return reportStatus(report) === "writing" ? "writing" : "unfinished";
}
