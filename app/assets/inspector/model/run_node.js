// The tree of a run's paths.

/** @import { RunEvent, Usage } from "../api/types.js" */

/** @typedef {{openEvent: RunEvent, closeEvent?: RunEvent, endedAt?: number}} WaitState */

/** The run, or a step, item, round, call or turn. A turn's path is `<agent path>#<turn number>`. */
export class RunNode {
  /** @type {RunNode[]} */ children = [];
  /** @type {Required<Usage>} Includes descendants, as do `retryCount` and `openWaitCount`. */
  usage = {
    turns: 0,
    tool_calls: 0,
    input_tokens: 0,
    output_tokens: 0,
    cached_tokens: 0,
    reasoning_tokens: 0,
    cost: 0,
  };
  retryCount = 0;
  openWaitCount = 0;
  /** @type {WaitState[]} */ waits = [];
  /** @type {RunEvent[]} Failed attempts of a call or turn. An agent holds those of its next turn. */
  failedAttempts = [];
  /** @type {RunEvent[]} Errors that count as retries once another attempt follows. */ pendingRetries = [];

  isStep = false;
  /** @type {RunEvent | undefined} */ stepEnd;

  tool = "";
  /** @type {unknown} */ args;
  /** @type {RunEvent | undefined} */ intent;
  /** @type {RunEvent | undefined} */ callEnd;
  /** @type {RunNode | undefined} The turn that requested this call. */ requestingTurn;
  isCounted = false;
  /** An attempt with an effect is in progress. */
  isInFlight = false;
  /** An earlier attempt may have taken effect. */
  isInDoubt = false;
  isUndone = false;

  /** @type {RunEvent[]} An agent's instructions and prompt, or the feedback after a turn. */ messages = [];
  /** @type {RunNode[]} */ turns = [];
  /** @type {RunEvent | undefined} Set only on a turn. */ reply;
  /** @type {RunNode[]} */ calls = [];

  /** @param {string} path @param {string} name @param {RunNode | undefined} parent @param {number} time */
  constructor(path, name, parent, time) {
    this.path = path;
    this.name = name;
    this.parent = parent;
    this.startedAt = time;
    /** The time of the last event in this subtree. */
    this.updatedAt = time;
    parent?.children.push(this);
  }

  get isAnswer() {
    return this.requestingTurn !== undefined && /^answer\d/.test(this.name);
  }

  get isAgent() {
    return !this.reply && (this.messages.length > 0 || this.turns.length > 0);
  }

  /** This node, then its ancestors up to the root. */
  get selfAndAncestors() {
    /** @type {RunNode[]} */
    const nodes = [this];
    for (let ancestor = this.parent; ancestor; ancestor = ancestor.parent) nodes.push(ancestor);
    return nodes;
  }
}

/** @param {string} path @param {string} ancestorPath */
export const isPathWithin = (path, ancestorPath) =>
  ancestorPath === "" || path === ancestorPath || path.startsWith(`${ancestorPath}/`);

/** @param {string} parentPath @param {string} name */
export const joinPath = (parentPath, name) => (parentPath ? `${parentPath}/${name}` : name);
