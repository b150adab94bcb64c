// The run page: live updates, details, replay and run actions.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RunSnapshot } from "../../../app/assets/inspector/model/run_snapshot.js";
import { RunProjection } from "../../../app/assets/inspector/model/run_projection.js";
import { supportInput, waitForText, waitUntil, useBrowserFixture } from "./browser_fixture.js";

/** @import { Page } from "playwright-core" */
/** @import { JsonObject } from "../../../app/assets/inspector/api/types.js" */

const { server, openPage, test } = useBrowserFixture();

/** @param {Page} page @param {string} path */
const locateStep = (page, path) => page.locator(`.step[data-path="${path}"]`);

/**
 * Waits until the graph shows `expectedStatuses`, which is keyed by step path.
 * @param {Page} page @param {Record<string, string>} expectedStatuses
 */
async function waitForStepStatuses(page, expectedStatuses) {
  for (const [path, status] of Object.entries(expectedStatuses)) {
    await locateStep(page, path).getByRole("img", { name: status }).waitFor();
  }
}

/** @param {Page} page @param {string} label */
async function confirmRunAction(page, label) {
  await page.getByRole("button", { name: label, exact: true }).click();
  await page.getByRole("button", { name: `${label} run` }).click();
}

/** @param {string} name @param {string} text */
const writeSignalFile = (name, text) => writeFileSync(join(server.directory, name), text);

test("step statuses update live through a failure, its error message and a resume", async () => {
  await server.startRun("blocking", "live", { file: "live" }, "running");
  const page = await openPage("#/runs/live");
  await waitForStepStatuses(page, { before: "Succeeded", poll: "Running", after: "Pending" });
  writeSignalFile("live", "Simulated failure.");
  await waitForStepStatuses(page, { poll: "Failed", after: "Pending" });
  await waitForText(page.locator(".detail .notice"), /tool_error.*Simulated failure/s);
  writeSignalFile("live", "success");
  await confirmRunAction(page, "Resume");
  await waitForStepStatuses(page, { poll: "Succeeded", after: "Succeeded" });
  await waitForText(page.locator(".title"), "Succeeded");
});

test("a running run shows the outage that it waits out, and offers no decision", async () => {
  await server.startRun("outage", "outage", {}, "running");
  const page = await openPage("#/runs/outage");
  await waitForText(page.locator(".detail .notice"), "Waits out an outage: fetch");
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
  writeSignalFile("recovered", "");
  await waitForStepStatuses(page, { page: "Succeeded" });
  await waitUntil(async () => (await page.locator(".detail .notice").count()) === 0, "the notice to disappear");
});

