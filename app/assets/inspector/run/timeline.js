// A Gantt chart of every step, turn and call.
import { h, memoize } from "../ui/dom.js";
import { formatDuration } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { RunSnapshot } from "../model/run_snapshot.js";
import { VirtualList } from "../ui/virtual_list.js";
import { TimeScale } from "./time_scale.js";
import { renderEmptyState, renderStatusIcon } from "../ui/widgets.js";
import { getNodeKind, getNodeLabel } from "../ui/labels.js";

/** @import { RunSubscription } from "../api/run_subscription.js" */
/** @import { RunNode } from "../model/run_node.js" */
/** @import { ViewContext } from "../pages/run.js" */

const tickPositions = [0, 0.25, 0.5, 0.75];

/** An answer belongs to its turn, so it has a row only if it contains checks. @param {RunNode} node */
const hasRow = (node) => !node.isAnswer || node.children.length > 0;

/** @param {TimeScale} scale @param {number} from @param {number} to */
function getBarStyle(scale, from, to) {
  const left = scale.getPosition(from);
  return { left: `${100 * left}%`, width: `${100 * (scale.getPosition(to) - left)}%` };
}

/** Scales to the complete run, so that bars do not move during a replay. @param {RunSubscription} subscription */
function makeTimeScale({ projection, run }) {
  const { time, status } = new RunSnapshot(projection, run);
  const idleIntervals =
    status === "running"
      ? projection.idleIntervals
      : [...projection.idleIntervals, { from: projection.root.updatedAt, to: time }];
  return new TimeScale(projection.root.startedAt, time, idleIntervals);
}

export class Timeline {
  #list = new VirtualList();
  /** @type {Set<string>} Copied on each change, to invalidate `#flattenTree`. */ #collapsedPaths = new Set();
  #selectedPath = "";

  #flattenTree = memoize(
    /** @param {RunNode} root @param {number} _eventCount @param {Set<string>} collapsedPaths @param {string} query */
    (root, _eventCount, collapsedPaths, query) => {
      /** @type {RunNode[]} */
      const nodes = [];
      const visitNode = (/** @type {RunNode} */ node) => {
        const rowCount = nodes.push(node);
        if (query || !collapsedPaths.has(node.path)) node.children.filter(hasRow).forEach(visitNode);
        if (query && nodes.length === rowCount && !`${node.path} ${node.tool}`.toLowerCase().includes(query))
          nodes.pop();
      };
      visitNode(root);
      return nodes;
    },
  );

  /** @param {RunSubscription} subscription */
  constructor(subscription) {
    this.subscription = subscription;
  }

  /** @param {RunNode} node @param {boolean} isCollapsed */
  #setCollapsed(node, isCollapsed) {
    if (isCollapsed === this.#collapsedPaths.has(node.path) || node.children.length === 0) return false;
    this.#collapsedPaths = new Set(this.#collapsedPaths);
    return isCollapsed ? Boolean(this.#collapsedPaths.add(node.path)) : this.#collapsedPaths.delete(node.path);
  }

  /** @param {KeyboardEvent} event @param {ViewContext} context */
  #handleKeyDown({ key, altKey }, { snapshot, selectPath }) {
    const node = snapshot.projection.nodes.get(this.#selectedPath);
    if (!node || altKey) return false;
    if (key === "ArrowRight") return this.#setCollapsed(node, false);
    if (key === "ArrowLeft" && !this.#setCollapsed(node, true) && node.parent) selectPath(node.parent.path);
    return key === "ArrowLeft";
  }

  /** @param {RunNode} node @param {ViewContext} context @param {TimeScale} scale */
  #renderCells(node, { snapshot }, scale) {
    const status = snapshot.getStatus(node);
    const endTime = snapshot.getEndTime(node);
    const toggleCollapsed = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.#setCollapsed(node, !this.#collapsedPaths.has(node.path));
    };
    return [
      h(
        "span.label",
        { style: { "--depth": node.selfAndAncestors.length - 1 } },
        h("span.expander", { onclick: toggleCollapsed }, node.children.length > 0 && renderIcon("right")),
        renderIcon(getNodeKind(node)),
        h("span", {}, getNodeLabel(node)),
        h("small", {}, node.isStep ? node.tool : node.tool && !node.isAnswer && node.name),
      ),
      renderStatusIcon(status),
      h("small.number", {}, status !== "skipped" && status !== "pending" && formatDuration(endTime - node.startedAt)),
      h(
        "span.track",
        {},
        h("i.bar", {
          "data-status": status,
          "data-kind": node.children.length > 0 ? "parent" : getNodeKind(node),
          style: getBarStyle(scale, node.startedAt, endTime),
        }),
        node.waits.map(({ openEvent, endedAt }) =>
          h("i.bar", { "data-status": "waiting", style: getBarStyle(scale, openEvent.time, endedAt ?? endTime) }),
        ),
        node.failedAttempts.map(({ time, data }) =>
          h("i.bar", { "data-status": "invalid", style: getBarStyle(scale, time - (data.ms ?? 0), time) }),
        ),
      ),
    ];
  }

  /** @param {ViewContext} context @param {string} query */
  render(context, query) {
    const { projection, time, liveRun } = context.snapshot;
    if (context.path !== this.#selectedPath) {
      this.#selectedPath = context.path;
      for (const ancestor of projection.nodes.get(context.path)?.selfAndAncestors.slice(1) ?? [])
        this.#setCollapsed(ancestor, false);
    }
    const items = this.#flattenTree(projection.root, projection.eventCount, this.#collapsedPaths, query);
    if (items.length === 0) return renderEmptyState("search", "No path or tool matches");
    const scale = makeTimeScale(this.subscription);
    const renderTick = (/** @type {number} */ position) =>
      h(
        "small",
        { style: { left: `${100 * position}%` } },
        formatDuration(scale.getTime(position) - projection.root.startedAt),
      );
    return [
      h("div.axis", { "aria-hidden": true }, h("span.track", {}, tickPositions.map(renderTick))),
      this.#list.render({
        label: "Timeline",
        items,
        selectedIndex: items.findIndex(({ path }) => path === context.path),
        onSelect: ({ path }) => context.selectPath(path),
        onTreeKeyDown: (event) => this.#handleKeyDown(event, context),
        renderCells: (node) => this.#renderCells(node, context, scale),
        getRowProps: (node) => ({
          "data-path": node.path,
          "aria-level": node.selfAndAncestors.length,
          "aria-expanded":
            node.children.length > 0 ? Boolean(query) || !this.#collapsedPaths.has(node.path) : undefined,
        }),
        background: h(
          "div.timeline-background",
          { "aria-hidden": true },
          h(
            "span.track",
            {},
            scale.compressedIntervals.map(({ from, to }) =>
              h("i.idle-interval", { style: getBarStyle(scale, from, to) }),
            ),
            !liveRun && h("i.playhead", { style: getBarStyle(scale, time, time) }),
          ),
        ),
      }),
    ];
  }
}
