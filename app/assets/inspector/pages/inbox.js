// Lists the waits of all runs that need a user's decision.
import { makeRunUrl } from "../router.js";
import { listRuns, readEvents } from "../api/client.js";
import { renderConversation } from "../run/conversation.js";
import { DecisionCard, makeWaitKey } from "../run/decision_card.js";
import { scheduleFocus, h, scheduleRender } from "../ui/dom.js";
import { formatPreview } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { RunSnapshot } from "../model/run_snapshot.js";
import { RunProjection } from "../model/run_projection.js";
import { renderValue } from "../ui/value_view.js";
import { Poller } from "../api/poller.js";
import {
  renderEmptyState,
  renderDefinitionList,
  renderError,
  makeRovingFocusHandler,
  renderRelativeTime,
} from "../ui/widgets.js";
import { needsDecision, formatWaitSubject, waitTitles } from "../ui/labels.js";

/** @import { Run, Wait } from "../api/types.js" */
/** @typedef {{key: string, run: Run, wait: Wait}} InboxItem */

const itemsPerPage = 100;
/** Larger than `itemsPerPage`, because most waiting runs may be waiting on a timer. */
const runsPerPage = 500;
/** One branch of a run can wait while another executes, and a crash can leave a call in doubt. */
const polledStatuses = ["waiting", "running", "interrupted"];

/**
 * Renders the conversation that requested the waiting call, or else the run's input.
 * @param {RunProjection} projection @param {InboxItem} item
 */
function renderWaitContext(projection, { run, wait }) {
  const agent = projection.nodes.get(wait.path)?.requestingTurn?.parent;
  if (!agent) return [h("h2", {}, "The run's input"), renderValue(projection.createdEvent?.data.input, "input")];
  const selectPath = (/** @type {string} */ path) => (location.hash = makeRunUrl(run.id, { path }));
  return [
    h("h2", {}, "What led to it"),
    renderConversation(agent, { snapshot: new RunSnapshot(projection, run), path: "", selectPath }),
  ];
}

export class InboxPage {
  /** Oldest first. @type {InboxItem[] | undefined} */
  items;
  hasMore = false;
  isVisible = false;
  #pageCount = 1;
  /** @type {DecisionCard | undefined} */ #decisionCard;
  /** @type {RunProjection | undefined} The projection of the selected wait's run. */ #projection;
  #journalAbortController = new AbortController();

  /**
   * Keeps polling while another page is shown, because the top bar displays the item count.
   * @param {AbortSignal} abortSignal
   */
  constructor(abortSignal) {
    this.poller = new Poller(
      (signal) => this.#loadItems(signal),
      () => (this.isVisible ? 3000 : 10_000),
      abortSignal,
    );
  }

  /** @param {AbortSignal} signal */
  async #loadItems(signal) {
    const lists = await Promise.all(polledStatuses.map((status) => this.#listRunsByStatus(status, signal)));
    const runs = lists.flatMap((list) => list.runs).sort((a, b) => a.updated.localeCompare(b.updated));
    const items = runs.flatMap((run) =>
      run.waiting.filter(needsDecision).map((wait) => ({ key: makeWaitKey(run.id, wait), run, wait })),
    );
    // A run whose status changed between two requests appears in both responses.
    const uniqueItems = [...new Map(items.map((item) => [item.key, item])).values()];
    this.items = uniqueItems.slice(0, this.#pageCount * itemsPerPage);
    this.hasMore = uniqueItems.length > this.items.length || lists[0].next !== null;
  }

  /** @param {string} status @param {AbortSignal} signal */
  async #listRunsByStatus(status, signal) {
    const list = await listRuns({ status, limit: runsPerPage }, signal);
    for (let page = 1; page < this.#pageCount && list.next !== null; ++page) {
      const { runs, next } = await listRuns({ status, limit: runsPerPage, before: list.next }, signal);
      list.runs.push(...runs);
      list.next = next;
    }
    return list;
  }

  getTitle() {
    return "Inbox";
  }

  applyQuery() {
    this.#decisionCard = undefined;
    this.poller.pollNow();
  }

  /** @param {InboxItem} item */
  #selectItem({ key, run, wait }) {
    if (this.#decisionCard?.key === key) return;
    const index = this.items?.findIndex((item) => item.key === key) ?? 0;
    this.#loadProjection(run.id);
    this.#decisionCard = new DecisionCard(run.id, wait, async () => {
      await this.poller.pollNow();
      if (this.#decisionCard?.key !== key) return;
      this.#decisionCard = undefined;
      const next = this.items?.[index] ?? this.items?.at(-1);
      if (next) this.#selectItem(next);
      scheduleFocus('.waits [aria-current="true"]');
    });
  }

