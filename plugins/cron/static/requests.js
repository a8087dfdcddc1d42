// Calls to the routes under /api/cron.

import { call, language } from "../toolkit.js";

export const callCron = (method, path, query, fields) =>
  call(method, `cron/${path}?${new URLSearchParams({ ...query, language })}`, fields);

export const jobPath = ({ id }) => `jobs/${encodeURIComponent(id)}`;

// Each change names the revision that the person saw, and the gateway refuses it for any other.

export const changeJob = (job, fields) =>
  callCron("PATCH", jobPath(job), { revision: job.revision }, fields);

export const removeJob = (job) => callCron("DELETE", jobPath(job), { revision: job.revision });

export const runJob = (job) =>
  callCron("POST", `${jobPath(job)}/run`, { revision: job.revision, after: job.lastMessageId });
