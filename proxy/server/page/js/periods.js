// Periods as an address holds them: two moments, so that a link means the same tomorrow.

import { dateTime } from "./format.js";

const HOUR = 3_600_000;

const written = (moment) => moment.toISOString().replace(/\.\d+Z$/, "Z");

const last = (hours) => () => ({ since: written(new Date(Date.now() - hours * HOUR)), until: "" });

/** Each gives `since` and `until` as they are at this moment. */
export const PERIODS = {
  "All time": () => ({ since: "", until: "" }),
  "Last hour": last(1),
  "Last 24 hours": last(24),
  "Last 7 days": last(7 * 24),
  "Last 30 days": last(30 * 24),
};

/** In Unix time. What is no moment is passed on, for the proxy to refuse. */
export function seconds(text) {
  const moment = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
  return Number.isNaN(moment) ? text : String(moment / 1000);
}

export const shownMoment = (text) => (seconds(text) < 2 ** 32 ? dateTime(seconds(text)) : text);

/** One day of the reader's time zone, given as 2027-01-31. */
export function periodOfDay(day) {
  const start = new Date(`${day}T00:00`);
  if (Number.isNaN(start.getTime())) return PERIODS["All time"]();
  const end = new Date(start.getFullYear(), start.getMonth(), start.getDate() + 1);
  return { since: written(start), until: written(end) };
}

/** The reverse, if the period is just one day. */
export function dayOf({ since, until }) {
  const start = new Date(since);
  const parts = [start.getFullYear(), start.getMonth() + 1, start.getDate()];
  const day = parts.map((part) => String(part).padStart(2, "0")).join("-");
  const whole = periodOfDay(day);
  return since && whole.since === since && whole.until === until ? day : "";
}
