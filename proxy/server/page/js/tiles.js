// The headline figures of a tally.

import { h } from "./dom.js";
import { compact, dollars, number, percent } from "./format.js";

const TITLES = ["Requests", "Tokens sent", "Tokens billed", "Net saving"];

export const isPriced = (tally) => tally.unpriced < tally.requests - tally.failed;

export const tile = (title, value, detail, tone) =>
  h(
    ".card.tile",
    h("span.muted", title),
    h("strong", tone ? { tone } : {}, value),
    h("span.muted.small", detail),
  );

/** With no tally, blank tiles hold the place. */
export function tiles(tally) {
  const contents = tally ? figures(tally) : TITLES.map(() => ["…", ""]);
  return h(
    ".tiles",
    contents.map((content, n) => tile(TITLES[n], ...content)),
  );
}

function figures(tally) {
  const { sent_tokens: sent, received_tokens: received, billed_tokens: billed } = tally;
  return [
    [
      number(tally.requests),
      `${number(tally.cache_hits)} from the cache, ${number(tally.failed)} failed`,
    ],
    [compact(sent), `${percent(sent, received)} of the ${compact(received)} received`],
    [compact(billed), `about ${compact(tally.untouched_billed_tokens)} if sent untouched`],
    saving(tally),
  ];
}

function saving(tally) {
  const tokens = compact(tally.saved_tokens);
  const amount = isPriced(tally) ? tally.saved : tally.saved_tokens;
  const tone = amount && (amount < 0 ? "bad" : "good");
  if (!isPriced(tally)) return [tokens, "billed tokens, estimated; no prices known", tone];
  // Dollars leave out the models that have no price.
  const others = tally.unpriced ? `; ${tokens} billed tokens, counting unpriced models` : "";
  return [dollars(amount), `estimated, with ${dollars(tally.cost)} spent${others}`, tone];
}
