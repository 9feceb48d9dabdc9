"""OAuth for MCP servers, through the `mcp` package. Only `sgr tools login` opens a browser; runs never do."""

import os
import shlex
from pathlib import Path

from mcp.client.oauth import (
    AuthorizationHandler,
    AuthorizationRequiredError,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from sgr_core._text import one_line
from sgr_core.config.sections.tools import MCPServer, OAuthConfig


def token_folder() -> Path:
    """Return where tokens are kept: outside any project, so that they are not committed or read by its tools."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "sgr-core"


def oauth_for(server: MCPServer, sign_in: AuthorizationHandler | None = None) -> UserAuth:
    """Return what adds the stored token to the server's requests, and renews it.

    Args:
        server: The settings of a server with `auth: oauth`.
        sign_in: Called when the user has to sign in. Without it, the request fails instead.
    """
    options, url, client = server.oauth or OAuthConfig(), server.url or "", None
    if options.client_id and options.issuer:
        client = RegisteredClient(
            issuer=options.issuer, client_id=options.client_id, client_secret=options.client_secret
        )
    settings = ServerSettings(
        client=client,
        issuer=options.issuer,
        scopes=options.scopes,
        redirect_uri=options.redirect_uri,
        allow_fixed_redirect_uri=bool(options.redirect_uri and options.issuer),
    )
    app = OAuthApp(
        "sgr-core",
        store=FileOAuthStore(token_folder(), encryption_key=None),
        authorization_handler=sign_in,
        server_settings={url: settings},
    )
    return app.auth(url, user_id="local", account=options.client_id)


def explain_oauth_error(name: str, error: OAuthError) -> str:
    if isinstance(error, AuthorizationRequiredError):
        return f"it needs you to sign in; run `sgr tools login {shlex.quote(name)}` on this machine"
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"register a client with {one_line(error.issuer)}, and set the server's "
            "`oauth: {issuer: ..., client_id: ..., redirect_uri: ...}`"
        )
    return f"OAuth failed: {one_line(str(error), 300)}"
