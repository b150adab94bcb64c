// Renders a call: its waits and attempts in order, and its result.
import { h } from "../ui/dom.js";
import { formatDate, formatDuration, formatPreview } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { parseJsonOrText } from "../api/lossless_json.js";
import { renderValue } from "../ui/value_view.js";
import { renderStatusIcon } from "../ui/widgets.js";
import { formatDecision, describeFailure, getNodeLabel, waitTitles } from "../ui/labels.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { RunNode, WaitState } from "../model/run_node.js" */
/** @import { ViewContext } from "../pages/run.js" */
/** @import { RunEvent } from "../api/types.js" */

/** @type {Record<string, string>} */
const outcomeTitles = { refusal: "Refused", failure: "Failed", ignored: "Not taken" };

/** @param {string} status @param {string} title @param {Child} [body] @param {Child} [aside] */
export const renderNotice = (status, title, body, aside) =>
  h(
    "div.notice",
    { "data-status": status },
    h("header", {}, renderIcon(status), h("strong", {}, title), h("small", {}, aside)),
    body,
  );

/** @param {RunEvent} event */
export function renderFailure(event) {
  const { title, reason } = describeFailure(event);
  const aside = event.data.layer ? `${event.data.layer} layer` : event.data.ms && formatDuration(event.data.ms);
  const status = event.data.outcome === "unknown" ? "in_doubt" : "invalid";
  return renderNotice(status, title, reason && renderValue(reason, `failure ${event.seq}`), aside);
}

/** @param {WaitState} waitState */
function renderWait({ openEvent, closeEvent, endedAt }) {
  const { kind, details = {}, until } = openEvent.data;
  const prompt = details.question ?? details.reason ?? details.holder;
  const question = kind !== "in_doubt" && prompt !== undefined && renderValue(prompt, `wait ${openEvent.seq}`);
  if (!closeEvent) {
    const status = endedAt ? "stopped" : kind === "in_doubt" ? kind : "waiting";
    const title = endedAt ? "The wait ended" : waitTitles[kind];
    return renderNotice(status, title, question, until && `until ${formatDate(until)}`);
  }
  const { yes, value, at = closeEvent.time } = closeEvent.data;
  const status = kind === "approval" && !yes ? "refused" : "succeeded";
  const originalArguments = kind === "approval" &&
    yes &&
    value && [h("small", {}, "It had asked for"), renderValue(details.args, `original args ${openEvent.seq}`)];
  const elapsed = `after ${formatDuration(at - openEvent.time)}`;
  return renderNotice(status, formatDecision(closeEvent.data), [question, originalArguments], elapsed);
}

/** @param {Pick<RunNode, "waits" | "failedAttempts">} node */
export function renderHistory({ waits, failedAttempts }) {
  const entries = [
    ...waits.map((waitState) => ({ seq: waitState.openEvent.seq, content: renderWait(waitState) })),
    ...failedAttempts.map((event) => ({ seq: event.seq, content: renderFailure(event) })),
  ];
  return entries.sort((a, b) => a.seq - b.seq).map(({ content }) => content);
}

/** @param {RunEvent} endEvent */
export function renderResult(endEvent) {
  const { outcome, json, cached, reconciled, resolved } = endEvent.data;
  if (outcome === "invalid") return renderFailure(endEvent);
  const value = renderValue(json ? parseJsonOrText(endEvent.text) : endEvent.text, `result ${endEvent.seq}`);
  if (outcome !== "result")
    return renderNotice(outcome === "ignored" ? "skipped" : "failed", outcomeTitles[outcome] ?? outcome, value);
  const source = cached ? "from the cache" : reconciled ? "found by reconcile" : resolved && "given by a person";
  return h("div.result", {}, h("small", {}, "Result", source && `, ${source}`), value);
}

/** Renders a row that selects `node`. @param {RunNode} node @param {ViewContext} context */
export function renderNodeLink(node, { snapshot, selectPath }) {
  const status = snapshot.getStatus(node);
  const isTimed = status !== "pending" && status !== "skipped" && !(node.isAnswer && node.children.length === 0);
  return h(
    "button.node-link",
    { key: node.path, onclick: () => selectPath(node.path) },
    renderStatusIcon(status),
    h("strong", {}, getNodeLabel(node)),
    h("small", {}, node.isStep ? formatPreview(node.tool) : node.tool && !node.isAnswer && node.name),
    h("small.number", {}, isTimed && formatDuration(snapshot.getDurationMs(node))),
  );
}

/** Renders `call` inside a conversation. @param {RunNode} call @param {ViewContext} context */
export function renderCall(call, context) {
  const nestedNodes = call.children.filter(({ reply, requestingTurn }) => !reply && !requestingTurn);
  return h(
    "div.call",
    { key: call.path, "data-path": call.path },
    renderNodeLink(call, context),
    renderValue(call.args, `args ${call.path}`),
    nestedNodes.map((node) => renderNodeLink(node, context)),
    call.isAgent &&
      h("button.link", { onclick: () => context.selectPath(call.path) }, "Open this agent's conversation"),
    renderHistory(call),
    call.callEnd && renderResult(call.callEnd),
  );
}
