// Client for the HTTP API of the server that served this page.
import { parseJson, parseJsonOrText } from "./lossless_json.js";
import { getToken } from "./token_store.js";

/** @import { JsonObject, RunEvent, RunListResponse } from "./types.js" */

/** The token's permissions. The server enforces them; the page only hides controls that would be rejected. */
export const permissions = { canWrite: true };

export class ApiError extends Error {
  /** @param {number} status @param {JsonObject} [error] */
  constructor(status, error) {
    super(error?.message ?? (status ? `The server answered with status ${status}.` : "The server cannot be reached."));
    this.status = status;
    /** @type {string | undefined} */
    this.requestId = error?.request_id;
  }
}

/** @param {string} path @param {RequestInit} init */
async function sendRequest(path, init) {
  const headers = { Accept: "application/json", Authorization: `Bearer ${getToken()}`, ...init.headers };
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0);
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new ApiError(response.status, /** @type {JsonObject} */ (parseJsonOrText(await response.text()))?.error);
}

/** @param {string} path @param {AbortSignal} [signal] */
export const getJson = async (path, signal) => parseJson(await (await sendRequest(path, { signal })).text());

/** @param {string} path @param {JsonObject} body */
export async function postJson(path, body) {
  const headers = { "Content-Type": "application/json" };
  return parseJson(await (await sendRequest(path, { method: "POST", headers, body: JSON.stringify(body) })).text());
}

/** @param {string} id */
export const makeRunPath = (id) => `runs/${encodeURIComponent(id)}`;

/** Formats `values` as a query string, omitting those that are unset. @param {JsonObject} values */
export function formatQuery(values) {
  const pairs = Object.entries(values).filter(([, value]) => value || value === 0);
  return pairs.map(([key, value], i) => `${i ? "&" : "?"}${key}=${encodeURIComponent(value)}`).join("");
}

/** @param {JsonObject} filter @param {AbortSignal} signal @returns {Promise<RunListResponse>} */
export const listRuns = (filter, signal) => getJson(`runs${formatQuery(filter)}`, signal);

/** @param {any} rawEvent @returns {RunEvent} */
const normalizeEvent = (rawEvent) => ({ role: "", text: "", data: {}, ...rawEvent, time: Date.parse(rawEvent.at) });

/** @param {string} id @param {AbortSignal} signal @returns {Promise<RunEvent[]>} */
export const readEvents = async (id, signal) =>
  (await getJson(`${makeRunPath(id)}/events`, signal)).events.map(normalizeEvent);

/**
 * Yields batches of the events after `seq`, until the run finishes or the server closes the connection. Uses `fetch`,
 * because `EventSource` cannot send an Authorization header.
 * @param {string} id @param {number} seq @param {AbortSignal} signal @returns {AsyncGenerator<RunEvent[]>}
 */
export async function* streamEvents(id, seq, signal) {
  const headers = { Accept: "text/event-stream", "Last-Event-ID": String(seq) };
  const { body } = await sendRequest(`${makeRunPath(id)}/events`, { headers, signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  for (let buffer = ""; reader;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) return;
    buffer += value;
    if (!value.includes("\n")) continue;
    const lines = buffer.split("\n");
    buffer = lines.pop() ?? "";
    const rawEvents = lines.filter((line) => line.startsWith("data:")).map((line) => parseJsonOrText(line.slice(5)));
    yield rawEvents.filter((/** @type {any} */ event) => Number.isInteger(event?.seq)).map(normalizeEvent);
  }
}
