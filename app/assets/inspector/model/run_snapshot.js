// The state of a run after one event: the status and duration of each node.
import { isPathWithin } from "./run_node.js";

/** @import { RunNode } from "./run_node.js" */
/** @import { RunProjection } from "./run_projection.js" */
/** @import { RunError, Run } from "../api/types.js" */

/** @type {Record<string, string>} */
const callStatuses = { result: "succeeded", refusal: "refused", failure: "failed", invalid: "invalid" };

/** @param {string} status */
export const isFinished = (status) => status === "succeeded" || status === "failed" || status === "cancelled";

export class RunSnapshot {
  /** @param {RunProjection} projection @param {Run} [liveRun] The run's current state. Omitted in a replay. */
  constructor(projection, liveRun) {
    this.projection = projection;
    this.liveRun = liveRun;
    // No event reports a process crash, so `interrupted` comes from the server.
    this.status = liveRun?.status === "interrupted" && !projection.stoppedEvent ? liveRun.status : projection.status;
    this.time =
      liveRun && !isFinished(this.status) ? Math.max(Date.now(), projection.root.updatedAt) : projection.root.updatedAt;
  }

  /** @param {RunNode | undefined} node @returns {string} */
  getStatus(node) {
    if (!node) return "pending";
    if (!node.parent) return this.status;
    const finalStatus = this.#getFinalStatus(node);
    if (finalStatus) return finalStatus;

    if (this.projection.openWaits.get(node)?.openEvent.data.kind === "in_doubt") return "in_doubt";
    if (this.findError(node)) return "failed";
    if (node.openWaitCount > 0 && !isFinished(this.status)) return "waiting";
    if (node.isInFlight || node.isInDoubt) return this.status === "running" ? "running" : "in_doubt";
    if (node.selfAndAncestors.some((ancestor) => ancestor.stepEnd)) return "stopped";
    if (isQueued(node) && !isFinished(this.status)) return "pending";
    return this.status === "running" && (!this.projection.stopRequest || node.name === "undo") ? "running" : "stopped";
  }

  /**
   * Finds the error under `node` that ended the run, or ended a step that is allowed to fail.
   * @param {RunNode} node @returns {RunError | undefined}
   */
  findError(node) {
    const errors = [...node.selfAndAncestors.map(({ stepEnd }) => stepEnd?.data.error), this.projection.error];
    return errors.find((error) => error && isPathWithin(error.path, node.path));
  }

  /** @param {RunNode} node @returns {string | undefined} */
  #getFinalStatus(node) {
    if (node.isUndone) return "undone";
    if (node.reply) return isTurnRejected(node) ? "invalid" : "succeeded";
    if (node.stepEnd) return node.stepEnd.data.skipped ? "skipped" : node.stepEnd.data.error ? "failed" : "succeeded";
    const callResult = node.callEnd?.data;
    if (callResult?.fails_step) return "failed";
    if (callResult && !node.isStep) return callStatuses[callResult.outcome] ?? "skipped";
    // An accepted answer has no event of its own, nor does a path that only contains checks or summaries.
    if (node.isAnswer) return hasOutput(node.parent) ? "succeeded" : undefined;
    return node.isStep || node.tool ? undefined : this.getStatus(node.children.at(-1));
  }

  /** @param {RunNode} node */
  getEndTime(node) {
    const status = this.getStatus(node);
    const isActive = node.parent ? ["running", "waiting", "in_doubt"].includes(status) : !isFinished(status);
    return isActive ? this.time : (node.stepEnd?.time ?? node.updatedAt);
  }

  /** @param {RunNode} node */
  getDurationMs(node) {
    return this.getEndTime(node) - node.startedAt;
  }
}

/** @param {RunNode | undefined} agent */
const hasOutput = (agent) => (agent?.stepEnd ? !agent.stepEnd.data.error : agent?.callEnd?.data.outcome === "result");

/** @param {RunNode} turn */
const isTurnRejected = (turn) =>
  turn.messages.some(({ data }) => data.layer) || turn.calls.some(({ callEnd }) => callEnd?.data.outcome === "invalid");

/** Whether `call` is blocked by an earlier call of the same turn. @param {RunNode} call */
function isQueued(call) {
  const calls = call.requestingTurn?.calls ?? [];
  return calls
    .slice(0, calls.indexOf(call))
    .some((earlierCall) => !earlierCall.callEnd && (earlierCall.intent || earlierCall.openWaitCount > 0));
}
