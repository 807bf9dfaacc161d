// Choosing the view from the address.

import { fill } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { overview } from "./overview.js";
import { request } from "./request.js";
import { savings } from "./savings.js";
import { behindSignIn } from "./sign-in.js";
import { offerThemes } from "./theme.js";

const main = document.querySelector("main");
let leaving = new AbortController();

/** Each view gets a signal that fires when the user leaves it. */
function leave() {
  leaving.abort();
  leaving = new AbortController();
}

function show() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, section, id] = path.split("/");
  const filters = Object.fromEntries(new URLSearchParams(query));

  for (const link of document.querySelectorAll(".top nav a")) {
    const isHere = (link.hash === "#/savings") === (section === "savings");
    link.ariaCurrent = isHere ? "page" : null;
  }
  document.title = "ctxmode";
  if (section === "requests" && id) fill(main, request(id, leaving.signal));
  else if (section === "savings") fill(main, savings(filters, leaving.signal));
  else fill(main, overview(filters, leaving.signal));
  scrollTo(0, 0);
}

offerThemes(document.querySelector("#theme"));
listenToKeys();
behindSignIn(main, document.querySelector("#sign-out"), { show, leave });
