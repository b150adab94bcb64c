// Renders untrusted text and JSON from users, models and tools. Markup is never interpreted, and URLs never become
// links.
import { h } from "./dom.js";
import { formatCount, escapeInvisible } from "./format.js";
import { formatJson } from "../api/lossless_json.js";
import { showToast } from "./overlay.js";
import { renderIconButton } from "./widgets.js";

const previewLength = 1200;
const previewLineCount = 16;
/** Syntax highlighting is too slow for longer text. */
const maxHighlightLength = 20_000;
const maxInlineLength = 64;
const jsonTokenPattern = /("(?:[^"\\]|\\.)*"?:?|-?\d[\d.eE+-]*|true|false|null)/;

/** The `collapseKey` of each expanded value. @type {Set<string>} */
const expandedKeys = new Set();

/** @param {string} json */
const highlightJson = (json) =>
  json.split(jsonTokenPattern).map((token, i) => {
    if (i % 2 === 0) return token;
    return h(
      token[0] !== '"' ? "span.json-literal" : token.endsWith('":') ? "span.json-key" : "span.json-string",
      {},
      token,
    );
  });

/** @param {unknown} value */
function formatCompactJson(value) {
  const json = formatJson(value);
  const inlineJson = json.length < 4 * maxInlineLength ? json.replace(/\n */g, " ") : json;
  return inlineJson.length <= maxInlineLength ? inlineJson : json;
}

/** @param {string} text */
const copyToClipboard = (text) =>
  navigator.clipboard.writeText(text).then(
    () => showToast("Copied"),
    () => showToast("The browser would not copy"),
  );

/**
 * Renders a string as text, and any other value as JSON.
 * @param {unknown} value
 * @param {string} [collapseKey] Unique on the page. If set, a long value is collapsed.
 */
export function renderValue(value, collapseKey) {
  const isText = typeof value === "string";
  const text = isText ? value : formatCompactJson(value);
  const preview = text.slice(0, previewLength).split("\n", previewLineCount).join("\n");
  const isCollapsible = collapseKey !== undefined && preview.length + 80 < text.length;
  const isCollapsed = isCollapsible && !expandedKeys.has(collapseKey);
  const displayText = escapeInvisible(isCollapsed ? `${preview}…` : text);
  return h(
    "div.value",
    {},
    isText
      ? h("div.text", { dir: "auto" }, displayText)
      : h("pre", {}, displayText.length > maxHighlightLength ? displayText : highlightJson(displayText)),
    isCollapsible &&
      h(
        "button.link",
        { type: "button", onclick: () => expandedKeys.delete(collapseKey) || expandedKeys.add(collapseKey) },
        isCollapsed ? `Show all ${formatCount(text.length)} characters` : "Show less",
      ),
    navigator.clipboard && renderIconButton("copy", "Copy", { tabindex: -1, onclick: () => copyToClipboard(text) }),
  );
}
