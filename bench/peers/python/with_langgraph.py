"""LangGraph with its SQLite checkpointer, waiting for each checkpoint."""

import asyncio
import json
import os
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any, TypedDict

import aiohttp
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from peer import LEDGER, MOCK_URL, PROMPT, STORE, read_page, serve_batch_requests

# Each is JSON text. LangGraph would spend time turning dictionaries into its own message objects.
Messages = list[str]

PARAMETERS = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
FETCH = {"name": "fetch", "description": "Read a page", "parameters": PARAMETERS}
TOOLS = json.dumps([{"type": "function", "function": FETCH}])


def extend(messages: Messages, writes: Sequence[Messages]) -> Messages:
    return list(chain(messages, *writes))


class State(TypedDict):
    # With a plain reducer, every checkpoint would hold the whole conversation.
    messages: Annotated[Messages, DeltaChannel(extend)]


def get_last_message(state: State) -> Any:
    return json.loads(state["messages"][-1])


def make_tool_result(call: Any) -> str:
    page = read_page(json.loads(call["function"]["arguments"])["page"])
    return json.dumps({"role": "tool", "tool_call_id": call["id"], "content": page})


def make_graph(session: aiohttp.ClientSession) -> Any:
    async def model(state: State) -> State:
        request = f'{{"model": "mock", "messages": [{",".join(state["messages"])}], "tools": {TOOLS}}}'
        async with session.post(f"{MOCK_URL}/chat/completions", data=request) as response:
            return {"messages": [json.dumps((await response.json())["choices"][0]["message"])]}

    async def fetch(state: State) -> State:
        return {"messages": [make_tool_result(call) for call in get_last_message(state)["tool_calls"]]}

    async def route(state: State) -> Any:
        return "fetch" if "tool_calls" in get_last_message(state) else END

    graph = StateGraph(State).add_node(model).add_node(fetch)
    return graph.add_edge(START, "model").add_conditional_edges("model", route).add_edge("fetch", "model")


async def main() -> None:
    async with (
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), headers={"Content-Type": "application/json"}
        ) as session,
        AsyncSqliteSaver.from_conn_string(STORE) as saver,
    ):
        graph = make_graph(session).compile(checkpointer=saver)
        resuming = LEDGER and os.path.exists(LEDGER)

        async def run(name: str) -> int:
            start = None if resuming else {"messages": [json.dumps({"role": "user", "content": PROMPT})]}
            config = {"configurable": {"thread_id": name}, "recursion_limit": 10_000}
            state = await graph.ainvoke(start, config, durability="sync")
            return int(json.loads(get_last_message(state)["content"])["total"]) + 1

        await serve_batch_requests(run)


asyncio.run(main())
