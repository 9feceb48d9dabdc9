"""`sgr runs`: inspecting, resuming and deleting stored runs."""

import re
import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sgr_core._text import counted, one_line
from sgr_core.cli.common import (
    AgentsFiles,
    AsJson,
    ConfigFile,
    Local,
    Model,
    Project,
    new_app,
    print_json,
    print_table,
)
from sgr_core.errors import Conflict, UsageError

if TYPE_CHECKING:
    from sgr_core.cli.terminal import Terminal

RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]
PendingId = Annotated[
    str | None, typer.Argument(metavar="[PENDING_ID]", help="Needed if several things wait.")
]
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 604_800}
app = new_app("List, inspect, resume, approve, cancel, fork and delete runs.")


def _terminal(config: ConfigFile, agents: AgentsFiles, as_json: bool, local: bool = False) -> "Terminal":
    from sgr_core.cli.terminal import Terminal

    return Terminal(Project(config, agents, local), as_json)


def journal_terminal(config: ConfigFile, agents: AgentsFiles, as_json: bool) -> "Terminal":
    from sgr_core.cli.terminal import Terminal

    return Terminal(Project(config, agents, journal_only=True), as_json)


@app.command("list")
def list_runs(
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this agent's or workflow's.")
    ] = None,
    status: Annotated[
        Literal["running", "waiting", "completed", "failed", "cancelled"] | None,
        typer.Option(help="Only these."),
    ] = None,
    thread: Annotated[str | None, typer.Option(metavar="ID", help="Only this thread's.")] = None,
    resource: Annotated[str | None, typer.Option(metavar="ID", help="Only this owner's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most to list.")] = 50,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """List runs, newest first."""
    with journal_terminal(config, agents, as_json) as terminal:
        listing = terminal.runtime.list_runs(
            name=agent, status=status, thread_id=thread, resource_id=resource, limit=limit
        )
        found = terminal.wait(listing)
        abandoned = {
            run.run_id for run in found if not as_json and terminal.is_abandoned(run.run_id, run.status)
        }
    if as_json:
        print_json(found)
    elif found:
        rows = [
            [
                run.run_id,
                run.name,
                f"{run.status} (no process)" if run.run_id in abandoned else run.status,
                f"{datetime.fromtimestamp(run.created):%Y-%m-%d %H:%M}",
                f"~{run.tokens}" if run.estimated else str(run.tokens),
                one_line(run.title, 50),
            ]
            for run in found
        ]
        print_table(["RUN", "NAME", "STATUS", "STARTED", "TOKENS", "INPUT"], rows)
    else:
        print("No runs. Start one with `sgr run AGENT PROMPT`.", file=sys.stderr)


@app.command()
def show(
    run_id: RunId, as_json: AsJson = False, config: ConfigFile = None, agents: AgentsFiles = None
) -> None:
    """Show a run's steps and status."""
    from sgr_core.cli.view import event_lines
    from sgr_core.state import State

    with journal_terminal(config, agents, as_json) as terminal:
        events = terminal.wait(terminal.runtime.events(run_id))
        result = State.of(events).result()
        if as_json:
            print_json(result.model_dump() | {"events": events})
            return
        for event in events:
            step = str(event.step) if event.type == "model_replied" else ""
            for _, kind, text in event_lines(event):
                print(f"{step:>3} {kind:8}{text}")
        print(
            f"status: {result.status}",
            *(f"score {name}: {score}" for name, score in result.scores.items()),
            sep="\n",
        )
        terminal.report(result)


@app.command()
def example(run_id: RunId, config: ConfigFile = None, agents: AgentsFiles = None) -> None:
    """Print a completed run as a worked example, to paste under `prompts.examples`."""
    import yaml

    from sgr_core.agents.examples import example_from
    from sgr_core.config.tree import VARIABLE
    from sgr_core.state import State

    with journal_terminal(config, agents, False) as terminal:
        state = State.of(terminal.wait(terminal.runtime.events(run_id)))
    written = example_from(state).model_dump(exclude_defaults=True)
    text = yaml.safe_dump([written], allow_unicode=True, sort_keys=False)
    print(VARIABLE.sub(r"$\g<0>", text), end="")  # so that a result cannot name a variable


@app.command()
def resume(
    run_id: RunId,
    pending_id: PendingId = None,
    answer: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The answer to its question, or the result of a call in doubt."),
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Take it from a process that is frozen.")
    ] = False,
    as_json: AsJson = False,
    local: Annotated[bool, typer.Option("--local", hidden=True)] = False,  # the run keeps its own model
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Resume a run that was interrupted, failed, or asked a question."""
    if pending_id and answer is None:
        raise UsageError("give --answer with a pending id, or use `sgr runs approve` or `deny`")
    with _terminal(config, agents, as_json, local) as terminal:
        answers = {}
        if answer is not None:
            answers[pending_id or _only_pending_id(terminal, run_id, "approval")] = answer
        terminal.finish(
            terminal.runtime.start_resume(run_id, answers=answers, take_over=take_over, strict=True)
        )


@app.command()
def approve(
    run_id: RunId,
    pending_id: PendingId = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Allow a call, or repeat one in doubt, and go on."""
    _decide(_terminal(config, agents, as_json), run_id, pending_id, True, None)


