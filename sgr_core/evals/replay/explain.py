"""Describing how a replay differs from the recorded run, and finding the line that caused it."""

import re
from collections.abc import Iterator

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.evals.replay.config_diff import (
    ConfigDiff,
    Finding,
    Keys,
    describe_change,
    first_change,
    source_of,
)
from sgr_core.evals.replay.request_diff import defined_at, places_of
from sgr_core.hooks import Hook
from sgr_core.loop.run import Run
from sgr_core.tools.toolbox import BuiltTool

_LIMIT = re.compile(r"execution\.(max_\w+)|^(max_\w+) \(")
_DENIED = "the call was denied"


def limit_in(text: str) -> str | None:
    """Return the limit that a failure or a refusal names."""
    found = _LIMIT.search(text[:100])
    return found and (found[1] or found[2])


class Explainer:
    def __init__(
        self, run: Run, changes: ConfigDiff, above: "Explainer | None", new_processors: list[Hook]
    ) -> None:
        self._run, self._changes, self._above, self._new_processors = run, changes, above, new_processors

    def limit_changed_at(self, limit: str) -> str | None:
        """Return where a limit was changed, for this run or an ancestor, or None if it was not."""
        paths = [path for path in self._changes.paths if path[-1] == limit]
        if limit == "max_cost":
            paths += self._changes.under(("llm", "prices"))
        if paths:
            return self._changes.where(*paths[0])
        return self._above.limit_changed_at(limit) if self._above else None

    def limit(self, name: str, message: str) -> Finding:
        return Finding(
            "limit", message, self.limit_changed_at(name) or self._changes.where("execution", name)
        )

    def processor(self, what: str) -> Finding:
        return Finding("processor", what, self._changes.where("processors"))

    def ending(self, message: str) -> Finding:
        if self._new_processors and not self._changes.under(("workflow",)):
            return self.processor(message)
        if self._run.built.is_workflow:
            return self.step("output", message)
        return Finding("result", message, self._changes.where("output"))

    def step(self, step_id: str, message: str) -> Finding:
        """Report a difference in a workflow's step. The id `output` stands for the workflow's result."""
        changed = self._changes.under(("workflow",))
        own = [path for path in changed if step_id.partition(".")[0] in path]
        where = self._changes.where(*(own or changed or [("workflow",)])[0])
        return Finding(
            "step",
            message,
            where if changed else source_of(getattr(self._run.built, "function", None)) or where,
        )

    def approval(self, name: str, call_id: str, message: str) -> Finding:
        paths = self._policy(name, "approval")
        if self._run.built.is_workflow and not (paths or self._run.tools.find(name)):
            config = self._run.services.builder.config
            if name in config.tools:  # the snapshot of a workflow in Python lists no tools
                return Finding(
                    "approval", message, str(config.tools[name].tree(config).get("policy", "approval").origin)
                )
            return self.step(call_id, message)._replace(kind="approval")
        return Finding("approval", message, self._changes.where(*paths[0]) if paths else self._guard())

    def call_changes(self, old: ev.ToolStarted, new: ev.ToolStarted) -> Iterator[Finding]:
        """Report a call that still runs, but with another tool, other arguments or other settings."""
        if old.tool != new.tool:
            yield self.step(new.call_id, f"it called {old.tool}, and now calls {new.tool}")
        elif old.arguments != new.arguments:
            told = first_change(old.arguments, new.arguments)
            yield self.step(new.call_id, f"in the call of {new.tool}, {told}")
        elif (tool := self._tool(new.tool)) and not tool.agent:
            for path in self._changes.under(*places_of(self._run, tool)):
                if len(path) > 2 and not {"policy", "max_searches"} & set(path):
                    yield self._changes.finding("setting", path, f"{tool.name} may give another result")

    def policy_changes(self, name: str, seconds: float, was_interrupted: bool) -> Iterator[Finding]:
        """Report the changes of policy that matter only for a slow or interrupted call."""
        for path in self._policy(name, "on_interrupt", "idempotent", "timeout") if was_interrupted else ():
            yield self._changes.finding("setting", path, "this interrupted call may be handled otherwise")
        if (tool := self._tool(name)) and tool.policy.timeout and seconds > tool.policy.timeout:
            for path in self._policy(name, "timeout"):
                yield self._changes.finding("limit", path, f"this call of {seconds:.3g} s times out")

    def now_runs(self, new: ev.ToolStarted, old: ev.ToolReturned | None) -> Finding:
        if old:
            return self._refusal(old, f"{new.tool} now runs; it was told: {one_line(old.content)}")
        if self._run.built.is_workflow:
            return self.step(new.call_id, f"this step, which calls {new.tool}, did not run and now does")
        return Finding("denied", f"{new.tool} now runs; the run was stopped before it", self._guard())

    def now_refused(self, new: ev.ToolReturned) -> Finding:
        return self._refusal(new, f"{new.tool} no longer runs: {one_line(new.content)}")

    def _refusal(self, result: ev.ToolReturned, message: str) -> Finding:
        if result.content.startswith(_DENIED) or (isinstance(result, ev.ToolFinished) and result.stop):
            return Finding("denied", message, self._guard())
        if name := limit_in(result.content):
            return self.limit(name, message)
        if self._run.built.is_workflow and any(result.call_id in path for path in self._changes.paths):
            return self.step(result.call_id, message)
        return Finding("schema", message, self._defined_at(result.tool))

    def changed_result(self, old: ev.ToolReturned, new: ev.ToolReturned, was_run: bool) -> Finding:
        message = f"the result of {new.tool} {describe_change(old.content, new.content)}"
        if not was_run:
            return self._refusal(new, message)
        if new.call_id in self._run.state.questions and self._changes.under(("prompts",)):
            return self._changes.finding("prompt", ("prompts", "clarification_response_str"))
        for name in ("max_result_chars", "mcp_context_limit"):
            if (
                self._changes.under(path := ("execution", name))
                and "characters were cut" in old.content + new.content
            ):
                return self._changes.finding("limit", path, f"the result of {new.tool} is cut otherwise")
        if self._new_processors:
            return self.processor(message)
        return Finding("result", message, self._defined_at(new.tool))

    def failure(self, error: str, message: str) -> Finding:
        if name := limit_in(error):
            return self.limit(name, message)
        if self._run.built.guard and self._run.state.open_calls:
            return Finding("denied", message, self._guard())
        if not self._run.built.is_workflow and (prompts := self._changes.under(("prompts",))):
            return Finding("prompt", message, self._changes.where(*prompts[0]))
        return self.ending(message)

    def _guard(self) -> str:
        if self._changes.under(("permissions",)):
            return self._changes.where("permissions")
        in_code = not self._changes.under(("guard",)) and source_of(self._run.built.guard)
        return in_code or self._changes.where("guard")

    def _tool(self, name: str) -> BuiltTool | None:
        return self._run.tools.find(name)

    def _defined_at(self, name: str) -> str:
        tool = self._tool(name)
        return defined_at(self._run, self._changes, tool) if tool else self._changes.where("tools")

    def _policy(self, name: str, *keys: str) -> list[Keys]:
        places = places_of(self._run, tool) if (tool := self._tool(name)) else []
        return [path for path in self._changes.under(*places) if "policy" in path and path[-1] in keys]
