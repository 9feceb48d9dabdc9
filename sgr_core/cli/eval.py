"""`sgr eval` and `sgr replay`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sgr_core._text import one_line
from sgr_core.cli.common import (
    AgentsFiles,
    AsJson,
    ConfigFile,
    Local,
    Project,
    print_json,
    print_table,
    stdout_reserved,
)
from sgr_core.cli.progress import progress_bar
from sgr_core.errors import UsageError
from sgr_core.events import Usage

if TYPE_CHECKING:
    from sgr_core.evals.recording import Recording
    from sgr_core.evals.replay import Replayed
    from sgr_core.evals.report import Report, Trial

MAX_FAILURES = 20  # that are printed for each target


def _repeatable_option(flag: str, about: str, metavar: str = "NAME") -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{about}; repeatable.")


def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The cases, in YAML, JSON Lines or CSV.")],
    agent: Annotated[list[str] | None, _repeatable_option("--agent", "Run them on this agent")] = None,
    workflow: Annotated[
        list[str] | None, _repeatable_option("--workflow", "Run them on this workflow")
    ] = None,
    model: Annotated[list[str] | None, _repeatable_option("--model", "Run each agent on this model")] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Runs of each case. By default 1.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="RATE", help="Exit with 1 below this pass rate. By default 1."),
    ] = None,
    judge_model: Annotated[str | None, typer.Option(metavar="NAME", help="Judge with this model.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs at once.")] = 4,
    resume: Annotated[bool, typer.Option("--resume", help="Resume this file's latest eval.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: AsJson = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run and score cases, side by side for several agents or models."""
    import asyncio

    from sgr_core import evals
    from sgr_core.runtime import Runtime

    async def work() -> "Report":
        async with Runtime(Project(config, agents, local).load()) as runtime:
            with progress_bar() as show:
                failed: list[Trial] = []

                def report(done: int, total: int, trial: "Trial | None") -> None:
                    if trial and not trial.passed:
                        failed.append(trial)
                    line = f"{'pass' if trial.passed else 'FAIL'} {one_line(trial.case)}" if trial else None
                    show(done, total, f"{len(failed)} failed", line)

                return await evals.evaluate(
                    runtime,
                    file,
                    agents=agent or (),
                    workflows=workflow or (),
                    models=model or (),
                    repeats=repeats,
                    threshold=threshold,
                    judge_model=judge_model,
                    concurrency=concurrency,
                    resume=resume,
                    on_progress=report,
                )

    if junit and junit.exists() and junit.suffix.lower() != ".xml":
        raise UsageError(f"{junit} exists and is not an XML file; give --junit another name")
    try:
        with stdout_reserved():
            report = asyncio.run(work())
    except KeyboardInterrupt:
        print("Stopped. The same command with --resume keeps what is done.", file=sys.stderr)
        raise typer.Exit(130) from None
    (print_json if as_json else _print_report)(report)
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_text(report.junit(), "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {junit}: {error.strerror}") from None
    raise typer.Exit(0 if report.passed else 1)


def _print_report(report: "Report") -> None:
    for target in report.targets:
        failed = [trial for trial in target.trials if not trial.passed]
        for trial in failed[:MAX_FAILURES]:
            print(
                f"{trial.where}: {one_line(trial.case)} failed for {target.label}: {one_line(trial.why, 400)}"
            )
            if trial.answer is not None:
                print(f"  answer: {one_line(trial.answer)}")
            print(f"  run: {trial.run_id}")
        if failed[MAX_FAILURES:]:
            print(f"{len(failed) - MAX_FAILURES} more failed for {target.label}; --json lists them all")
        if failed:
            print()
    rows = [
        [
            target.label,
            f"{target.passed}/{target.total}",
            _percent(target.pass_rate),
            f"{'~' if target.usage.estimated else ''}{target.usage.total_tokens:,}",
            str(target.usage.model_calls),
            target.usage.cost_text if target.usage.cost or target.usage.unpriced else "-",
            f"{target.seconds / target.total:.2f}",
        ]
        for target in report.targets
    ]
    print_table(["TARGET", "PASSED", "RATE", "TOKENS", "MODEL CALLS", "COST", "SECONDS A RUN"], rows)
    if tokens := sum(target.judge_usage.total_tokens for target in report.targets):
        judged = sum((target.judge_usage for target in report.targets), Usage())
        cost = f", which cost {judged.cost_text}" if judged.cost else ""
        print(f"The judge took {tokens:,} more tokens{cost}.")
    if below := [target.label for target in report.targets if target.pass_rate < report.threshold]:
        print(f"Below the threshold of {_percent(report.threshold)}: {', '.join(below)}")


def _percent(rate: float) -> str:
    return f"{round(rate * 100, 1):g}%"


def replay(
    run_ids: Annotated[
        list[str] | None, typer.Argument(metavar="RUN_ID", help="By default the latest runs.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this agent's or workflow's.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="How many of the latest.")
    ] = 20,
    files: Annotated[
        list[Path] | None, _repeatable_option("--from", "Take the runs from this export", "FILE")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the runs to a file.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        _repeatable_option("--ignore", "Go on past a changed prompt, schema or setting", "KIND"),
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Check stored runs against the current YAML, with no model or tool called."""
    import asyncio

    from sgr_core.evals import replay as replaying
    from sgr_core.evals.recording import write_recordings
    from sgr_core.runtime import Runtime

    if run_ids and agent:
        raise UsageError("give run ids or --agent, not both")
    for word in run_ids or ():
        if word.endswith(".jsonl") and Path(word).is_file():
            raise UsageError(f"{word} is a file; write --from {word}")
    loaded = Project(config, agents).load()

    async def work() -> "list[Replayed]":
        if files:
            recordings = _from_files(files, run_ids or [], agent)
        else:
            async with Runtime(loaded) as runtime:
                recordings = await replaying.stored(runtime, run_ids or (), agent, limit)
        with stdout_reserved():
            results = await replaying.replay(
                loaded, recordings, [k for word in ignore or () for k in word.split(",")]
            )
        if export:
            write_recordings(export, recordings)
        return results

    results = asyncio.run(work())
    differing = sum(not result.unchanged for result in results)
    if as_json:
        print_json(results)
    else:
        print(*results, f"{len(results) - differing} unchanged, {differing} different", sep="\n")
    if export:
        print(
            f"Wrote {export}. It holds the runs' conversations; read it before you share it.", file=sys.stderr
        )
    raise typer.Exit(1 if differing else 0)


def _from_files(files: list[Path], run_ids: list[str], name: str | None) -> "list[Recording]":
    from sgr_core.evals.recording import read_recordings

    recordings = [recording for file in files for recording in read_recordings(file)]
    where = ", ".join(map(str, files))
    for missing in set(run_ids) - {recording.run_id for recording in recordings}:
        raise UsageError(f"there is no run {missing!r} in {where}")
    chosen = [
        r for r in recordings if (not run_ids or r.run_id in run_ids) and name in (None, r.started.name)
    ]
    if not chosen:
        raise UsageError(f"there is no run of {name!r} in {where}")
    return chosen
