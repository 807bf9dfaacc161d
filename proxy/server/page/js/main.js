// Choosing the view from the address.

import { conversation } from "./conversation.js";
import { conversations } from "./conversations.js";
import { fill } from "./dom.js";
import { addressWith, filtersIn } from "./filters.js";
import { listenToKeys } from "./keys.js";
import { overview } from "./overview.js";
import { forgetPlace } from "./places.js";
import { request } from "./request.js";
import { savings } from "./savings.js";
import { behindSignIn } from "./sign-in.js";
import { offerThemes } from "./theme.js";

const LISTS = new Map(Object.entries({ conversations, savings }));
const DETAILS = new Map(Object.entries({ requests: request, conversations: conversation }));

const main = document.querySelector("main");
let leaving = new AbortController();

/** Each view gets a signal that fires when the user leaves it. */
function leave() {
  leaving.abort();
  leaving = new AbortController();
}

/** The menu marks the present section, and takes the filters along to the others. */
function drawMenu() {
  const section = location.hash.split(/[/?]/)[1];
  const present = LISTS.has(section) ? section : "";
  for (const link of document.querySelectorAll(".top nav a")) {
    const [path] = link.hash.split("?");
    link.href = addressWith({}, path);
    link.ariaCurrent = path === `#/${present}` ? "page" : null;
  }
}

function show() {
  const [, section, id] = location.hash.split("?")[0].split("/");
  const list = LISTS.get(section) ?? overview;
  const detail = id && DETAILS.get(section);
  const view = detail ? detail(id, leaving.signal) : list(filtersIn(location.hash), leaving.signal);
  drawMenu();
  document.title = "ctxmode";
  fill(main, view);
  scrollTo(0, 0);
}

// A list has no rows yet when the browser would scroll it: see places.js.
history.scrollRestoration = "manual";
addEventListener("filters-changed", drawMenu);
// Whoever picks a section from the menu wants to see what is new in it.
for (const link of document.querySelectorAll(".top a")) {
  link.addEventListener("click", () => forgetPlace(link.hash));
}
offerThemes(document.querySelector("#theme"));
listenToKeys();
behindSignIn(main, document.querySelector("#sign-out"), { show, leave });
