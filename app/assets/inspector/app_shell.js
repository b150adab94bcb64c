// The top bar, the page that the URL selects, and the global keyboard shortcuts.
import { makeRunListUrl, parseRoute } from "./router.js";
import { scheduleFocus, h, scheduleRender } from "./ui/dom.js";
import { InboxPage } from "./pages/inbox.js";
import { RunListPage } from "./pages/run_list.js";
import { closeDialog, isDialogOpen, openDialog } from "./ui/overlay.js";
import { RunPage } from "./pages/run.js";
import { cycleTheme, getTheme } from "./ui/theme.js";
import { signOut } from "./api/token_store.js";
import { renderIconButton } from "./ui/widgets.js";

/** @import { Identity, Page, Workflow } from "./api/types.js" */

const shortcuts = [
  ["r", "Runs"],
  ["i", "Inbox"],
  ["n", "New run, from the list"],
  ["/", "Search"],
  ["↑ ↓ j k", "Move in a list or the graph"],
  ["← →", "Fold and unfold in the timeline"],
  ["1 2 3 4", "Timeline, effects, retries, events"],
  ["g d", "Go to the graph, the details"],
  ["[ ]", "One event back, forward"],
  ["p", "Play or pause the replay"],
  ["l", "Back to the latest event"],
  ["t", "Change the theme"],
];

function showShortcuts() {
  const renderRow = (/** @type {string[]} */ [keys, description]) =>
    h(
      "div",
      {},
      h(
        "dt",
        {},
        keys.split(" ").map((key) => h("kbd", {}, key)),
      ),
      h("dd", {}, description),
    );
  openDialog("Keyboard shortcuts", () => [
    h("dl.definition-list", {}, shortcuts.map(renderRow)),
    h("div.buttons.align-end", {}, h("button", { onclick: closeDialog }, "Close")),
  ]);
}

/** @type {Record<string, () => void>} */
const globalKeyBindings = {
  r: () => (location.hash = makeRunListUrl()),
  i: () => (location.hash = "#/inbox"),
  t: cycleTheme,
  "/": () => scheduleFocus("input[type=search]"),
  "?": showShortcuts,
};

export const brandContent = [h("img", { src: "inspector/icon.svg", alt: "", width: 22, height: 22 }), "Stepwell"];

export class AppShell {
  /** @type {Page | undefined} */ #page;
  #pageKey = "";
  #pageAbortController = new AbortController();

  /** @param {Identity} identity @param {Workflow[]} workflows @param {AbortSignal} abortSignal */
  constructor(identity, workflows, abortSignal) {
    this.identity = identity;
    this.workflows = workflows;
    this.inbox = new InboxPage(abortSignal);
    this.inbox.poller.pollNow();
    abortSignal.addEventListener("abort", () => this.#pageAbortController.abort());
    addEventListener("keydown", (event) => this.#handleKeyDown(event), { signal: abortSignal });
    this.updateRoute();
  }

  updateRoute() {
    const { page, id, query } = parseRoute();
    if (this.#pageKey !== `${page}/${id}`) {
      this.#pageKey = `${page}/${id}`;
      this.#pageAbortController.abort();
      const { signal } = (this.#pageAbortController = new AbortController());
      this.inbox.isVisible = page === "inbox";
      if (this.inbox.isVisible) this.#page = this.inbox;
      else if (id) this.#page = new RunPage(id, () => this.inbox.poller.pollNow(), signal);
      else this.#page = new RunListPage(this.workflows, signal);
      closeDialog();
    }
    this.#page?.applyQuery(query);
    document.title = `${this.#page?.getTitle()} · Stepwell`;
    scheduleRender();
  }

  /** @param {KeyboardEvent} event */
  #handleKeyDown(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    // Some keyboard layouts type brackets with Alt, or with Ctrl and Alt.
    const hasModifier = event.metaKey || (event.altKey ? /\w/.test(event.key) : event.ctrlKey);
    if (event.defaultPrevented || hasModifier) return;
    if (isDialogOpen() || target.matches("input:not([type=range]), textarea, select")) return;
    const handler = this.#page?.keyBindings?.[event.key] ?? globalKeyBindings[event.key];
    if (!handler) return;
    event.preventDefault();
    handler();
    scheduleRender();
  }

  render() {
    const { items, hasMore, isVisible } = this.inbox;
    const { user, tenant, roles } = this.identity;
    return [
      h(
        "header.top-bar",
        {},
        h("a.brand", { href: makeRunListUrl(), tabindex: -1 }, brandContent),
        h(
          "nav",
          { "aria-label": "Sections" },
          h("a", { href: makeRunListUrl(), "aria-current": !isVisible && "page" }, "Runs"),
          h(
            "a",
            { href: "#/inbox", "aria-current": isVisible && "page" },
            "Inbox",
            Boolean(items?.length) && h("span.count", { "data-status": "waiting" }, items?.length, hasMore && "+"),
          ),
        ),
        h("small.wide-only", { title: roles?.join(", ") }, [user, tenant].filter(Boolean).join(" · ")),
        renderIconButton("theme", `Theme: ${getTheme()}`, { onclick: cycleTheme }),
        renderIconButton("help", "Keyboard shortcuts", { onclick: showShortcuts }),
        renderIconButton("sign_out", "Sign out", { onclick: signOut }),
      ),
      h("div.page-container", { key: this.#pageKey }, this.#page?.render()),
    ];
  }
}
