"""`sgr batch`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sgr_core._text import one_line
from sgr_core.cli.common import (
    AgentsFiles,
    ConfigFile,
    Context,
    Local,
    Model,
    Project,
    Resource,
    parse_context,
    stdout_reserved,
)
from sgr_core.cli.progress import progress_bar
from sgr_core.errors import UsageError

if TYPE_CHECKING:
    from sgr_core.evals.batch.runner import Totals
    from sgr_core.evals.batch.table import RowResult
    from sgr_core.evals.rows import Row


def batch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An agent or a workflow.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rows, in CSV or JSON Lines.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the results here, as CSV or JSON Lines.")],
    prompt: Annotated[
        str | None, typer.Option(metavar="TEMPLATE", help="The task, such as 'Translate: {{ row.text }}'.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs at once.")] = 4,
    max_cost: Annotated[
        float | None, typer.Option(metavar="AMOUNT", help="Start no row once the batch has cost this much.")
    ] = None,
    max_total_tokens: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Start no row once the batch has used this many.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run finished rows again too.")] = False,
    model: Model = None,
    context: Context = None,
    resource: Resource = None,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run an agent or a workflow for each row of a file. Running it again does only what did not finish."""
    import asyncio

    from sgr_core.evals.batch.runner import BatchOptions, run_batch
    from sgr_core.runtime import Runtime

    if max_cost is not None and not max_cost >= 0:  # this also refuses NaN
        raise UsageError("--max-cost should be a number, and not negative")
    options = BatchOptions(
        name=name,
        file=file.expanduser(),
        out=out.expanduser(),
        prompt=prompt,
        model=model,
        context=parse_context(context),
        resource_id=resource,
        concurrency=concurrency,
        max_cost=max_cost,
        max_total_tokens=max_total_tokens,
        fresh=fresh,
    )
    again = "The same command without --fresh" if fresh else "The same command"

    async def work() -> "Totals":
        async with Runtime(Project(config, agents, local).load()) as runtime:
            with progress_bar() as show:

                def report(totals: "Totals", row: "Row | None", result: "RowResult | None") -> None:
                    summary, line = f"{totals.statuses['failed']} failed, {_spent(totals)}", None
                    if row and result:
                        line = f"{result.status} ({_spent(totals)} so far) {one_line(result.error or '')}".strip()
                    show(totals.statuses.total(), totals.rows, summary, line)

                return await run_batch(runtime, options, report)

    try:
        with stdout_reserved():
            totals = asyncio.run(work())
    except KeyboardInterrupt:
        print(f"Stopped. {again} keeps what is done.", file=sys.stderr)
        raise typer.Exit(130) from None
    _print_summary(totals, out, again)
    statuses = totals.statuses
    if statuses["completed"] + statuses["waiting"] < totals.rows:
        raise typer.Exit(1)
    raise typer.Exit(3 if statuses["waiting"] else 0)


def _spent(totals: "Totals") -> str:
    if not totals.cost:
        return f"{totals.tokens:,} tokens"
    return f"{totals.tokens:,} tokens, cost {'at least ' if totals.unpriced else ''}{totals.cost:.4f}"


def _print_summary(totals: "Totals", out: Path, again: str) -> None:
    counts = [f"{count:,} {status}" for status, count in sorted(totals.statuses.items())]
    if left := totals.rows - totals.statuses.total():
        counts.append(f"{left:,} not run")
    print(f"Wrote {out}: {', '.join(counts)}; {_spent(totals)}")
    if totals.kept:
        print(f"Kept {totals.kept:,} from an earlier attempt; --fresh would run every row again.")
    if totals.stopped_by:
        print(f"Stopped: {totals.stopped_by}.")
    if totals.statuses["failed"]:
        print(f"The file says why rows failed. {again} tries them again.")
    if totals.statuses["waiting"]:
        print(f"Decide on the waiting runs with `sgr runs`. {again} then collects their results.")
