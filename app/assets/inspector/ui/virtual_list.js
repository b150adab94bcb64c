// A virtualized list: only the visible rows are in the DOM.
import { h, scheduleRender } from "./dom.js";
import { getNavigationIndex } from "./widgets.js";

/** @import { Child, Props } from "./dom.js" */

const rowHeight = 28;
const overscanRowCount = 6;

/**
 * @template T
 * @typedef {object} VirtualListOptions
 * @property {string} label
 * @property {T[]} items
 * @property {number} selectedIndex -1 if nothing is selected.
 * @property {(item: T) => void} onSelect
 * @property {(item: T) => Child} renderCells
 * @property {(item: T) => Props} [getRowProps]
 * @property {(event: KeyboardEvent) => boolean} [onTreeKeyDown] Makes the list a tree. True if it handled the key.
 * @property {Child} [background]
 */

export class VirtualList {
  #scrollTop = 0;
  #viewportHeight = 600;
  #lastScrolledIndex = -1;

  /** @param {HTMLElement} element */
  #observeSize(element) {
    element.scrollTop = this.#scrollTop;
    new ResizeObserver(() => {
      this.#viewportHeight = element.clientHeight || this.#viewportHeight;
      scheduleRender();
    }).observe(element);
  }

  /** @param {HTMLElement} element @param {number} index */
  #scrollToRow(element, index) {
    if (index >= 0 && index !== this.#lastScrolledIndex) {
      const minScrollTop = (index + 1) * rowHeight - element.clientHeight;
      element.scrollTop = Math.min(index * rowHeight, Math.max(minScrollTop, element.scrollTop));
    }
    this.#lastScrolledIndex = index;
  }

  /** @template T @param {VirtualListOptions<T>} options */
  render({ label, items, selectedIndex, onSelect, renderCells, getRowProps, onTreeKeyDown, background }) {
    const firstIndex = Math.max(0, Math.min(Math.floor(this.#scrollTop / rowHeight), items.length) - overscanRowCount);
    const rowCount = Math.ceil(this.#viewportHeight / rowHeight) + 2 * overscanRowCount;
    const visibleItems = items.slice(firstIndex, firstIndex + rowCount);
    const isSelectionRendered = selectedIndex >= firstIndex && selectedIndex < firstIndex + visibleItems.length;
    const renderRow = (/** @type {T} */ item, /** @type {number} */ index) =>
      h(
        "div.row",
        {
          key: index,
          id: `row-${index}`,
          role: onTreeKeyDown ? "treeitem" : "option",
          "aria-selected": index === selectedIndex,
          "aria-posinset": onTreeKeyDown ? undefined : index + 1,
          "aria-setsize": onTreeKeyDown ? undefined : items.length,
          style: { top: `${index * rowHeight}px`, height: `${rowHeight}px` },
          onclick: () => onSelect(item),
          ...getRowProps?.(item),
        },
        renderCells(item),
      );
    return h(
      "div.virtual-list",
      {
        role: onTreeKeyDown ? "tree" : "listbox",
        tabindex: 0,
        "aria-label": label,
        "aria-activedescendant": isSelectionRendered ? `row-${selectedIndex}` : undefined,
        onMount: (/** @type {HTMLElement} */ element) => this.#observeSize(element),
        onRender: (/** @type {HTMLElement} */ element) => this.#scrollToRow(element, selectedIndex),
        onscroll: (/** @type {{target: HTMLElement}} */ { target }) => (this.#scrollTop = target.scrollTop),
        onkeydown: (/** @type {KeyboardEvent} */ event) => {
          if (onTreeKeyDown?.(event)) return event.preventDefault();
          const nextIndex = getNavigationIndex(event, selectedIndex, items.length);
          // Update `selectedIndex`, because several key events can arrive between renders.
          if (nextIndex !== undefined) onSelect(items[(selectedIndex = nextIndex)]);
        },
      },
      h(
        "div",
        { role: "none", style: { height: `${items.length * rowHeight}px` } },
        background,
        visibleItems.map((item, i) => renderRow(item, firstIndex + i)),
      ),
    );
  }
}
