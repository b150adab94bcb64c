// The page of one run.
import { makeRunListUrl, scheduleUrlUpdate, makeRunUrl } from "../router.js";
import { permissions } from "../api/client.js";
import { renderRunActions } from "../run/run_actions.js";
import { renderNotice } from "../run/call_detail.js";
import { DecisionCard, makeWaitKey } from "../run/decision_card.js";
import { DetailPane } from "../run/detail_pane.js";
import { scheduleFocus, h } from "../ui/dom.js";
import { RunSubscription } from "../api/run_subscription.js";
import { formatCost, formatCount, formatDate, formatDuration, formatPlural, formatPreview } from "../ui/format.js";
import { GraphPane } from "../run/graph.js";
import { isPathWithin } from "../model/run_node.js";
import { ReplaySlider } from "../run/replay_slider.js";
import { tabNames, TabsPane } from "../run/tabs.js";
import { renderBadge, renderDefinitionList, renderError, renderRelativeTime } from "../ui/widgets.js";
import { formatWaitSubject, needsDecision, waitTitles } from "../ui/labels.js";

/** @import { RunSnapshot } from "../model/run_snapshot.js" */
/** @import { Run } from "../api/types.js" */

/**
 * The input of every pane: the run's state at the slider's event, and the selected path.
 * @typedef {{snapshot: RunSnapshot, path: string, selectPath: (path: string) => void}} ViewContext
 */

export class RunPage {
  #path = "";
  #graphPane = new GraphPane();
  #detailPane = new DetailPane();
  /** @type {DecisionCard | undefined} */ #decisionCard;

  /**
   * @param {string} id
   * @param {() => void} onChange Called when the run's waits may have changed.
   * @param {AbortSignal} abortSignal
   */
  constructor(id, onChange, abortSignal) {
    this.subscription = new RunSubscription(id, onChange, abortSignal);
    this.replay = new ReplaySlider(this.subscription, () => this.#updateUrl(), abortSignal);
    this.tabs = new TabsPane(this.subscription, this.replay, () => this.#updateUrl());
    this.keyBindings = {
      "[": () => this.replay.seekTo(this.replay.currentSeq - 1),
      "]": () => this.replay.seekTo(this.replay.currentSeq + 1),
      p: () => this.replay.togglePlayback(),
      l: () => this.replay.seekTo(Infinity),
      g: () => scheduleFocus('.step[tabindex="0"]'),
      d: () => scheduleFocus(".detail .scroll-area"),
      ...Object.fromEntries(tabNames.map((name, i) => [i + 1, () => this.tabs.showAndFocusTab(name)])),
    };
  }

  getTitle() {
    return this.subscription.id;
  }

  /** @param {URLSearchParams} query */
  applyQuery(query) {
    const seq = query.get("seq") ?? "";
    this.#path = query.get("path") ?? "";
    this.tabs.activeTab = tabNames.find((name) => name === query.get("tab")) ?? tabNames[0];
    this.replay.seq = /^\d+$/.test(seq) ? Number(seq) : undefined;
  }

  #updateUrl() {
    const tab = this.tabs.activeTab !== tabNames[0] && this.tabs.activeTab;
    scheduleUrlUpdate(makeRunUrl(this.subscription.id, { path: this.#path, tab, seq: this.replay.seq }));
  }

  /** @param {string} path */
  #selectPath(path) {
    this.#path = path;
    if (this.tabs.activeTab === "events") this.tabs.showTab(tabNames[0]);
    this.#updateUrl();
  }

  /** Renders one wait under the selection. Keeps its card while it is open, to preserve input. @param {Run} run */
  #renderDecision({ id, waiting }) {
    const waits = waiting.filter((wait) => needsDecision(wait) && isPathWithin(wait.path, this.#path.split("#")[0]));
    if (!waits.some((wait) => makeWaitKey(id, wait) === this.#decisionCard?.key)) {
      const onDecided = async () => {
        await this.subscription.refresh();
        this.#decisionCard = undefined;
        scheduleFocus(".detail .scroll-area");
      };
      this.#decisionCard = waits[0] && new DecisionCard(id, waits[0], onDecided);
    }
    return [
      this.#decisionCard?.render(),
      waits.length > 1 && h("small", {}, `${formatPlural(waits.length - 1, "more wait")} after this one`),
    ];
  }

  /** Renders the first wait below the selection that needs no decision. @param {Run} run */
  #renderAutomaticWait({ waiting }) {
    const waits = waiting.filter(
      (wait) => !needsDecision(wait) && wait.path !== this.#path && isPathWithin(wait.path, this.#path),
    );
    if (waits.length === 0) return undefined;
    const { kind, reason, until } = waits[0];
    return [
      renderNotice(
        "waiting",
        `${waitTitles[kind]}: ${formatWaitSubject(waits[0])}`,
        reason && h("p", {}, formatPreview(reason)),
        until && `until ${formatDate(until)}`,
      ),
      waits.length > 1 && h("small", {}, `and ${formatPlural(waits.length - 1, "more wait")}`),
    ];
  }

  /** @param {Run} run @param {RunSnapshot} snapshot */
  #renderHeading(run, snapshot) {
    const { root, retries } = snapshot.projection;
    const { turns, tool_calls, input_tokens, output_tokens } = root.usage;
    return h(
      "header.summary",
      {},
      h(
        "div.title",
        {},
        h("h1", { title: run.id }, run.id),
        renderBadge(snapshot.liveRun?.status ?? snapshot.status),
        !snapshot.liveRun && h("span.count", {}, "Replay"),
        h(
          "small",
          {},
          h("a", { href: makeRunListUrl({ workflow: run.workflow }) }, run.workflow),
          " · started ",
          renderRelativeTime(run.created),
        ),
      ),
      renderDefinitionList("dl.metrics", {
        Time: formatDuration(snapshot.getDurationMs(root)),
        Turns: formatCount(turns),
        "Tool calls": formatCount(tool_calls),
        Retries: formatCount(retries.length),
        Tokens: formatCount(input_tokens + output_tokens),
        Cost: formatCost(root.usage.cost),
      }),
      snapshot.liveRun && permissions.canWrite && renderRunActions(this.subscription, run.status),
    );
  }

  render() {
    const { run, steps, events, error, graphPoller } = this.subscription;
    if (!run || events.length === 0) {
      return h(
        "main.page",
        { "aria-busy": !error },
        h("header.heading", {}, h("h1", {}, this.subscription.id)),
        renderError(error),
      );
    }
    const snapshot = this.replay.getSnapshot();
    /** @type {ViewContext} */
    const context = { snapshot, path: this.#path, selectPath: (path) => this.#selectPath(path) };
    const event = this.tabs.activeTab === "events" ? events[this.replay.currentSeq] : undefined;
    return h(
      "main.run",
      {},
      this.#renderHeading(run, snapshot),
      renderError(error),
      h(
        "div.panes",
        {},
        h(
          "div.overview",
          {},
          steps ? this.#graphPane.render(steps, context) : !error && renderError(graphPoller.error),
          this.tabs.render(context),
        ),
        this.#detailPane.render(
          context,
          snapshot.liveRun && [this.#renderDecision(run), this.#renderAutomaticWait(run)],
          event,
        ),
      ),
      this.replay.render(),
    );
  }
}
