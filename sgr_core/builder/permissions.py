"""An agent's `permissions`: checking its rules, and applying them to a call."""

import logging
from collections.abc import Callable, Iterator, Sequence

from sgr_core._text import Json, suggest
from sgr_core.builder import templates
from sgr_core.builder.toolsets import BuiltToolset
from sgr_core.config.sections.agent import PermissionRule
from sgr_core.config.tree import Node
from sgr_core.errors import Problem, SgrError
from sgr_core.tools import AgentContext
from sgr_core.tools.toolbox import BuiltTool, Toolbox, matches_id

_VARIABLES = ("args", "context", "read_only", "called")
logger = logging.getLogger("sgr_core.run")


class _Called(list[str]):
    """Tool ids, in which `in` also finds a glob pattern, a toolset's name or another spelling."""

    def __contains__(self, pattern: object) -> bool:
        return any(matches_id(str(pattern), tool_id) for tool_id in self)


class Permissions:
    """An agent's ordered rules. `node` is the list that they were read from, for the lines in messages."""

    def __init__(self, rules: Sequence[PermissionRule] = (), node: Node | None = None) -> None:
        self._rules, self._nodes = rules, node.items if node else []

    def decide(
        self,
        tool: BuiltTool,
        arguments: Callable[[], Json],
        context: AgentContext,
        called: Callable[[], set[str]],
    ) -> str | None:
        """Return the `then` of the first rule that matches the call. A rule that cannot be evaluated asks."""
        for rule, node in zip(self._rules, self._nodes, strict=True):
            if any(tool.matches(pattern) for pattern in _patterns(rule)):
                variables = {
                    "args": arguments(),
                    "context": context.values,
                    "read_only": tool.read_only,
                    "called": _Called(sorted(called())),
                }
                try:
                    if templates.render(templates.as_template(rule.if_), variables):
                        return rule.then
                except SgrError:  # its text may quote the arguments
                    logger.warning(
                        "%s: the rule cannot be evaluated for %s, so it asks", node.origin, tool.name
                    )
                    return "ask"
        return None

    def problems(
        self, tools: Toolbox, unlisted: Sequence[BuiltToolset], has_sub_agents: bool
    ) -> Iterator[Problem]:
        """Find the rules that could never do what they say. The tools of `unlisted` toolsets are not known yet."""
        known = [tool for tool in tools if not tool.is_control]
        ids = [tool.id for tool in known]

        def may_match(pattern: str) -> bool:
            is_known = any(tool.matches(pattern) for tool in known)
            return is_known or any(each.may_offer(pattern) for each in unlisted)

        for rule, node in zip(self._rules, self._nodes, strict=True):
            patterns, condition = _patterns(rule), node.get("if")
            for pattern in patterns:
                if pattern != "*" and not may_match(pattern):
                    yield node.get("tool").problem(
                        f"the rule's {pattern!r} matches no tool; {suggest(pattern, ids)}"
                    )
            template = templates.as_template(rule.if_)
            if mistakes := list(templates.mistakes(template, _VARIABLES)):
                yield from map(condition.problem, mistakes)
                continue
            if not templates.is_expression(template):
                yield condition.problem("`if` should be one expression, without {{ }} inside it")
            covered = [tool for tool in known if any(map(tool.matches, patterns))]
            fields = {name for tool in covered for name in tool.schema["properties"]}
            if fields and not any(each.may_offer(pattern) for each in unlisted for pattern in patterns):
                for name in templates.keys_read(template, "args") - fields - set(dir(dict)):
                    yield condition.problem(
                        f"no tool of this rule has an argument {name!r}; {suggest(name, fields)}"
                    )
            for pattern in templates.texts_sought(template, "called"):
                if not (has_sub_agents or may_match(pattern)):
                    yield condition.problem(f"{pattern!r} is no tool of this agent; {suggest(pattern, ids)}")


def _patterns(rule: PermissionRule) -> list[str]:
    return [rule.tool] if isinstance(rule.tool, str) else rule.tool
