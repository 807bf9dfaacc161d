// Numbers and times, as people read them.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const minute = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const DAY_AND_TIME = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
};
const calendar = new Intl.DateTimeFormat(undefined, DAY_AND_TIME);
const withYear = new Intl.DateTimeFormat(undefined, { ...DAY_AND_TIME, year: "numeric" });
const zoned = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

const zoneAt = (moment) => zoned.formatToParts(moment).at(-1).value;

/** The reader's time zone, in which all times and days are shown. */
export const ZONE = zoned.resolvedOptions().timeZone;
export const ZONE_LABEL = zoneAt(new Date());

export const number = (value) => plain.format(value);

export const compact = (value) => short.format(value);

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export const span = (first, last) => (first === last ? `#${first}` : `#${first}–${last}`);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function dateTime(seconds) {
  const moment = new Date(seconds * 1000);
  return `${dated(moment)} ${zoneAt(moment)}`;
}

const dated = (moment) =>
  (moment.getFullYear() === new Date().getFullYear() ? calendar : withYear).format(moment);

/** That of a turn or a conversation. */
export const cost = (item) => (item.is_estimate && item.cost ? "~" : "") + dollars(item.cost);

export function dollars(amount) {
  if (amount == null) return "–";
  const digits = Math.abs(amount) >= 1 ? 2 : 4;
  const style = { style: "currency", currency: "USD", signDisplay: "negative" };
  return amount.toLocaleString("en", { ...style, minimumFractionDigits: digits });
}

const isToday = (moment) => moment.toDateString() === new Date().toDateString();

/** Today's moments need no date. */
export function when(seconds) {
  const moment = new Date(seconds * 1000);
  return isToday(moment) ? clock.format(moment) : dated(moment);
}

/** A moment on an axis whose marks are `step` seconds apart. */
export function axisTime(seconds, step) {
  const moment = new Date(seconds * 1000);
  // A day on which the clocks change is an hour short.
  if (step >= 23 * 3600) return day.format(moment);
  if (step >= 60) return (isToday(moment) ? minute : calendar).format(moment);
  return moment.getMilliseconds() ? "" : clock.format(moment);
}
