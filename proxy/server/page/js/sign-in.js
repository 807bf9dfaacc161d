// Signing in and out.

import { callWith, session } from "./api.js";
import { fill, form, h, notice } from "./dom.js";

const USED_LINK = "That link has been used, or is over an hour old.";
const WRONG_TOKEN = "That is not the admin token. An API key does not open this page.";

/**
 * Keeps `main` behind the sign-in form. `show` draws the view that the address names, and `leave`
 * stops the view on screen. Both are called again whenever the address or the session changes.
 */
export function behindSignIn(main, signOutButton, { show, leave }) {
  function draw(problem) {
    leave();
    signOutButton.hidden = !session.get();
    if (session.get()) return show();
    document.title = "ctxmode";
    fill(main, signInForm(problem, signIn)).querySelector("input").focus();
  }

  async function signIn(credential, refusal) {
    try {
      session.set((await callWith(credential, "sign-in", { method: "POST" })).session);
    } catch (error) {
      return draw(error.status === 401 ? refusal : error.message);
    }
    draw();
  }

  async function signOut() {
    const ending = callWith(session.get(), "sign-out", { method: "POST" });
    const problem = await ending.then(
      () => null,
      (error) => `This browser is signed out, but the server was not told. ${error.message}`,
    );
    session.clear();
    draw(problem);
  }

  function arrive() {
    const code = codeIn(location.hash);
    if (!code) return draw();
    history.replaceState(null, "", "#/");
    signIn(code, USED_LINK);
  }

  addEventListener("hashchange", arrive);
  addEventListener("session-ended", () => {
    session.clear();
    draw("Your session has ended.");
  });
  // Back can restore a page that slept through a sign-out.
  addEventListener("pageshow", (event) => event.persisted && !session.get() && draw());
  session.watch(draw);
  signOutButton.addEventListener("click", signOut);
  arrive();
}

const codeIn = (text) => text.match(/#link=(\w+)/)?.[1];

function signInForm(problem, signIn) {
  const submit = (values) => {
    const given = values.get("token").trim();
    // People paste a link as often as the token.
    const code = codeIn(given);
    signIn(code ?? given, code ? USED_LINK : WRONG_TOKEN);
  };
  const field = {
    name: "token",
    type: "password",
    autocomplete: "off",
    required: true,
    placeholder: "Admin token",
    "aria-label": "Admin token",
  };
  return form(
    ".card.stack.sign-in",
    submit,
    h("h1", "Sign in to the inspector"),
    h(
      "p.muted",
      ["Run ", h("code", "ctxmode ui"), " and open the link that it prints, "],
      "or enter the admin token.",
    ),
    problem && notice("bad", problem),
    h(".row", h("input.grow", field), h("button.primary", "Sign in")),
  );
}
