"""The `tools`, `mcp` and `search` sections."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.secrets import is_secret_path, names_a_secret
from sgr_core.config.sections.fields import Closed, Code, Deadline, Dynamic, HeaderText, Name, Object, Url
from sgr_core.config.write_through import Section

# A URL whose variable is unset. It stays as typed, and a run that needs the server is refused.
_Unexpanded = SkipJsonSchema[Annotated[str, Field(pattern=r"^\$|\$\{")]]
TAVILY_URL = "https://api.tavily.com"
CONTEXT_PLACEHOLDER = re.compile(r"\{context\.([\w-]+(?:\.[\w-]+)*)\}")


class SearchConfig(Section):
    """Web search. The search tools take the same keys, which override these."""

    tavily_api_key: HeaderText | None = Field(None, repr=False)
    """Tavily's key. For Tavily's own endpoint, TAVILY_API_KEY is the default."""
    tavily_api_base_url: Url = TAVILY_URL
    """A Tavily-compatible endpoint."""
    max_results: PositiveInt = 10
    """The most results of one search."""
    content_limit: PositiveInt = 3500
    """Each extracted page is truncated to this many characters."""
    max_searches: NonNegativeInt = 4
    """The most searches in one run. The same setting as `execution.max_searches`."""


class Policy(Closed):
    """How a tool's calls are handled."""

    approval: Literal["required", "none"] = "none"
    """`required` makes each call wait for a person. `none`, if written, lifts a tool's own default approval."""
    approver: Literal["admin", "owner"] = "admin"
    """`owner` lets the run's owner approve this tool's calls through the server."""
    approval_timeout: Deadline | None = None
    """The seconds after which an approval of this tool is denied. By default `execution.approval_timeout`."""
    idempotent: bool | None = None
    """True says that repeating a call is harmless. By default, what the tool declares."""
    on_interrupt: Literal["ask", "retry", "fail"] | None = None
    """What to do with a call in doubt. By default `retry` for an idempotent tool, else `ask`."""
    timeout: PositiveFloat | None = None
    """The timeout of a call, in seconds."""


class ToolConfig(Section):
    """A tool. Keys that are not listed here are its kwargs."""

    base_class: Code | None = None
    """A typed function, a `BaseTool` class or a toolset such as `FileTools`, by dotted path or registered name."""
    policy: Policy = Field(default_factory=Policy)


class OAuthConfig(Closed):
    """Options for `auth: oauth`. Most servers need none."""

    scopes: list[Name] | None = None
    """The scopes to ask for. By default those that the server names."""
    client_id: Name | None = None
    """A client that you have registered, for an authorization server that does not register clients itself."""
    client_secret: str | None = Field(None, repr=False)
    """That client's secret."""
    issuer: Url | None = None
    """The authorization server that the client is registered with. No other one is used."""
    redirect_uri: Url | None = None
    """The client's registered address on this machine, such as http://127.0.0.1:8765/callback."""

    @model_validator(mode="after")
    def _client_is_complete(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError("needs the `client_id` that the secret belongs to")
        if self.client_id and not self.issuer:
            raise ValueError("needs the `issuer` that the client is registered with")
        return self


class MCPServer(Section):
    """An MCP server: a `command` to start, or a `url` to connect to."""

    aliases: ClassVar[dict[str, str]] = {
        "type": "transport",
        "transportType": "transport",
        "serverUrl": "url",
        "httpUrl": "url",
    }

    command: Name | None = None
    """The program, for stdio."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, str] = Field({}, repr=False)
    """Its environment variables."""
    cwd: str | None = None
    """Its working directory."""
    url: Url | _Unexpanded | None = None
    """The endpoint, for HTTP."""
    transport: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """By default `sse` for a URL that ends in /sse, else streamable HTTP."""
    headers: dict[str, HeaderText | Dynamic | Object] = Field({}, repr=False)
    """Headers for every request. Text may hold `{context.KEY}`, and a function is given the run's context."""
    auth: HeaderText | None = Field(None, repr=False)
    """A bearer token, or `oauth` to sign in with `sgr tools login`."""
    oauth: OAuthConfig | None = None
    """Options for `auth: oauth`."""
    instructions: bool = True
    """Whether the server's instructions are added to the system prompt."""
    resources: bool | None = None
    """Whether the model gets `list_resources` and `read_resource`. By default, if the server has resources."""
    max_connections: PositiveInt = 64
    """The most connections to keep open. Each different set of headers has its own."""
    timeout: PositiveFloat = 60
    """The timeout for connecting and for each call, in seconds."""
    disabled: bool = False
    """True leaves the server out, as if it were not listed."""
    policy: Policy = Field(default_factory=Policy)

    @model_validator(mode="after")
    def _has_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        return self

    @model_validator(mode="after")
    def _credentials_can_be_used(self) -> Self:
        if self.oauth and self.auth != "oauth":
            raise ValueError("has `oauth` options, so it needs `auth: oauth`")
        if self.auth == "oauth" and (self.command or "authorization" in map(str.lower, self.headers)):
            raise ValueError("can use `auth: oauth` only with a `url`, and without an Authorization header")
        for name, value in (self.headers | {"auth": self.auth or ""}).items():
            keys = CONTEXT_PLACEHOLDER.findall(value) if isinstance(value, str) else []
            if self.command and (keys or not isinstance(value, str)):
                raise ValueError("is one process for all runs, so it cannot have headers for each run")
            if any(is_secret_path((name,)) or names_a_secret(tuple(key.split("."))) for key in keys):
                raise ValueError(
                    f"would take the credential in {name} from the context, which is stored with the run; "
                    "put the user's id there, and look the credential up in a header `{function: dotted.path}`"
                )
        return self


class MCPConfig(Section):
    """Tools from MCP servers."""

    mcpServers: dict[str, MCPServer] = {}
    """Servers by name. An agent's map replaces the global one."""
