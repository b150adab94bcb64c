// Types of the HTTP API's responses.

/** @typedef {Record<string, any>} JsonObject */

/**
 * @typedef {object} Usage
 * @property {number} turns
 * @property {number} tool_calls
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number} [cached_tokens]
 * @property {number} [reasoning_tokens]
 * @property {number} [cost]
 */

/** @typedef {{code: string, message: string, path: string}} RunError */

/**
 * @typedef {object} Wait
 * @property {"approval" | "answer" | "timer" | "key" | "in_doubt" | "permit" | "rate_limit" | "outage"} kind
 * @property {string} path
 * @property {string} [tool]
 * @property {string} [model]
 * @property {unknown} [args]
 * @property {unknown} [question]
 * @property {JsonObject} [schema]
 * @property {string} [reason]
 * @property {string} [key]
 * @property {string} [until]
 * @property {number} [attempt] Distinguishes repeated waits at the same `path`.
 */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} workflow
 * @property {string} [tenant]
 * @property {string} status
 * @property {RunError | null} error
 * @property {Wait[]} waiting
 * @property {Usage} usage
 * @property {string} created
 * @property {string} updated
 */

/** @typedef {{runs: Run[], next: string | null}} RunListResponse */

/**
 * A journal event, with defaults for omitted fields. `time` is `at` in milliseconds since the epoch.
 * @typedef {object} RunEvent
 * @property {number} seq
 * @property {string} at
 * @property {number} time
 * @property {string} kind
 * @property {string} path
 * @property {string} role
 * @property {string} text
 * @property {JsonObject} data
 */

/** @typedef {{name: string, kind: string, needs: string[], for_each?: true, repeat?: true, steps?: Step[]}} Step */
/** @typedef {{name: string, description?: string, input: JsonObject}} Workflow */
/** @typedef {{user: string, tenant: string | null, roles: string[] | null, read_only: boolean}} Identity */

/**
 * A routable page.
 * @typedef {object} Page
 * @property {() => string} getTitle
 * @property {() => import("../ui/dom.js").Child} render
 * @property {(query: URLSearchParams) => void} applyQuery Called on each navigation to this page.
 * @property {Record<string, () => void>} [keyBindings] Handlers by `KeyboardEvent.key`.
 */

export {};
