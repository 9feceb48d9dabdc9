"""Comparing the request that a model would get now with the one that it got.

The journal holds no request. The same strategy makes it again, from the same state and the stored settings.
"""

import contextlib
import copy
from collections.abc import AsyncIterator, Iterator

from sgr_core._text import Json
from sgr_core.agents import Strategy
from sgr_core.builder.importer import load
from sgr_core.builder.models import endpoints_of
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.tree import Node
from sgr_core.config.validate import build
from sgr_core.errors import ConfigError
from sgr_core.evals.replay.config_diff import (
    ConfigDiff,
    Finding,
    Keys,
    describe_change,
    first_change,
    source_of,
)
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.loop.run import Run
from sgr_core.registry import AgentRegistry
from sgr_core.tools.builtin import sub_agent
from sgr_core.tools.toolbox import BuiltTool, remote_source

# These are compared by what they do, in other places.
_NOT_SETTINGS = (
    "tools",
    "agents",
    "handoffs",
    "mcp",
    "output",
    "base_class",
    "guard",
    "permissions",
    "processors",
    "scorers",
)


def _with_settings(run: Run, spec: Node) -> ReadOnlyRun:
    """Make a view of the run as it goes on, with other settings but the same code."""
    agent = copy.copy(run.agent)
    agent.spec, agent.config = spec, build(spec, AgentConfig)
    agent.endpoints = endpoints_of(spec, agent.config.llm, agent.root_config)
    view = ReadOnlyRun(agent, run.events[:1], run.shared.live)
    view.events, view.state, view.tools = run.events, run.state, run.tools
    return view


class RequestDiff:
    def __init__(self, run: Run, changes: ConfigDiff) -> None:
        self._run, self._changes = run, changes
        self._paths = [path for path in changes.paths if path[0] not in _NOT_SETTINGS]
        self.now, self.then = (
            _with_settings(run, run.built.spec),
            _with_settings(run, changes.undone(self._paths)),
        )

    async def differences(self) -> AsyncIterator[Finding]:
        """Yield each changed setting that alters the next request, found by undoing one change at a time."""
        body = await self.now.next_request_body()
        if not self._paths or body == await self.then.next_request_body():
            return
        causes = [path for path in self._paths if await self._body_without(path) != body]
        for path in causes or self._paths:
            if path == ("execution", "max_iterations"):
                effect = f"this step is {'now' if self.now.is_last_step else 'no longer'} the last"
                yield self._changes.finding("limit", path, effect)
            else:
                yield self._changes.finding("prompt" if path[0] == "prompts" else "setting", path)

    async def _body_without(self, path: Keys) -> Json | None:
        with contextlib.suppress(ConfigError):
            return await _with_settings(self._run, self._changes.undone([path])).next_request_body()
        return None


def strategy_changes(run: Run, changes: ConfigDiff) -> Iterator[Finding]:
    """Report a changed strategy. Another name for the same class is no difference."""
    if changes.under(path := ("base_class",)):
        old: type[Strategy] | None = None
        with contextlib.suppress(ConfigError):
            old = load(
                Node.of(changes.then["base_class"]), run.services.builder.config.config_dir, AgentRegistry
            )
        if old is not run.agent.strategy:
            yield changes.finding("setting", path)


def tool_changes(
    run: Run, changes: ConfigDiff, offered: list[Json], called: dict[str, int]
) -> Iterator[Finding]:
    """Report how the tools differ from those that the model was shown. `called` has the step of each first call."""
    then, now = ({tool["name"]: tool for tool in tools} for tools in (offered, run.tools.described))
    for name, old in then.items():
        if name not in now:
            use = f", and step {called[name]} called it" if name in called else ""
            lists: list[Keys] = []
            if name.startswith(sub_agent.PREFIX):
                lists = [("agents",)]
            elif remote_source(old):
                lists = [("mcp",)]
            path = next(iter(changes.under(*lists)), ("tools",))
            yield Finding("tool", f"{name} is gone{use}", changes.where(*path))
    for tool in run.tools:
        if not (shown := then.get(tool.name)):
            yield Finding("schema", f"{tool.name} is new", changes.where(*places_of(run, tool)[0]))
        elif tool.is_remote:
            continue  # it was made from the record
        elif shown["description"] != tool.description:
            told = describe_change(shown["description"], tool.description)
            yield Finding("schema", f"the description of {tool.name} {told}", defined_at(run, changes, tool))
        elif shown["schema"] != tool.schema:
            told = first_change(shown["schema"], tool.schema)
            yield Finding("schema", f"in the schema of {tool.name}, {told}", defined_at(run, changes, tool))
    if then.keys() == now.keys() and list(then) != list(now):
        yield Finding(
            "schema", f"the order of the tools {describe_change([*then], [*now])}", changes.where("tools")
        )


def places_of(run: Run, tool: BuiltTool) -> list[Keys]:
    """Return the parts of a definition that set a tool up, the most specific first."""
    entries = {entry.get("name").value for entry in run.built.spec.get("tools").items}
    places: list[Keys] = [("tools", name) for name in (tool.id, f"{tool.toolset}.*") if name in entries]
    if tool.is_remote and tool.toolset in run.config.mcp.mcpServers:
        return places + [("mcp", "mcpServers", tool.toolset, key) for key in ("policy", "command", "args")]
    return list(dict.fromkeys([*places, ("tools", tool.toolset or tool.name)]))


def defined_at(run: Run, changes: ConfigDiff, tool: BuiltTool) -> str:
    """Return the line of YAML that changed a tool, or else the line of its code."""
    if tool.agent:
        config = run.services.builder.config
        return str(config.agents[tool.agent].tree(config).get("description").origin)
    places = places_of(run, tool)
    if tool is run.tools.final:
        places.append(("output",))
    if changed := [path for path in changes.under(*places) if "policy" not in path]:
        return changes.where(*changed[0])
    is_typed = tool is run.tools.final and run.agent.output
    code = run.agent.output if is_typed else getattr(tool.cls, "function", tool.cls)
    return source_of(code) or changes.where(*places[0])
