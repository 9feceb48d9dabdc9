"""Binding a plan to code. Every mistake that can be found without a key or a network is found here."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder.importer import load
from sgr_core.builder.models import endpoints_of
from sgr_core.builder.specs import functions_in
from sgr_core.builder.tools import McpPick, build_tool, with_output
from sgr_core.config import Config
from sgr_core.config.secrets import Scrubber
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.snapshot import snapshot_of
from sgr_core.config.tree import DEFAULT, Node, unset_values
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError, Problem
from sgr_core.hooks import Hook, hook_name
from sgr_core.llm.endpoint import is_openai
from sgr_core.llm.errors import NO_KEY
from sgr_core.llm.local import server as local
from sgr_core.registry import AgentRegistry, StreamingGeneratorRegistry
from sgr_core.streaming import BaseStreamingGenerator
from sgr_core.tools import FinalAnswerTool
from sgr_core.tools.builtin.web import TavilyTool
from sgr_core.tools.toolbox import BuiltTool, Toolbox, wire_name

KEY_VARIABLES = ("OPENAI_API_KEY", "TAVILY_API_KEY")
URL_VARIABLE = "OPENAI_BASE_URL"
OTHER_URL = (
    f"{URL_VARIABLE} names another server, but is not read, so OPENAI_API_KEY would go to OpenAI. Set "
    "llm.base_url and llm.api_key (or SGR__LLM__BASE_URL and SGR__LLM__API_KEY) to what you mean"
)


class BuiltAgent:
    """An agent or a workflow with its code loaded. All the runs of one plan share it."""

    def __init__(self, spec: Node, config: Config) -> None:
        self.spec, self._folder = spec, config.config_dir
        self._problems: list[Problem] = []
        self.config = build(spec, AgentConfig)
        self.endpoints = endpoints_of(spec, self.config.llm, config)
        self._usual_url = config.variable(URL_VARIABLE)
        self.scrubber = Scrubber(
            spec.with_fields(**{key: Node.of(config.variable(key)) for key in KEY_VARIABLES})
        )
        self.strategy: type[Strategy] = self._class(spec.get("base_class"), Strategy, AgentRegistry)
        generator = spec.get("execution", "streaming_generator")
        self.generator: type[BaseStreamingGenerator] = self._class(
            generator, BaseStreamingGenerator, StreamingGeneratorRegistry
        )
        self.guard = self._function(spec.get("guard"))
        self.function = self._function(spec.get("workflow", "function"))
        self.memory = self._function(spec.get("memory", "base_class"))
        self.processors = self._functions(spec.get("processors").items)
        self.scorers = self._functions(spec.get("scorers").items)
        self._functions(list(functions_in(spec).values()))
        self.output: Any = None
        self.picks: list[McpPick] = []
        self.by_entry: dict[str, BuiltTool] = {}
        self._build_tools(config)
        self.tools = Toolbox(self.by_entry.values())
        self._problems += self._contradictions()
        if self._problems:
            raise ConfigError(self._problems)

    @property
    def is_workflow(self) -> bool:
        return "workflow" in self.spec.fields

    @functools.cached_property
    def snapshot(self) -> Json:
        return dict(snapshot_of(self.spec))

    @functools.cached_property
    def missing_credentials(self) -> list[Problem]:
        """The keys and variables that a run would need, and that are not there."""
        searches = any(issubclass(tool.cls, TavilyTool) for tool in self.tools)
        unneeded = ["llm"] * (self.is_workflow or all(endpoint.is_local for endpoint in self.endpoints))
        unneeded += ["search"] * (not searches) + ["mcp"] * (self.is_workflow and not self.picks)
        problems = unset_values(self.spec.without(*unneeded)) + unset_values(self.spec.get("llm", "model"))
        first, where = self.endpoints[0], f"agent {self.config.name}"
        if not (problems or self.is_workflow or "model" in functions_in(self.spec)):
            why = OTHER_URL if self._is_misdirected() else NO_KEY * first.lacks_key
            problems += [Problem(where, why)] * bool(why)
        return problems + [Problem(where, local.INSTALL)] * (
            first.is_local and not self.is_workflow and not local.is_installed()
        )

    def _is_misdirected(self) -> bool:
        """Whether the variables are set up for another server, as the `openai` package would read them."""
        first, is_default = self.endpoints[0], self.spec.get("llm", "base_url").origin == DEFAULT
        is_elsewhere = bool(self._usual_url) and not is_openai(str(self._usual_url))
        return is_elsewhere and is_default and not (first.is_local or first.llm.api_key or first.llm.client)

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self._problems += error.problems

    def _class(self, node: Node, base: Any, registry: Any) -> Any:
        with self._noting():
            cls = load(node, self._folder, registry)
            is_kind = isinstance(cls, type) and issubclass(cls, base)
            if why := cls.configuration_problem() if is_kind else f"should be a subclass of {base.__name__}":
                raise ConfigError([node.problem(f"{getattr(cls, '__name__', node.value)} {why}")])
            return cls
        return base

    def _function(self, node: Node) -> Hook | None:
        with self._noting():
            function: Hook | None = load(node, self._folder)
            if node.value is not None and not callable(function):
                raise ConfigError([node.problem(f"{node.value} should be a function")])
            return function
        return None

    def _functions(self, nodes: list[Node]) -> list[Hook]:
        return [function for node in nodes if (function := self._function(node))]

    def _build_tools(self, config: Config) -> None:
        for entry in self.spec.get("tools").items:
            self._add(entry, config)
        node, final = self.spec.get("output"), Toolbox(self.by_entry.values()).final
        if node.value is not None:
            with self._noting():
                self.output = node.plain() if isinstance(node.value, dict) else load(node, self._folder)
                # While `tools` is a function there is no final answer tool, but `output` can be checked.
                typed = with_output(final or BuiltTool("", FinalAnswerTool), self.output, node)
                self.by_entry = {key: typed if tool is final else tool for key, tool in self.by_entry.items()}

    def _add(self, entry: Node, config: Config) -> None:
        name = entry.get("name").value
        with self._noting():
            tool = build_tool(entry, self.config, config)
            if isinstance(tool, McpPick):
                self.picks.append(tool)
                return
            taken = {other.name for other in self.by_entry.values()}
            if tool.name in taken and wire_name(name) in taken:
                raise ConfigError([entry.problem(f"two tools would be called {tool.name!r}; rename one")])
            self.by_entry[name] = replace(tool, name=wire_name(name)) if tool.name in taken else tool

    def _contradictions(self) -> Iterator[Problem]:
        names = [hook_name(scorer) for scorer in self.scorers]
        if twice := next((name for name in names if names.count(name) > 1), None):
            yield self.spec.get("scorers").problem(f"two scorers are called {twice!r}; rename one")
        if self.config.execution.max_cost and not self.is_workflow:
            yield from self.unpriced(self.spec.get("execution", "max_cost"))

    def unpriced(self, limit: Node) -> Iterator[Problem]:
        """A limit on money cannot hold for a model that has no price."""
        for endpoint in () if "model" in functions_in(self.spec) else self.endpoints:
            if endpoint.model not in endpoint.llm.prices and not endpoint.is_local:
                advice = (
                    f"add `llm.prices: {{{endpoint.model}: {{input: ..., output: ...}}}}`, per million tokens"
                )
                yield limit.problem(f"max_cost needs the price of {endpoint.model}; {advice}")
