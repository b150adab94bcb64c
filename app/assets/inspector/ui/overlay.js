// The modal dialog and the toast.
import { h, scheduleRender } from "./dom.js";
import { AsyncAction, renderError } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** @type {{title: string, renderContent: () => Child} | undefined} */
let dialog;
let toastMessage = "";
let toastTimer = 0;

/** @param {string} title @param {() => Child} renderContent */
export function openDialog(title, renderContent) {
  dialog = { title, renderContent };
  scheduleRender();
}

/** Uses the native `close`, which restores the previous focus. */
export const closeDialog = () => document.querySelector("dialog")?.close();

export const isDialogOpen = () => dialog !== undefined;

/**
 * Opens a dialog that calls `onSubmit`. If that rejects, the dialog stays open and shows the error.
 * @param {{title: string, submitLabel: string, isDanger?: boolean, renderBody: () => Child,
 *   onSubmit: () => Promise<unknown>}} options
 */
export function openFormDialog({ title, submitLabel, isDanger, renderBody, onSubmit }) {
  const action = new AsyncAction();
  openDialog(title, () =>
    h(
      "form.stack",
      { onsubmit: action.makeSubmitHandler(() => onSubmit().then(closeDialog)) },
      renderBody(),
      renderError(action.error),
      h(
        "div.buttons.align-end",
        {},
        h("button", { type: "button", onclick: closeDialog }, "Close"),
        h(isDanger ? "button.danger" : "button.primary", { "aria-disabled": action.isBusy }, submitLabel),
      ),
    ),
  );
}

/** @param {string} text */
export function showToast(text) {
  toastMessage = text;
  clearTimeout(toastTimer);
  if (text) toastTimer = window.setTimeout(() => showToast(""), 4000);
  scheduleRender();
}

export const renderOverlay = () => [
  dialog &&
    h(
      "dialog",
      {
        "aria-labelledby": "dialog-title",
        onMount: (/** @type {HTMLDialogElement} */ element) => element.showModal(),
        onclose: () => (dialog = undefined),
      },
      h("h2", { id: "dialog-title" }, dialog.title),
      dialog.renderContent(),
    ),
  h("div.toast", { role: "status" }, toastMessage),
];
