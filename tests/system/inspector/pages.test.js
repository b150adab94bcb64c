// Authentication, the run list, and properties common to all pages.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { supportInput, TestServer, waitForText, waitUntil, useBrowserFixture } from "./browser_fixture.js";

/** @import { Page } from "playwright-core" */

const { server, openPage, test } = useBrowserFixture();

/** @param {Page} page @param {string[]} expectedIds */
const waitForRunIds = (page, expectedIds) =>
  waitUntil(
    async () => String(await page.locator("tbody a").allTextContents()) === String(expectedIds),
    `the list ${expectedIds}`,
  );

test("a URL token signs in, is removed from the URL, and is shared between tabs until sign-out", async () => {
  const page = await openPage(`#token=${server.token}`, { token: "" });
  await waitForText(page.locator("main"), "No runs yet");
  assert.equal(page.url(), `${server.url}/`);

  const otherPage = await page.context().newPage();
  await otherPage.goto(`${server.url}/#/inbox`);
  await waitForText(otherPage.locator("main"), "Nothing needs you");
  await otherPage.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(server.token));
});

test("the sign-in form rejects an invalid token, and opens the requested page for a valid one", async () => {
  const page = await openPage("#/runs/missing", { token: "" });
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await waitForText(page.getByRole("alert"), "does not accept");
  await page.getByLabel("Token").fill(server.token);
  await page.keyboard.press("Enter");
  await waitForText(page.getByRole("heading"), "missing");
  await waitForText(page.getByRole("alert"), /no .*run/);
});

test("the run list updates live, filters, and stores its filters in the URL", async () => {
  const page = await openPage("");
  await server.startRun("trip", "trip-oslo", { city: "Oslo" }, "succeeded");
  await server.startRun("trip", "trip-venice", { city: "Venice" }, "failed");
  await server.startRun("question", "plan", {}, "waiting");
  await waitForRunIds(page, ["plan", "trip-venice", "trip-oslo"]);
  await waitForText(page.locator("tr"), /Failed.*There are no cars in Venice/);

  await page.getByLabel("Workflow").selectOption("trip");
  await waitForRunIds(page, ["trip-venice", "trip-oslo"]);
  await page.getByRole("button", { name: "Succeeded" }).click();
  await page.waitForURL(/status=succeeded&workflow=trip/);
  await page.reload();
  await waitForRunIds(page, ["trip-oslo"]);
  await page.getByLabel("Id starts with").fill("pl");
  await page.getByRole("button", { name: "Clear the filters" }).click();
  await page.getByLabel("Id starts with").fill("trip-v");
  await waitForRunIds(page, ["trip-venice"]);
});

test("the run list paginates", async () => {
  const ids = Array.from({ length: 53 }, (_, i) => `many-${i}`);
  for (const id of ids) await server.callApi("runs", { workflow: "large", id, input: { items: [] } });
  const page = await openPage("#/runs?prefix=many");
  await waitForRunIds(page, ids.toReversed().slice(0, 50));
  await page.getByRole("link", { name: "Older" }).click();
  await waitForRunIds(page, ["many-2", "many-1", "many-0"]);
});

test("a run is started from a form, which shows input validation errors", async () => {
  const page = await openPage("");
  await page.getByRole("button", { name: "New run" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Workflow").selectOption("trip");
  await dialog.getByLabel("city").fill("42");
  await dialog.getByRole("button", { name: "Start" }).click();
  await waitForText(dialog.getByRole("alert"), "city");
  await dialog.getByLabel("city").fill("Lima");
  await dialog.getByRole("button", { name: "Start" }).click();
  await waitForText(page.locator(".title"), "Succeeded");
  await waitForText(page.getByRole("region", { name: "Input" }), "Lima");
});

test("text from users, models and tools is never rendered as markup", async () => {
  const text = '<img class="injected" src="data:,"> pay \u202e001$';
  await server.startRun("markup", "markup", { text }, "waiting");
  const page = await openPage("#/runs?prefix=markup");
  const expectedTextByHash = {
    "#/runs?prefix=markup": '<h1 class="injected">Shall I go on?',
    "#/inbox": '<h1 class="injected">Shall I go on?',
    "#/runs/markup": "pay \\u202e001$",
    "#/runs/markup?path=talk": '<b class="injected">bold</b> [a link]',
    "#/runs/markup?path=talk/call2": "<s class='injected'>",
    "#/runs/markup?path=talk/call3": '<em class="injected">helped',
    "#/runs/markup?tab=effects": "argument</i>",
    "#/runs/markup?tab=retries": "tool</u>",
    "#/runs/markup?tab=events": '<img class="injected"',
    '#/runs/markup?path=<a class="injected">': '<a class="injected">',
  };
  for (const [hash, expectedText] of Object.entries(expectedTextByHash)) {
    await page.goto(`${server.url}/${hash}`);
    await waitForText(page.locator("main"), expectedText);
    assert.equal(await page.locator('.injected, main img, a:not([href^="#/"])').count(), 0, hash);
  }
});

test("the theme defaults to the system's, and a selected theme persists across a reload", async () => {
  const page = await openPage("", { colorScheme: "dark" });
  const isDark = async () =>
    (await page.evaluate(() => getComputedStyle(document.documentElement).color)).startsWith("rgb(230");
  assert.ok(await isDark());
  await page.getByRole("button", { name: "Theme: system" }).click();
  await page.reload();
  await page.getByRole("button", { name: "Theme: light" }).waitFor();
  assert.ok(!(await isDark()));
});

test("axe finds no WCAG 2.1 AA violation on any page, light or dark", async () => {
  await server.startRun("support", "axe", supportInput, "waiting");
  const readySelectorByHash = {
    "#/runs?workflow=trip": "tbody tr",
    "#/inbox": "fieldset:enabled",
    "#/runs/axe?path=settle": "fieldset:enabled",
    "#/runs/trip-venice?tab=events": ".events .row",
  };
  const page = await openPage("");
  await page.evaluate(axe.source);
  for (const [hash, selector] of Object.entries(readySelectorByHash)) {
    await page.goto(`${server.url}/${hash}`);
    await page.locator(selector).first().waitFor();
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      /** @type {axe.AxeResults} */
      const { violations } = await page.evaluate('axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]})');
      const violationMessages = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id} ${node.html} ${node.failureSummary}`),
      );
      assert.deepEqual(violationMessages, [], `${hash}, ${colorScheme}`);
    }
  }
});

test("a read-only token gets no controls, and an operator opens a tenant's run", async (t) => {
  const tenantServer = new TestServer();
  t.after(() => tenantServer.dispose());
  const tokens = [
    { token: "writer", user: "ann", tenant: "acme" },
    { token: "reader", user: "bob", operator: true, read_only: true },
  ];
  writeFileSync(join(tenantServer.directory, "tokens.json"), JSON.stringify(tokens));
  tenantServer.token = "writer";
  await tenantServer.start("--tokens", "tokens.json");
  await tenantServer.startRun("pay", "rent", {}, "waiting");

  const page = await openPage("", { token: "" });
  await page.goto(`${tenantServer.url}/#token=reader`);
  const link = page.getByRole("link", { name: "acme/rent" });
  await link.waitFor();
  assert.equal(await page.getByRole("button", { name: "New run" }).count(), 0);
  await link.click();
  await waitForText(page.locator(".decision"), "This token may only read");
  assert.equal(await page.getByRole("button", { name: /^(Approve|Cancel)$/ }).count(), 0);
});
