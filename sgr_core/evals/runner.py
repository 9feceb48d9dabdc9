"""Running a file's cases. Each trial is an ordinary run whose id follows from what it is, so an eval can resume."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sgr_core import events as ev
from sgr_core._text import file_name, plain_name, text_of
from sgr_core.config.tree import Node
from sgr_core.config.validate import build
from sgr_core.errors import NotFound, UsageError
from sgr_core.evals.cases import Case, Suite, as_list, read_suite
from sgr_core.evals.jobs import digest, latest_prefix, new_prefix, run_all
from sgr_core.evals.judge import ENTRY_POINT, judge_agent, verdict
from sgr_core.evals.preflight import Target, check_tool_names, scorers_of, targets_of, with_reachable
from sgr_core.evals.recording import Recording
from sgr_core.evals.report import Report, TargetReport, Trial
from sgr_core.evals.scoring import built_in_checks, run_scorer
from sgr_core.runtime import Runtime, Supervisor
from sgr_core.state import RunResult
from sgr_core.tools.context import context_of

# Failures that the agent itself caused. Resuming them would give it a second try, and inflate its score.
_AGENT_FAILURE = re.compile(r"execution\.max_|the agent gave up")


async def evaluate(
    runtime: Runtime,
    file: str | os.PathLike[str],
    *,
    agents: Sequence[str] = (),
    workflows: Sequence[str] = (),
    models: Sequence[str] = (),
    repeats: int | None = None,
    threshold: float | None = None,
    judge_model: str | None = None,
    concurrency: int = 4,
    resume: bool = False,
    on_progress: Callable[[int, int, Trial | None], None] = lambda *_: None,
) -> Report:
    """Run each case on each agent and model. What is given here replaces the file's own settings.

    Args:
        runtime: Runs and stores the trials.
        file: The cases, in YAML, JSON Lines or CSV.
        agents: The agents to compare.
        workflows: The workflows to compare.
        models: The models to run each agent on.
        repeats: How often to run each case.
        threshold: The pass rate, from 0 to 1, that each target needs.
        judge_model: The model that decides the `judge` checks.
        concurrency: How many trials run at once.
        resume: Go on with the file's latest eval, and keep its finished trials.
        on_progress: Called with the number of finished trials, their total, and the latest one.
    """
    tree = read_suite(path := Path(file).expanduser())
    given: dict[str, Any] = {"models": models or None, "repeats": repeats, "threshold": threshold}
    if agents or workflows:
        given |= {"agents": agents, "workflows": workflows}
    tree = tree.with_fields(**{key: Node.of(value) for key, value in given.items() if value is not None})
    if judge_model:
        tree = tree.with_value(("judge_llm", "model"), Node.of(judge_model))
    stem = f"eval.{file_name(path.name)[:60]}"
    latest = await latest_prefix(runtime, stem) if resume else None
    session = _Eval(runtime, tree, latest or new_prefix(stem))
    suite, targets = session.suite, list(session.versions)
    # The targets take turns, so that an eval that is stopped early has compared them all.
    todo = [(t, i, n) for n in range(1, suite.repeats + 1) for i in range(len(suite.cases)) for t in targets]
    done: dict[tuple[Target, int, int], Trial] = {}

    async def work(job: tuple[Target, int, int]) -> None:
        done[job] = await session.trial(*job)
        on_progress(len(done), len(todo), done[job])

    on_progress(0, len(todo), None)
    await run_all(todo, work, concurrency)
    todo.sort(key=lambda job: job[1:])
    reports = [TargetReport.of(t.name, t.model, [done[job] for job in todo if job[0] == t]) for t in targets]
    passed = all(outcome.pass_rate >= suite.threshold for outcome in reports)
    return Report(passed=passed, threshold=suite.threshold, repeats=suite.repeats, targets=reports)


class _Eval:
    def __init__(self, runtime: Runtime, tree: Node, eval_id: str) -> None:
        self.runtime, self.id, builder = runtime, eval_id, Supervisor(runtime).builder
        self.suite, self.nodes = build(tree.without("judge_llm"), Suite), tree.get("cases").items
        members_of = targets_of(builder, self.suite)
        check_tool_names(self.nodes, [member for members in members_of.values() for member in members])
        self.scorers, self.judge = scorers_of(self.nodes, runtime.config), judge_agent(tree.get("judge_llm"))
        # The definitions are part of a trial's id, so that a resume keeps no result of earlier ones.
        self.versions = {
            target: digest([member.snapshot for member in members_of[target]]) for target in members_of
        }
        if any(case.judge for case in self.suite.cases):
            judge, *_ = with_reachable(builder, builder.spec("agent", ENTRY_POINT, self.judge))
            self.judged_by = judge.snapshot

    async def trial(self, target: Target, index: int, repeat: int) -> Trial:
        case = self.suite.cases[index]
        task = [case.id, case.input, case.context, case.approve, case.answers]
        run_id = f"{self.id}.{digest(self.versions[target], target.model, task, repeat)}"
        where = str(self.nodes[index].origin)
        trial = Trial(
            case=case.id, repeat=repeat, where=where, metadata=case.metadata, run_id=run_id, status="failed"
        )
        try:
            result = await self._run(target, case, run_id)
        except UsageError as error:
            trial.error = str(error)
            return trial
        recording = await Recording.of(self.runtime, run_id)
        state, calls = recording.state, recording.calls()
        trial.status, trial.answer, trial.scores = result.status, result.answer, result.scores
        trial.usage, trial.seconds = result.usage, round(state.seconds, 3)
        trial.tools = [c.tool for c in calls if plain_name(c.tool) not in ("finalanswer", "reasoning")]
        if result.answer is None:
            trial.error = _without_answer(result)
            return trial
        trial.checks = list(built_in_checks(case, result, calls))
        messages = state.started.messages
        offered = {
            "answer": result.answer,
            "question": text_of(messages[-1].get("content")) if messages else case.input,
            "context": context_of(state.started),
            "expected": case.expected,
            "output": result.answer if result.output is None else result.output,
            "calls": calls,
            "metadata": case.metadata,
        }
        trial.checks += [await run_scorer(self.scorers[name], **offered) for name in as_list(case.scorers)]
        for criterion in as_list(case.judge):
            material = {"task": case.input, "answer": result.answer, "reference": case.expected}
            judging = f"{self.id}.{digest(run_id, self.judged_by, material, criterion)}"
            check, usage = await verdict(self.runtime, self.judge, judging, **material, criterion=criterion)
            trial.checks.append(check)
            trial.judge_usage += usage
        trial.passed = all(check.passed for check in trial.checks)
        return trial

    async def _run(self, target: Target, case: Case, run_id: str) -> RunResult:
        """Start the run or go on with it, and give it the case's approvals and answers when it waits."""
        with contextlib.suppress(NotFound):
            if _AGENT_FAILURE.search((stored := await self.runtime.result(run_id)).error or ""):
                return stored
        options: dict[str, Any] = {"run_id": run_id, "context": case.context}
        if target.kind == "workflow":
            result = await self.runtime.run_workflow(target.name, case.input, **options)
        else:
            options |= {"prompt" if isinstance(case.input, str) else "messages": case.input}
            result = await self.runtime.run(target.name, model=target.model, **options)
        while result.pending:
            events = await self.runtime.events(run_id)
            used = sum(isinstance(event, ev.Decided) and event.text is not None for event in events)
            questions = [item.id for item in result.pending if item.kind == "clarification"]
            answers = dict(zip(questions, as_list(case.answers)[used:], strict=False))
            asks = [item.id for item in result.pending if item.kind == "approval"]
            approvals = {} if case.approve is None else dict.fromkeys(asks, case.approve)
            if not (answers or approvals):
                break
            result = await self.runtime.resume(run_id, approvals=approvals, answers=answers)
        return result


def _without_answer(result: RunResult) -> str:
    if not result.pending:
        return result.error or f"the run was {result.status}"
    item = result.pending[0]
    return {
        "approval": f"it waits for approval of {item.tool or repr(item.question)}; give the case `approve`",
        "clarification": f"it asks {item.question!r}; give the case `answers`",
        "in_doubt": f"its call of {item.tool} is in doubt; settle it with `sgr runs`, then resume the eval",
    }[item.kind]
