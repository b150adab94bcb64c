import { h } from "./dom.js";

const circlePath = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

/**
 * SVG paths on a 16×16 grid. Each status has a distinct shape, so that none depends on colour alone.
 * @type {Record<string, string>}
 */
const iconPaths = {
  succeeded: `${circlePath}M5.25 8.25l1.9 1.9 3.6-4`,
  failed: `${circlePath}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  running: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  waiting: `${circlePath}M8 4.75V8l2.2 1.4`,
  in_doubt: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  invalid: "M2.5 8a5.5 5.5 0 0 1 9.7-3.5L13.5 6M13.5 2.5V6H10M13.5 8a5.5 5.5 0 0 1-9.7 3.5L2.5 10M2.5 13.5V10H6",
  refused: `${circlePath}M3.7 3.7l8.6 8.6`,
  stopped: `${circlePath}M6.25 6.25h3.5v3.5h-3.5z`,
  interrupted: `${circlePath}M6.5 5.75v4.5M9.5 5.75v4.5`,
  skipped: `${circlePath}M5.5 8h5`,
  undone: "M5.5 2.5l-3 3 3 3M2.5 5.5h7a4 4 0 0 1 0 8H6",
  pending: circlePath,

  agent: "M8 1.75l1.6 4.65L14.25 8 9.6 9.6 8 14.25 6.4 9.6 1.75 8 6.4 6.4z",
  tool: "M9 1.75L3 9h4.5L7 14.25 13 7H8.5z",
  turn: "M2.25 3h11.5v8H7.5l-3 2.75V11H2.25z",
  ask: "M8 2.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 1 0 0-5.5M2.75 14a5.25 4 0 0 1 10.5 0",
  sleep: "M4 2h8M4 14h8M5 2v2.5l6 7V14M11 2v2.5l-6 7V14",
  step: "M2.5 12.5h3.7V8h3.6V3.5h3.7",
  block: "M8 2l6 3.25-6 3.25-6-3.25zM2 10.5l6 3.25 6-3.25",
  loop: "M11 1.75l2.5 2.5-2.5 2.5M13.5 4.25H5.5a3 3 0 0 0-3 3M5 14.25l-2.5-2.5 2.5-2.5M2.5 11.75h8a3 3 0 0 0 3-3",

  right: "M6 3.5L10.5 8 6 12.5",
  left: "M10 3.5L5.5 8l4.5 4.5",
  play: "M4.5 2.75v10.5L13 8z",
  pause: "M5.25 3v10M10.75 3v10",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 1 0 0-9.5M10.5 10.5l3.25 3.25",
  copy: "M5.75 5.75h8v8h-8zM10.25 3.5V2.25h-8v8H3.5",
  theme: `${circlePath}M8 1.75v12.5M8 5h5.25M8 8h6M8 11h5.25`,
  help: `${circlePath}M6.25 6.5a1.75 1.75 0 1 1 2.6 1.5C8.3 8.3 8 8.6 8 9.1M8 11.25v.01`,
  sign_out: "M6 2.5H2.5v11H6M10.5 5l3 3-3 3M13.5 8H6",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.75h3l1-1.75H14",
};

/** @type {Record<string, string>} */
const aliases = { cancelled: "stopped", queued: "pending", workflow: "block", approval: "tool", answer: "ask" };

/** @param {string} name */
export const renderIcon = (name) =>
  h(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": true, "data-icon": name },
    h("path", { d: iconPaths[aliases[name] ?? name] ?? iconPaths.block }),
  );
