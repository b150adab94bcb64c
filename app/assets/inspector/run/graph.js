// The workflow's step graph, with the status of each step in the run.
import { h, memoize, scheduleRender } from "../ui/dom.js";
import { formatCount, formatDuration, formatPlural, formatLabel } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { blockPadding, computeLayout } from "./graph_layout.js";
import { joinPath, isPathWithin } from "../model/run_node.js";
import { renderIconButton, makeRovingFocusHandler, renderStatusIcon } from "../ui/widgets.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Layout, StepBox } from "./graph_layout.js" */
/** @import { RunNode } from "../model/run_node.js" */
/** @import { ViewContext } from "../pages/run.js" */
/** @import { Step } from "../api/types.js" */

const margin = 20;
/** Left padding for the zoom buttons. */
const gutter = 22;
/** The minimum automatic zoom, at which step names are still legible. */
const minAutoZoom = 0.7;
const minZoom = 0.1;
/** A loop with no selected iteration shows the one whose status comes first here. */
const statusPriority = ["in_doubt", "failed", "waiting", "running"];

/** @param {number} length */
const formatPixels = (length) => `${length}px`;

/** @param {RunNode[]} nodes @param {ViewContext} context @returns {RunNode | undefined} */
function chooseIteration(nodes, { snapshot, path }) {
  const selected = nodes.find((node) => isPathWithin(path.split("#")[0], node.path));
  if (selected) return selected;
  const statuses = nodes.map((node) => snapshot.getStatus(node));
  return nodes.at(statuses.indexOf(statusPriority.find((status) => statuses.includes(status)) ?? ""));
}

/**
 * Renders a bar with one segment for each status of a loop's iterations.
 * @param {RunNode[]} nodes @param {ViewContext} context
 */
function renderProgressBar(nodes, { snapshot }) {
  const counts = new Map();
  for (const status of nodes.map((node) => snapshot.getStatus(node))) counts.set(status, (counts.get(status) ?? 0) + 1);
  const renderSegment = (/** @type {[string, number]} */ [status, count]) =>
    h("i", {
      key: status,
      "data-status": status,
      title: `${formatCount(count)} ${formatLabel(status).toLowerCase()}`,
      style: { flex: count },
    });
  return h("span.progress", {}, [...counts].map(renderSegment));
}

/** @param {StepBox} stepBox @param {string} path @param {ViewContext} context @returns {Child} */
function renderStep({ step, nestedLayout, x, y, width, height }, path, context) {
  const { snapshot } = context;
  const node = snapshot.projection.nodes.get(path);
  const status = snapshot.getStatus(node);
  const isLoop = Boolean(step.for_each || step.repeat);
  const iterations = (isLoop && node?.children) || [];
  let shownIteration = nestedLayout && chooseIteration(iterations, context);
  if (shownIteration && step.for_each && step.repeat)
    shownIteration = chooseIteration(shownIteration.children, context) ?? shownIteration;

  const isSelected = nestedLayout
    ? context.path === path || context.path === shownIteration?.path
    : isPathWithin(context.path.split("#")[0], path);
  const notes = [
    iterations.length > 0 && formatPlural(iterations.length, step.for_each ? "item" : "round"),
    shownIteration && `showing ${shownIteration.path.slice(path.length + 1)}`,
    !shownIteration && node && status === "succeeded" && formatDuration(snapshot.getDurationMs(node)),
    iterations.length === 0 && status !== "succeeded" && formatLabel(status === "pending" ? "not started" : status),
    iterations.length === 0 && node?.retryCount && formatPlural(node.retryCount, "retry", "retries"),
  ];
  return h(
    nestedLayout ? "div.node.group" : "div.node",
    {
      key: step.name,
      "data-status": status,
      "data-selected": isSelected,
      "data-loop": isLoop,
      style: { left: formatPixels(x), top: formatPixels(y), width: formatPixels(width), height: formatPixels(height) },
    },
    h(
      "button.step",
      {
        "data-path": path,
        "aria-current": isSelected,
        title: `${step.kind} ${path}${step.needs.length > 0 ? `, after ${step.needs.join(", ")}` : ""}`,
        onclick: () => context.selectPath(path),
      },
      h("span.icon-tile", {}, renderIcon(step.kind)),
      h("strong", {}, step.name),
      renderStatusIcon(status),
      h("small", {}, notes.filter(Boolean).join(" · ")),
      iterations.length > 0 && !nestedLayout && renderProgressBar(iterations, context),
    ),
    nestedLayout &&
      h(
        "div.nested-steps",
        { style: { left: formatPixels(blockPadding.side), top: formatPixels(blockPadding.top) } },
        renderBlock(nestedLayout, shownIteration?.path ?? path, context),
      ),
  );
}

