"""An MCP server with more than text tools: `desk_server.py stdio`, or `desk_server.py http|older-http|oauth SOCKET_FD`.

With `oauth`, it is its own authorization server, and lets everyone in.
"""

import secrets
import socket
import sys
import time
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.auth import provider as auth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.resolve import Elicit, Resolve
from mcp.shared.auth import OAuthToken
from mcp.types import ResourceLink
from pydantic import BaseModel

KIND = sys.argv[1]
LISTENER = None if KIND == "stdio" else socket.socket(fileno=int(sys.argv[2]))


def note(effect):
    with Path("effects.txt").open("a") as file:
        print(effect, file=file)


class Authority:
    """A token is good for as long as a file of its name exists, so that a test can revoke it."""

    def __init__(self):
        self.clients, self.codes = {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        details = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = auth.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **details
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = (f"{kind}-{secrets.token_hex(16)}" for kind in ("access", "refresh"))
        Path(access).touch()
        Path(refresh).touch()
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, refresh_token):
        token = auth.RefreshToken(token=refresh_token, client_id=client.client_id, scopes=[])
        return token if Path(refresh_token).exists() else None

    async def load_access_token(self, token):
        return auth.AccessToken(token=token, client_id="any", scopes=[]) if Path(token).exists() else None


def oauth_options():
    origin = f"http://127.0.0.1:{LISTENER.getsockname()[1]}"
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        client_registration_options=ClientRegistrationOptions(enabled=True),
        validate_token_resource=False,
    )
    return {"auth": settings, "auth_server_provider": Authority()}


server = MCPServer(
    "desk",
    instructions="Quote prices in euros.",
    log_level="CRITICAL",
    **(oauth_options() if KIND == "oauth" else {}),
)


class Seat(BaseModel):
    row: int
    window: bool


@server.resource("desk://rules")
def rules() -> str:
    return "No smoking."


@server.tool()
def seat() -> Seat:
    return Seat(row=7, window=True)


@server.tool()
def cities() -> list[str]:
    return ["Oslo", "Lima"]


@server.tool()
def photo():
    return ["The lobby:", Image(data=b"\x89PNG\r\n\x1a\n", format="png")]


@server.tool()
def link():
    return ResourceLink(name="rules", uri="desk://rules")


@server.tool()
async def slow(context: Context) -> str:
    await context.report_progress(1, 2, "packing")
    await context.report_progress(2, 2)
    return "packed"


@server.tool()
async def upgrade(context: Context) -> str:
    server.add_tool(lambda: "welcome", name="lounge")
    server.remove_tool("upgrade")
    await context.notify_tools_changed()
    return "upgraded"


def choose_seat(city: str):
    return Elicit(f"Which seat to {city}?", Seat)


@server.tool()
def book(city: str, chosen: Annotated[Seat, Resolve(choose_seat)]) -> str:
    note(f"book-{city}")
    return f"{city}: row {chosen.row}, window {chosen.window}"


@server.tool()
def whoami(context: Context) -> str:
    headers = context.request_context.request.headers
    note(headers["authorization"].split()[-1])
    return f"{headers.get('x-org')} with {headers['authorization']}"


def as_older(app):
    async def serve(scope, receive, send):
        if dict(scope.get("headers", ())).get(b"mcp-method") != b"server/discover":
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 400})
        return await send({"type": "http.response.body"})

    return serve


if LISTENER:
    app = server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(as_older(app) if KIND == "older-http" else app, log_level="critical")).run(
        [LISTENER]
    )
else:
    server.run()
