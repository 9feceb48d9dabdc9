"""The `tools`, `mcp` and `search` sections."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.fields import Closed, Code, HeaderText, Name, Url
from sgr_core.config.write_through import Section

# A URL whose variable is unset. It stays as typed, and a run that needs the server is refused.
_Unexpanded = SkipJsonSchema[Annotated[str, Field(pattern=r"^\$|\$\{")]]


class SearchConfig(Section):
    """Web search. The search tools take the same keys, which override these."""

    tavily_api_key: HeaderText | None = Field(None, repr=False)
    """Tavily's key. For Tavily's own endpoint, TAVILY_API_KEY is the default."""
    tavily_api_base_url: Url = "https://api.tavily.com"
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
    idempotent: bool | None = None
    """True says that repeating a call is harmless. By default, what the tool declares."""
    on_interrupt: Literal["ask", "retry", "fail"] | None = None
    """What to do with a call in doubt. By default `retry` for an idempotent tool, else `ask`."""
    timeout: PositiveFloat | None = None
    """The timeout of a call, in seconds."""


class ToolConfig(Section):
    """A tool. Keys that are not listed here are its kwargs."""

    base_class: Code | None = None
    """A `BaseTool` class or a typed function, by dotted path or registered name."""
    policy: Policy = Field(default_factory=Policy)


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
    headers: dict[str, HeaderText] = Field({}, repr=False)
    """Headers for every request."""
    auth: HeaderText | None = Field(None, repr=False)
    """A bearer token."""
    timeout: PositiveFloat = 60
    """The timeout for connecting and for each call, in seconds."""
    disabled: bool = False
    """True leaves the server out, as if it were not listed."""
    policy: Policy = Field(default_factory=Policy)

    @model_validator(mode="after")
    def _has_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if self.auth == "oauth":
            raise ValueError("cannot sign in with OAuth; give `auth` a bearer token")
        return self


class MCPConfig(Section):
    """Tools from MCP servers."""

    mcpServers: dict[str, MCPServer] = {}
    """Servers by name. An agent's map replaces the global one."""
