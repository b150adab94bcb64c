// The dialog that starts a run.
import { makeRunUrl } from "../router.js";
import { postJson } from "../api/client.js";
import { h } from "../ui/dom.js";
import { SchemaForm } from "../ui/schema_form.js";
import { openFormDialog } from "../ui/overlay.js";

/** @import { JsonObject, Workflow } from "../api/types.js" */

const optionsSchema = {
  properties: { id: { type: "string" }, session: { type: "string" }, context: { type: "object" } },
};

/** @param {Workflow[]} workflows @param {string} preferredWorkflow */
export function openStartDialog(workflows, preferredWorkflow) {
  let workflow = workflows.find(({ name }) => name === preferredWorkflow) ?? workflows[0];
  let inputForm = new SchemaForm("Input", workflow.input, undefined, false);
  const optionsForm = new SchemaForm("Options", optionsSchema);
  // A client-generated id makes a retry after a lost response idempotent.
  const id = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );

  const selectWorkflow = (/** @type {{target: HTMLSelectElement}} */ { target }) => {
    workflow = workflows[target.selectedIndex];
    inputForm = new SchemaForm("Input", workflow.input, undefined, false);
  };
  openFormDialog({
    title: "New run",
    submitLabel: "Start",
    renderBody: () => [
      h(
        "label.field",
        {},
        h("span", {}, "Workflow"),
        h(
          "select",
          { "aria-label": "Workflow", value: workflow.name, oninput: selectWorkflow },
          workflows.map(({ name }) => h("option", { value: name }, name)),
        ),
        h("small", {}, workflow.description),
      ),
      inputForm.render(),
      h("details", {}, h("summary", {}, "Id, session and context"), optionsForm.render()),
    ],
    onSubmit: async () => {
      const options = /** @type {JsonObject} */ (optionsForm.readValue());
      const run = await postJson("runs", { id, ...options, workflow: workflow.name, input: inputForm.readValue() });
      location.hash = makeRunUrl(run.id);
    },
  });
}
