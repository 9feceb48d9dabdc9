"""An agent or workflow with its code loaded. Every mistake that needs no key or network is found here."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, ClassVar

from sgr_core._text import Json, suggest
from sgr_core.agents import Strategy
from sgr_core.builder.importer import is_subclass, load, load_function, mistake
from sgr_core.builder.models import endpoints_of
from sgr_core.builder.permissions import Permissions
from sgr_core.builder.request_schemas import client_toolsets, requested_output
from sgr_core.builder.specs import functions_in
from sgr_core.builder.templates import step_problems
from sgr_core.builder.tools import build_toolsets, with_output
from sgr_core.builder.toolsets import BuiltToolset, Listing, toolbox_of
from sgr_core.config import Config
from sgr_core.config.provider_keys import PROVIDER_KEYS
from sgr_core.config.providers import OLLAMA_HOST
from sgr_core.config.secrets import Scrubber
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.snapshot import snapshot_of
from sgr_core.config.tree import Node, unset_values
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError, Problem
from sgr_core.hooks import Hook, hook_name
from sgr_core.llm.endpoint import is_openai, missing_key
from sgr_core.llm.local import server as local
from sgr_core.llm.prices import has_price
from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry
from sgr_core.streaming import BaseStreamingGenerator
from sgr_core.tools import FinalAnswerTool
from sgr_core.tools.toolbox import BuiltTool, Toolbox

URL_VARIABLE = "OPENAI_BASE_URL"
# The environment variables that a build reads, and that therefore belong in its cache key.
VARIABLES = (*(provider.variable for provider in PROVIDER_KEYS), URL_VARIABLE, OLLAMA_HOST)
OTHER_URL = (
    f"{URL_VARIABLE} names another server, but is not read, so OPENAI_API_KEY would go to OpenAI. Set "
    "llm.base_url and llm.api_key (or SGR__LLM__BASE_URL and SGR__LLM__API_KEY) to what you mean"
)


class Runnable:
    """What agents and workflows have in common. All the runs of one spec share an instance."""

    is_workflow: ClassVar[bool]
    guard: Hook | None = None
    permissions = Permissions()

    def __init__(self, spec: Node, root_config: Config) -> None:
        self.spec, self.root_config, self.config = spec, root_config, build(spec, AgentConfig)
        self._problems: list[Problem] = []
        keys = {key.variable: Node.of(root_config.variable(key.variable)) for key in PROVIDER_KEYS}
        self.scrubber = Scrubber(spec.with_fields(**keys))
        self.generator: type[BaseStreamingGenerator] = self._class(
            spec.get("execution", "streaming_generator"), BaseStreamingGenerator, StreamingGeneratorRegistry
        )
        self.processors = self._functions(spec.get("processors").items)
        self.memory = self._function(spec.get("memory", "base_class"))
        self.toolsets: list[BuiltToolset] = []
        self.tools = Toolbox([])  # those that are known before a run
        with self._collecting():
            self.toolsets = build_toolsets(spec.get("tools").items, self.config, root_config, spec)
            self.toolsets += client_toolsets(spec, self.toolsets)
            self.tools = toolbox_of(
                (each, each.static_listing) for each in self.toolsets if not each.is_remote
            )
        self._build()
        if self._problems:
            raise ConfigError(self._problems)

    def _build(self) -> None:
        """Load the code that only an agent, or only a workflow, has."""

    @functools.cached_property
    def snapshot(self) -> Json:
        return dict(snapshot_of(self.spec))

    @functools.cached_property
    def missing_credentials(self) -> list[Problem]:
        """The keys and variables that a run would need, and that are not set."""
        unused = self._unused_sections()
        if not any(tool.cls.search_settings for tool in self.tools):
            unused.append("search")
        unset = unset_values(self.spec.without(*unused)) + unset_values(self.spec.get("llm", "model"))
        return unset or self._model_problems()

    def _unused_sections(self) -> list[str]:
        return []

    def _model_problems(self) -> list[Problem]:
        return []

    @contextlib.contextmanager
    def _collecting(self) -> Iterator[None]:
        """Note a mistake and go on, so that all of them are reported together."""
        try:
            yield
        except ConfigError as error:
            self._problems += error.problems

    def _class(self, node: Node, base: Any, registry: Any) -> Any:
        with self._collecting():
            cls = load(node, self.root_config.config_dir, registry)
            why = f"should be a subclass of {base.__name__}"
            if is_subclass(cls, base):
                why = cls.configuration_problem()
            if why:
                raise mistake(node, f"{getattr(cls, '__name__', node.value)} {why}")
            return cls
        return base

    def _function(self, node: Node) -> Hook | None:
        if node.value is not None:
            with self._collecting():
                return load_function(node, self.root_config.config_dir)
        return None

    def _functions(self, nodes: list[Node]) -> list[Hook]:
        return [function for node in nodes if (function := self._function(node))]


class BuiltWorkflow(Runnable):
    is_workflow = True

    def _build(self) -> None:
        self.function = self._function(self.spec.get("workflow", "function"))
        self._problems += step_problems(self.spec.get("workflow"))

    def _unused_sections(self) -> list[str]:
        calls_a_server = any(each.is_remote and each.selections for each in self.toolsets)
        return ["llm"] if calls_a_server else ["llm", "mcp"]


class BuiltAgent(Runnable):
    is_workflow = False

    def _build(self) -> None:
        spec = self.spec
        self.strategy: type[Strategy] = self._class(spec.get("base_class"), Strategy, AgentRegistry)
        self.guard = self._function(spec.get("guard"))
        self.scorers = self._functions(spec.get("scorers").items)
        self._functions(list(functions_in(spec).values()))
        names = [hook_name(scorer) for scorer in self.scorers]
        if twice := next((name for name in names if names.count(name) > 1), None):
            self._problems.append(
                spec.get("scorers").problem(f"two scorers are called {twice!r}; rename one")
            )
        self.output: Any = None
        self._typed_final: BuiltTool | None = None
        with self._collecting():
            if (node := spec.get("output")).value is not None:
                self.output = (
                    node.plain() if isinstance(node.value, dict) else load(node, self.root_config.config_dir)
                )
            self.output = requested_output(spec, self.output)
            if self.output is not None:
                # While `tools` is a function there is no final answer tool, but `output` can be checked.
                self._typed_final = with_output(
                    self.tools.final or BuiltTool("", FinalAnswerTool), self.output, node
                )
                self.tools = self._with_typed_final(self.tools)
        self.permissions = Permissions(self.config.permissions, spec.get("permissions"))
        if not (self._problems or "tools" in functions_in(spec)):
            unlisted = [toolset for toolset in self.toolsets if toolset.is_remote]
            self._problems += self.permissions.problems(self.tools, unlisted, bool(self.config.agents))
            if not unlisted:
                self._problems += self._unknown_tools_in_examples()
        self.toolbox = functools.lru_cache(8)(self._toolbox)  # so that runs share the tools' schemas
        with self._collecting():
            self.endpoints = endpoints_of(spec, self.config.llm, self.root_config)
            if self.config.execution.max_cost:
                self._problems += self.unpriced(spec.get("execution", "max_cost"))

    def _unknown_tools_in_examples(self) -> Iterator[Problem]:
        for example in self.spec.get("prompts", "examples").items:
            for tool in (step.get("tool") for step in example.get("steps").items):
                if not self.tools.find(tool.value):
                    advice = suggest(tool.value, [each.name for each in self.tools])
                    yield tool.problem(f"agent {self.config.name} has no tool {tool.value!r}; {advice}")

    def _toolbox(self, listings: tuple[Listing, ...]) -> Toolbox:
        """Return a run's tools, given what each toolset offers it."""
        tools = toolbox_of(zip(self.toolsets, listings, strict=True))
        problems = list(self.permissions.problems(tools, (), bool(self.config.agents)))
        if problems and not any(listing.is_partial or listing.refused for listing in listings):
            raise ConfigError(problems)
        return self._with_typed_final(tools)

    def _with_typed_final(self, tools: Toolbox) -> Toolbox:
        typed = self._typed_final
        return Toolbox(
            (typed if typed and tool is tools.final else tool for tool in tools), tools.instructions
        )

    def unpriced(self, limit: Node) -> Iterator[Problem]:
        """Report each model without a price, for which a limit on money cannot hold."""
        if "model" in functions_in(self.spec):
            return
        for endpoint in self.endpoints:
            if not has_price(endpoint):
                advice = (
                    f"add `llm.prices: {{{endpoint.model}: {{input: ..., output: ...}}}}`, per million tokens"
                )
                yield limit.problem(f"max_cost needs the price of {endpoint.model}; {advice}")

    def _unused_sections(self) -> list[str]:
        return ["llm"] if all(endpoint.is_local for endpoint in self.endpoints) else []

    def model_credentials(self) -> list[Problem]:
        """Return the keys and variables that the model alone would need, and that are not set."""
        llm = self.spec.get("llm")
        return unset_values(llm.get("model") if self._unused_sections() else llm) or self._model_problems()

    def _model_problems(self) -> list[Problem]:
        first, where = self.endpoints[0], f"agent {self.config.name}"
        if first.is_local:
            return [] if local.is_installed() else [Problem(where, local.INSTALL)]
        if "model" in functions_in(self.spec) or first.llm.api_key or first.llm.client or first.model_class:
            return []
        other_url = self.root_config.variable(URL_VARIABLE)  # the `openai` package would read it
        is_default = not (first.prefix or first.is_set("base_url"))
        if other_url and not is_openai(other_url) and is_default:
            return [Problem(where, OTHER_URL)]
        return [Problem(where, missing_key(first, self.root_config.variable))] if first.lacks_key else []
