// Components that all pages share.
import { ApiError } from "../api/client.js";
import { h, scheduleRender } from "./dom.js";
import { formatRelativeTime, formatDate, formatLabel } from "./format.js";
import { renderIcon } from "./icons.js";

/** @import { Child, Props } from "./dom.js" */

/** @param {string} status @param {string} [label] */
export const renderBadge = (status, label = formatLabel(status)) =>
  h("span.badge", { "data-status": status }, renderIcon(status), label);

/** @param {string} status */
export const renderStatusIcon = (status) =>
  h(
    "span.status",
    { "data-status": status, role: "img", "aria-label": formatLabel(status), title: formatLabel(status) },
    renderIcon(status),
  );

/** @param {string} iconName @param {string} label @param {Props} props */
export const renderIconButton = (iconName, label, props) =>
  h("button.ghost.icon-button", { type: "button", "aria-label": label, title: label, ...props }, renderIcon(iconName));

/** @param {string} time */
export const renderRelativeTime = (time) =>
  h("time", { datetime: time, title: formatDate(time) }, formatRelativeTime(time));

/** @param {string} iconName @param {string} title @param {Child[]} description */
export const renderEmptyState = (iconName, title, ...description) =>
  h("div.empty-state", {}, renderIcon(iconName), h("h2", {}, title), h("p", {}, description));

/** @param {Error | undefined} error */
export const renderError = (error) =>
  error &&
  h(
    "div.notice",
    { role: "alert", "data-status": "failed" },
    h("span.text", {}, error.message),
    error instanceof ApiError && error.requestId && h("small", {}, `Request ${error.requestId}`),
  );

/** @param {string} label @param {string} value @param {(value: string) => void} onChange */
export const renderSearchBox = (label, value, onChange) =>
  h(
    "label.search",
    {},
    renderIcon("search"),
    h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      spellcheck: "false",
      value,
      oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => onChange(target.value),
    }),
    h("kbd", { "aria-hidden": true }, "/"),
  );

/**
 * Renders `pairs` as terms and descriptions, omitting empty values.
 * @param {string} selector @param {Record<string, Child>} pairs
 */
export const renderDefinitionList = (selector, pairs) =>
  h(
    selector,
    {},
    Object.entries(pairs).map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * Returns the index that `event` moves to from `index`, or undefined if it is not a navigation key.
 * @param {KeyboardEvent} event @param {number} index @param {number} itemCount
 */
export function getNavigationIndex(event, index, itemCount) {
  /** @type {Record<string, number>} */
  const offsets = { ArrowDown: 1, ArrowRight: 1, j: 1, ArrowUp: -1, ArrowLeft: -1, k: -1, PageDown: 10, PageUp: -10 };
  const offset = { ...offsets, Home: -itemCount, End: itemCount }[event.key];
  if (offset === undefined || itemCount === 0 || event.altKey || event.ctrlKey || event.metaKey) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(itemCount - 1, index + offset));
}

/**
 * Makes a keydown handler that moves the focus among the elements that match `selector`, so that they are one tab stop.
 * @param {string} selector @param {boolean} clickOnFocus Whether to click the newly focused element.
 */
export const makeRovingFocusHandler = (selector, clickOnFocus) => (/** @type {KeyboardEvent} */ event) => {
  const elements = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
  const index = elements.indexOf(/** @type {HTMLElement} */ (event.target));
  const next = elements[getNavigationIndex(event, index, elements.length) ?? -1];
  next?.focus();
  if (clickOnFocus) next?.click();
};

/** A user-initiated request. Ignores `run` while busy, and stores the error for display. */
export class AsyncAction {
  isBusy = false;
  /** @type {Error | undefined} */ error;

  /** @param {() => Promise<unknown>} operation */
  async run(operation) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.error = undefined;
    try {
      await operation();
    } catch (error) {
      this.error = /** @type {Error} */ (error);
    }
    this.isBusy = false;
    scheduleRender();
  }

  /** Makes an `onsubmit` handler that runs `operation`. @param {() => Promise<unknown>} operation */
  makeSubmitHandler(operation) {
    return (/** @type {Event} */ event) => {
      event.preventDefault();
      this.run(operation);
    };
  }
}
