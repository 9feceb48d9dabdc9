"""The settings: their names, types and defaults. A docstring here is what editors and the manual show."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.cluster import ClusterConfig
from sgr_core.config.fields import Closed, Code, Dynamic, HeaderText, Name, Object, Url
from sgr_core.config.live import Section
from sgr_core.config.llm import LLMConfig
from sgr_core.config.server import ServerConfig

PROMPTS = ("system_prompt", "initial_user_request", "clarification_response")


class SearchConfig(Section):
    """Web search. The search tools take the same keys, which override these."""

    tavily_api_key: HeaderText | None = Field(None, repr=False)
    """Tavily's key. For Tavily's own endpoint, TAVILY_API_KEY serves too."""
    tavily_api_base_url: Url = "https://api.tavily.com"
    """A Tavily-compatible endpoint."""
    max_results: PositiveInt = 10
    """The most results of one search."""
    content_limit: PositiveInt = 3500
    """Characters kept of each extracted page."""
    max_searches: NonNegativeInt = 4
    """Searches in one run. The same setting as `execution.max_searches`."""


class ExecutionConfig(Section):
    """The limits of a run, and where its files go."""

    aliases: ClassVar[dict[str, str]] = {"max_steps": "max_iterations"}

    max_iterations: PositiveInt = 10
    """Steps in one run. The last one asks for the final answer."""
    max_clarifications: NonNegativeInt = 3
    """Times that a run may ask the user to clarify."""
    max_searches: NonNegativeInt = 4
    """Searches in one run."""
    max_errors: PositiveInt = 5
    """Unusable replies or failed tool calls in a row that end a run."""
    max_total_tokens: PositiveInt | None = None
    """Tokens for a run and its children."""
    max_seconds: PositiveFloat | None = None
    """Working time for a run and its children. Waiting for a person does not count."""
    max_cost: PositiveFloat | None = None
    """Money for a run and its children, by `llm.prices`."""
    max_depth: NonNegativeInt = 3
    """Levels of sub-agents below a run."""
    max_result_chars: PositiveInt = 20_000
    """Characters kept of a tool's result."""
    mcp_context_limit: PositiveInt = 15_000
    """Characters kept of an MCP tool's result."""
    max_context_chars: PositiveInt = 400_000
    """The size of a run's steps at which the old ones are compacted."""
    small_model: bool | None = None
    """Coach the model with a worked example and reminders. By default, on for `local:` models."""
    streaming_generator: Code = "openai"
    """The stream format: `openai`, `open_webui`, a registered name or a dotted path."""
    logs_dir: str | None = "logs"
    """Where a finished run's JSON log goes. Null or "" writes none."""
    reports_dir: Name = "reports"
    """Where `create_report_tool` writes."""


class PromptsConfig(Section):
    """Prompts, each as text (`_str`) or as a file (`_file`) that is found beside the YAML."""

    aliases: ClassVar[dict[str, str]] = {f"{name}": f"{name}_str" for name in PROMPTS} | {
        "system": "system_prompt_str"
    }

    system_prompt_str: str | Dynamic | Object | None = None
    """The system prompt."""
    system_prompt_file: Name | None = None
    """The system prompt, from a file."""
    initial_user_request_str: str | None = None
    """A message that follows the user's first one."""
    initial_user_request_file: Name | None = None
    """The same, from a file."""
    clarification_response_str: str | None = None
    """Text that follows the user's answer to a clarification."""
    clarification_response_file: Name | None = None
    """The same, from a file."""


class Policy(Closed):
    """How a tool's calls are handled."""

    approval: Literal["required", "none"] = "none"
    """`required` makes each call wait for a person."""
    idempotent: bool | None = None
    """True says that repeating a call is harmless. By default, what the tool declares."""
    on_interrupt: Literal["ask", "retry", "fail"] | None = None
    """What to do with a call in doubt. By default `retry` for an idempotent tool, else `ask`."""
    timeout: PositiveFloat | None = None
    """Seconds that a call may take."""


class ToolConfig(Section):
    """A tool. Keys that are not listed here are its kwargs."""

    base_class: Code | None = None
    """A `BaseTool` class or a typed function, by dotted path or registered name."""
    policy: Policy = Field(default_factory=Policy)


class MCPServer(Section):
    """An MCP server: a `command` to start, or a `url` to connect to."""

    aliases: ClassVar[dict[str, str]] = {"type": "transport"}

    command: Name | None = None
    """The program, for stdio."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, str] = Field({}, repr=False)
    """Variables for it."""
    cwd: str | None = None
    """Its working directory."""
    url: Url | None = None
    """The endpoint, for HTTP."""
    transport: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    """By default `sse` for a URL that ends in /sse, else streamable HTTP."""
    headers: dict[str, HeaderText] = Field({}, repr=False)
    """Headers for every request."""
    auth: HeaderText | None = Field(None, repr=False)
    """A bearer token."""
    timeout: PositiveFloat = 60
    """Seconds that connecting or a call may take."""
    policy: Policy = Field(default_factory=Policy)

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`")
        if self.auth == "oauth":
            raise ValueError("cannot sign in with OAuth; give `auth` a bearer token")
        return self


class MCPConfig(Section):
    """Tools from MCP servers."""

    mcpServers: dict[str, MCPServer] = {}
    """Servers by name. An agent's map replaces the global one."""


