"""Whether a model would be asked what it was asked.

The journal holds no request. The same strategy makes it again, from the same state and the pinned settings.
"""

import contextlib
from collections.abc import AsyncIterator, Iterator

from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.agents.transcript import Transcript
from sgr_core.builder.importer import load
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.tree import Node
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError
from sgr_core.evals.replay.config_diff import ConfigDiff, Finding, Keys, first_change, source_of, was_and_is
from sgr_core.llm.endpoint import Endpoint, endpoints
from sgr_core.llm.models import request_body
from sgr_core.loop.limits import is_last_step
from sgr_core.loop.run import Run
from sgr_core.registry import AgentRegistry
from sgr_core.tools.toolbox import BuiltTool

# These are compared by what they do, in other places.
_NOT_SETTINGS = (
    "tools",
    "agents",
    "mcp",
    "output",
    "base_class",
    "guard",
    "processors",
    "scorers",
)


class _View:
    """A run as a strategy sees it, but on other settings."""

    def __init__(self, run: Run, spec: Node) -> None:
        self.state, self.tools, self.context = run.state, run.tools, run.context
        self.transcript, self.config = Transcript(), build(spec, AgentConfig)
        self._endpoints = endpoints(self.config.llm, lambda _: None)
        self.strategy = run.agent.strategy.for_run(self)

    @property
    def endpoint(self) -> Endpoint:
        return self._endpoints[self.state.model_index % len(self._endpoints)]

    @property
    def is_last(self) -> bool:
        return is_last_step(self.state, self.config)

    async def body(self) -> Json:
        request = await self.strategy.next_request(self, self.is_last)
        return request_body(request.model_request)


class RequestDiff:
    def __init__(self, run: Run, changes: ConfigDiff) -> None:
        self._run, self._changes = run, changes
        self._paths = [path for path in changes.paths if path[0] not in _NOT_SETTINGS]
        self.now, self.then = _View(run, run.agent.spec), _View(run, changes.undone(self._paths))

    async def differences(self) -> AsyncIterator[Finding]:
        """Each changed setting that alters the next request. It is found by undoing that change alone."""
        body = await self.now.body()
        if not self._paths or body == await self.then.body():
            return
        explainer = [path for path in self._paths if await self._body_without(path) != body]
        for path in explainer or self._paths:
            if path == ("execution", "max_iterations"):
                effect = f"this step is {'now' if self.now.is_last else 'no longer'} the last"
                yield self._changes.finding("limit", path, effect)
            else:
                yield self._changes.finding("prompt" if path[0] == "prompts" else "setting", path)

    async def _body_without(self, path: Keys) -> Json | None:
        with contextlib.suppress(ConfigError):
            return await _View(self._run, self._changes.undone([path])).body()
        return None


def other_strategy(run: Run, changes: ConfigDiff) -> Iterator[Finding]:
    """Another name for the same class is no difference."""
    if changes.under(path := ("base_class",)):
        old: type[Strategy] | None = None
        with contextlib.suppress(ConfigError):
            old = load(
                Node.of(changes.then["base_class"]), run.engine.builder.config.config_dir, AgentRegistry
            )
        if old is not run.agent.strategy:
            yield changes.finding("setting", path)


def other_tools(
    run: Run, changes: ConfigDiff, offered: list[Json], called: dict[str, int]
) -> Iterator[Finding]:
    """How today's tools differ from those that the model was shown. `called` has the step of each first call."""
    then, now = ({tool["name"]: tool for tool in tools} for tools in (offered, run.tools.described))
    for name, old in then.items():
        if name not in now:
            use = f", and step {called[name]} called it" if name in called else ""
            lists = [("agents",)] * name.startswith("agent_") + [("mcp",)] * ("mcp" in old)
            path = next(iter(changes.under(*lists)), ("tools",))
            yield Finding("tool", f"{name} is gone{use}", changes.where(*path))
    for tool in run.tools:
        if not (shown := then.get(tool.name)):
            yield Finding("schema", f"{tool.name} is new", changes.where(*places_of(run, tool)[0]))
        elif tool.server:
            continue  # it was made from the record
        elif shown["description"] != tool.description:
            told = was_and_is(shown["description"], tool.description)
            yield Finding("schema", f"the description of {tool.name} {told}", defined_at(run, changes, tool))
        elif shown["schema"] != tool.schema:
            told = first_change(shown["schema"], tool.schema)
            yield Finding("schema", f"in the schema of {tool.name}, {told}", defined_at(run, changes, tool))
    if then.keys() == now.keys() and list(then) != list(now):
        yield Finding(
            "schema", f"the order of the tools {was_and_is([*then], [*now])}", changes.where("tools")
        )


def places_of(run: Run, tool: BuiltTool) -> list[Keys]:
    """The parts of a definition that set a tool up."""
    if tool.server:
        picks = [("tools", f"{tool.server}.{name}") for name in (tool.cls.tool_name, "*")]
        chosen = [
            pick for pick in picks if any(p.entry.get("name").value == pick[1] for p in run.agent.picks)
        ]
        return [*chosen, *(("mcp", "mcpServers", tool.server, key) for key in ("policy", "command", "args"))]
    entries = [name for name, own in run.agent.by_entry.items() if own.name == tool.name] or [tool.name]
    return [("tools", entries[0])]


def defined_at(run: Run, changes: ConfigDiff, tool: BuiltTool) -> str:
    """The YAML that changed a tool; if none did, its code."""
    if tool.agent:
        config = run.engine.builder.config
        return str(config.agents[tool.agent].tree(config).get("description").origin)
    places = places_of(run, tool) + [("output",)] * (tool is run.tools.final)
    if changed := [path for path in changes.under(*places) if "policy" not in path]:
        return changes.where(*changed[0])
    is_typed = tool is run.tools.final and run.agent.output
    return source_of(
        run.agent.output if is_typed else getattr(tool.cls, "function", tool.cls)
    ) or changes.where(*places[0])
