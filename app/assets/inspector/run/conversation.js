// An agent's conversation, turn by turn.
import { renderCall, renderFailure, renderNotice } from "./call_detail.js";
import { h } from "../ui/dom.js";
import { formatCost, formatCount, formatDuration, formatPlural, formatLabel } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { renderValue } from "../ui/value_view.js";

/** @import { RunNode } from "../model/run_node.js" */
/** @import { ViewContext } from "../pages/run.js" */
/** @import { RunEvent } from "../api/types.js" */

const turnsPerPage = 20;

/** @param {RunEvent} message */
function renderMessage(message) {
  const { role, data, text, seq } = message;
  if (data.layer) return renderFailure(message);
  const title = role === "system" ? "Instructions" : data.why ? `Note to the model: ${data.why}` : "Prompt";
  return h("div.message", { "data-role": role }, h("small", {}, title), renderValue(text, `message ${seq}`));
}

/** @param {RunNode} turn @param {ViewContext} context */
function renderTurn(turn, context) {
  const { data, text, seq } = /** @type {RunEvent} */ (turn.reply);
  const { input_tokens, output_tokens, cached_tokens, reasoning_tokens } = turn.usage;
  const metrics = [
    `${formatCount(input_tokens)} in${cached_tokens ? ` (${formatCount(cached_tokens)} cached)` : ""}`,
    `${formatCount(output_tokens)} out${reasoning_tokens ? ` (${formatCount(reasoning_tokens)} reasoning)` : ""}`,
    data.cost && `cost ${formatCost(data.cost)}`,
    formatDuration(data.ms ?? 0),
  ];
  return h(
    "article.turn",
    { key: turn.path, "aria-label": turn.name, "aria-current": turn.path === context.path },
    h(
      "header",
      {},
      h("h4", {}, turn.name),
      h("small.model", { title: data.model }, data.model),
      h("small", {}, metrics.filter(Boolean).join(" · ")),
    ),
    turn.failedAttempts.map(renderFailure),
    text && renderValue(text, `reply ${seq}`),
    data.finish && renderNotice("invalid", `The reply ended early: ${formatLabel(data.finish).toLowerCase()}`),
    turn.calls.map((call) => renderCall(call, context)),
    turn.messages.map(renderMessage),
  );
}

/**
 * Renders the page of turns that contains the selected turn, or else the last `turnsPerPage` turns.
 * @param {RunNode} agent @param {ViewContext} context
 */
export function renderConversation(agent, context) {
  const { turns, messages } = agent;
  const selectedIndex = turns.findIndex(({ path }) => path === context.path);
  const firstIndex =
    selectedIndex < 0 ? Math.max(0, turns.length - turnsPerPage) : selectedIndex - (selectedIndex % turnsPerPage);
  const laterTurnCount = turns.length - firstIndex - turnsPerPage;
  const renderTurnLink = (/** @type {number} */ index, /** @type {string} */ label) =>
    h("button.link", { onclick: () => context.selectPath(turns[index].path) }, label);
  const isAwaitingModel =
    context.snapshot.getStatus(agent) === "running" && (turns.at(-1)?.calls.every(({ callEnd }) => callEnd) ?? true);
  return h(
    "div.conversation",
    {},
    messages.map(renderMessage),
    firstIndex > 0 && renderTurnLink(firstIndex - 1, formatPlural(firstIndex, "earlier turn")),
    turns.slice(firstIndex, firstIndex + turnsPerPage).map((turn) => renderTurn(turn, context)),
    laterTurnCount > 0 && renderTurnLink(firstIndex + turnsPerPage, formatPlural(laterTurnCount, "later turn")),
    laterTurnCount <= 0 && [
      agent.failedAttempts.map(renderFailure),
      isAwaitingModel &&
        h("p.model-pending", { "data-status": "running" }, renderIcon("running"), "Waiting for the model"),
    ],
  );
}
