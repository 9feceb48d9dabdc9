"""An agent's settings, and the sections that it inherits."""

from typing import Any, ClassVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.fields import Code, Dynamic, Name, Object
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.sections.tools import MCPConfig, SearchConfig
from sgr_core.config.write_through import Section

PROMPTS = ("system_prompt", "initial_user_request", "clarification_response")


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


class MemoryConfig(Section):
    """What a `thread_id` remembers."""

    window: NonNegativeInt = 40
    """How many of the thread's latest messages a run is given."""
    base_class: Code | None = None
    """The dotted path of a class that replaces the journal as the store of threads."""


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
