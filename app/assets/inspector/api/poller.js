import { scheduleRender } from "../ui/dom.js";

/**
 * Calls `load` periodically until `abortSignal` aborts. Pauses while the tab is hidden: a browser allows six
 * connections to a server, and each open run would hold one.
 */
export class Poller {
  /** The error of the last `load`, if it failed. @type {Error | undefined} */
  error;
  #requestAbortController = new AbortController();
  #timer = 0;

  /**
   * @param {(signal: AbortSignal) => Promise<unknown>} load
   * @param {() => number} getIntervalMs
   * @param {AbortSignal} abortSignal
   */
  constructor(load, getIntervalMs, abortSignal) {
    this.load = load;
    this.getIntervalMs = getIntervalMs;
    this.abortSignal = abortSignal;
    abortSignal.addEventListener("abort", () => this.#stop());
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#stop() : this.pollNow()), {
      signal: abortSignal,
    });
  }

  /** Calls `load` immediately. Aborts a load in progress, so that a stale response never replaces a newer one. */
  async pollNow() {
    this.#stop();
    if (this.abortSignal.aborted || document.hidden) return;
    const { signal } = (this.#requestAbortController = new AbortController());
    const error = await this.load(signal).then(
      () => undefined,
      (caughtError) => caughtError,
    );
    if (signal.aborted) return;
    this.error = error;
    this.#timer = window.setTimeout(() => this.pollNow(), this.getIntervalMs());
    scheduleRender();
  }

  #stop() {
    this.#requestAbortController.abort();
    clearTimeout(this.#timer);
  }
}
