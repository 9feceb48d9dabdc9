"""A run that the real loop executes on the current definition, with replies and results from its own record.

It compares each event that the loop records with the one that was stored, and stores nothing.
"""

import copy
from collections.abc import AsyncIterator, Collection, Iterable
from typing import Any, NoReturn

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import shorten, text_of
from sgr_core.agents.compaction import compaction_due
from sgr_core.builder.agent import Runnable
from sgr_core.errors import SgrError, ToolError, Unwind
from sgr_core.evals.replay.config_diff import ConfigDiff, Finding, describe_change, first_change
from sgr_core.evals.replay.cursor import Cursor, uncut
from sgr_core.evals.replay.explain import Explainer
from sgr_core.evals.replay.request_diff import RequestDiff, strategy_changes, tool_changes
from sgr_core.llm.prices import priced
from sgr_core.loop.context_state import SharedContext
from sgr_core.loop.decisions import pending_id
from sgr_core.loop.model_call import processed
from sgr_core.loop.run import Run, Services
from sgr_core.loop.tool_result import result_limit
from sgr_core.tools import AgentContext
from sgr_core.tools.outcomes import Failure, Handoff, Outcome, Question, Result, Validated
from sgr_core.tools.serialize import value_of


class Differs(Unwind):
    """Unwinds the loop at a difference. Neither the loop nor a user's workflow catches it."""


class RecordEnds(Unwind):
    """The loop wants a reply or a result that the run never got."""


class Findings:
    """The differences that a replay has found, each with its run and step."""

    def __init__(self, ignored: Collection[str]) -> None:
        self.ignored = ignored  # the kinds to go on past
        self.found: list[tuple[ev.RunStarted, int | str | None, Finding]] = []

    def add(self, started: ev.RunStarted, step: int | str | None, findings: Iterable[Finding]) -> None:
        self.found += [(started, step, finding) for finding in findings]


