// Regenerates docs/inspector.png, or writes to OUTPUT_PATH: `npm run picture [OUTPUT_PATH]`.
import { join } from "node:path";
import { supportInput, launchBrowser, createBrowserContext, TestServer } from "./browser_fixture.js";

const server = new TestServer();
const browser = await launchBrowser();
try {
  await server.start();
  await server.startRun("support", "ticket-4821", supportInput, "waiting");
  const page = await (await createBrowserContext(browser, { viewport: { width: 1360, height: 800 } })).newPage();
  await page.goto(`${server.url}/#token=${server.token}`);
  await page.getByRole("link", { name: "ticket-4821" }).click();
  await page.locator('.step[data-path="settle"]').click();
  await page.getByRole("button", { name: "Approve" }).click({ trial: true });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: process.argv[2] ?? join(import.meta.dirname, "../../../docs/inspector.png") });
} finally {
  await Promise.all([browser.close(), server.dispose()]);
}
