// DBOS for TypeScript, on PostgreSQL.
import process from "node:process";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { runAgent, serveBatchRequests } from "./agent.js";

const agent = DBOS.registerWorkflow(() => runAgent((name, work) => DBOS.runStep(work, { name })), { name: "agent" });

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.STORE,
  systemDatabasePoolSize: 20,
  enableOTLP: false,
  logLevel: "error",
});
await DBOS.launch();
await serveBatchRequests(async (workflowID) => (await DBOS.startWorkflow(agent, { workflowID })()).getResult());