@app.command()
def deny(
    run_id: RunId,
    pending_id: PendingId = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="What the model is told.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Refuse a call, or fail one in doubt, and go on."""
    _decide(_terminal(config, agents, as_json), run_id, pending_id, False, reason)


def _decide(
    terminal: "Terminal", run_id: str, pending_id: str | None, approved: bool, reason: str | None
) -> None:
    with terminal:
        key = pending_id or _only_pending_id(terminal, run_id, "clarification")
        terminal.finish(
            terminal.runtime.start_resume(
                run_id, approvals={key: approved}, answers={key: reason} if reason else {}, strict=True
            )
        )


def _only_pending_id(terminal: "Terminal", run_id: str, excluded_kind: str) -> str:
    """Return the id of the run's only pending item that is not of `excluded_kind`."""
    from sgr_core.cli.view import printable
    from sgr_core.streaming.plain_text import pending_text

    result = terminal.wait(terminal.runtime.result(run_id))
    items = [item for item in result.pending if item.kind != excluded_kind]
    if len(items) == 1:
        return items[0].id
    listed = "".join(f"\n  {item.id}  {item.kind}: {one_line(pending_text(item))}" for item in result.pending)
    if items:
        raise UsageError(f"several things wait; name one after the run id:{listed}")
    choices = "".join(f"\n{line}" for item in result.pending for line in terminal.choices(run_id, item))
    raise Conflict(f"run {run_id} is {result.status}, and nothing in it waits for that{printable(choices)}")


@app.command()
def cancel(
    run_id: RunId, as_json: AsJson = False, config: ConfigFile = None, agents: AgentsFiles = None
) -> None:
    """End a run and its sub-agents for good, in whichever process it runs."""
    with journal_terminal(config, agents, as_json) as terminal:
        result = terminal.wait(terminal.runtime.cancel(run_id))
    if as_json:
        print_json(result)
    elif result.status == "cancelled":
        print(f"Run {run_id} is cancelled.")
    else:
        print(f"Run {run_id} had already {result.status}.")


@app.command()
def fork(
    run_id: RunId,
    step: Annotated[
        int | None, typer.Option(help="How many steps to keep. By default all but the last.")
    ] = None,
    new_run_id: Annotated[
        str | None, typer.Option("--run-id", metavar="ID", help="Name the new run.")
    ] = None,
    model: Model = None,
    current_config: Annotated[
        bool, typer.Option("--current-config", help="Use the current YAML, not the run's.")
    ] = False,
    as_json: AsJson = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Start a new run from a copy of this one's first steps."""
    with _terminal(config, agents, as_json, local) as terminal:
        model = model or terminal.runtime.config.overrides.get("llm", "model").value
        terminal.finish(
            terminal.runtime.start_fork(
                run_id, step, new_run_id=new_run_id, model=model, current_config=current_config
            )
        )


@app.command()
def delete(
    run_id: RunId, as_json: AsJson = False, config: ConfigFile = None, agents: AgentsFiles = None
) -> None:
    """Erase a run, its sub-agents' runs and its logs. One that has not ended is cancelled first."""
    with journal_terminal(config, agents, as_json) as terminal:
        terminal.wait(terminal.runtime.delete(run_id))
    if as_json:
        print_json({"deleted": 1})
    else:
        print(f"Deleted run {run_id}.")


def forget(
    resource: Annotated[str, typer.Option(metavar="ID", help="The owner whose runs to erase.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Erase all the runs, threads and facts of one owner. Runs that have not ended are cancelled first."""
    if not (yes or _is_confirmed(f"Erase every run and fact of {resource!r}? This cannot be undone.")):
        print("Nothing was deleted.", file=sys.stderr)
        raise typer.Exit(1)
    with journal_terminal(config, agents, as_json) as terminal:
        deleted = terminal.wait(terminal.runtime.forget(resource))
    if as_json:
        print_json({"deleted": deleted})
    else:
        print(f"Deleted {counted(deleted, 'run')} of {resource}.")


def _is_confirmed(question: str) -> bool:
    from sgr_core.cli.terminal import ask

    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to ask for confirmation; add --yes to go ahead")
    try:
        return ask(f"{question} [y/N] ").lower() in ("y", "yes")
    except EOFError:
        return False


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 12h, 30d or 0s.")] = "30d",
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Delete the runs that ended long ago. Running and waiting ones stay."""
    if not (age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw]?)", older_than.strip())):
        raise UsageError("--older-than takes an age such as 12h or 30d")
    with journal_terminal(config, agents, as_json) as terminal:
        deleted = terminal.wait(terminal.runtime.prune(time.time() - float(age[1]) * _SECONDS[age[2]]))
    if as_json:
        print_json({"deleted": deleted})
    else:
        print(f"Deleted {counted(deleted, 'run')} that ended more than {older_than} ago.")
