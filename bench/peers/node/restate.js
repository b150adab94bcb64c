// A Restate service, and the client that calls it through the server. ../drivers.py starts the server.
import { once } from "node:events";
import http2 from "node:http2";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { URL } from "node:url";
import * as restate from "@restatedev/restate-sdk";
import { ledger, post, runAgent, serveBatchRequests } from "./agent.js";

const { RESTATE_ADMIN__BIND_ADDRESS: admin, RESTATE_INGRESS__BIND_ADDRESS: ingress, SERVICE_ADDRESS } = process.env;

const service = restate.service({
  name: "agent",
  handlers: {
    run: (/** @type {restate.Context} */ context) => runAgent((name, work) => context.run(name, work)),
  },
});

/**
 * Repeats a request while the server is starting.
 * @param {string} url
 * @param {unknown} body
 */
async function postWithRetry(url, body) {
  for (const deadline = Date.now() + 60_000; ; await setTimeout(5)) {
    try {
      return await post(new URL(url), body);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

// The SDK's own `serve` listens on every interface.
const uri = new URL(`http://${SERVICE_ADDRESS}`);
const server = http2.createServer(restate.createEndpointHandler({ services: [service] }));
await once(server.listen(Number(uri.port), uri.hostname), "listening");
await postWithRetry(`http://${admin}/deployments`, { uri });

// A call without a key costs the server less. Only the crash test has to find its run again.
const run = new URL(`http://${ingress}/agent/run`);
await serveBatchRequests((id) => post(run, {}, ledger ? { "idempotency-key": id } : {}));
