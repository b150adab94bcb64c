"""Pydantic AI, with nothing stored."""

import asyncio
from dataclasses import dataclass
from typing import Any

import httpx2
from openai import AsyncOpenAI, DefaultAioHttpClient
from peer import MOCK_URL, PROMPT, read_page, serve_batch_requests
from pydantic_ai import Agent, NativeOutput, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


@dataclass
class Answer:
    total: int


async def fetch(page: int) -> str:
    """Read a page"""
    return read_page(page)


def make_agent(**settings: Any) -> Any:
    http = DefaultAioHttpClient(limits=httpx2.Limits(max_connections=10_000, max_keepalive_connections=10_000))
    client = AsyncOpenAI(base_url=MOCK_URL, api_key="none", http_client=http)
    model = OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client))
    return Agent(model, name="agent", output_type=NativeOutput(Answer), **settings)


async def run_agent(agent: Any) -> int:
    result = await agent.run(PROMPT, usage_limits=UsageLimits(request_limit=None))
    return int(result.output.total) + 1


if __name__ == "__main__":
    plain = make_agent(tools=[fetch])
    asyncio.run(serve_batch_requests(lambda _name: run_agent(plain)))
