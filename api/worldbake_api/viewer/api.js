// The HTTP API. Every request of the viewer goes through here.

import { askForToken, token } from "./token.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** A path under /v1, with each value escaped: route`worlds/${name}`. It is relative, to work behind a proxy. */
export const route = (parts, ...values) => `v1/${String.raw(parts, ...values.map(encodeURIComponent))}`;

export async function request(url, options = {}) {
  const { method, query, json, body, signal } = options;
  const sent = token();
  const headers = {
    ...(sent && { Authorization: `Bearer ${sent}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const address = query ? `${url}?${new URLSearchParams(query)}` : url;
  const response = await fetch(address, { method, headers, signal, body: body ?? JSON.stringify(json) }).catch(
    (error) => {
      throw signal?.aborted ? error : new Refusal(0, "The service does not answer.");
    },
  );
  if (response.ok) return response;
  if (response.status === 401 && ((token() && token() !== sent) || (await askForToken()))) return request(url, options);
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `The service answered ${response.status}.`);
}

// A seed may be too large for a double. As text it stays exact, and the API takes it back so.
const exact = (_, value, context) =>
  (Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source) || value;

export async function send(method, url, json, signal) {
  const text = await (await request(url, { method, json, signal })).text();
  return text && JSON.parse(text, exact);
}

export const get = (url, signal) => send("GET", url, undefined, signal);

/** Reads from the one revision that `world` describes, so nothing on screen mixes two, and the browser may cache it. */
export function read(world, path, signal, query) {
  const pinned = { revision: world.revision, fingerprint: world.fingerprint, ...query };
  return request(`${route`worlds/${world.name}`}/${path}`, { query: pinned, signal });
}

export const readJson = async (...parameters) => (await read(...parameters)).json();

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
