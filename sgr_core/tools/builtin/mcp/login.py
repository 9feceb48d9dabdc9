"""Signing in to an MCP server in the browser."""

from mcp.client.oauth import Challenge, OAuthError, UserAuth, authorize_in_browser

from sgr_core.config.sections.tools import MCPServer
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.mcp.client import McpClient
from sgr_core.tools.builtin.mcp.oauth import explain_oauth_error, oauth_for

SIGN_IN_SECONDS = 300


async def sign_in(name: str, server: MCPServer, headers: dict[str, str]) -> None:
    """Have the user sign in to the server `name`, and store the tokens. Raises `ToolError` if that fails."""
    has_signed_in = False

    async def in_browser(auth: UserAuth, challenge: Challenge | None) -> None:
        nonlocal has_signed_in
        await authorize_in_browser(auth, challenge, timeout=SIGN_IN_SECONDS)
        has_signed_in = True

    auth = oauth_for(server, in_browser)
    patient = server.model_copy(update={"timeout": server.timeout + SIGN_IN_SECONDS})
    client = McpClient(name, patient, headers, auth)
    try:
        await client.refresh()  # the server's refusal names its authorization server and scopes
        if not has_signed_in:  # it lists its tools to anyone, or the user wants another account
            await auth.authorize()
    except OAuthError as error:
        raise ToolError(f"cannot sign in to {name!r}: {explain_oauth_error(name, error)}") from None
    finally:
        await client.aclose()
