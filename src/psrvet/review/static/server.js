// Requests to the server. The token is no cookie, which every port of localhost would be sent.
import { act } from "./store.js";

export const token = new URLSearchParams(location.search).get("token") ?? "";
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// The server has answered no. After any other error, nobody knows what it has done.
export class Refusal extends Error {}

export async function request(path, { body, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const post = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { headers, ...post, ...options });
  if (response.ok) return response;
  if (response.status === 403) act.linkIs("expired");
  const { detail } = await response.json().catch(() => ({}));
  const cause = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
  // A request that only reads has left nothing in doubt, even if the server failed at it.
  const isSettled = response.status < (body === undefined ? 501 : 500) && response.status !== 403;
  throw isSettled ? new Refusal(cause) : new Error(cause);
}

export const json = async (path, options) => (await request(path, options)).json();
