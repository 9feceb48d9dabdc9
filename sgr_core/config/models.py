"""The settings: their names, types and defaults. A docstring here is what editors and the manual show."""

import contextlib
import json
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.live import Section

OPENAI_URL = "https://api.openai.com/v1"
LOCAL = "local:"
PROMPTS = ("system_prompt", "initial_user_request", "clarification_response")


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(f"should be a URL that starts with {' or '.join(s + '://' for s in schemes)}")
        return url.strip()

    return AfterValidator(check)


def _header_text(text: str) -> str:
    if not (text.strip().isascii() and text.strip().isprintable()):
        raise ValueError("has a character that cannot go into an HTTP header; type or paste it again")
    return text.strip()


Url = Annotated[str, _url("http", "https")]
HeaderText = Annotated[str, AfterValidator(_header_text)]
Name = Annotated[str, Field(min_length=1)]
Object = SkipJsonSchema[Callable[..., Any]]  # a class or function, given from Python
Code = Name | Object


class Closed(Section):
    """A section in which an unknown key is always an error, because ignoring one is unsafe."""

    model_config = ConfigDict(extra="forbid")


class Dynamic(Closed):
    """A value that is computed for each run."""

    function: Code
    """The dotted path of a function that takes the run's context."""


class Quirks(Closed):
    """How a model server differs from OpenAI's. A key that is not set is chosen from the endpoint and model."""

    token_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The request field that carries `max_tokens`."""
    sampling: bool | None = None
    """False leaves out temperature, top_p and the penalties, which reasoning models refuse."""
    tool_choice: Literal["required", "auto", "omit"] | None = None
    """What to send as `tool_choice`."""
    response_format: Literal["json_schema", "json_object", "omit"] | None = None
    """How to ask for JSON. Without `json_schema`, the schema goes into the prompt."""
    strict: bool | None = None
    """Whether schemas follow OpenAI's strict rules and say so."""
    short_call_ids: bool | None = None
    """Whether tool call ids must be nine letters and digits."""
    stream: bool | None = None
    """False asks for the whole reply at once."""
    stream_usage: bool | None = None
    """False leaves out `stream_options`."""


class Price(Closed):
    """What a million tokens cost, in any one currency."""

    input: float = Field(ge=0)
    """A million prompt tokens."""
    output: float = Field(ge=0)
    """A million generated tokens."""
    cached_input: float | None = Field(None, ge=0)
    """A million prompt tokens that the provider had cached. By default the same as `input`."""


class LLMConfig(Section):
    """The model. Keys that are not listed here go into the request body."""

    passed_on: ClassVar[set[str]] = {
        *("top_p", "top_k", "top_a", "min_p", "seed", "stop", "user", "store", "metadata", "logit_bias"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty", "verbosity"),
        *("reasoning_effort", "reasoning", "parallel_tool_calls", "service_tier", "stream_options"),
        *("max_completion_tokens", "prompt_cache_key", "logprobs", "top_logprobs"),
    }

    model: Name | Annotated[list[Name], Field(min_length=1)] | Dynamic | Object = "gpt-4o-mini"
    """The model's name, `local:` and a GGUF file or Hugging Face repo, or a list to fall back along."""
    base_url: Url = OPENAI_URL
    """An OpenAI-compatible endpoint."""
    api_key: HeaderText | None = Field(None, repr=False)
    """The endpoint's key. For OpenAI's own endpoint, OPENAI_API_KEY serves too."""
    max_tokens: PositiveInt | None = 8000
    """The longest reply. Null leaves it to the server."""
    temperature: float | None = Field(0.4, ge=0, le=2)
    """Null leaves it to the server."""
    proxy: Annotated[str, _url("http", "https", "socks5", "socks5h")] | Literal[""] | None = Field(
        None, repr=False
    )
    """An http:// or socks5:// proxy."""
    timeout: PositiveFloat = 300
    """Seconds that the server may stay silent, before or during a reply."""
    max_retries: NonNegativeInt = 4
    """How often a passing fault is retried."""
    retry_delay: float = Field(0.5, ge=0)
    """Seconds before the first retry. It doubles each time; the server's Retry-After wins."""
    extra_headers: dict[str, HeaderText] = Field({}, repr=False)
    """Headers for every request."""
    extra_body: dict[str, Any] = {}
    """Fields for every request's body."""
    quirks: Quirks = Field(default_factory=Quirks)
    prices: dict[str, Price] = {}
    """Prices by model name, for `usage.cost` and `execution.max_cost`."""
    fallbacks: "list[Name | LLMConfig]" = []
    """Models to move to when this one fails: names, or `llm` blocks that override this one."""
    client: SkipJsonSchema[Any] = Field(None, repr=False)

    @model_validator(mode="after")
    def _numbers_from_variables(self) -> Self:
        """A variable holds text, but a server wants `top_p` as a number."""
        extra = self.model_extra or {}
        for key in extra.keys() - {"stop", "user", "prompt_cache_key"}:
            if isinstance(extra[key], str):
                with contextlib.suppress(ValueError):
                    extra[key] = json.loads(extra[key])
        return self

    def to_openai_client_kwargs(self) -> dict[str, Any]:
        """Arguments for the `openai` package's `chat.completions.create`."""
        own = {"model": self.model, "max_tokens": self.max_tokens, "temperature": self.temperature}
        return own | (self.model_extra or {})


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
    """`sqlite:///PATH`, relative to the config file, or `memory`."""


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
