"""An agent's settings, and the sections that it inherits."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.json_schema import SkipJsonSchema

from sgr_core.config.sections.fields import Closed, Code, Deadline, Dynamic, Name, Object, UnionOfTypes
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.sections.tools import MCPConfig, SearchConfig
from sgr_core.config.write_through import Section

PROMPTS = ("system_prompt", "initial_user_request", "clarification_response")


class ExecutionConfig(Section):
    """The limits of a run, and where its files go."""

    aliases: ClassVar[dict[str, str]] = {"max_steps": "max_iterations"}

    max_iterations: PositiveInt = 10
    """The most steps in one run. The last one asks for the final answer."""
    max_clarifications: NonNegativeInt = 3
    """How many times a run may ask the user for clarification."""
    max_searches: NonNegativeInt = 4
    """The most searches in one run."""
    max_errors: PositiveInt = 5
    """How many invalid replies or failed tool calls in a row end a run."""
    max_total_tokens: PositiveInt | None = None
    """The token budget of a run and its child runs."""
    max_seconds: PositiveFloat | None = None
    """The time limit of a run and its child runs. Waiting for a person does not count."""
    approval_timeout: Deadline | None = None
    """The seconds after which an approval that nobody has decided is denied. By default it waits for ever."""
    max_cost: PositiveFloat | None = None
    """The cost limit of a run and its child runs, in US dollars or the currency of `llm.prices`."""
    max_depth: NonNegativeInt = 3
    """How deeply sub-agents may nest."""
    max_result_chars: PositiveInt = 20_000
    """A tool result is truncated to this many characters."""
    mcp_context_limit: PositiveInt = 15_000
    """An MCP tool's result is truncated to this many characters."""
    max_context_chars: PositiveInt = 400_000
    """When a run's history exceeds this many characters, its older steps are compacted."""
    summarize: bool = False
    """Compact by having the model summarize the older steps, instead of cutting them."""
    max_tools: PositiveInt = 64
    """Tools shown to the model at once. With more, it gets `search_tools` and loads what it needs."""
    max_skill_desc_chars: NonNegativeInt = 0
    """A skill's description is shown up to this many characters. 0 shows all of it."""
    small_model: bool | None = None
    """Add a worked example and reminders to the prompt. On by default for `local:` models."""
    streaming_generator: Code = "openai"
    """The stream format: `openai`, `open_webui`, a registered name or a dotted path."""
    logs_dir: str | None = "logs"
    """Where a finished run's JSON log goes. Null or "" writes none."""
    reports_dir: Name = "reports"
    """Where `create_report_tool` writes."""


class ExampleStep(Closed):
    """A tool call in a worked example."""

    reasoning: str = ""
    """Why the call is made."""
    tool: Name
    """The tool's name, as the model sees it."""
    args: dict[str, Any] = {}
    """Its arguments."""
    result: str
    """What it returns. The tool is not run."""


class Example(Closed):
    """A task that is worked through before the real one."""

    input: Name
    """What the user says."""
    steps: list[ExampleStep] = []
    """The calls that the agent makes. With none, the example shows when to use no tool."""
    answer: Name
    """The agent's answer."""


class PromptsConfig(Section):
    """Prompts, each as text (`_str`) or as a file (`_file`) next to the YAML file."""

    aliases: ClassVar[dict[str, str]] = {name: f"{name}_str" for name in PROMPTS}
    aliases["system"] = "system_prompt_str"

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
    examples: list[Example] = []
    """Worked examples, which the model is shown before the task."""


class MemoryConfig(Section):
    """What is remembered of a `thread_id`, and about a `resource_id`."""

    window: NonNegativeInt = 40
    """How many of the thread's latest messages a run is given."""
    tool_result_chars: NonNegativeInt = 4000
    """How many characters of the thread's latest tool results go with those messages. 0 leaves them out."""
    facts: bool = False
    """Add the tools `remember` and `forget`, for facts about a run's owner that last across threads."""
    fact_chars: NonNegativeInt = 2000
    """How many characters of those facts the model is shown."""
    base_class: Code | None = None
    """The dotted path of a class that replaces the journal as the store of threads."""


class SkillsConfig(Closed):
    """Agent Skills: folders with a `SKILL.md`, which the model loads when it needs them."""

    enabled: bool = True
    """False turns them off."""
    paths: list[Name] = []
    """Skills, or folders of skills. By default `.agent/skills`, in the project and in the home folder."""
    include: list[Name] | None = None
    """The names of the only skills to use."""
    exclude: list[Name] | None = None
    """The names of skills to leave out."""


class Inherited(Section):
    """The sections that an agent takes from the global config, overriding only the keys that it names."""

    llm: LLMConfig = Field(default_factory=LLMConfig)
    search: SearchConfig = Field(default_factory=SearchConfig)
    execution: ExecutionConfig = Field(default_factory=ExecutionConfig)
    prompts: PromptsConfig = Field(default_factory=PromptsConfig)
    mcp: MCPConfig = Field(default_factory=MCPConfig)
    memory: MemoryConfig = Field(default_factory=MemoryConfig)
    skills: SkillsConfig | list[Name] | None = None
    """Agent Skills. A list stands for `paths`."""


class PermissionRule(Closed):
    """A rule about tool calls. The first rule that matches a call decides."""

    tool: Name | Annotated[list[Name], Field(min_length=1)]
    """The ids of the tools that it covers, or glob patterns."""
    if_: Name = Field("true", alias="if")
    """An expression over `args`, `context`, `read_only` and `called`."""
    then: Literal["allow", "ask", "deny"]
    """What happens to the call."""


class AgentConfig(Inherited):
    """An agent. Keys that are not listed here are kept, for custom agents and tools to read."""

    name: SkipJsonSchema[str] = ""
    description: str = ""
    """What the agent does. It is shown to the agents that can call it."""
    base_class: Code = "SGRAgent"
    """The strategy, by registered name or dotted path."""
    tools: list[Name | dict[str, Any] | Object] | Dynamic | Object = []
    """Its tools: `name`, `{name: x, kwarg: 1}` or `{x: {kwarg: 1}}`."""
    agents: list[Name] = []
    """Agents that it can call, each as the tool `agent_NAME`."""
    handoffs: list[Name] = []
    """Agents that it can hand the conversation to, each with the tool `handoff_NAME`."""
    output: Name | dict[str, Any] | Object | UnionOfTypes | None = None
    """The type of the answer: a class or other type by dotted path, or a JSON schema."""
    permissions: list[PermissionRule] = []
    """Ordered rules that allow, deny or ask about tool calls."""
    guard: Code | None = None
    """A function that allows, denies or asks about each tool call."""
    processors: list[Code] = []
    """Functions that can rewrite or stop input, tool results and output."""
    scorers: list[Code] = []
    """Functions that score the answer."""
