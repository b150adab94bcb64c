// Maps time to horizontal position. Long idle intervals are compressed: an overnight wait for approval would otherwise
// reduce the active time to one pixel.

/** The maximum width of one idle interval, and of all together, as a fraction of the active time. */
const maxIdleFraction = 0.12;
const maxTotalIdleFraction = 0.5;

export class TimeScale {
  /** The breakpoints of the piecewise linear mapping, in time order. @type {{time: number, position: number}[]} */
  #breakpoints;
  /** @type {{from: number, to: number}[]} */
  compressedIntervals = [];

  /** @param {number} start @param {number} end @param {{from: number, to: number}[]} idleIntervals */
  constructor(start, end, idleIntervals) {
    const activeMs = Math.max(
      1,
      idleIntervals.reduce((remainingMs, { from, to }) => remainingMs - (to - from), end - start),
    );
    const maxIdleMs = activeMs * Math.min(maxIdleFraction, maxTotalIdleFraction / idleIntervals.length);
    this.compressedIntervals = idleIntervals.filter(({ from, to }) => to - from > maxIdleMs);
    this.#breakpoints = [{ time: start, position: 0 }];
    let removedMs = 0;
    for (const { from, to } of this.compressedIntervals) {
      this.#breakpoints.push({ time: from, position: from - start - removedMs });
      removedMs += to - from - maxIdleMs;
      this.#breakpoints.push({ time: to, position: to - start - removedMs });
    }
    this.#breakpoints.push({ time: end, position: end - start - removedMs });
    this.width = Math.max(1, end - start - removedMs);
  }

  /** Returns the position of `time`, from 0 to 1. @param {number} time */
  getPosition(time) {
    return this.#interpolate("time", "position", time) / this.width;
  }

  /** @param {number} position */
  getTime(position) {
    return this.#interpolate("position", "time", position * this.width);
  }

  /** @param {"time" | "position"} fromAxis @param {"time" | "position"} toAxis @param {number} value */
  #interpolate(fromAxis, toAxis, value) {
    const index = this.#breakpoints.findIndex((breakpoint) => breakpoint[fromAxis] > value);
    if (index <= 0) return Number(this.#breakpoints.at(index)?.[toAxis]);
    const [a, b] = [this.#breakpoints[index - 1], this.#breakpoints[index]];
    return a[toAxis] + ((value - a[fromAxis]) / (b[fromAxis] - a[fromAxis])) * (b[toAxis] - a[toAxis]);
  }
}
