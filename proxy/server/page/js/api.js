// Calls to /admin. The token lasts as long as the tab does.

const STORED = "ctxmode-token";

export const token = {
  get: () => sessionStorage.getItem(STORED),
  set: (value) => sessionStorage.setItem(STORED, value),
  clear: () => sessionStorage.removeItem(STORED),
};

export const get = (path, query, signal) => call(path, query, { signal });

export const post = (path, body, query) =>
  call(path, query, { method: "POST", body: JSON.stringify(body) });

export function queryString(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

async function call(path, query = {}, options = {}) {
  // A header holds bytes, so a token in another script is sent as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get()));
  const headers = { authorization: `Bearer ${bytes}`, "content-type": "application/json" };
  const url = `../admin/${path}?${queryString(query)}`;
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("The proxy cannot be reached. Is it still running?");
  });
  if (response.ok) return response.json();
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  const failure = await response.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The proxy answered ${response.status}.`);
}