test("the page reports an unreachable server, and loads the missed events after a restart", async () => {
  await server.startRun("blocking", "crash", { file: "crash" }, "running");
  const page = await openPage("#/runs/crash?tab=events");
  await waitForStepStatuses(page, { poll: "Running" });
  await server.kill();
  await waitForText(page.getByRole("alert"), "cannot be reached");
  writeSignalFile("crash", "success");
  await server.start();
  await waitForStepStatuses(page, { after: "Succeeded" });
  await waitForText(page.getByRole("option"), "After its process died");
  await waitForText(page.getByRole("option"), /Run stopped.*Succeeded/);
  assert.equal(await page.getByRole("option").count(), (await server.callApi("runs/crash/events")).events.length);
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("a conversation shows each turn with its calls, retries, tokens and cost", async () => {
  await server.startRun("support", "ticket", supportInput, "waiting");
  const page = await openPage("#/runs/ticket");
  await locateStep(page, "triage").click();
  const locateTurn = (/** @type {number} */ turnNumber) => page.getByRole("article", { name: `Turn ${turnNumber}` });
  await waitForText(locateTurn(1), /412 in · 18 out · cost 0.00151.*Refused by a check.*needs the order id/s);
  await waitForText(locateTurn(2), '"order_id": "A7"');

  await page.getByRole("tab", { name: "Retries" }).click();
  await page.getByRole("option", { name: "The shop is busy" }).click();
  await waitForText(page.locator(".detail"), /lookup_order.*Transient failure.*The shop is busy.*"Kettle"/s);
  await page.locator(".breadcrumbs").getByRole("button", { name: "settle" }).click();
  await waitForText(locateTurn(2), /charged twice, so I will refund.*"cents": 4900.*Needs approval/s);

  await page.getByRole("button", { name: "Approve" }).click();
  await waitForText(locateTurn(2), "Approved by operator");
  await waitForStepStatuses(page, { escalate: "Skipped", reply: "Succeeded", "reply/round1/review": "Succeeded" });
  const { usage } = await server.waitForStatus("ticket", "succeeded");
  const tokens = (usage.input_tokens + usage.output_tokens).toLocaleString("en");
  await waitForText(
    page.locator(".summary"),
    `Turns9Tool calls${usage.tool_calls}Retries2Tokens${tokens}Cost${usage.cost?.toFixed(4)}`,
  );

  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.locator('.row[data-path="reply/round0"]').click();
  await locateStep(page, "reply/round0/draft").click();
  await waitForText(locateTurn(1), "We refunded you.");
});

test("a long conversation is paginated, and shows a model that failed over", async () => {
  await server.startRun("long", "long", {}, "succeeded");
  const page = await openPage("#/runs/long?path=talk");
  const turns = page.getByRole("article");
  await waitForText(turns.last(), /Turn 46.*Done at last/s);
  assert.equal(await turns.count(), 20);
  await page.getByRole("button", { name: "26 earlier turns" }).click();
  await page.getByRole("button", { name: "20 earlier turns" }).click();
  await waitForText(turns.first(), /Turn 1.*Quota: script:.*quota-replies.yaml/s);
  await page.getByRole("button", { name: "26 later turns" }).click();
  await waitForText(turns.first(), "Turn 21");
});

test("the slider shows the run's state at an earlier event, and plays to the end", async () => {
  await server.startRun("support", "replay", supportInput, "waiting");
  const { events } = await server.callApi("runs/replay/events");
  const rejectionSeq = events.find((/** @type {JsonObject} */ event) => event.data?.layer === "checks").seq;
  const page = await openPage("#/runs/replay?path=triage");
  await page.getByRole("slider").fill(String(rejectionSeq));
  await waitForStepStatuses(page, { triage: "Running", settle: "Pending" });
  assert.equal(await page.getByRole("article").count(), 1);
  assert.equal(await page.getByRole("button", { name: "Cancel" }).count(), 0);

  await page.waitForURL(new RegExp(`seq=${rejectionSeq}$`));
  await page.reload();
  await waitForText(page.getByRole("article"), "Refused by a check");
  await page.getByRole("button", { name: "Previous event" }).click();
  await page.getByText("Refused by a check").waitFor({ state: "detached" });
  await page.getByRole("button", { name: "Play" }).click();
  await waitForStepStatuses(page, { triage: "Succeeded", settle: "Waiting" });
  await page.getByRole("button", { name: "Cancel" }).waitFor();
});

test("a cancel requires confirmation, and ends the run's waits", async () => {
  await server.startRun("question", "to-cancel", {}, "waiting");
  const page = await openPage("#/runs/to-cancel");
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Close" }).click();
  await waitForStepStatuses(page, { plan: "Waiting" });
  await confirmRunAction(page, "Cancel");
  await waitForStepStatuses(page, { plan: "Stopped" });
  await page.locator(".decision").waitFor({ state: "detached" });
  await server.waitForStatus("to-cancel", "cancelled");
});

test("a rollback lists the calls to undo, and then shows them as undone", async () => {
  await server.startRun("trip", "oslo", { city: "Oslo" }, "succeeded");
  const page = await openPage("#/runs/oslo?tab=effects");
  await page.getByRole("button", { name: "Roll back" }).click();
  await waitForText(page.getByRole("dialog"), "car by cancelhotel by cancelflight by cancel");
  await page.getByRole("button", { name: "Roll back run" }).click();
  await waitForStepStatuses(page, { flight: "Undone", hotel: "Undone", car: "Undone" });
  await waitForText(page.getByRole("option"), /Happened.*flight\/undo/);
  assert.equal(readFileSync(join(server.directory, "ledger.txt"), "utf8").match(/cancelled/g)?.length, 3);
});

test("a run is found, read, replayed and approved with the keyboard alone", async () => {
  await server.startRun("support", "keys", supportInput, "waiting");
  const page = await openPage("");
  const pressKeys = async (/** @type {string[]} */ ...keys) => {
    for (const key of keys) {
      await page.keyboard.press(key);
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
  };
  await waitForText(page.locator("tbody"), "keys");
  await pressKeys("j", "Enter");
  await waitForStepStatuses(page, { settle: "Waiting" });
  await pressKeys("g", "ArrowRight");
  await waitForText(page.locator(".breadcrumbs"), "account");
  await pressKeys("1", "Home", "j", "j");
  await waitForText(page.locator('.turn[aria-current="true"]'), "Turn 1");
  await pressKeys("ArrowLeft", "ArrowLeft");
  assert.equal(await page.locator('.row[data-path^="triage"]').count(), 1);
  await pressKeys("[", "[");
  await waitForText(page.locator(".title"), "Replay");
  await pressKeys("?");
  await waitForText(page.getByRole("dialog"), "Keyboard shortcuts");
  await pressKeys("Escape", "l", "Home", "d");
  await page.locator("fieldset:enabled").waitFor();
  await pressKeys("Tab", "Enter");
  await server.waitForStatus("keys", "succeeded");
});

test("a run of 10,000 events keeps the DOM small and every event accessible", async () => {
  await server.startRun("large", "large", { items: [...Array(2000).keys()] }, "succeeded");
  const page = await openPage("#/runs/large?path=each");
  const assertDomIsSmall = async () => assert.ok((await page.locator("*").count()) < 1500);
  await waitForText(page.locator(".step"), "2,000 items");
  await waitForText(page.locator(".replay"), /of 10,00\d/);
  await assertDomIsSmall();
  await page.getByRole("tree").press("End");
  await waitForText(page.getByRole("treeitem", { selected: true }), "total");
  await page.getByLabel("Filter").fill("each/1777");
  await page.getByRole("treeitem", { name: "Item 1777" }).click();
  await waitForText(page.locator(".detail"), "This is number 1777.");

  await page.getByRole("tab", { name: "Events" }).click();
  await page.getByRole("slider").fill("5000");
  await waitForText(page.getByRole("option", { selected: true }), /^5000/);
  await waitForStepStatuses(page, { each: "Running", total: "Pending" });
  await assertDomIsSmall();
  await page.getByLabel("Filter").fill("number 1234.");
  await waitUntil(async () => (await page.getByRole("option").count()) === 1, "one event");
});

test("the page's projection of a journal matches the engine's", async () => {
  await server.startRun("trip", "venice", { city: "Venice" }, "failed");
  await server.startRun("markup", "nested", { text: "Hello" }, "waiting");
  await server.startRun("pay", "doubt", { doubt: true, memo: "projection" }, "waiting");
  for (const run of (await server.callApi("runs")).runs) {
    const { events: rawEvents } = await server.callApi(`runs/${run.id}/events`);
    const events = rawEvents.map((/** @type {JsonObject} */ event) => ({
      data: {},
      ...event,
      time: Date.parse(event.at),
    }));
    const projection = new RunProjection().applyEvents(events, events.length);
    const snapshot = new RunSnapshot(projection, run);
    assert.equal(snapshot.status, run.status);
    for (const { path, status, usage } of [{ ...run, path: "" }, ...(await server.callApi(`runs/${run.id}/steps`))]) {
      const node = projection.nodes.get(path);
      const engineStatus = { undone: "succeeded", in_doubt: "waiting" }[snapshot.getStatus(node)];
      assert.equal(engineStatus ?? snapshot.getStatus(node), status, `${run.id} ${path}`);
      assert.deepEqual(node?.usage, { cached_tokens: 0, reasoning_tokens: 0, cost: 0, ...usage }, `${run.id} ${path}`);
    }
    const effects = await server.callApi(`runs/${run.id}/effects`);
    assert.deepEqual(
      [...projection.effects].map(({ path }) => path),
      effects.map((/** @type {JsonObject} */ { path }) => path),
    );
  }
});