class ReplayRun(Run):
    def __init__(
        self,
        services: Services,
        built: Runnable,
        changes: ConfigDiff,
        cursor: Cursor,
        findings: Findings,
        parent: "ReplayRun | None",
    ) -> None:
        super().__init__(services, built, [*cursor.given], parent)
        self.cursor, self._findings = cursor, findings
        self._above = parent.explainer if parent else None
        self.state.attempts.update(cursor.earlier_tries)
        self._fed: set[str] = set()
        self.go_on_as(built, changes)

    def go_on_as(self, built: Runnable, changes: ConfigDiff) -> None:
        """Take today's definition of the agent that has the run, and how it has changed."""
        self.switch_to(copy.copy(built))
        self.changes = changes
        named = list(zip(changes.now["processors"], built.processors, strict=True))
        self._old = [hook for name, hook in named if name in changes.then["processors"]]
        self._new = [hook for name, hook in named if name not in changes.then["processors"]]
        self.built.processors = [self._old_processors, *self._new] if self._old else self._new
        if not built.is_workflow:
            self.agent.scorers = []
        self.explainer: Explainer = Explainer(self, changes, self._above, self._new)
        self._requests: RequestDiff | None = None

    def stop_at(self, findings: Iterable[Finding], call_id: str | None = None) -> None:
        """Report the findings that are not ignored, and then go no further."""
        if found := [finding for finding in findings if finding.kind not in self._findings.ignored]:
            step: int | str | None = self.state.step
            if self.built.is_workflow:
                step = call_id or None
            elif call_id and self.state.turns:
                step = self.state.turns[-1].step
            self._findings.add(self.cursor.started, step, found)
            raise Differs

    def differ(self, finding: Finding, call_id: str | None = None) -> NoReturn:
        """Report a finding after which the record no longer applies, and stop even if its kind is ignored."""
        self.stop_at(
            [finding._replace(kind="result") if finding.kind in self._findings.ignored else finding], call_id
        )
        raise Differs

    def take(self, event: ev.Event) -> None:
        """Add an event without comparing it."""
        super().record(event.model_copy())

    def record(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolStarted):
            self._started(event)
        elif isinstance(event, ev.ToolReturned):
            self._returned(event)
        elif not isinstance(event, ev.ToolsOffered):  # the recorded ones are taken with the replies
            self.take(event)

    def _started(self, new: ev.ToolStarted) -> None:
        old, key = self.cursor.next_for(new.call_id), new.call_id
        approval = pending_id(self, ev.Call(id=key, tool=new.tool), "approval")
        if approval in self.cursor.end.asked and approval not in self.state.asked:
            self.differ(self.explainer.approval(new.tool, key, f"{new.tool} no longer needs approval"), key)
        if not old and self.cursor.was_interrupted:
            raise RecordEnds
        if isinstance(old, ev.ToolFinished) and self._failed_a_servers_schema(old):
            raise ToolError(old.content)
        if not isinstance(old, ev.ToolStarted):
            self.differ(self.explainer.now_runs(new, old), key)
        self.stop_at(self.explainer.call_changes(old, new), key)
        self.take(self.cursor.calls[key].popleft())

    def _returned(self, new: ev.ToolAsked | ev.ToolFinished) -> None:
        old, key = self.cursor.next_for(new.call_id), new.call_id
        was_run = key in self.state.in_flight or key in self.state.questions
        if not old and (self.cursor.was_interrupted or was_run):
            raise RecordEnds
        if not isinstance(old, ev.ToolAsked | ev.ToolFinished):
            self.differ(self.explainer.now_refused(new), key)
        if not (
            _alike(old, new)
            or self._was_cut_at_its_end(old, new)
            or (self._failed_a_servers_schema(old) and self._failed_a_servers_schema(new))
        ):
            self.stop_at([self.explainer.changed_result(old, new, was_run)], key)
        self._check_time(old, key)
        self.cursor.calls[key].popleft()
        self.take(old.model_copy(update={"usage": new.usage}) if isinstance(new, ev.ToolFinished) else old)
        if old.changes or old.sources:  # a guard may read them
            vars(self.shared.live).update(vars(SharedContext(self.events, self.state, None).live))

    def _was_cut_at_its_end(self, old: ev.ToolReturned, new: ev.ToolReturned) -> bool:
        """Older runs kept only the start of an over-long result. At the same limit, that is no difference."""
        if not (isinstance(new, ev.ToolFinished) and new.omitted):
            return False
        return old.content == shorten(uncut(new, ()), result_limit(self, self.tools.find(new.tool)))

    def _failed_a_servers_schema(self, event: ev.Event) -> bool:
        """Tell whether an MCP tool's schema refused the call. That cannot be rechecked without the server."""
        if not (isinstance(event, ev.ToolFinished) and event.content.startswith("wrong arguments")):
            return False
        tool = self.tools.find(event.tool)
        return event.call_id not in self.state.in_flight and (
            tool.is_remote if tool else any(each.is_remote for each in self.built.toolsets)
        )

    def _check_time(self, event: ev.Event, call_id: str | None = None) -> None:
        """Check `max_seconds` against the recorded times, since a replay takes no time."""
        limit, spent = self.config.execution.max_seconds, self.cursor.seconds[event.seq]
        if limit and spent > limit and self.changes.under(path := ("execution", "max_seconds")):
            self.differ(
                self.changes.finding("limit", path, f"the run, at {spent:.3g} s, is out of time"), call_id
            )

    def result_of(self, call: ev.Call) -> Outcome:
        """Return a call's recorded outcome. Earlier crashes and timeouts are copied without comparing them."""
        queue, tries = self.cursor.calls[call.id], 1
        while queue and isinstance(queue[0], ev.ToolStarted):
            self.take(queue.popleft())
            tries += 1
        old = queue[0] if queue else None
        end = self.cursor.end
        in_doubt = pending_id(self, call, "in_doubt") in end.asked or call.id in end.unknown
        was_cut = tries > 1 or in_doubt or (isinstance(old, ev.ToolFinished) and _timed_out(old))
        seconds = self.cursor.seconds[old.seq] - self.cursor.began[call.id] if old else 0
        self.stop_at(self.explainer.policy_changes(call.tool, seconds, was_cut), call.id)
        if not isinstance(old, ev.ToolReturned):
            raise RecordEnds
        limits = self.changes.then["execution"]
        self._fed.add(text := uncut(old, (limits["max_result_chars"], limits["mcp_context_limit"])))
        if not isinstance(old, ev.ToolFinished):
            return Question(text, old.state if isinstance(old, ev.ToolAsked) else None)
        if old.handoff:
            return Handoff(old.handoff)
        if old.ends_run:
            return Validated(value_of(old), failed=old.ends_run == "failed")
        return Result(text) if old.outcome == "ok" else Failure(text, old.outcome)

    def recorded_tools(self) -> tuple[list[dict[str, Any]], ev.HiddenTools]:
        """Return the tools that were shown and hidden for the open calls, or else for the next step."""
        offered, hidden = self.state.offered, self.state.hidden
        for event in self.cursor.model:
            if isinstance(event, ev.ToolsOffered) and not self.state.open_calls:
                offered, hidden = event.tools, hidden if event.hidden is None else event.hidden
            elif offered is not None:
                break
        return offered or [], hidden

    async def reply(self) -> ev.ModelReplied:
        """Return the model's next recorded reply. Outages and fallbacks are copied without comparing them."""
        self._requests = requests = self._requests or RequestDiff(self, self.changes)
        queue = self.cursor.model
        while True:
            while queue and isinstance(queue[0], ev.ToolsOffered | ev.FactsRecalled):
                self.take(queue.popleft())
            if not queue and self.cursor.end.status in ("running", "cancelled"):
                raise RecordEnds
            await self._compare_request(requests)
            if not queue or isinstance(queue[0], ev.RunFailed):
                raise RecordEnds
            if isinstance(old := queue.popleft(), ev.ModelReplied):
                break
            if isinstance(old, ev.ModelSwitched) and old.index >= len(self.agent.endpoints):
                message = f"the run fell back to {old.model}, which is gone"
                self.differ(Finding("setting", message, self.changes.where("llm", "fallbacks")))
            self.take(old)
        self._check_time(old)
        usage = priced(old.usage, self.endpoint)
        return await self._processed(old.model_copy(update={"usage": usage}))

    async def _compare_request(self, requests: RequestDiff) -> None:
        found = [*strategy_changes(self, self.changes)]
        if self.state.offered is not None and not (found and "setting" not in self._findings.ignored):
            found += tool_changes(self, self.changes, self.state.offered, self.cursor.first_calls())
        self.stop_at([*found, *[finding async for finding in requests.differences()]])
        if self.changes.under(path := ("execution", "max_context_chars")) and (
            (now := bool(compaction_due(requests.now))) != bool(compaction_due(requests.then))
        ):
            self.differ(
                self.changes.finding("limit", path, f"old steps are {'now' if now else 'not'} compacted")
            )

    async def processor_changes(self) -> AsyncIterator[Finding]:
        """Report removed processors, whose effect cannot be undone, and new ones that change the input."""
        for name in self.changes.then["processors"]:
            if name not in self.changes.now["processors"]:
                yield self.explainer.processor(
                    f"{name} is gone, and the run holds only the text that it left"
                )
        started, decisions = self.cursor.started, self.cursor.end.decisions.values()
        texts = [text_of(message.get("content")) for message in started.messages]
        for old in (started.input, *texts, *(event.text for event in decisions)):
            try:
                if (new := await hooks.process(self._new, old, "input", self.context())) != old:
                    yield self.explainer.processor(f"the input {describe_change(old, new)}")
            except SgrError as error:
                yield self.explainer.processor(f"a new processor stops the input: {error}")

    async def _processed(self, old: ev.ModelReplied) -> ev.ModelReplied:
        if self._new:
            try:
                new = await processed(self, old.model_copy(deep=True))
            except SgrError as error:
                self.differ(self.explainer.processor(f"a new processor stops the reply: {error}"))
            before, after = _reply_content(old), _reply_content(new)
            if before != after:
                self.differ(self.explainer.processor(f"in the reply, {first_change(before, after)}"))
        return old

    async def _old_processors(self, text: str, stage: hooks.Stage, context: AgentContext, tool: Any) -> Any:
        """Apply the run's original processors to new text only, since recorded text has been through them."""
        is_new = text not in self._fed if stage == "tool_result" else self.built.is_workflow
        return await hooks.process(self._old, text, stage, context, tool) if is_new else None


def _reply_content(reply: ev.ModelReplied) -> dict[str, Any]:
    calls = {f"{call.tool}[{index}]": call.arguments for index, call in enumerate(reply.calls)}
    return calls | {"reasoning": reply.thought, "text": reply.text}


def _timed_out(result: ev.ToolFinished) -> bool:
    return result.outcome != "ok" and "timed out after" in result.content


def _alike(old: ev.ToolReturned, new: ev.ToolReturned) -> bool:
    if isinstance(old, ev.ToolFinished) and isinstance(new, ev.ToolFinished):
        is_same = old.content == new.content or value_of(old) == value_of(new)
        return is_same and (old.outcome, old.ends_run) == (new.outcome, new.ends_run)
    return type(old) is type(new) and old.content == new.content
