// JSON without loss of precision: a 64-bit id in a call's arguments must be displayed and sent back unchanged.

const { rawJSON, isRawJSON } = /** @type {any} */ (JSON);

/** @param {string} _key @param {unknown} value @param {{source?: string}} [context] */
function reviveLargeNumber(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context?.source ? rawJSON(context.source) : value;
}

/** @param {string} text @returns {any} */
export const parseJson = (text) => JSON.parse(text, /\d{16}/.test(text) ? reviveLargeNumber : undefined);

/** Parses `text`, or returns it unchanged if it is not valid JSON. @param {string} text @returns {unknown} */
export function parseJsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** @param {unknown} value */
export const formatJson = (value) => JSON.stringify(value ?? null, null, 2);

/** @param {unknown} value */
export const isNumber = (value) => typeof value === "number" || Boolean(isRawJSON?.(value));

/** @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
