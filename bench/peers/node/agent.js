// What the two Node.js peers share: the tool, the model request, the loop, and the batch request protocol (see ../README.md).
import { appendFileSync, existsSync } from "node:fs";
import http from "node:http";
import process from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

/** @typedef {{id: string, function: {name: string, arguments: string}}} Call */
/** @typedef {{role: string, content: string | null, tool_calls?: Call[], tool_call_id?: string}} Message */
/** @typedef {<T>(name: string, work: () => Promise<T>) => Promise<T>} Step */

export const ledger = process.env.BENCH_LEDGER;

const agent = new http.Agent({ keepAlive: true });
const completions = new URL(`${process.env.MOCK_URL}/chat/completions`);
const parameters = { type: "object", properties: { page: { type: "integer" } }, required: ["page"] };
const tools = [{ type: "function", function: { name: "fetch", description: "Read a page", parameters } }];

/**
 * @param {URL} url
 * @param {unknown} body
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export function post(url, body, headers) {
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent, headers: { "content-type": "application/json", ...headers } };
    const request = http.request(url, options, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (part) => (text += part));
      response.on("error", reject).on("end", () => {
        if (Number(response.statusCode) < 300) resolve(JSON.parse(text));
        else reject(new Error(`${url} gave ${response.statusCode}: ${text}`));
      });
    });
    request.on("error", reject).end(JSON.stringify(body));
  });
}

/** @param {number} page */
async function fetchPage(page) {
  if (ledger) {
    const first = !existsSync(ledger);
    appendFileSync(ledger, "paid\n");
    if (first) process.kill(process.pid, "SIGKILL");
  }
  return `Page ${page}.`.padEnd(1024, " The tide comes in twice a day, and a little later each time.");
}

/**
 * Executes one run, and returns its turn count.
 * @param {Step} step
 * @returns {Promise<number>}
 */
export async function runAgent(step) {
  /** @type {Message[]} */
  const messages = [{ role: "user", content: "Read every page." }];
  const requestReply = async () => (await post(completions, { model: "mock", messages, tools })).choices[0].message;
  for (;;) {
    /** @type {Message} */
    const reply = await step("model", requestReply);
    if (!reply.tool_calls) return JSON.parse(String(reply.content)).total + 1;
    messages.push(reply);
    for (const call of reply.tool_calls) {
      const content = await step("fetch", () => fetchPage(JSON.parse(call.function.arguments).page));
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
}

/** @param {(id: string) => Promise<number>} run */
export async function serveBatchRequests(run) {
  for await (const request of createInterface({ input: process.stdin })) {
    const [name, runs, concurrency] = request.split(" ");
    let remaining = Number(runs);
    let turns = 0;
    const runSerially = async () => {
      while (remaining > 0) {
        const turnCount = await run(`${name}-${remaining--}`);
        turns += turnCount;
      }
    };
    await Promise.all(Array.from({ length: Number(concurrency) }, runSerially));
    process.stdout.write(`turns ${turns}\n`);
  }
  process.exit();
}
