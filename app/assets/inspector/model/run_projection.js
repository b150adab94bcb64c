// Projects a journal onto a tree of nodes. It is deterministic, so a replay projects a prefix of the events.
import { parseJsonOrText } from "../api/lossless_json.js";
import { isPathWithin, RunNode } from "./run_node.js";

/** @import { WaitState } from "./run_node.js" */
/** @import { RunError, RunEvent } from "../api/types.js" */

const usageKeys = /** @type {const} */ (["input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "cost"]);

export class RunProjection {
  /** The number of events applied. */
  eventCount = 0;
  status = "queued";
  root = new RunNode("", "", undefined, 0);
  nodes = new Map([["", this.root]]);
  /** @type {RunEvent | undefined} */ createdEvent;
  /** @type {RunEvent | undefined} A cancel or rollback request. */ stopRequest;
  /** @type {RunEvent | undefined} The last `run_stopped`, unless the run was resumed after it. */ stoppedEvent;
  /** @type {RunEvent[]} Errors that were followed by another attempt. */ retries = [];
  /** @type {Set<RunNode>} Calls with an effect, and calls that were denied. */ effects = new Set();
  /** @type {{from: number, to: number}[]} Periods when no process was executing the run. */ idleIntervals = [];
  /** @type {Map<RunNode, WaitState>} */ openWaits = new Map();

  /** @returns {RunError | undefined} */
  get error() {
    return this.stoppedEvent?.data.error ?? this.stopRequest?.data.error;
  }

  /**
   * Applies the first `eventCount` of `events`, skipping those already applied.
   * @param {RunEvent[]} events @param {number} eventCount
   */
  applyEvents(events, eventCount) {
    while (this.eventCount < eventCount) this.#applyEvent(events[this.eventCount++]);
    return this;
  }

  /** @param {string} path @param {number} time @returns {RunNode} */
  #getOrCreateNode(path, time) {
    let node = this.nodes.get(path);
    if (!node) {
      const slashIndex = path.lastIndexOf("/");
      const parent = this.#getOrCreateNode(path.slice(0, Math.max(slashIndex, 0)), time);
      node = new RunNode(path, path.slice(slashIndex + 1), parent, time);
      this.nodes.set(path, node);
    }
    return node;
  }

  /** @param {RunEvent} event */
  #applyEvent(event) {
    const node = this.#getOrCreateNode(event.path, event.time - (event.data.ms ?? 0));
    const previousEventTime = this.root.updatedAt;
    for (const ancestor of node.selfAndAncestors) ancestor.updatedAt = event.time;

    switch (event.kind) {
      case "run_created":
        this.createdEvent = event;
        this.root.startedAt = event.time;
        this.status = "running";
        return;
      case "run_resumed":
        this.idleIntervals.push({ from: this.stoppedEvent?.time ?? previousEventTime, to: event.time });
        this.stoppedEvent = undefined;
        this.status = "running";
        return;
      case "stop_requested":
        this.stopRequest = event;
        return this.#endWaits(event, (_, { openEvent }) => openEvent.data.kind !== "in_doubt");
      case "run_stopped":
        this.stoppedEvent = event;
        this.status = event.data.status;
        return;
      case "step_started":
        node.isStep = true;
        return;
      case "step_ended":
        node.isStep = true;
        node.stepEnd = event;
        if (node.openWaitCount > 0) this.#endWaits(event, (waiter) => isPathWithin(waiter.path, node.path));
        return;
      case "message_added":
        (node.turns.at(-1) ?? node).messages.push(event);
        if (event.data.layer) node.pendingRetries.push(event);
        return;
      case "model_replied":
        return this.#addTurn(node, event);
      case "attempt_failed":
        return this.#recordFailedAttempt(node, event);
      case "call_started":
        return this.#startCall(node, event);
      case "call_ended":
        return this.#endCall(node, event);
      case "wait_opened":
        return this.#openWait(node, event);
      case "wait_closed":
        return this.#closeWait(node, event);
    }
  }

  /** @param {RunNode} agent @param {RunEvent} event */
  #addTurn(agent, event) {
    this.#endWait(agent, event);
    this.#recordRetries(agent);
    const turnNumber = agent.turns.length + 1;
    const firstEvent = agent.failedAttempts[0] ?? event;
    const startedAt = firstEvent.time - (firstEvent.data.ms ?? 0);
    const turn = new RunNode(`${agent.path}#${turnNumber}`, `Turn ${turnNumber}`, agent, startedAt);
    turn.updatedAt = event.time;
    turn.reply = event;
    turn.failedAttempts = agent.failedAttempts.splice(0);
    agent.turns.push(turn);
    this.nodes.set(turn.path, turn);
    for (const { usage } of turn.selfAndAncestors) {
      usage.turns += 1;
      for (const key of usageKeys) usage[key] += event.data[key] ?? 0;
    }
    for (const { path, tool, args } of event.data.calls ?? []) {
      const call = Object.assign(this.#getOrCreateNode(path, event.time), {
        tool,
        args: parseJsonOrText(args || "{}"),
        requestingTurn: turn,
      });
      turn.calls.push(call);
    }
  }

  /** @param {RunNode} call @param {RunEvent} event */
  #startCall(call, event) {
    this.#updateCall(call, event);
    this.#recordRetries(call);
    call.intent = event;
    if (!event.data.effect) return;
    call.isInDoubt ||= call.isInFlight;
    call.isInFlight = true;
    this.effects.add(call);
  }

  /** @param {RunNode} node @param {RunEvent} event */
  #recordFailedAttempt(node, event) {
    const { tool, outcome } = event.data;
    node.isInDoubt = outcome !== "not_happened" && (node.isInDoubt || (node.isInFlight && outcome === "unknown"));
    node.isInFlight = false;
    node.failedAttempts.push(event);
    if (tool) this.#updateCall(node, event);
    if (outcome === "not_happened" || outcome === "not_started") return;
    this.#recordRetries(node);
    node.pendingRetries.push(event);
  }

  /** @param {RunNode} call @param {RunEvent} event */
  #updateCall(call, event) {
    const { tool, args, counts, ms = 0 } = event.data;
    // A call starts at its own first event, not at the model reply that requested it.
    const isFirstEvent = !call.intent && call.waits.length === 0 && (call.failedAttempts[0] ?? event) === event;
    if (call.requestingTurn && isFirstEvent && call.children.length === 0) call.startedAt = event.time - ms;
    call.tool = tool ?? call.tool;
    call.args = args ?? call.args;
    call.callEnd = undefined;
    this.#endWait(call, event);
    if (!counts || call.isCounted) return;
    call.isCounted = true;
    for (const { usage } of call.selfAndAncestors.slice(1)) usage.tool_calls += 1;
  }

  /** @param {RunNode} call @param {RunEvent} event */
  #endCall(call, event) {
    const { outcome, resolved, reconciled, caller } = event.data;
    this.#updateCall(call, event);
    call.callEnd = event;
    call.isInFlight = call.isInDoubt = false;
    if (outcome === "invalid") call.parent?.pendingRetries.push(event);
    if (outcome !== "failure" && !resolved && !reconciled) this.#recordRetries(call);
    if (outcome === "result" && caller === "undo" && call.parent) call.parent.isUndone = true;
  }

  /** @param {RunNode} node */
  #recordRetries(node) {
    for (const errorEvent of node.pendingRetries.splice(0)) {
      this.retries.push(errorEvent);
      for (const ancestor of node.selfAndAncestors) ancestor.retryCount += 1;
    }
  }

  /** @param {RunNode} node @param {RunEvent} event */
  #openWait(node, event) {
    this.#endWait(node, event);
    const waitState = { openEvent: event };
    node.waits.push(waitState);
    node.tool ||= event.data.details?.tool ?? "";
    node.args = event.data.details?.args ?? node.args;
    this.openWaits.set(node, waitState);
    for (const ancestor of node.selfAndAncestors) ancestor.openWaitCount += 1;
  }

  /** @param {RunNode} node @param {RunEvent} event */
  #closeWait(node, event) {
    const waitState = node.waits.findLast(({ openEvent }) => openEvent.data.name === event.data.name);
    // An operator can resolve a call after a crash, before any process has opened a wait for it.
    if (!waitState) return;
    waitState.closeEvent = event;
    if (this.openWaits.get(node) === waitState) this.#endWait(node, event);
    if (waitState.openEvent.data.kind === "approval" && !event.data.yes && !event.data.timed_out)
      this.effects.add(node);
  }

  /** @param {RunNode} node @param {RunEvent} event */
  #endWait(node, event) {
    const waitState = this.openWaits.get(node);
    if (!waitState) return;
    waitState.endedAt = event.time;
    this.openWaits.delete(node);
    for (const ancestor of node.selfAndAncestors) ancestor.openWaitCount -= 1;
  }

  /** @param {RunEvent} event @param {(node: RunNode, waitState: WaitState) => boolean} shouldEnd */
  #endWaits(event, shouldEnd) {
    for (const [node, waitState] of this.openWaits) if (shouldEnd(node, waitState)) this.#endWait(node, event);
  }
}
