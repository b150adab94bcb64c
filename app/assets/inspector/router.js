// The URL fragment holds the view state, so that any view can be bookmarked or shared.
import { formatQuery } from "./api/client.js";

/** @import { JsonObject } from "./api/types.js" */

/** @param {string} id @param {JsonObject} [query] */
export const makeRunUrl = (id, query = {}) => `#/runs/${encodeURIComponent(id)}${formatQuery(query)}`;

/** @param {JsonObject} [query] */
export const makeRunListUrl = (query = {}) => `#/runs${formatQuery(query)}`;

export function parseRoute() {
  const [, page = "runs", id = "", query = ""] = /^#\/(\w+)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, id: new URLSearchParams(`id=${id}`).get("id") ?? "", query: new URLSearchParams(query) };
}

let debounceTimer = 0;

/**
 * Replaces the URL fragment with `hash`. Debounced, because browsers rate-limit `replaceState`.
 * @param {string} hash
 */
export function scheduleUrlUpdate(hash) {
  const previousHash = location.hash;
  clearTimeout(debounceTimer);
  debounceTimer = window.setTimeout(() => location.hash === previousHash && history.replaceState(null, "", hash), 150);
}
