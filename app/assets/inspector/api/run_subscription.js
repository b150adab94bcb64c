// Keeps one run's state, graph and journal up to date.
import { streamEvents, getJson, readEvents, makeRunPath } from "./client.js";
import { scheduleRender } from "../ui/dom.js";
import { isFinished } from "../model/run_snapshot.js";
import { RunProjection } from "../model/run_projection.js";
import { Poller } from "./poller.js";

/** @import { Run, RunEvent, Step } from "./types.js" */

/** Event kinds that can change the run's status or its open waits. */
const stateChangingKinds = /^(run_|wait_|stop_)/;

export class RunSubscription {
  /** @type {Run | undefined} */ run;
  /** @type {Step[] | undefined} */ steps;
  /** @type {RunEvent[]} */ events = [];
  /** The projection of all of `events`. */
  projection = new RunProjection();

  /** @param {string} id @param {() => void} onChange @param {AbortSignal} abortSignal */
  constructor(id, onChange, abortSignal) {
    this.id = id;
    this.onChange = onChange;
    const isRunFinished = () => this.run !== undefined && isFinished(this.run.status);
    // Events trigger most state requests, but polling is still needed: no event reports a process crash.
    /** @type {Poller} */
    this.statePoller = new Poller(
      async (signal) => (this.run = await getJson(makeRunPath(id), signal)),
      () => (this.statePoller.error ? 1500 : 5000),
      abortSignal,
    );
    // Another client can resume or roll back a finished run.
    this.journalPoller = new Poller(
      (signal) => this.#streamJournal(signal),
      () => (isRunFinished() ? 5000 : 1500),
      abortSignal,
    );
    this.graphPoller = new Poller(
      async (signal) => (this.steps ??= (await getJson(`${makeRunPath(id)}/graph`, signal)).steps),
      () => 10_000,
      abortSignal,
    );
    // Elapsed times increase between events.
    const renderTimer = setInterval(() => isRunFinished() || scheduleRender(), 1000);
    abortSignal.addEventListener("abort", () => clearInterval(renderTimer));
    this.graphPoller.pollNow();
    this.refresh();
  }

  get error() {
    return this.statePoller.error ?? this.journalPoller.error;
  }

  refresh() {
    this.journalPoller.pollNow();
    return this.statePoller.pollNow();
  }

  /** @param {AbortSignal} signal */
  async #streamJournal(signal) {
    if (this.events.length === 0) this.#appendEvents(await readEvents(this.id, signal));
    for await (const events of streamEvents(this.id, this.events.length - 1, signal)) {
      this.journalPoller.error = undefined;
      this.#appendEvents(events);
      if (!events.some(({ kind }) => stateChangingKinds.test(kind))) continue;
      this.statePoller.pollNow();
      if (events.some(({ kind }) => kind === "run_stopped")) this.onChange();
    }
  }

  /** @param {RunEvent[]} events */
  #appendEvents(events) {
    for (const event of events) if (event.seq === this.events.length) this.events.push(event);
    this.projection.applyEvents(this.events, this.events.length);
    scheduleRender();
  }
}