  /** @param {string} id */
  async #loadProjection(id) {
    this.#journalAbortController.abort();
    this.#projection = undefined;
    const { signal } = (this.#journalAbortController = new AbortController());
    // Ignore errors: a decision does not need the journal, and `poller` reports an unreachable server.
    const events = await readEvents(id, signal).catch(() => []);
    if (events.length > 0 && !signal.aborted) this.#projection = new RunProjection().applyEvents(events, events.length);
    scheduleRender();
  }

  #showMore() {
    this.#pageCount += 1;
    this.poller.pollNow();
  }

  /** @param {InboxItem} item @param {boolean} isTabStop */
  #renderRow(item, isTabStop) {
    const { key, run, wait } = item;
    return h(
      "button.wait",
      {
        key,
        "aria-current": key === this.#decisionCard?.key,
        tabindex: isTabStop ? 0 : -1,
        onclick: () => this.#selectItem(item),
      },
      h("span.icon-tile", { "data-status": wait.kind === "in_doubt" ? wait.kind : "waiting" }, renderIcon(wait.kind)),
      h("span", {}, h("strong", {}, formatWaitSubject(wait)), " ", h("code", {}, formatPreview(wait.args))),
      renderRelativeTime(run.updated),
      h("small", {}, `${waitTitles[wait.kind]} · ${formatPreview(run.id)}`),
    );
  }

  /** @param {InboxItem | undefined} item */
  #renderDetail(item) {
    if (!item)
      return renderEmptyState("succeeded", "This no longer waits", "It has been decided, or its run has stopped.");
    const { run, wait } = item;
    return [
      renderDefinitionList("dl.metrics", {
        Run: h("a", { href: makeRunUrl(run.id, { path: wait.path }) }, run.id),
        Workflow: run.workflow,
        Tenant: run.tenant,
        Started: renderRelativeTime(run.created),
      }),
      this.#decisionCard?.render(),
      this.#projection && renderWaitContext(this.#projection, item),
    ];
  }

  render() {
    const { items } = this;
    if (!this.#decisionCard && items?.length) this.#selectItem(items[0]);
    const selected = items?.find(({ key }) => key === this.#decisionCard?.key);
    return h(
      "main.page",
      {},
      h("header.heading", {}, h("h1", {}, "Inbox")),
      renderError(this.poller.error),
      items?.length === 0 && !this.hasMore
        ? h(
            "div.card",
            {},
            renderEmptyState("inbox", "Nothing needs you", "Approvals, questions and calls in doubt appear here."),
          )
        : items &&
            h(
              "div.card.inbox",
              {},
              h(
                "nav.waits",
                { "aria-label": "Waits", onkeydown: makeRovingFocusHandler(".wait", true) },
                items.map((item) => this.#renderRow(item, item === (selected ?? items[0]))),
                this.hasMore && h("button.link", { onclick: () => this.#showMore() }, "Show more"),
              ),
              h("section.stack", { "aria-label": "Decision" }, this.#decisionCard && this.#renderDetail(selected)),
            ),
    );
  }
}
