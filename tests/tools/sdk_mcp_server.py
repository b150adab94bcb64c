"""An MCP server made with the official SDK.

With no argument it serves stdio. With one it serves HTTP on a free port, which it writes to that file:

- /sse and /json answer in those two ways;
- /old/sse and /old/json reject the stateless revision, as an older server does, so that the SDK's code for
  2025-11-25 handles the requests.
"""

import asyncio
import socket
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send


class Facts(BaseModel):
    revision: str | None
    key: str | None
    region: str


def make_server() -> MCPServer:
    server = MCPServer("tests", log_level="ERROR")
    cancelled = asyncio.Event()

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def facts(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], ctx: Context) -> Facts:
        """Returns the revision, idempotency key and `region` of the call."""
        meta = dict(ctx.request_context.meta or {})
        key = meta.get("stepwell/idempotency-key")
        return Facts(revision=ctx.protocol_version, key=None if key is None else str(key), region=region)

    @server.tool()
    async def decline() -> str:
        raise ToolError("not today")

    @server.tool()
    async def linger() -> str:
        try:
            await asyncio.sleep(600)
        finally:
            cancelled.set()
        return "finished"

    @server.tool()
    async def await_cancellation() -> str:
        await cancelled.wait()
        cancelled.clear()
        return "cancelled"

    return server


async def serve_http(port_file: Path) -> None:
    apps = {
        path: make_server().streamable_http_app(
            streamable_http_path=path, json_response=path.endswith("json"), json_cancel_on_disconnect=path == "/json"
        )
        for path in ("/sse", "/json", "/old/sse", "/old/json")
    }

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith("/old/") and (b"mcp-protocol-version", b"2026-07-28") in scope["headers"]:
            await PlainTextResponse("Bad Request: Unsupported protocol version", 400)(scope, receive, send)
        else:
            await apps[scope["path"]](scope, receive, send)

    async with AsyncExitStack() as stack:
        for app in apps.values():
            await stack.enter_async_context(app.router.lifespan_context(app))
        listener = socket.create_server(("127.0.0.1", 0))
        port_file.write_text(f"{listener.getsockname()[1]}\n")
        await uvicorn.Server(uvicorn.Config(route, lifespan="off", log_level="error")).serve([listener])


if len(sys.argv) > 1:
    asyncio.run(serve_http(Path(sys.argv[1])))
else:
    make_server().run()
