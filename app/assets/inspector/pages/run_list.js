// The list of runs, newest first.
import { makeRunListUrl, scheduleUrlUpdate, makeRunUrl } from "../router.js";
import { permissions, listRuns } from "../api/client.js";
import { scheduleFocus, h } from "../ui/dom.js";
import { formatCost, formatCount, formatDuration, formatPreview, formatLabel } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { isFinished } from "../model/run_snapshot.js";
import { openStartDialog } from "../run/start_dialog.js";
import { Poller } from "../api/poller.js";
import {
  renderBadge,
  renderEmptyState,
  renderError,
  makeRovingFocusHandler,
  renderSearchBox,
  renderRelativeTime,
} from "../ui/widgets.js";
import { formatWaitSubject, waitTitles } from "../ui/labels.js";

/** @import { Run, RunListResponse, Workflow } from "../api/types.js" */

const statusFilters = ["", "running", "waiting", "failed", "succeeded", "cancelled", "queued", "interrupted"];
const emptyFilter = { status: "", workflow: "", prefix: "", before: "" };

/** Formats the run's error or its first wait. @param {Run} run */
function formatRunNote({ error, waiting }) {
  if (error) return `${error.code}: ${formatPreview(error.message)}`;
  if (waiting.length === 0) return "";
  const suffix = waiting.length > 1 ? `, and ${waiting.length - 1} more` : "";
  return `${waitTitles[waiting[0].kind]}: ${formatWaitSubject(waiting[0])}${suffix}`;
}

/** @param {Run} run @param {number} index */
function renderRow(run, index) {
  const { turns, input_tokens, output_tokens } = run.usage;
  const ms = (isFinished(run.status) ? Date.parse(run.updated) : Date.now()) - Date.parse(run.created);
  return h(
    "tr",
    { key: run.id },
    h("td", {}, renderBadge(run.status)),
    h("th", { scope: "row" }, h("a", { href: makeRunUrl(run.id), tabindex: index === 0 ? 0 : -1 }, run.id)),
    h("td", {}, run.workflow),
    h("td.note.wide-only", {}, formatRunNote(run)),
    h("td.number.wide-only", {}, formatCount(turns)),
    h("td.number.wide-only", {}, formatCount(input_tokens + output_tokens)),
    h("td.number.wide-only", {}, formatCost(run.usage.cost)),
    h("td.number.wide-only", {}, formatDuration(ms)),
    h("td.number", {}, renderRelativeTime(run.created)),
  );
}

const headerRow = h(
  "tr",
  {},
  ["Status", "Run", "Workflow"].map((name) => h("th", {}, name)),
  h("th.note.wide-only", {}, "Note"),
  ["Turns", "Tokens", "Cost", "Time"].map((name) => h("th.number.wide-only", {}, name)),
  h("th.number", {}, "Started"),
);

export class RunListPage {
  #filter = emptyFilter;
  /** @type {RunListResponse | undefined} */ #response;
  keyBindings = { n: () => this.#showStartDialog(), j: () => scheduleFocus("tbody a") };

  /** @param {Workflow[]} workflows @param {AbortSignal} abortSignal */
  constructor(workflows, abortSignal) {
    this.workflows = workflows;
    this.poller = new Poller(
      async (signal) => (this.#response = await listRuns({ ...this.#filter, limit: 50 }, signal)),
      () => 2000,
      abortSignal,
    );
  }

  getTitle() {
    return "Runs";
  }

  /** @param {URLSearchParams} query */
  applyQuery(query) {
    const [status, workflow, prefix, before] = Object.keys(emptyFilter).map((name) => query.get(name) ?? "");
    this.#filter = { status, workflow, prefix, before };
    this.poller.pollNow();
  }

  /** @param {Partial<typeof emptyFilter>} change */
  #updateFilter(change) {
    this.#filter = { ...this.#filter, before: "", ...change };
    scheduleUrlUpdate(makeRunListUrl(this.#filter));
    this.poller.pollNow();
  }

  get #canStartRun() {
    return permissions.canWrite && this.workflows.length > 0;
  }

  #showStartDialog() {
    if (this.#canStartRun) openStartDialog(this.workflows, this.#filter.workflow);
  }

  #renderFilters() {
    const { status, workflow, prefix } = this.#filter;
    // The store may contain runs of workflows that this server does not serve.
    const listedWorkflows = this.#response?.runs.map((run) => run.workflow) ?? [];
    const names = [...new Set(["", workflow, ...this.workflows.map(({ name }) => name), ...listedWorkflows])].sort();
    return h(
      "div.filters",
      {},
      h(
        "div.segmented-control",
        { role: "group", "aria-label": "Status", onkeydown: makeRovingFocusHandler(".segmented-control button", true) },
        statusFilters.map((option) =>
          h(
            "button",
            {
              "aria-pressed": option === status,
              tabindex: option === status ? 0 : -1,
              onclick: () => this.#updateFilter({ status: option }),
            },
            formatLabel(option || "all"),
          ),
        ),
      ),
      h(
        "select",
        {
          "aria-label": "Workflow",
          value: workflow,
          oninput: (/** @type {{target: HTMLSelectElement}} */ { target }) =>
            this.#updateFilter({ workflow: target.value }),
        },
        names.map((name) => h("option", { key: name, value: name }, name || "All workflows")),
      ),
      renderSearchBox("Id starts with", prefix, (text) => this.#updateFilter({ prefix: text })),
    );
  }

  /** @param {RunListResponse} response */
  #renderTable({ runs }) {
    if (runs.length > 0) {
      const body = h("tbody", { onkeydown: makeRovingFocusHandler("tbody a", false) }, runs.map(renderRow));
      return h("table.runs", { "aria-label": "Runs" }, h("thead", {}, headerRow), body);
    }
    if (!Object.values(this.#filter).some(Boolean)) {
      const endpoint = h("code", {}, "POST /v1/runs");
      return renderEmptyState("play", "No runs yet", "Start one with New run, or with ", endpoint, ".");
    }
    return renderEmptyState(
      "search",
      "No run matches",
      h("button.link", { onclick: () => this.#updateFilter(emptyFilter) }, "Clear the filters"),
    );
  }

  render() {
    const response = this.#response;
    const renderPageLink = (/** @type {unknown} */ before, /** @type {string} */ label) =>
      h("a.button", { href: makeRunListUrl({ ...this.#filter, before }) }, label);
    return h(
      "main.page",
      {},
      h(
        "header.heading",
        {},
        h("h1", {}, "Runs"),
        this.#canStartRun &&
          h("button.primary", { onclick: () => this.#showStartDialog() }, renderIcon("plus"), "New run"),
      ),
      this.#renderFilters(),
      renderError(this.poller.error),
      response && h("div.card", {}, this.#renderTable(response)),
      h(
        "nav.buttons.align-end",
        { "aria-label": "Pages" },
        this.#filter.before && renderPageLink("", "Newest"),
        response?.next && renderPageLink(response.next, "Older"),
      ),
    );
  }
}
