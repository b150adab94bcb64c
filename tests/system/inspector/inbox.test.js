// Submits each kind of decision in the inbox, and verifies it through the API.
import assert from "node:assert/strict";
import { supportInput, waitForText, useBrowserFixture } from "./browser_fixture.js";

/** @import { Page } from "playwright-core" */

const { server, openPage, test } = useBrowserFixture();

/** @param {Page} page @param {string} name */
const clickDecisionButton = (page, name) =>
  page.locator(".decision").getByRole("button", { name, exact: true }).click();

test("an approval shows the conversation that requested the call", async () => {
  await server.startRun("support", "ticket", supportInput, "waiting");
  const page = await openPage("#/inbox");
  await waitForText(page.getByRole("link", { name: "Inbox" }), "1");
  await waitForText(page.locator(".conversation"), "The kettle was charged twice");
  await clickDecisionButton(page, "Approve");
  await waitForText(page.locator("main"), "Nothing needs you");
  await server.waitForStatus("ticket", "succeeded");
  const [effect] = await server.callApi("runs/ticket/effects");
  assert.deepEqual([effect.approver, effect.args], ["operator", { order_id: "A7", cents: 4900 }]);
});

test("edited arguments are validated and preserve a 64-bit integer", async () => {
  await server.callApi("runs", '{"workflow": "pay", "id": "edit", "input": {"account": 9007199254740993}}');
  await server.waitForStatus("edit", "waiting");
  const page = await openPage("#/inbox");
  await waitForText(page.locator(".decision"), "9007199254740993");
  await clickDecisionButton(page, "Edit…");
  await clickDecisionButton(page, "Edit as JSON");
  const jsonField = page.getByLabel("Arguments");
  const originalJson = await jsonField.inputValue();
  await jsonField.fill("{");
  await clickDecisionButton(page, "Approve with edits");
  await waitForText(page.getByRole("alert"), "not valid JSON");
  await jsonField.fill(" ");
  await clickDecisionButton(page, "Approve with edits");
  await waitForText(page.getByRole("alert"), "Arguments is blank");
  await jsonField.fill(originalJson.replace('"Rent"', "7"));
  await clickDecisionButton(page, "Approve with edits");
  await waitForText(page.getByRole("alert"), /do not fit.*memo/s);
  await jsonField.fill(originalJson);
  await clickDecisionButton(page, "Edit as fields");
  await page.getByLabel("memo").fill("Rent, corrected");
  await clickDecisionButton(page, "Approve with edits");
  const { result } = await server.waitForStatus("edit", "succeeded");
  assert.equal(result.send.trim(), '{"account":9007199254740993,"memo":"Rent, corrected"}');
});

test("a denial records its reason, and the next wait is selected", async () => {
  await server.startRun("pay", "first", {}, "waiting");
  await server.startRun("pay", "second", {}, "waiting");
  const page = await openPage("#/inbox");
  await clickDecisionButton(page, "Deny…");
  await page.getByLabel("Reason").fill("Wrong account");
  await clickDecisionButton(page, "Deny");
  assert.match(String((await server.waitForStatus("first", "failed")).error?.message), /Wrong account/);
  await waitForText(page.locator(".wait:focus"), "second");
  await clickDecisionButton(page, "Deny…");
  await clickDecisionButton(page, "Deny");
  await server.waitForStatus("second", "failed");
});

test("no other wait is auto-selected when another user decides the selected one", async () => {
  await server.startRun("pay", "external", {}, "waiting");
  await server.startRun("pay", "next", {}, "waiting");
  const page = await openPage("#/inbox");
  await waitForText(page.locator('.wait[aria-current="true"]'), "external");
  await server.callApi("runs/external/approve", { path: "send" });
  await waitForText(page.locator("main"), "This no longer waits");
  assert.equal(await page.locator(".decision").count(), 0);
  await page.locator(".wait").click();
  await clickDecisionButton(page, "Approve");
  await server.waitForStatus("next", "succeeded");
});

test("a question is answered in a form generated from its schema", async () => {
  await server.startRun("question", "plan", {}, "waiting");
  const page = await openPage("#/inbox");
  await page.getByLabel("size").selectOption({ label: "large" });
  await page.getByLabel("urgent").selectOption({ label: "No" });
  await page.getByLabel("seats").fill("11");
  await clickDecisionButton(page, "Send answer");
  await waitForText(page.getByRole("alert"), /seats.*10/);
  await page.getByLabel("seats").fill("4");
  await clickDecisionButton(page, "Send answer");
  await waitForText(page.locator(".decision"), "And what is it called?");
  await page.getByRole("textbox", { name: "Answer" }).fill("123");
  await clickDecisionButton(page, "Send answer");
  const { result } = await server.waitForStatus("plan", "succeeded");
  assert.deepEqual(result, { plan: { size: "large", seats: 4, urgent: false, note: null }, name: "123" });
});

test("a call in doubt is resolved as happened or as not happened", async () => {
  await server.startRun("pay", "applied", { doubt: true, memo: "applied" }, "waiting");
  await server.startRun("pay", "unapplied", { doubt: true, memo: "unapplied" }, "waiting");
  const page = await openPage("#/inbox");
  await waitForText(page.locator(".decision"), /In doubt.*"applied".*Connection lost/s);
  await clickDecisionButton(page, "It happened…");
  await page.getByLabel("Result").fill('"receipt 9"');
  await clickDecisionButton(page, "Record that it happened");
  assert.deepEqual((await server.waitForStatus("applied", "succeeded")).result, { send: "receipt 9" });

  await waitForText(page.locator(".decision"), '"unapplied"');
  await clickDecisionButton(page, "It did not happen…");
  await clickDecisionButton(page, "Record that it did not happen");
  await server.waitForStatus("unapplied", "succeeded");
  const getAttemptCount = async (/** @type {string} */ id) => (await server.callApi(`runs/${id}/effects`))[0].attempts;
  assert.deepEqual([await getAttemptCount("applied"), await getAttemptCount("unapplied")], [1, 2]);
});

test("a stale card cannot resolve a later in-doubt attempt", async () => {
  await server.startRun("pay", "twice", { doubt: true, memo: "no/such/file" }, "waiting");
  const page = await openPage("#/inbox");
  await clickDecisionButton(page, "It did not happen…");
  // While this page's request is in flight, another reviewer resolves the call and it becomes in doubt again.
  await page.route("**/resolve", async (route) => {
    await server.callApi("runs/twice/resolve?wait=60", { path: "send", happened: false });
    await route.continue();
  });
  const response = page.waitForResponse("**/resolve");
  await clickDecisionButton(page, "Record that it did not happen");
  assert.equal((await (await response).json()).error.code, "stale_decision");
  await page.unroute("**/resolve");
  assert.equal((await server.callApi("runs/twice/effects"))[0].attempts, 2);

  await page.reload();
  await waitForText(page.locator(".decision"), /Attempt\s*2/);
  await clickDecisionButton(page, "It happened…");
  await clickDecisionButton(page, "Record that it happened");
  await server.waitForStatus("twice", "succeeded");
});
