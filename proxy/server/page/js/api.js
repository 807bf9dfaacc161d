// Calls to /admin, under the session that all of this browser's tabs share.

// Not a cookie, which would also go to every other port of this host.
const STORED = "ctxmode-session";

export const session = {
  get: () => localStorage.getItem(STORED),
  set: (value) => localStorage.setItem(STORED, value),
  clear: () => localStorage.removeItem(STORED),
  /** Calls `listener` when another tab signs in or out. */
  watch: (listener) =>
    addEventListener("storage", ({ key }) => (key === STORED || key === null) && listener()),
};

export const get = (path, query, signal) => call(path, query, { signal });

export const post = (path, body, query, signal) =>
  call(path, query, { method: "POST", body: JSON.stringify(body), signal });

export function queryString(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

async function call(path, query = {}, options = {}) {
  const used = session.get();
  try {
    return await callWith(used, `${path}?${queryString(query)}`, options);
  } catch (error) {
    // A late refusal of an earlier session must not end the present one.
    if (error.status === 401 && used && used === session.get()) {
      dispatchEvent(new Event("session-ended"));
    }
    throw error;
  }
}

/** One call with this credential. An error has the `status` of the answer, if there was one. */
export async function callWith(credential, path, options) {
  // A header holds bytes, so a token in another script is sent as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(credential));
  const headers = { authorization: `Bearer ${bytes}`, "content-type": "application/json" };
  const response = await fetch(`../admin/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The proxy cannot be reached. Is it still running?");
  });
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => null);
  const message = failure?.error?.message ?? `The proxy answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}
