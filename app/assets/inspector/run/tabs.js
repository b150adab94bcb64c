// The four tabs of a run: timeline, effects, retries and events.
import { scheduleFocus, h, memoize } from "../ui/dom.js";
import { formatCount, formatDuration, formatPreview, formatLabel } from "../ui/format.js";
import { getHighlightStatus } from "./replay_slider.js";
import { VirtualList } from "../ui/virtual_list.js";
import { Timeline } from "./timeline.js";
import { renderBadge, renderEmptyState, makeRovingFocusHandler, renderSearchBox } from "../ui/widgets.js";
import { formatDecision, describeFailure, summarizeEvent } from "../ui/labels.js";

/** @import { RunSubscription } from "../api/run_subscription.js" */
/** @import { RunSnapshot } from "../model/run_snapshot.js" */
/** @import { RunNode } from "../model/run_node.js" */
/** @import { ReplaySlider } from "./replay_slider.js" */
/** @import { ViewContext } from "../pages/run.js" */
/** @import { RunEvent } from "../api/types.js" */

export const tabNames = ["timeline", "effects", "retries", "events"];

/** @param {RunNode} call @param {RunSnapshot} snapshot */
function renderEffectBadge(call, snapshot) {
  const outcome = call.callEnd?.data.outcome;
  if (outcome === "result") return call.isUndone ? renderBadge("undone") : renderBadge("succeeded", "Happened");
  if (outcome === "refusal") return renderBadge("refused", call.intent ? "Refused" : "Denied");
  const status = snapshot.getStatus(call);
  return status === "failed" || status === "stopped" ? renderBadge("skipped", "Did not happen") : renderBadge(status);
}

/** @param {string} query @param {RunEvent} event */
const matchesQuery = (query, { kind, path, text, data }) =>
  !query || `${kind} ${formatLabel(kind)} ${path} ${text} ${JSON.stringify(data)}`.toLowerCase().includes(query);

export class TabsPane {
  activeTab = tabNames[0];
  #searchText = "";
  #lists = { effects: new VirtualList(), retries: new VirtualList(), events: new VirtualList() };
  /** @type {RunEvent | undefined} */ #selectedRetry;
  #filterEvents = memoize(
    (/** @type {RunEvent[]} */ events, /** @type {number} */ _eventCount, /** @type {string} */ query) =>
      events.filter((event) => matchesQuery(query, event)),
  );

  /** @param {RunSubscription} subscription @param {ReplaySlider} replay @param {() => void} onChange */
  constructor(subscription, replay, onChange) {
    this.subscription = subscription;
    this.replay = replay;
    this.onChange = onChange;
    this.timeline = new Timeline(subscription);
  }

  /** @param {string} name */
  showTab(name) {
    this.activeTab = name;
    this.#searchText = "";
    this.onChange();
  }

  /** @param {string} name */
  showAndFocusTab(name) {
    this.showTab(name);
    scheduleFocus(".virtual-list");
  }

  /** @param {ViewContext} context @param {string} query */
  #renderEffects({ snapshot, path, selectPath }, query) {
    const matchesCall = (/** @type {RunNode} */ call) =>
      `${call.path} ${call.tool} ${JSON.stringify(call.args)}`.toLowerCase().includes(query);
    const items = [...snapshot.projection.effects].filter((call) => !query || matchesCall(call));
    if (items.length === 0)
      return renderEmptyState("tool", "No effects", "Calls that change something are listed here.");
    return this.#lists.effects.render({
      label: "Effects",
      items,
      selectedIndex: items.findIndex((call) => call.path === path),
      onSelect: (call) => selectPath(call.path),
      renderCells: (call) => {
        const decision = call.waits.findLast(({ closeEvent }) => closeEvent?.data.by)?.closeEvent;
        return [
          h("span", {}, renderEffectBadge(call, snapshot)),
          h("code", {}, call.path),
          h("span", {}, h("strong", {}, call.tool), " ", h("code", {}, formatPreview(call.args))),
          h("small", {}, decision && formatDecision(decision.data)),
        ];
      },
    });
  }

  /** @param {ViewContext} context @param {string} query */
  #renderRetries({ snapshot: { projection }, selectPath }, query) {
    const items = this.#filterEvents(projection.retries, projection.eventCount, query);
    if (items.length === 0)
      return renderEmptyState("invalid", "No retries", "Whatever was tried again is listed here, with the reason.");
    return this.#lists.retries.render({
      label: "Retries",
      items,
      selectedIndex: items.findIndex((event) => event === this.#selectedRetry),
      onSelect: (event) => {
        this.#selectedRetry = event;
        const node = projection.nodes.get(event.path);
        const turn = node?.turns.find(
          ({ failedAttempts, messages }) => failedAttempts.includes(event) || messages.includes(event),
        );
        selectPath((turn ?? (event.data.layer && node?.requestingTurn))?.path ?? event.path);
      },
      renderCells: (event) => {
        const { title, reason } = describeFailure(event);
        return [
          h("span", {}, renderBadge("invalid", title)),
          h("code", {}, event.path),
          h("span", {}, formatPreview(reason)),
        ];
      },
    });
  }

  /** @param {string} query */
  #renderEvents(query) {
    const { events } = this.subscription;
    const { currentSeq } = this.replay;
    const items = this.#filterEvents(events, events.length, query);
    if (items.length === 0) return renderEmptyState("search", "No event matches");
    return this.#lists.events.render({
      label: "Events",
      items,
      selectedIndex: items.findIndex(({ seq }) => seq === currentSeq),
      onSelect: ({ seq }) => this.replay.seekTo(seq),
      getRowProps: (event) => ({ "data-future": event.seq > currentSeq }),
      renderCells: (event) => [
        h("small.number", {}, event.seq),
        h("small.number", {}, formatDuration(event.time - events[0].time)),
        h("strong", { "data-status": getHighlightStatus(event) }, formatLabel(event.kind)),
        h("code", {}, event.path),
        h("span", {}, summarizeEvent(event)),
      ],
    });
  }

  /** @param {ViewContext} context */
  #renderPanel(context) {
    const query = this.#searchText.trim().toLowerCase();
    if (this.activeTab === "effects") return this.#renderEffects(context, query);
    if (this.activeTab === "retries") return this.#renderRetries(context, query);
    return this.activeTab === "events" ? this.#renderEvents(query) : this.timeline.render(context, query);
  }

  /** @param {ViewContext} context */
  render(context) {
    const { effects, retries } = context.snapshot.projection;
    const counts = [0, effects.size, retries.length, this.subscription.events.length];
    const renderTab = (/** @type {string} */ name, /** @type {number} */ index) =>
      h(
        "button",
        {
          role: "tab",
          "aria-selected": name === this.activeTab,
          tabindex: name === this.activeTab ? 0 : -1,
          onclick: () => this.showTab(name),
        },
        formatLabel(name),
        counts[index] > 0 && h("span.count", {}, formatCount(counts[index])),
      );
    return h(
      "section.tabs",
      {},
      h(
        "header",
        {},
        h("div", { role: "tablist", onkeydown: makeRovingFocusHandler("[role=tab]", true) }, tabNames.map(renderTab)),
        renderSearchBox("Filter", this.#searchText, (text) => (this.#searchText = text)),
      ),
      h(
        `div.panel.${this.activeTab}`,
        { role: "tabpanel", "aria-label": formatLabel(this.activeTab) },
        this.#renderPanel(context),
      ),
    );
  }
}
