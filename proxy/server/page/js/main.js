// Signing in, and choosing the view from the address.

import { token } from "./api.js";
import { fill, form, h, notice } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { overview } from "./overview.js";
import { request } from "./request.js";
import { savings } from "./savings.js";
import { offerThemes } from "./theme.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let leaving = new AbortController();

/** Each view gets a signal that fires when the user leaves it. */
function route(problem) {
  takeTokenFromLink();
  leaving.abort();
  leaving = new AbortController();
  const [path, query] = location.hash.slice(1).split("?");
  const [, section, id] = path.split("/");
  const filters = Object.fromEntries(new URLSearchParams(query));

  for (const link of document.querySelectorAll(".top nav a")) {
    const isHere = (link.hash === "#/savings") === (section === "savings");
    link.ariaCurrent = isHere ? "page" : null;
  }
  signOut.hidden = !token.get();
  document.title = "ctxmode";
  if (!token.get()) fill(main, signIn(problem)).querySelector("input").focus();
  else if (section === "requests" && id) fill(main, request(id, leaving.signal));
  else if (section === "savings") fill(main, savings(filters, leaving.signal));
  else fill(main, overview(filters, leaving.signal));
  scrollTo(0, 0);
}

function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return;
  token.set(given);
  history.replaceState(null, "", "#/");
}

function signIn(problem) {
  const submit = (values) => {
    // People paste the whole link as often as the token.
    token.set(
      values
        .get("token")
        .trim()
        .replace(/^http.*#token=/, ""),
    );
    route();
  };
  const field = {
    name: "token",
    type: "password",
    autocomplete: "off",
    required: true,
    "aria-label": "Admin token",
  };
  return form(
    ".card.stack.sign-in",
    submit,
    h("h1", "Sign in to the inspector"),
    h(
      "p.muted",
      ["Open the link that ", h("code", "ctxmode serve"), " printed when it started, "],
      ["or enter the value of ", h("code", "CTXMODE_ADMIN_TOKEN"), "."],
    ),
    problem && notice("bad", problem),
    h(
      ".row",
      h("input.grow", { ...field, placeholder: "Admin token" }),
      h("button.primary", "Sign in"),
    ),
  );
}

function forgetToken(problem) {
  token.clear();
  route(problem);
}

addEventListener("hashchange", () => route());
addEventListener("token-refused", () => {
  if (token.get()) forgetToken("That is not the admin token. An API key does not open this page.");
});
signOut.addEventListener("click", () => forgetToken());
offerThemes(document.querySelector("#theme"));
listenToKeys();
route();
