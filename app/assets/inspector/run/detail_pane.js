// The details of the selected node or event.
import { makeRunUrl } from "../router.js";
import { renderHistory, renderNotice, renderNodeLink, renderResult } from "./call_detail.js";
import { renderConversation } from "./conversation.js";
import { h } from "../ui/dom.js";
import {
  formatCost,
  formatCount,
  formatDate,
  formatDuration,
  formatPreview,
  formatPlural,
  formatLabel,
} from "../ui/format.js";
import { isObject } from "../api/lossless_json.js";
import { renderValue } from "../ui/value_view.js";
import { renderBadge, renderEmptyState, renderDefinitionList } from "../ui/widgets.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { RunNode } from "../model/run_node.js" */
/** @import { ViewContext } from "../pages/run.js" */
/** @import { RunEvent } from "../api/types.js" */

const maxLinkCount = 50;

/** @param {string} title @param {Child} body */
const renderSection = (title, body) => body && h("section.stack", { "aria-label": title }, h("h3", {}, title), body);

/** @param {string} title @param {unknown} value @param {string} path */
const renderValueSection = (title, value, path) =>
  value !== undefined && renderSection(title, renderValue(value, `${title} ${path}`));

/** Renders `path` with a link to each ancestor. @param {string} path @param {ViewContext} context */
function renderBreadcrumbs(path, { selectPath }) {
  const segments = path ? path.split("/") : [];
  const renderBreadcrumb = (/** @type {string} */ name, /** @type {number} */ depth) =>
    depth === segments.length
      ? h("span", {}, name)
      : [h("button.link", { onclick: () => selectPath(segments.slice(0, depth).join("/")) }, name), h("i", {}, "/")];
  return h("h2.breadcrumbs", {}, ["Run", ...segments].map(renderBreadcrumb));
}

/** @param {RunNode} node @param {ViewContext} context */
function renderMetrics(node, { snapshot }) {
  const { turns, input_tokens, output_tokens } = node.usage;
  const metrics = [
    formatDuration(snapshot.getDurationMs(node)),
    turns && formatPlural(turns, "turn"),
    turns && `${formatCount(input_tokens)} tokens in, ${formatCount(output_tokens)} out`,
    node.usage.cost && `cost ${formatCost(node.usage.cost)}`,
    node.retryCount && formatPlural(node.retryCount, "retry", "retries"),
  ];
  return h("small", {}, metrics.filter(Boolean).join(" · "));
}

/** @param {RunNode} node @param {ViewContext} context */
function renderNodeError(node, { snapshot, selectPath }) {
  const error = snapshot.findError(node);
  if (!error) return undefined;
  const pathLink = error.path !== node.path && h("button.link", { onclick: () => selectPath(error.path) }, error.path);
  return renderNotice("failed", error.code, renderValue(error.message, "error"), pathLink);
}

/** @param {RunNode} node @param {ViewContext} context */
function renderChildren(node, context) {
  const nodes = node.children.filter(({ reply, requestingTurn }) => !reply && !requestingTurn);
  if (nodes.length === 0) return undefined;
  // If the list is truncated, show the nodes that have not succeeded first.
  const hasSucceeded = (/** @type {RunNode} */ child) => context.snapshot.getStatus(child) === "succeeded";
  const orderedNodes =
    nodes.length > maxLinkCount
      ? [...nodes.filter((child) => !hasSucceeded(child)), ...nodes.filter(hasSucceeded)]
      : nodes;
  return renderSection(node.parent ? "Within" : "Steps", [
    h(
      "div.node-list",
      {},
      orderedNodes.slice(0, maxLinkCount).map((child) => renderNodeLink(child, context)),
    ),
    nodes.length > maxLinkCount &&
      h("small", {}, `${formatCount(nodes.length - maxLinkCount)} more are in the timeline.`),
  ]);
}

