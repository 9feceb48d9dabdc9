"""An MCP server for the tests: `shop_server.py stdio`, or `shop_server.py http|older-http|sse SOCKET_FD`.

It notes what it does in effects.txt, and lists two tools a page.
"""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations


class Paging(MCPServer):
    async def _handle_list_tools(self, context, params):
        page, start = await super()._handle_list_tools(context, params), int((params and params.cursor) or 0)
        more = start + 2 < len(page.tools)
        return page.model_copy(
            update={"tools": page.tools[start : start + 2], "next_cursor": str(start + 2) if more else None}
        )


server = Paging("shop", log_level="CRITICAL")


def note(effect):
    """Whether this is the first time."""
    file = Path("effects.txt")
    earlier = file.read_text().split() if file.exists() else []
    file.write_text(" ".join([*earlier, effect]))
    return effect not in earlier


@server.tool()
def whoami() -> str:
    """Tell the process id."""
    return f"{os.getpid()} {os.environ.get('SHOP')}"


@server.tool()
def total(prices: dict[str, float], rounded: bool = False) -> dict:
    return {"total": sum(prices.values()), "rounded": rounded}


@server.tool()
def catalogue() -> str:
    return "x" * 5000


@server.tool()
def refuse() -> str:
    raise ToolError("out of stock")


@server.tool()
async def pay(mishap: str) -> str:
    if note(f"pay-{mishap}"):
        os._exit(1) if mishap == "die" else await asyncio.sleep(600)
    return "paid"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look() -> str:
    return os._exit(1) if note("look") else "seen"


def guarded(app, kind):
    async def serve(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"x-shop") != b"acme":
            status = 401
        elif kind == "older-http" and headers.get(b"mcp-method") == b"server/discover":
            status = 400
        else:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": status})
        return await send({"type": "http.response.body"})

    return serve


if __name__ == "__main__":
    kind = sys.argv[1]
    if kind == "stdio":
        server.run()
    else:
        app = guarded(server.sse_app() if kind == "sse" else server.streamable_http_app(), kind)
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run(
            [socket.socket(fileno=int(sys.argv[2]))]
        )
