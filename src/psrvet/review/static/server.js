// Requests to the server. The token is no cookie, which every port of localhost would be sent.
const token = new URLSearchParams(location.search).get("token") ?? "";

export async function request(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const post = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { headers, ...post }).catch(() => {
    throw new Error("The server does not answer. Is it, or the SSH tunnel, still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

export const json = async (path, body) => (await request(path, body)).json();
export const numbers = async (path, Type) => new Type(await (await request(path)).arrayBuffer());

const CARDS_KEPT = 300;
const cards = new Map();

// A candidate's plot and words. Asking early is what makes the next one instant.
export function card(row, { tile = false } = {}) {
  const path = `candidates/${row}?tile=${tile}`;
  if (!cards.has(path)) {
    const coming = json(path);
    coming.catch(() => cards.delete(path));
    cards.set(path, coming);
    if (cards.size > CARDS_KEPT) cards.delete(cards.keys().next().value);
  }
  return cards.get(path);
}

export const forgetCards = () => cards.clear();