/** @param {ViewContext} viewContext */
function renderRun(viewContext) {
  const { createdEvent, stoppedEvent, stopRequest, root } = viewContext.snapshot.projection;
  const { input, context, version, model, session, forked_from: source, traceparent } = createdEvent?.data ?? {};
  const { cached_tokens, reasoning_tokens } = root.usage;
  return [
    stopRequest &&
      renderNotice(
        "stopped",
        `${formatLabel(stopRequest.data.how)} requested${stopRequest.data.by ? ` by ${stopRequest.data.by}` : ""}`,
      ),
    renderValueSection("Result", stoppedEvent?.data.result, ""),
    renderValueSection("Input", input, ""),
    isObject(context) && Object.keys(context).length > 0 && renderValueSection("Context", context, ""),
    renderChildren(root, viewContext),
    renderDefinitionList("dl.definition-list", {
      Started: formatDate(root.startedAt),
      Version: version,
      Model: model,
      Session: session,
      "Cached tokens": cached_tokens > 0 && formatCount(cached_tokens),
      "Reasoning tokens": reasoning_tokens > 0 && formatCount(reasoning_tokens),
      "Forked from": source && h("a", { href: makeRunUrl(source) }, source),
      Trace: traceparent && h("code", {}, traceparent.split("-")[1]),
    }),
  ];
}

/** @param {RunNode} node @param {ViewContext} context */
function renderNode(node, context) {
  const { tool, args, intent, callEnd, stepEnd, path, requestingTurn: turn } = node;
  const history = renderHistory(node.isAgent ? { waits: node.waits, failedAttempts: [] } : node);
  return [
    stepEnd?.data.skipped && h("p", {}, "Its condition was false, so it did not run."),
    stepEnd?.data.kept && h("p", {}, "Its output was kept from the run that this one was forked from."),
    renderDefinitionList("dl.definition-list", {
      Tool: tool && h("code", {}, formatPreview(tool)),
      Effect: intent?.data.effect,
      "Idempotency key": intent?.data.key && h("code", {}, intent.data.key),
      "Asked for in": turn && h("button.link", { onclick: () => context.selectPath(turn.path) }, turn.name),
    }),
    renderValueSection("Arguments", args, path),
    node.isAgent && renderConversation(node, context),
    history,
    callEnd && renderResult(callEnd),
    renderValueSection("Output", stepEnd?.data.output ?? undefined, path),
    renderChildren(node, context),
  ];
}

/** @param {RunEvent} event */
function renderEvent({ seq, at, kind, path, role, text, data }) {
  return [
    h("header", {}, h("h2", {}, formatLabel(kind))),
    h(
      "div.scroll-area",
      { key: seq, tabindex: 0 },
      renderDefinitionList("dl.definition-list", {
        Path: path && h("code", {}, path),
        At: at,
        seq: String(seq),
        Role: role,
      }),
      renderValueSection("Text", text || undefined, `event ${seq}`),
      Object.keys(data).length > 0 && renderValueSection("Data", data, `event ${seq}`),
    ),
  ];
}

export class DetailPane {
  #lastScrolledPath = "";

  /** Scrolls to a turn when it is selected. @param {HTMLElement} element @param {string} path */
  #scrollToTurn(element, path) {
    const turn = /** @type {HTMLElement | null} */ (element.querySelector('.turn[aria-current="true"]'));
    if (turn && path !== this.#lastScrolledPath) element.scrollTop = turn.offsetTop - 12;
    this.#lastScrolledPath = path;
  }

  /** @param {ViewContext} context @param {Child} decisionCard */
  #renderSelection(context, decisionCard) {
    const [path] = context.path.split("#");
    const node = context.snapshot.projection.nodes.get(path);
    return [
      h(
        "header",
        {},
        renderBreadcrumbs(path, context),
        node?.parent && [renderBadge(context.snapshot.getStatus(node)), renderMetrics(node, context)],
      ),
      h(
        "div.scroll-area",
        {
          key: path,
          tabindex: 0,
          onRender: (/** @type {HTMLElement} */ element) => this.#scrollToTurn(element, context.path),
        },
        decisionCard,
        node
          ? [renderNodeError(node, context), node.parent ? renderNode(node, context) : renderRun(context)]
          : renderEmptyState("pending", "Not started", "The run has not come this far."),
      ),
    ];
  }

  /**
   * @param {ViewContext} context
   * @param {Child} decisionCard
   * @param {RunEvent} [event] If set, rendered instead of the selected node.
   */
  render(context, decisionCard, event) {
    return h(
      "aside.detail",
      { "aria-label": "Details" },
      event ? renderEvent(event) : this.#renderSelection(context, decisionCard),
    );
  }
}
