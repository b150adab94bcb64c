// The resume, cancel and rollback buttons. Each opens a confirmation dialog.
import { postJson, makeRunPath } from "../api/client.js";
import { h } from "../ui/dom.js";
import { formatPlural } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { isFinished } from "../model/run_snapshot.js";
import { openFormDialog, showToast } from "../ui/overlay.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { RunSubscription } from "../api/run_subscription.js" */
/** @import { RunProjection } from "../model/run_projection.js" */

const maxListedUndos = 8;

/** @param {RunProjection} projection */
function renderRollbackPlan({ effects }) {
  const appliedEffects = [...effects].filter(
    ({ callEnd, isUndone }) => callEnd?.data.outcome === "result" && callEnd.data.caller !== "undo" && !isUndone,
  );
  const undoableEffects = appliedEffects
    .filter(({ callEnd }) => callEnd?.data.undo)
    .sort((a, b) => Number(b.callEnd?.seq) - Number(a.callEnd?.seq));
  const irreversibleCount = appliedEffects.length - undoableEffects.length;
  const ending =
    undoableEffects.length > 0 ? ", and these calls are undone, latest first:" : ". So far it has nothing to undo.";
  return [
    h("p", {}, `The run stops for good${ending}`),
    undoableEffects.length > 0 &&
      h(
        "ul",
        {},
        undoableEffects
          .slice(0, maxListedUndos)
          .map(({ path, callEnd }) => h("li", {}, h("code", {}, path), " by ", h("code", {}, callEnd?.data.undo.tool))),
        undoableEffects.length > maxListedUndos && h("li", {}, `and ${undoableEffects.length - maxListedUndos} more`),
      ),
    irreversibleCount > 0 &&
      h("p", {}, `${formatPlural(irreversibleCount, "effect")} with no undo will stay in place.`),
  ];
}

/** @param {RunSubscription} subscription @param {string} status */
export function renderRunActions(subscription, status) {
  const { stopRequest, effects } = subscription.projection;
  /** @type {(action: string, iconName: string, label: string, renderBody: () => Child) => Child} */
  const renderAction = (action, iconName, label, renderBody) => {
    const onSubmit = async () => {
      await postJson(`${makeRunPath(subscription.id)}/${action}`, {});
      showToast(`Asked ${subscription.id} to ${label.toLowerCase()}`);
      subscription.refresh();
    };
    const [title, submitLabel, isDanger] = [`${label} this run?`, `${label} run`, action !== "resume"];
    const onclick = () => openFormDialog({ title, submitLabel, isDanger, renderBody, onSubmit });
    return h("button", { onclick }, renderIcon(iconName), label);
  };
  const undoFailed = subscription.run?.error?.code === "rollback_failed";
  return h(
    "div.buttons",
    {},
    (status === "interrupted" || (status === "failed" && (!stopRequest || undoFailed))) &&
      renderAction("resume", "play", "Resume", () =>
        h("p", {}, "It goes on from where it stopped. What failed is tried again, and no finished call is repeated."),
      ),
    !isFinished(status) &&
      !stopRequest &&
      renderAction("cancel", "stopped", "Cancel", () =>
        h("p", {}, "The run stops for good. Effects that have happened stay in place."),
      ),
    effects.size > 0 &&
      stopRequest?.data.how !== "rollback" &&
      renderAction("rollback", "undone", "Roll back", () => renderRollbackPlan(subscription.projection)),
  );
}
