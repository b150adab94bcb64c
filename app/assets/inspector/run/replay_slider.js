// The slider that selects the event after which the run's state is shown.
import { h, memoize, scheduleRender } from "../ui/dom.js";
import { formatCount, formatDuration, formatPlural, formatLabel } from "../ui/format.js";
import { RunSnapshot } from "../model/run_snapshot.js";
import { RunProjection } from "../model/run_projection.js";
import { renderIconButton } from "../ui/widgets.js";
import { summarizeEvent } from "../ui/labels.js";

/** @import { RunSubscription } from "../api/run_subscription.js" */
/** @import { RunEvent } from "../api/types.js" */

/** Playback shows each event for at most `maxFrameMs`, and skips events to finish within `maxPlaybackMs`. */
const maxFrameMs = 220;
const maxPlaybackMs = 20_000;
const minFrameMs = 50;
const maxMarkerCount = 200;

/** Returns the status whose colour highlights the event, if any. @param {RunEvent} event */
export function getHighlightStatus({ kind, data }) {
  if (data.error || kind === "stop_requested") return "failed";
  if (kind === "attempt_failed" || data.layer) return "invalid";
  return kind === "wait_opened" ? "waiting" : undefined;
}

export class ReplaySlider {
  /** The last event applied, or undefined to follow the live run. @type {number | undefined} */
  seq;
  #replayProjection = new RunProjection();
  #playbackTimer = 0;

  #renderMarkers = memoize((/** @type {number} */ eventCount) => {
    const statusByIndex = new Map();
    for (const event of this.subscription.events) {
      const status = getHighlightStatus(event);
      if (status) statusByIndex.set(Math.round((event.seq / Math.max(1, eventCount - 1)) * maxMarkerCount), status);
    }
    const renderMarker = (/** @type {[number, string]} */ [index, status]) =>
      h("i", { "data-status": status, style: { left: `${(100 * index) / maxMarkerCount}%` } });
    return h("div.markers", {}, [...statusByIndex].map(renderMarker));
  });

  /** @param {RunSubscription} subscription @param {() => void} onSeek @param {AbortSignal} abortSignal */
  constructor(subscription, onSeek, abortSignal) {
    this.subscription = subscription;
    this.onSeek = onSeek;
    abortSignal.addEventListener("abort", () => this.#pause());
  }

  get #lastSeq() {
    return this.subscription.events.length - 1;
  }

  get currentSeq() {
    return Math.min(this.seq ?? Infinity, this.#lastSeq);
  }

  getSnapshot() {
    const { events, projection, run } = this.subscription;
    if (this.currentSeq === this.#lastSeq) return new RunSnapshot(projection, run);
    if (this.#replayProjection.eventCount > this.currentSeq + 1) this.#replayProjection = new RunProjection();
    return new RunSnapshot(this.#replayProjection.applyEvents(events, this.currentSeq + 1));
  }

  /** @param {number} seq */
  seekTo(seq) {
    this.#pause();
    this.#setSeq(seq);
  }

  togglePlayback() {
    if (this.#playbackTimer) return this.#pause();
    if (this.currentSeq === this.#lastSeq) this.#setSeq(0);
    const frameMs = Math.max(minFrameMs, Math.min(maxFrameMs, maxPlaybackMs / this.#lastSeq));
    const stride = Math.max(1, Math.round((this.#lastSeq * frameMs) / maxPlaybackMs));
    this.#playbackTimer = window.setInterval(() => this.#setSeq(this.currentSeq + stride), frameMs);
  }

  /** @param {number} seq */
  #setSeq(seq) {
    this.seq = seq < this.#lastSeq ? Math.max(0, seq) : undefined;
    if (this.seq === undefined) this.#pause();
    this.onSeek();
    scheduleRender();
  }

  #pause() {
    clearInterval(this.#playbackTimer);
    this.#playbackTimer = 0;
  }

  render() {
    const { events } = this.subscription;
    const event = events[this.currentSeq];
    const isReplaying = this.currentSeq < this.#lastSeq;
    const positionLabel = `${formatCount(event.seq + 1)} of ${formatPlural(events.length, "event")}`;
    const eventLabel = `${formatLabel(event.kind)} ${event.path}`;
    return h(
      "footer.replay",
      { "data-replaying": isReplaying },
      renderIconButton("left", "Previous event", { onclick: () => this.seekTo(this.currentSeq - 1) }),
      renderIconButton(this.#playbackTimer ? "pause" : "play", this.#playbackTimer ? "Pause" : "Play", {
        onclick: () => this.togglePlayback(),
      }),
      renderIconButton("right", "Next event", { onclick: () => this.seekTo(this.currentSeq + 1) }),
      h(
        "div.slider",
        { style: { "--progress": `${(100 * this.currentSeq) / Math.max(1, this.#lastSeq)}%` } },
        this.#renderMarkers(events.length),
        h("input", {
          type: "range",
          "aria-label": "Replay",
          "aria-valuetext": `${positionLabel}: ${eventLabel}`,
          min: 0,
          max: this.#lastSeq,
          value: this.currentSeq,
          oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => this.seekTo(target.valueAsNumber),
        }),
      ),
      h(
        "div.current-event.wide-only",
        {},
        h("div", {}, h("strong", {}, eventLabel), " ", summarizeEvent(event)),
        h("small", {}, `${positionLabel} · ${formatDuration(event.time - events[0].time)} in`),
      ),
      h(
        isReplaying ? "button.primary" : "button",
        { disabled: !isReplaying, onclick: () => this.seekTo(Infinity) },
        "Latest",
      ),
    );
  }
}
