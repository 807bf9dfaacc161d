// Numbers and times, as people read them.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

export const number = (value) => plain.format(value);

export const compact = (value) => short.format(value);

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

export const span = (first, last) => (first === last ? `#${first}` : `#${first}–${last}`);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const dateTime = (seconds) => calendar.format(seconds * 1000);

export function dollars(amount) {
  if (amount == null) return "–";
  const digits = Math.abs(amount) >= 1 ? 2 : 4;
  const style = { style: "currency", currency: "USD", signDisplay: "negative" };
  return amount.toLocaleString("en", { ...style, minimumFractionDigits: digits });
}

/** Today's moments need no date. */
export function when(seconds) {
  const moment = new Date(seconds * 1000);
  const isToday = moment.toDateString() === new Date().toDateString();
  return isToday ? clock.format(moment) : calendar.format(moment);
}