class MemoryConfig(Section):
    """What a `thread_id` remembers."""

    window: NonNegativeInt = 40
    """How many of the thread's latest messages a run is given."""
    base_class: Code | None = None
    """The dotted path of a class that replaces the journal as the store of threads."""


class StorageConfig(Closed):
    """Where runs are stored."""

    url: Name = Field("sqlite:///.sgr/journal.db", repr=False)
    """`sqlite:///PATH`, relative to the config file, `postgresql://USER:PASSWORD@HOST/DATABASE`, or `memory`."""


class LangfuseConfig(Closed):
    """Langfuse as a receiver of traces. It needs the `otel` extra."""

    enabled: bool = False
    """Whether to send them."""
    public_key: HeaderText | None = Field(None, repr=False)
    """By default LANGFUSE_PUBLIC_KEY."""
    secret_key: HeaderText | None = Field(None, repr=False)
    """By default LANGFUSE_SECRET_KEY."""
    host: Url | None = None
    """By default LANGFUSE_BASE_URL or LANGFUSE_HOST, else Langfuse's cloud."""


class Inherited(Section):
    """The sections that an agent takes from the global config, overriding only the keys that it names."""

    llm: LLMConfig = Field(default_factory=LLMConfig)
    search: SearchConfig = Field(default_factory=SearchConfig)
    execution: ExecutionConfig = Field(default_factory=ExecutionConfig)
    prompts: PromptsConfig = Field(default_factory=PromptsConfig)
    mcp: MCPConfig = Field(default_factory=MCPConfig)
    memory: MemoryConfig = Field(default_factory=MemoryConfig)


class AgentConfig(Inherited):
    """An agent. Keys that are not listed here are kept, for custom agents and tools to read."""

    name: SkipJsonSchema[str] = ""
    description: str = ""
    """What it is for. Agents that can call it are told."""
    base_class: Code = "SGRAgent"
    """The strategy, by registered name or dotted path."""
    tools: list[Name | dict[str, Any] | Object] | Dynamic | Object = []
    """Its tools: `name`, `{name: x, kwarg: 1}` or `{x: {kwarg: 1}}`."""
    agents: list[Name] = []
    """Agents that it can call, each as the tool `agent_NAME`."""
    output: Name | dict[str, Any] | Object | None = None
    """The type of the answer: a pydantic class by dotted path, or a JSON schema."""
    guard: Code | None = None
    """A function that allows, denies or asks about each tool call."""
    processors: list[Code] = []
    """Functions that can rewrite or stop input, tool results and output."""
    scorers: list[Code] = []
    """Functions that score the answer."""


class Settings(Inherited):
    """The global sections."""

    storage: StorageConfig = Field(default_factory=StorageConfig)
    server: ServerConfig = Field(default_factory=ServerConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    langfuse: bool | LangfuseConfig = False
    """Send traces to Langfuse. `true` takes the keys from the LANGFUSE_ variables."""
    processors: list[Code] = []
    """Processors that run before each agent's own."""


class Step(Closed):
    """A workflow step. It has exactly one of `agent`, `tool`, `approval`, `parallel` and `steps`."""

    id: str = Field(pattern=r"^[^\W\d][\w-]*$")
    """Later steps read its output as `steps.ID`."""
    agent: Name | None = None
    """An agent to run."""
    prompt: str = "{{ input }}"
    """The agent's task, as a template."""
    tool: Name | None = None
    """A tool to call."""
    args: dict[str, Any] = {}
    """The tool's arguments. Strings are templates."""
    approval: str | None = None
    """A question, as a template. The workflow waits for a yes."""
    parallel: "list[Step] | None" = None
    """Steps to run at once."""
    steps: "list[Step] | None" = None
    """Steps to run in order."""
    if_: str | None = Field(None, alias="if")
    """An expression. The step runs only if it is true."""
    else_: "list[Step] | None" = Field(None, alias="else")
    """Steps to run if it is false."""
    foreach: str | list[Any] | None = None
    """A list, or an expression that gives one. The step runs for each `item`."""

    aliases: ClassVar[dict[str, str]] = {"then": "steps", "arguments": "args"}

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(a is not None for a in (self.agent, self.tool, self.approval, self.parallel, self.steps)) != 1:
            raise ValueError("needs exactly one of `agent`, `tool`, `approval`, `parallel` and `steps`")
        if self.else_ is not None and self.if_ is None:
            raise ValueError("has `else` without `if`")
        return self


class WorkflowConfig(Closed):
    """A workflow: `steps`, or a Python `function`."""

    body: ClassVar[tuple[str, ...]] = ("steps", "function")

    name: SkipJsonSchema[str] = ""
    description: str = ""
    """What it is for."""
    steps: list[Step] = []
    """The steps, in order."""
    output: Any = None
    """The result, as a template. By default the last step's output."""
    function: Code | None = None
    """The dotted path of an async function that takes a `Flow` and the input."""
    execution: ExecutionConfig = Field(default_factory=ExecutionConfig)

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if bool(self.steps) == bool(self.function):
            raise ValueError("needs either `steps` or `function`")
        return self


class Document(Settings):
    """A whole YAML file."""

    tools: dict[str, ToolConfig] = {}
    """Tools by name, with the kwargs that every agent gets."""
    agents: dict[str, AgentConfig] = {}
    """Agents by name."""
    workflows: dict[str, WorkflowConfig] = {}
    """Workflows by name."""
