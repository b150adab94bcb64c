// Display labels for nodes, waits and events.
import { formatDuration, formatPreview, formatPlural, formatLabel } from "./format.js";

/** @import { RunNode } from "../model/run_node.js" */
/** @import { JsonObject, RunEvent, Wait } from "../api/types.js" */

/** @type {Record<string, string>} */
const validationLayerTitles = {
  parse: "Could not be read",
  schema: "Did not fit the schema",
  checks: "Refused by a check",
};

/** @type {Record<string, string>} */
const attemptOutcomeTitles = {
  transient: "Transient failure",
  unknown: "Outcome unknown",
  refusal: "Refused",
  broken: "Could not be tried",
  not_happened: "Did not happen",
};

/** @type {Record<string, string>} */
export const waitTitles = {
  approval: "Needs approval",
  answer: "Needs an answer",
  in_doubt: "In doubt",
  timer: "Sleeping",
  key: "Waits for a key",
  permit: "Waits for a permit",
  rate_limit: "Waits for a rate limit",
  outage: "Waits out an outage",
};

/** @param {Wait} wait */
export const needsDecision = ({ kind }) => kind === "approval" || kind === "answer" || kind === "in_doubt";

/** @param {Wait} wait */
export const formatWaitSubject = (wait) => formatPreview(wait.tool ?? wait.model ?? wait.question ?? wait.path);

/** Describes a failed attempt, or model output that failed validation. @param {RunEvent} event */
export function describeFailure({ data, text }) {
  const reason = data.trouble ?? text;
  if (data.layer) return { title: validationLayerTitles[data.layer] ?? formatLabel(data.layer), reason };
  return {
    title: data.model
      ? `${formatLabel(data.outcome)}: ${data.model}`
      : (attemptOutcomeTitles[data.outcome] ?? formatLabel(data.outcome)),
    reason,
  };
}

/** @param {RunNode} node */
export function getNodeLabel(node) {
  if (!node.parent) return "Run";
  if (node.isAnswer) return "Answer";
  if (node.isStep) return /^\d+$/.test(node.name) ? `Item ${node.name}` : node.name;
  return formatPreview(node.tool) || node.name;
}

/** @param {RunNode} node */
export function getNodeKind(node) {
  if (node.reply) return "turn";
  if (node.isAgent) return "agent";
  if (node.tool) return "tool";
  const { kind, details } = node.waits[0]?.openEvent.data ?? {};
  if (details?.model || kind === "key") return "agent";
  if (kind) return kind === "answer" ? "ask" : "sleep";
  if (node.children.length === 0) return "step";
  return /^(round0|0)$/.test(node.children[0].name) ? "loop" : "block";
}

/** @param {JsonObject} data The data of `wait_closed`. */
export function formatDecision({ name, yes, by, expired, timed_out: timedOut, value }) {
  const userSuffix = by ? ` by ${by}` : "";
  if (expired || timedOut) return "Expired";
  if (/#approval\d*$/.test(name)) return (yes ? (value ? "Edited and approved" : "Approved") : "Denied") + userSuffix;
  if (/#answer\d*$/.test(name)) return `Answered${userSuffix}`;
  return /#doubt\d+$/.test(name)
    ? `Resolved${userSuffix}: it ${yes ? "happened" : "did not happen"}`
    : "The wait ended";
}

/** Returns a one-line summary of `event`. @param {RunEvent} event @returns {string} */
export function summarizeEvent(event) {
  const { kind, data, text, role } = event;
  switch (kind) {
    case "run_created":
      return formatPreview(data.input);
    case "run_resumed":
      return data.crashed ? "After its process died" : "";
    case "stop_requested":
      return formatLabel(data.how) + (data.by ? ` by ${data.by}` : "");
    case "run_stopped":
      return formatLabel(data.status) + (data.error ? `: ${formatPreview(data.error.message)}` : "");
    case "step_ended":
      if (data.from_items !== undefined) return formatPlural(data.from_items, "item");
      return data.skipped ? "Skipped" : formatPreview(data.error?.message ?? data.output);
    case "message_added":
      return `${data.why ?? role}: ${formatPreview(text)}`;
    case "model_replied":
      return formatPreview(text || data.calls?.map((/** @type {JsonObject} */ call) => call.tool).join(", "));
    case "attempt_failed":
      return `${describeFailure(event).title}: ${formatPreview(describeFailure(event).reason)}`;
    case "call_started":
      return `${data.tool} ${formatPreview(data.args)}`;
    case "call_ended":
      return `${data.outcome}: ${formatPreview(text)}`;
    case "wait_opened":
      return waitTitles[data.kind] + (data.until ? `, for up to ${formatDuration(data.until - data.since)}` : "");
    case "wait_closed":
      return formatDecision(data);
    default:
      return "";
  }
}
