// The headline figures of a tally.

import { h } from "./dom.js";
import { compact, dollars, number, percent } from "./format.js";

const TITLES = ["Requests", "Tokens sent", "Tokens billed", "Net saving"];

export const isPriced = (tally) => tally.unpriced < tally.requests - tally.failed;

/** With no tally, blank tiles hold the place. */
export function tiles(tally) {
  const contents = tally ? figures(tally) : TITLES.map(() => ["…", ""]);
  const tile = ([value, detail, tone], n) =>
    h(
      ".card.tile",
      h("span.muted", TITLES[n]),
      h("strong", tone ? { tone } : {}, value),
      h("span.muted.small", detail),
    );
  return h(".tiles", contents.map(tile));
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
  const tokens = tally.untouched_billed_tokens - tally.billed_tokens;
  const amount = isPriced(tally) ? tally.saved : tokens;
  const tone = amount && (amount < 0 ? "bad" : "good");
  if (!isPriced(tally)) return [compact(tokens), "billed tokens, estimated; no prices known", tone];
  return [dollars(amount), `estimated, with ${dollars(tally.cost)} spent`, tone];
}