/** @param {Layout} layout @param {string} path @param {ViewContext} context */
function renderBlock({ width, height, steps, edges }, path, context) {
  const isReached = (/** @type {string} */ name) => context.snapshot.projection.nodes.has(joinPath(path, name));
  return [
    h(
      "svg.edges",
      { width, height, "aria-hidden": true },
      edges.map(({ to, d }) => h("path", { d, "data-reached": isReached(to) })),
    ),
    steps.map((stepBox) => renderStep(stepBox, joinPath(path, stepBox.step.name), context)),
  ];
}

export class GraphPane {
  #computeLayout = memoize(computeLayout);
  #viewportSize = { width: 800, height: 300 };
  /** Undefined to fit the viewport. @type {number | undefined} */
  #zoom;
  /** @type {Element | null} */ #lastScrolledStep = null;

  /** @param {HTMLElement} element */
  #observeSize(element) {
    new ResizeObserver(() => {
      this.#viewportSize = { width: element.offsetWidth, height: element.offsetHeight };
      scheduleRender();
    }).observe(element);
  }

  /** Scrolls the selected step into view, and makes it the graph's only tab stop. @param {HTMLElement} element */
  #scrollToSelection(element) {
    const selected = element.querySelector('.step[aria-current="true"]');
    const steps = /** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll(".step"));
    for (const step of steps) step.tabIndex = step === (selected ?? steps[0]) ? 0 : -1;
    if (selected && selected !== this.#lastScrolledStep) {
      const [box, viewport] = [selected.getBoundingClientRect(), element.getBoundingClientRect()];
      const getScrollOffset = (/** @type {number} */ start, /** @type {number} */ end) =>
        Math.min(start - margin, Math.max(0, end + margin));
      element.scrollBy(
        getScrollOffset(box.left - viewport.left, box.right - viewport.right),
        getScrollOffset(box.top - viewport.top, box.bottom - viewport.bottom),
      );
    }
    this.#lastScrolledStep = selected;
  }

  /** @param {Step[]} steps @param {ViewContext} context */
  render(steps, context) {
    const layout = this.#computeLayout(steps);
    const fitWidthZoom = Math.min(1, (this.#viewportSize.width - 2 * margin - gutter) / layout.width);
    const fitZoom = Math.max(minZoom, Math.min(fitWidthZoom, (this.#viewportSize.height - 2 * margin) / layout.height));
    const zoom = this.#zoom ?? Math.max(minAutoZoom, fitZoom);
    return h(
      "section.graph",
      {
        "aria-label": "Graph",
        style: {
          "--preferred-height": formatPixels(layout.height * Math.max(minAutoZoom, fitWidthZoom) + 2 * margin + 8),
        },
      },
      h(
        "div.viewport",
        {
          onMount: (/** @type {HTMLElement} */ element) => this.#observeSize(element),
          onRender: (/** @type {HTMLElement} */ element) => this.#scrollToSelection(element),
          onkeydown: makeRovingFocusHandler(".graph .step", true),
          onpointermove: (/** @type {PointerEvent & {currentTarget: HTMLElement}} */ event) => {
            if (event.buttons === 1 && event.pointerType === "mouse")
              event.currentTarget.scrollBy(-event.movementX, -event.movementY);
          },
        },
        h(
          "div.canvas",
          { style: { width: formatPixels(layout.width), height: formatPixels(layout.height), zoom } },
          renderBlock(layout, "", context),
        ),
      ),
      h(
        "div.zoom",
        {},
        renderIconButton("minus", "Zoom out", { onclick: () => (this.#zoom = Math.max(minZoom, zoom / 1.25)) }),
        renderIconButton("plus", "Zoom in", { onclick: () => (this.#zoom = Math.min(2, zoom * 1.25)) }),
        renderIconButton("fit", "Show all steps", { onclick: () => (this.#zoom = fitZoom) }),
      ),
    );
  }
}
