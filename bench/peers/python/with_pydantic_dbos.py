"""Pydantic AI with DBOS, on SQLite."""

import asyncio
import sqlite3
from contextlib import closing

from dbos import DBOS, SetWorkflowID
from peer import STORE, serve_batch_requests
from pydantic_ai.durable_exec.dbos import DBOSDurability
from with_pydantic import fetch, make_agent, run_agent

# DBOS leaves the file in SQLite's rollback mode, which is slower and no safer.
with closing(sqlite3.connect(STORE)) as store:
    store.execute("PRAGMA journal_mode = WAL")

DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{STORE}", "enable_otlp": False, "log_level": "ERROR"})
agent = make_agent(tools=[DBOS.step()(fetch)], capabilities=[DBOSDurability()])


@DBOS.workflow()
async def workflow() -> int:
    return await run_agent(agent)


async def run(name: str) -> int:
    with SetWorkflowID(name):
        return int(await workflow())


async def main() -> None:
    DBOS.launch()
    await serve_batch_requests(run)


asyncio.run(main())
