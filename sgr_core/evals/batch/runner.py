"""Running a batch. Each row is an ordinary run whose id follows from the row, so the journal knows what is done."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sgr_core._text import Json, file_name, one_line, suggest
from sgr_core.builder import specs, templates
from sgr_core.builder.agent import BuiltAgent
from sgr_core.errors import ConfigError, JournalError, NotFound, SgrError, UsageError
from sgr_core.evals.batch.output import check_writable, write_results
from sgr_core.evals.batch.table import RowResult, RowTable
from sgr_core.evals.jobs import digest, latest_prefix, new_prefix, run_all
from sgr_core.evals.preflight import with_reachable
from sgr_core.evals.rows import CSV_SUFFIXES, JSON_LINES_SUFFIXES, Row, RowReader, is_csv
from sgr_core.events import RunFailed, was_refused_at_input
from sgr_core.llm.prices import has_price
from sgr_core.runtime import Runtime, Supervisor
from sgr_core.runtime.fork import step_count
from sgr_core.state import RunResult, State
from sgr_core.tools.serialize import as_content

_FINISHED = ("completed", "cancelled")


@dataclass
class BatchOptions:
    name: str  # of an agent or a workflow
    file: Path
    out: Path
    prompt: str | None = None  # a template; without one, a workflow is given the row
    model: str | None = None
    context: Json = field(default_factory=dict)
    resource_id: str | None = None
    concurrency: int = 4
    max_cost: float | None = None
    max_total_tokens: int | None = None
    fresh: bool = False  # keep no earlier result


@dataclass
class Totals:
    """Where a batch stands. Tokens and cost include what earlier attempts spent on these rows."""

    rows: int = 0
    statuses: Counter[str] = field(default_factory=Counter)  # of the rows that have been dealt with
    kept: int = 0  # rows that an earlier attempt finished
    tokens: int = 0
    cost: float = 0.0
    unpriced: bool = False
    stopped_by: str | None = None  # why rows were left out


OnProgress = Callable[[Totals, Row | None, RowResult | None], None]


async def run_batch(runtime: Runtime, options: BatchOptions, on_progress: OnProgress) -> Totals:
    """Run the rows that have not finished, and write all rows to `options.out`, even if it is interrupted."""
    for path in (options.file, options.out):
        if path.suffix.lower() not in CSV_SUFFIXES + JSON_LINES_SUFFIXES:
            raise UsageError(f"{path} should be CSV or JSON Lines, and end in .csv, .tsv or .jsonl")
    source = RowReader(options.file)
    with contextlib.closing(RowTable()) as table:
        batch = _Batch(runtime, options, table, on_progress)
        batch.read(source)
        check_writable(options.out, options.file)
        await batch.find_earlier_runs()
        try:
            await run_all(batch.unfinished(), batch.run_row, options.concurrency)
        finally:
            write_results(options.out, source, table)
    return batch.totals


class _Batch:
    def __init__(
        self, runtime: Runtime, options: BatchOptions, table: RowTable, on_progress: OnProgress
    ) -> None:
        self.runtime, self.options, self.table, self.on_progress = runtime, options, table, on_progress
        self.totals, self.prefix = Totals(), ""
        builder, name = Supervisor(runtime).builder, options.name
        self.is_workflow = name in runtime.config.workflows and name not in runtime.config.agents
        if self.is_workflow and options.model:
            raise UsageError("a workflow has no model of its own; set those of its agents")
        layer = specs.options_layer(model=options.model)
        spec = builder.spec("workflow" if self.is_workflow else "agent", name, None, layer)
        self.members = with_reachable(builder, spec)
        if options.prompt is None and not self.is_workflow:
            raise UsageError("an agent needs --prompt, such as --prompt 'Translate: {{ row.text }}'")
        if options.max_cost is not None:
            self._check_prices()

    def _check_prices(self) -> None:
        for member in self.members:
            if isinstance(member, BuiltAgent) and "model" not in specs.functions_in(member.spec):
                for endpoint in member.endpoints:
                    if not has_price(endpoint):
                        raise UsageError(
                            f"--max-cost needs the price of {endpoint.model}; "
                            "add it under llm.prices, or use --max-total-tokens"
                        )

    def read(self, source: RowReader) -> None:
        """Read the whole file first, so that a mistake in it or in the prompt costs nothing."""
        prompt = self.options.prompt
        if prompt is not None and (mistake := next(templates.mistakes(prompt, {"row"}), None)):
            raise UsageError(f"--prompt: {mistake}")
        for row in source:
            try:
                self.table.add(row, self._task(row))
            except SgrError:  # it is reported when the row's turn comes
                self.table.add(row, None)
            self.totals.rows += 1
        if not self.totals.rows:
            raise UsageError(f"{source.path} has no rows")
        if prompt is not None:
            _check_columns(prompt, source)

    def _task(self, row: Row) -> Any:
        """Return the agent's prompt, or the workflow's input."""
        if row.problem:
            raise UsageError(row.problem)
        if self.options.prompt is None:
            return row.values
        task = templates.render(self.options.prompt, {"row": row.values})
        if self.is_workflow:
            return task
        return "" if task is None else as_content(task)[0]

    async def find_earlier_runs(self) -> None:
        """Take what earlier attempts did from the journal, so that the budget counts it before anything starts."""
        options = self.options
        command = [options.name, options.prompt, options.model, options.context, options.resource_id]
        command.append(self.runtime.config.overrides.plain())
        stem = f"batch.{file_name(options.file.stem)[:40]}.{digest(command, length=8)}"
        latest = None if options.fresh else await latest_prefix(self.runtime, stem)
        # The first prefix is fixed, so that two processes that start together share their runs.
        self.prefix = new_prefix(stem) if options.fresh else latest or f"{stem}.0"
        earlier_rows = self.table if latest else ()
        for key, row, before in earlier_rows:
            if state := await self._latest_run(key):
                self._store(row, before, result := _result_of(state))
                if result.status in _FINISHED:
                    self.totals.kept += 1
                    self.totals.statuses[result.status] += 1
        self.on_progress(self.totals, None, None)

    def unfinished(self) -> Iterator[tuple[str, Row, RowResult]]:
        for key, row, result in self.table:
            if result.status not in _FINISHED:
                if reason := self._budget_spent():
                    self.totals.stopped_by = reason
                    return
                yield key, row, result

    def _budget_spent(self) -> str | None:
        options, totals = self.options, self.totals
        if options.max_total_tokens is not None and totals.tokens >= options.max_total_tokens:
            return f"the budget of --max-total-tokens {options.max_total_tokens} is spent"
        if options.max_cost is not None and totals.unpriced:
            return "--max-cost cannot hold, because a model has no price; add it under llm.prices"
        if options.max_cost is not None and totals.cost >= options.max_cost:
            return f"the budget of --max-cost {options.max_cost:g} is spent"
        return None

    async def run_row(self, job: tuple[str, Row, RowResult]) -> None:
        key, row, before = job
        try:
            run_id = (await self._run(key, row, before.run_id)).run_id
            result = _result_of(State.of(await self.runtime.events(run_id)))
        except JournalError:
            raise
        except SgrError as error:
            where = "" if isinstance(error, ConfigError) else f"line {row.line}: "
            result = before.model_copy(update={"status": "failed", "error": f"{where}{error}"})
        self._store(row, before, result)
        self.totals.statuses[result.status] += 1
        self.on_progress(self.totals, row, result)

    async def _run(self, key: str, row: Row, earlier_id: str | None) -> RunResult:
        """Start the row's run or go on with it, until it ends or waits.

        A run keeps the config that it started with. So one that failed before an edit is forked, with its steps.
        """
        if not earlier_id:
            return await self._start(self._run_id(key, 1), row)
        state = State.of(await self.runtime.events(earlier_id))
        if state.status != "failed" or self._has_this_config(state) or _fork_may_repeat_a_call(state):
            return await self.runtime.resume(earlier_id)
        next_id = self._run_id(key, int(earlier_id.rpartition("-")[2]) + 1)
        if was_refused_at_input(state.started, state.last):
            return await self._start(next_id, row)
        return await self.runtime.fork(
            earlier_id, step_count(state), new_run_id=next_id, model=self.options.model, current_config=True
        )

    async def _start(self, run_id: str, row: Row) -> RunResult:
        options, task = self.options, self._task(row)
        shared: dict[str, Any] = {
            "run_id": run_id,
            "context": options.context,
            "resource_id": options.resource_id,
        }
        if self.is_workflow:
            return await self.runtime.run_workflow(options.name, task, **shared)
        return await self.runtime.run(options.name, task, model=options.model, **shared)

    def _has_this_config(self, state: State) -> bool:
        leader, *others = self.members
        team = state.started.team.values()
        return state.started.definition == leader.snapshot and all(other.snapshot in team for other in others)

    def _run_id(self, key: str, attempt: int) -> str:
        return f"{self.prefix}.{key}-{attempt}"

    async def _latest_run(self, key: str) -> State | None:
        state = None
        with contextlib.suppress(NotFound):
            for attempt in itertools.count(1):
                state = State.of(await self.runtime.events(self._run_id(key, attempt)))
                if state.status != "failed":
                    break
        return state

    def _store(self, row: Row, before: RowResult, result: RowResult) -> None:
        self.table.set_result(row, result)
        self.totals.tokens += result.tokens - before.tokens
        self.totals.cost += result.cost - before.cost
        self.totals.unpriced |= result.unpriced


def _fork_may_repeat_a_call(state: State) -> bool:
    """A fork loses queue of calls with an unknown outcome, and starts a workflow's failed agent from the beginning."""
    failed_steps = state.last.steps if isinstance(state.last, RunFailed) else []
    has_acted = any(state.results[step].called for step in failed_steps if step in state.results)
    return bool(state.in_flight or state.doubts or has_acted)


def _check_columns(prompt: str, source: RowReader) -> None:
    columns = one_line(", ".join(source.columns), 300)
    if not templates.names_read(prompt):
        raise UsageError(
            f"--prompt is the same for every row; write {{{{ row.NAME }}}} for one of: {columns}"
        )
    for key in sorted(templates.keys_read(prompt, "row") - source.columns.keys() - set(dir(dict))):
        advice = suggest(key, source.columns) if source.columns else "no line is a JSON object"
        if is_csv(source.path):
            advice += "\nThe first line should name the columns. For a name with spaces, write row['NAME']."
        raise UsageError(f"{source.path} has no column {key!r}; {advice}")


def _result_of(state: State) -> RowResult:
    result = state.result()
    error = result.error
    if result.pending:
        item = result.pending[0]
        error = f"it waits for a person ({item.kind}): {item.question or item.tool}"
    return RowResult(
        status=result.status,
        answer=result.answer,
        output=result.output,
        error=error,
        tokens=result.usage.total_tokens,
        cost=result.usage.cost,
        unpriced=result.usage.unpriced,
        run_id=result.run_id,
    )
