"""`sgr run`, `sgr chat` and `sgr workflow`."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from sgr_core._text import one_line
from sgr_core.cli.common import (
    AgentsFiles,
    AsJson,
    ConfigFile,
    Context,
    Local,
    Model,
    NewRunId,
    Project,
    Resource,
    new_app,
    parse_context,
    print_json,
    print_table,
)
from sgr_core.errors import UsageError

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's name.")]
Thread = Annotated[str | None, typer.Option("--thread", metavar="ID", help="Continue this conversation.")]
Stream = Annotated[bool, typer.Option("--stream", help="Print what the streaming generator yields.")]
workflow = new_app("Run and list workflows.")


def run(
    agent: Agent,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="The task, or - to read it from stdin.")],
    run_id: NewRunId = None,
    thread: Thread = None,
    resource: Resource = None,
    context: Context = None,
    model: Model = None,
    temperature: Annotated[float | None, typer.Option(help="Use this temperature.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Use this top_p.")] = None,
    system: Annotated[str | None, typer.Option(help="Use this system prompt.")] = None,
    as_json: AsJson = False,
    stream: Stream = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run an agent. The answer goes to stdout, the steps to stderr."""
    from sgr_core.cli.terminal import Terminal
    from sgr_core.runtime import RunOptions

    if as_json and stream:
        raise UsageError("--json and --stream both write to stdout; choose one")
    options = RunOptions(
        run_id=run_id, thread_id=thread, resource_id=resource, context=parse_context(context)
    )
    options |= RunOptions(model=model, temperature=temperature, top_p=top_p, system=system)
    task = _or_stdin(prompt)
    with Terminal(Project(config, agents, local), as_json, stream) as terminal:
        terminal.finish(terminal.runtime.start(agent, task, **options))


def chat(
    agent: Agent,
    thread: Thread = None,
    resource: Resource = None,
    context: Context = None,
    model: Model = None,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Talk to an agent. End with `exit` or Ctrl-D."""
    from sgr_core.cli.terminal import Terminal, ask
    from sgr_core.runtime import RunOptions, new_id

    thread = thread or new_id()
    options = RunOptions(thread_id=thread, resource_id=resource, context=parse_context(context), model=model)
    with Terminal(Project(config, agents, local)) as terminal, contextlib.suppress(EOFError):
        terminal.runtime.agent(agent)
        terminal.asks = True
        print(f"Talking to {agent}. To come back later, add --thread {thread}", file=sys.stderr)
        while terminal.asks:
            if said := ask("\n> "):
                terminal.report(terminal.carry_out(terminal.runtime.start(agent, said, **options)))


@workflow.command("run")
def run_workflow(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    given: Annotated[
        str, typer.Argument(metavar="INPUT", help="Text, a JSON object or list, or - for stdin.")
    ] = "",
    run_id: NewRunId = None,
    resource: Resource = None,
    context: Context = None,
    as_json: AsJson = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run a workflow. The result goes to stdout, the steps to stderr."""
    from sgr_core.cli.terminal import Terminal
    from sgr_core.runtime import WorkflowOptions

    value = _or_stdin(given)
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(value) if value.lstrip()[:1] in ("{", "[") else value
    options = WorkflowOptions(run_id=run_id, resource_id=resource, context=parse_context(context))
    with Terminal(Project(config, agents, local), as_json) as terminal:
        terminal.finish(terminal.runtime.start_workflow(name, value, **options))


@workflow.command("list")
def list_workflows(as_json: AsJson = False, config: ConfigFile = None, agents: AgentsFiles = None) -> None:
    """List the workflows."""
    found = {name: each.description for name, each in Project(config, agents).load().workflows.items()}
    if as_json:
        print_json([{"name": name, "description": description} for name, description in found.items()])
    elif found:
        print_table(["WORKFLOW", "DESCRIPTION"], [[name, one_line(about)] for name, about in found.items()])
    else:
        print("No workflows. Define them under `workflows:` in agents.yaml.", file=sys.stderr)


def _or_stdin(argument: str) -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if argument == "-" else argument
    except UnicodeDecodeError as error:
        raise UsageError(f"stdin is not UTF-8 text (at byte {error.start}); convert it to that") from None
