// Formats numbers, times and text for display.

const integerFormat = new Intl.NumberFormat("en");
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const significantDigitsFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const twoDecimalFormat = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} count */
export const formatCount = (count) => (count < 100_000 ? integerFormat : compactFormat).format(count);

/** @param {number} count @param {string} singular @param {string} [plural] */
export const formatPlural = (count, singular, plural = `${singular}s`) =>
  `${integerFormat.format(count)} ${count === 1 ? singular : plural}`;

/** Prices have no currency, so a cost has none. @param {number | undefined} amount */
export const formatCost = (amount) =>
  amount ? (amount < 1 ? significantDigitsFormat : twoDecimalFormat).format(amount) : "–";

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return days === 0 ? `${hours}h ${minutes % 60}m` : `${days}d ${hours % 24}h`;
}

/** @param {string | number} time */
export const formatDate = (time) => dateTimeFormat.format(new Date(time));

/** @param {string | number} time */
export function formatRelativeTime(time) {
  const minutes = Math.floor((Date.now() - new Date(time).getTime()) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440
    ? `${Math.floor(minutes / 60)} h ago`
    : `${formatPlural(Math.floor(minutes / 1440), "day")} ago`;
}

/** Formats `in_doubt` as `In doubt`. @param {string} code */
export const formatLabel = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

/** Control characters, and characters that hide or reorder text. Excludes joiners, which scripts and emoji need. */
const invisibleCharacters =
  /[^\P{Cc}\t\n\r]|[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/** Escapes invisible characters, so that a reviewer sees exactly what they approve. @param {string} text */
export const escapeInvisible = (text) =>
  text.replace(invisibleCharacters, (match) =>
    match
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );

/** Formats the first 240 characters of `value` on one line. @param {unknown} value */
export function formatPreview(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return escapeInvisible(text.slice(0, 240).replace(/\s+/g, " ")) + (text.length > 240 ? "…" : "");
}
