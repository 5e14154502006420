// The HTTP API. Every request of the viewer goes through here.

import { askForToken, token } from "./token.js";
import { reworded } from "./error_messages.js";

const SILENT = "The service does not answer.";
const [FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS] = [0.25, 5];
const WRITE_PATIENCE_SECONDS = 60; // an edit that lands later than this would surprise its maker

export class RequestError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether a retry may succeed: the service is restarting, busy or unreachable. */
  get transient() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

/** A path under /v1, with each value escaped: route`worlds/${name}`. It is relative, to work behind a proxy. */
export const route = (parts, ...values) => `v1/${String.raw(parts, ...values.map(encodeURIComponent))}`;

/** Like `fetch`, but reports upload progress. */
function fetchWithProgress(address, { method, headers, signal, body }, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open(method, address);
    for (const header of Object.entries(headers)) sending.setRequestHeader(...header);
    sending.upload.onprogress = ({ loaded }) => onProgress(loaded);
    sending.onload = () => resolve(new Response(sending.responseText, { status: sending.status }));
    sending.onerror = sending.onabort = () => reject(signal?.reason);
    signal?.addEventListener("abort", () => sending.abort());
    sending.send(body);
  });
}

/**
 * The response, with its whole body, so that a connection which breaks halfway fails here too.
 * A `quiet` request is one that the user did not ask for, so it fails with 401 instead of prompting for the token.
 */
export async function request(url, options = {}) {
  const { method, query, json, body, signal, onProgress, quiet } = options;
  const sent = token();
  const headers = {
    ...options.headers,
    ...(sent && { Authorization: `Bearer ${sent}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const address = query ? `${url}?${new URLSearchParams(query)}` : url;
  const message = { method, headers, signal, body: body ?? JSON.stringify(json) };
  let response;
  try {
    const begun = await (onProgress ? fetchWithProgress(address, message, onProgress) : fetch(address, message));
    response = new Response(begun.status === 204 ? null : await begun.arrayBuffer(), begun);
  } catch (error) {
    throw signal?.aborted ? error : new RequestError(0, SILENT);
  }
  if (response.ok) return response;
  if (response.status === 401) {
    if ((token() && token() !== sent) || (!quiet && (await askForToken()))) return request(url, options);
    throw new RequestError(401, "That needs the service's token.");
  }
  const { detail } = await response.json().catch(() => ({}));
  throw new RequestError(response.status, reworded(detail ?? `The service answered ${response.status}.`));
}

// A seed may be too large for a double. It is kept as text, which the API also accepts.
const exact = (_, value, context) =>
  (Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source) || value;

export async function send(method, url, json, signal, options) {
  const text = await (await request(url, { method, json, signal, ...options })).text();
  return text && JSON.parse(text, exact);
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** If the failure is transient, calls `clear()` once a retried read succeeds. */
export const whenRecovered = (error, clear) => error.transient && addEventListener("recovered", clear, { once: true });

/** The error of each read that is being retried. The event "retrying" fires after each change. */
export const retrying = new Map();

/** Retries `attempt()` with backoff, until it succeeds, fails permanently, or `signal` aborts. */
async function withRetries(attempt, signal) {
  try {
    for (let wait = FIRST_RETRY_SECONDS; ; wait = Math.min(2 * wait, LONGEST_RETRY_SECONDS)) {
      try {
        const answer = await attempt();
        if (retrying.has(attempt)) dispatchEvent(new Event("recovered"));
        return answer;
      } catch (error) {
        if (!error.transient || !signal || signal.aborted) throw error;
        retrying.set(attempt, error.message);
        dispatchEvent(new Event("retrying"));
        await pause(wait);
      }
    }
  } finally {
    if (retrying.delete(attempt)) dispatchEvent(new Event("retrying"));
  }
}

export const get = (url, signal, options) => withRetries(() => send("GET", url, undefined, signal, options), signal);

/** A read that needs the token, if the service has one. Without it, the result is null and nobody is prompted. */
export const getIfAllowed = (url, signal) =>
  get(url, signal, { quiet: true }).catch((error) => (error.status === 401 ? null : Promise.reject(error)));

/** Retries a POST under one Idempotency-Key, so that it takes effect once, even if a reply is lost. */
export function postOnce(url, json) {
  // crypto.randomUUID is missing from pages that are served over plain HTTP.
  const parts = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0"));
  const options = { headers: { "Idempotency-Key": parts.join("") } };
  const patience = AbortSignal.timeout(1000 * WRITE_PATIENCE_SECONDS);
  return withRetries(() => send("POST", url, json, undefined, options), patience);
}

/** Reads from the one revision that `world` describes, so nothing on screen mixes two, and the browser may cache it. */
export function read(world, path, signal, query) {
  const pinned = { revision: world.revision, fingerprint: world.fingerprint, ...query };
  return withRetries(() => request(`${route`worlds/${world.name}`}/${path}`, { query: pinned, signal }), signal);
}

export const readJson = async (...parameters) => (await read(...parameters)).json();
