// The card on which a user approves, edits, denies, answers or resolves one wait.
import { permissions, postJson, makeRunPath } from "../api/client.js";
import { scheduleFocus, h, scheduleRender } from "../ui/dom.js";
import { SchemaForm, inferSchema } from "../ui/schema_form.js";
import { formatDate } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { showToast } from "../ui/overlay.js";
import { renderValue } from "../ui/value_view.js";
import { AsyncAction, renderDefinitionList, renderError } from "../ui/widgets.js";
import { waitTitles } from "../ui/labels.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { JsonObject, Wait } from "../api/types.js" */

/** A new card is disabled for this long, so that it ignores a click aimed at the card that it replaced. */
const clickGuardMs = 400;

/**
 * A decision that the card can submit. `action` is the last segment of the API path.
 * @typedef {{action: string, label: string, successLabel: string, buildBody: () => JsonObject, form?: SchemaForm,
 * note?: string}} DecisionOption
 */

/** @param {string} runId @param {Wait} wait */
export const makeWaitKey = (runId, wait) => JSON.stringify([runId, wait.path, wait.kind, wait.attempt]);

export class DecisionCard {
  #request = new AsyncAction();
  #isEnabled = false;
  /** @type {DecisionOption | undefined} */ #selectedOption;

  /** @param {string} runId @param {Wait} wait @param {() => Promise<unknown>} onDecided */
  constructor(runId, wait, onDecided) {
    this.runId = runId;
    this.wait = wait;
    this.key = makeWaitKey(runId, wait);
    this.onDecided = onDecided;
    if (wait.kind === "answer") this.#selectedOption = makeAnswerOption(wait);
    setTimeout(() => {
      this.#isEnabled = true;
      scheduleRender();
    }, clickGuardMs);
  }

  /** @param {DecisionOption} option */
  async #submitDecision({ action, buildBody, successLabel }) {
    const { path, attempt } = this.wait;
    await postJson(`${makeRunPath(this.runId)}/${action}`, { path, attempt, ...buildBody() });
    showToast(`${successLabel} ${path} in ${this.runId}`);
    await this.onDecided();
  }

  /** @param {DecisionOption | undefined} option */
  #selectOption(option) {
    this.#selectedOption = option;
    this.#request.error = undefined;
    scheduleFocus(".decision fieldset :is(input, textarea, select, .buttons button)");
  }

  /** @returns {Child} */
  #renderButtons() {
    /** @type {(selector: string, label: string, onclick: () => void) => Child} */
    const renderButton = (selector, label, onclick) => h(selector, { type: "button", onclick }, label);
    if (this.#selectedOption) {
      return [
        h(this.#selectedOption.action === "deny" ? "button.danger" : "button.primary", {}, this.#selectedOption.label),
        this.wait.kind !== "answer" && renderButton("button", "Back", () => this.#selectOption(undefined)),
      ];
    }
    if (this.wait.kind === "in_doubt") {
      return [
        renderButton("button", "It happened…", () => this.#selectOption(makeHappenedOption())),
        renderButton("button", "It did not happen…", () => this.#selectOption(notHappenedOption)),
      ];
    }
    return [
      renderButton("button.primary", "Approve", () => this.#request.run(() => this.#submitDecision(approveOption))),
      renderButton("button", "Edit…", () => this.#selectOption(makeEditOption(this.wait))),
      renderButton("button", "Deny…", () => this.#selectOption(makeDenyOption())),
    ];
  }

  render() {
    const { kind, path, tool, args, question, reason, key, until, attempt = 1 } = this.wait;
    const selectedOption = this.#selectedOption;
    return h(
      "form.decision",
      {
        key: this.key,
        "aria-label": waitTitles[kind],
        "data-status": kind === "in_doubt" ? kind : "waiting",
        onsubmit: this.#request.makeSubmitHandler(async () => selectedOption && this.#submitDecision(selectedOption)),
      },
      h("header", {}, renderIcon(kind), h("h3", {}, waitTitles[kind]), h("code", {}, tool), h("small", {}, path)),
      kind === "in_doubt" &&
        h("p", {}, "Nobody knows whether this call took effect. Look in the system that it acts on."),
      // No `collapseKey`: arguments that await approval are always shown in full.
      selectedOption?.action !== "approve" && renderValue(kind === "answer" ? question : args),
      renderDefinitionList("dl.definition-list", {
        Reason: reason && renderValue(reason, "reason"),
        "Idempotency key": key && h("code", {}, key),
        Attempt: attempt > 1 && String(attempt),
        Expires: kind !== "in_doubt" && until && formatDate(until),
      }),
      !permissions.canWrite && h("small", {}, "This token may only read."),
      permissions.canWrite &&
        h(
          "fieldset.stack",
          { disabled: !this.#isEnabled },
          selectedOption?.note && h("p", {}, selectedOption.note),
          selectedOption?.form?.render(),
          renderError(this.#request.error),
          h(
            "div.buttons",
            { key: selectedOption?.label ?? "choices", "aria-busy": this.#request.isBusy },
            this.#renderButtons(),
          ),
        ),
    );
  }
}

/** @type {DecisionOption} */
const approveOption = { action: "approve", label: "Approve", successLabel: "Approved", buildBody: () => ({}) };

/** @type {DecisionOption} */
const notHappenedOption = {
  action: "resolve",
  label: "Record that it did not happen",
  successLabel: "Resolved",
  note: "Unless the run is being stopped, the call will be made again. If it did happen, it will then happen twice.",
  buildBody: () => ({ happened: false }),
};

/** @param {Wait} wait @returns {DecisionOption} */
function makeEditOption({ args }) {
  const form = new SchemaForm("Arguments", inferSchema(args), args);
  return { ...approveOption, label: "Approve with edits", form, buildBody: () => ({ args: form.readValue() }) };
}

/** @returns {DecisionOption} */
function makeDenyOption() {
  const form = new SchemaForm("Reason", { type: "string", description: "An agent is told this." }, undefined, false);
  const buildBody = () => ({ reason: form.readValue() });
  return { action: "deny", label: "Deny", successLabel: "Denied", form, buildBody };
}

/** @param {Wait} wait @returns {DecisionOption} */
function makeAnswerOption({ schema = {} }) {
  const form = new SchemaForm("Answer", schema);
  const buildBody = () => ({ value: form.readValue() });
  return { action: "answer", label: "Send answer", successLabel: "Answered", form, buildBody };
}

/** @returns {DecisionOption} */
function makeHappenedOption() {
  const description = "What the call returned, if you know. Put text in double quotes.";
  const form = new SchemaForm("Result", { description }, undefined, false);
  const buildBody = () => ({ happened: true, result: form.readValue() });
  return { ...notHappenedOption, label: "Record that it happened", note: "", form, buildBody };
}
