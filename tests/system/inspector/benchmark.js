// Benchmarks the page on a large run: `npm run measure [EVENTS]`.
import { launchBrowser, createBrowserContext, TestServer } from "./browser_fixture.js";

const items = [...Array(Math.ceil(Number(process.argv[2] ?? 10_000) / 5)).keys()];

/** Runs in the browser. Each sample ends when the frame with the change is painted. */
async function measurePage() {
  const waitForPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const measureLatency = async (/** @type {(fraction: number) => unknown} */ action) => {
    const samples = [];
    for (let i = 40; i > 0; --i) {
      const start = performance.now();
      action(i / 41);
      await waitForPaint();
      samples.push(performance.now() - start);
    }
    samples.sort((a, b) => a - b);
    return { median_ms: Math.round(samples[20]), worst_ms: Math.round(samples[39]) };
  };
  const start = performance.now();
  location.hash = "#/runs/large";
  while (!document.querySelector(".row")) await waitForPaint();
  const open_ms = Math.round(performance.now() - start);

  const list = /** @type {HTMLElement} */ (document.querySelector(".virtual-list"));
  const slider = /** @type {HTMLInputElement} */ (document.querySelector("[type=range]"));
  const scroll = await measureLatency((fraction) => (list.scrollTop = fraction * list.scrollHeight));
  list.scrollTop = 0;
  const slide_back = await measureLatency((fraction) => {
    slider.valueAsNumber = Math.round(fraction * Number(slider.max));
    slider.dispatchEvent(new Event("input"));
  });
  return { events: Number(slider.max) + 1, open_ms, scroll, slide_back };
}

const server = new TestServer();
const browser = await launchBrowser();
try {
  await server.start();
  await server.startRun("large", "large", { items }, "succeeded");
  const page = await (await createBrowserContext(browser)).newPage();
  await page.goto(`${server.url}/#token=${server.token}`);
  await page.locator("tbody").waitFor();
  console.log(JSON.stringify(await page.evaluate(measurePage)));
} finally {
  await Promise.all([browser.close(), server.dispose()]);
}
