// Layered graph layout: each step is in a column to the right of its dependencies. An edge that spans columns gets a
// dummy box in each, so that it is routed between the steps there.

/** @import { Step } from "../api/types.js" */

/** @typedef {{x: number, y: number, width: number, height: number, predecessors: Box[]}} Box */
/** @typedef {Box & {step: Step, nestedLayout?: Layout}} StepBox */
/**
 * @typedef {{width: number, height: number, steps: StepBox[], edges: {from: string, to: string, d: string}[]}} Layout
 */

const stepSize = { width: 164, height: 54 };
const gap = { x: 36, y: 14 };
/** Padding around the nested steps of a block. */
export const blockPadding = { side: 12, top: 50 };

/** @param {Box} box */
const getCenterY = (box) => box.y + box.height / 2;

/** @param {Step} step @returns {StepBox} */
function makeStepBox(step) {
  const nestedLayout = step.steps?.length ? computeLayout(step.steps) : undefined;
  const size = nestedLayout
    ? {
        width: nestedLayout.width + 2 * blockPadding.side,
        height: nestedLayout.height + blockPadding.top + blockPadding.side,
      }
    : stepSize;
  return { step, nestedLayout, x: 0, y: 0, ...size, predecessors: [] };
}

/** Maps each step to its column index, in topological order. @param {Step[]} steps */
function assignColumns(steps) {
  /** @type {Map<string, Step[]>} */
  const dependents = new Map(steps.map(({ name }) => [name, []]));
  for (const step of steps) for (const dependency of step.needs) dependents.get(dependency)?.push(step);
  const unmetCounts = new Map(steps.map((step) => [step, step.needs.length]));
  const columns = new Map(steps.filter(({ needs }) => needs.length === 0).map((step) => [step, 0]));
  for (const [step, column] of columns) {
    for (const dependent of dependents.get(step.name) ?? []) {
      unmetCounts.set(dependent, Number(unmetCounts.get(dependent)) - 1);
      if (unmetCounts.get(dependent) === 0) columns.set(dependent, column + 1);
    }
  }
  return columns;
}

/**
 * Centers each column vertically, and sorts its boxes by the barycenter of their predecessors.
 * @param {Box[][]} columns
 */
function positionBoxes(columns) {
  const getColumnHeight = (/** @type {Box[]} */ boxes) => boxes.reduce((sum, box) => sum + box.height + gap.y, -gap.y);
  const getBarycenter = (/** @type {Box} */ { predecessors }) =>
    predecessors.reduce((sum, box) => sum + getCenterY(box) / predecessors.length, 0);
  const height = columns.reduce((max, boxes) => Math.max(max, getColumnHeight(boxes)), 0);
  const columnOffsets = [];
  let x = 0;
  for (const boxes of columns) {
    columnOffsets.push(x);
    const width = boxes.reduce((max, box) => Math.max(max, box.width), 0);
    let y = (height - getColumnHeight(boxes)) / 2;
    for (const box of boxes.sort((a, b) => getBarycenter(a) - getBarycenter(b))) {
      box.x = x + (width - box.width) / 2;
      box.y = y;
      y += box.height + gap.y;
    }
    x += width + gap.x;
  }
  return { width: Math.max(0, x - gap.x), height, columnOffsets };
}

/**
 * Returns an SVG path through `boxes` that ends in an arrowhead.
 * @param {Box[]} boxes @param {number[]} columnOffsets
 */
function makeEdgePath(boxes, columnOffsets) {
  let d = `M${boxes[0].x + boxes[0].width} ${getCenterY(boxes[0])}`;
  for (let i = 1; i < boxes.length; ++i) {
    const [x, from, to] = [columnOffsets[i], getCenterY(boxes[i - 1]), getCenterY(boxes[i])];
    d += `H${x - gap.x}C${x - gap.x / 2} ${from} ${x - gap.x * 0.65} ${to} ${x - 6} ${to}`;
  }
  return `${d}H${boxes[boxes.length - 1].x - 1}m-4 -3.5l4 3.5-4 3.5`;
}

/** @param {Step[]} steps @returns {Layout} */
export function computeLayout(steps) {
  /** @type {Box[][]} */
  const columns = [];
  /**
   * By step name: its box, then the dummy boxes that its outgoing edges share.
   * @type {Map<string, {column: number, boxes: Box[]}>}
   */
  const chains = new Map();
  const stepBoxes = [];
  const routes = [];
  for (const [step, column] of assignColumns(steps)) {
    const box = makeStepBox(step);
    (columns[column] ??= []).push(box);
    stepBoxes.push(box);
    chains.set(step.name, { column, boxes: [box] });
    for (const dependency of step.needs) {
      const chain = chains.get(dependency);
      if (!chain) continue;
      const { boxes } = chain;
      while (chain.column + boxes.length < column) {
        const dummyBox = { x: 0, y: 0, width: 0, height: 0, predecessors: boxes.slice(-1) };
        columns[chain.column + boxes.length].push(dummyBox);
        boxes.push(dummyBox);
      }
      const edgeBoxes = boxes.slice(0, column - chain.column);
      box.predecessors.push(edgeBoxes[edgeBoxes.length - 1]);
      routes.push({ from: dependency, to: step.name, firstColumn: chain.column, boxes: [...edgeBoxes, box] });
    }
  }
  const { columnOffsets, ...size } = positionBoxes(columns);
  const edges = routes.map(({ from, to, firstColumn, boxes }) => {
    return { from, to, d: makeEdgePath(boxes, columnOffsets.slice(firstColumn, firstColumn + boxes.length)) };
  });
  return { ...size, steps: stepBoxes, edges };
}
