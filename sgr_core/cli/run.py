"""`sgr run`, `sgr chat` and `sgr workflow`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Literal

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
from sgr_core.cli.stdin import PipedInput, text_or_stdin
from sgr_core.errors import UsageError

if TYPE_CHECKING:
    from sgr_core.tools.attachments import Attachment

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's name.")]
Thread = Annotated[str | None, typer.Option("--thread", metavar="ID", help="Continue this conversation.")]
Stream = Annotated[bool, typer.Option("--stream", help="Print what the streaming generator yields.")]
Files = Annotated[
    list[str] | None,
    typer.Option(
        "--file", metavar="PATH", help="Attach an image, a PDF or a text file, or - for stdin; repeatable."
    ),
]
workflow = new_app("Run and list workflows.")


def run(
    agent: Agent,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="The task, or - to read it from stdin.")],
    files: Files = None,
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
    """Run an agent. The answer goes to stdout, the steps to stderr. Piped input is attached."""
    if prompt == "-" and "-" in (files or ()):
        raise UsageError("stdin can be the prompt or a file, not both")
    piped = None if prompt == "-" else PipedInput()  # before the imports, whose time then counts as waiting

    from sgr_core.cli.terminal import Terminal
    from sgr_core.runtime import RunOptions

    if as_json and stream:
        raise UsageError("--json and --stream both write to stdout; choose one")
    options = RunOptions(
        run_id=run_id, thread_id=thread, resource_id=resource, context=parse_context(context)
    )
    options |= RunOptions(model=model, temperature=temperature, top_p=top_p, system=system)
    task, options["files"] = text_or_stdin(prompt), _attachments(files or [], piped)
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
        terminal.is_interactive = True
        print(f"Talking to {agent}. To come back later, add --thread {thread}", file=sys.stderr)
        while terminal.is_interactive:
            if said := ask("\n> "):
                terminal.report(terminal.follow_to_end(terminal.runtime.start(agent, said, **options)))


@workflow.command("run")
def run_workflow(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    given: Annotated[
        str, typer.Argument(metavar="INPUT", help="Text, a JSON object or list, or - for stdin.")
    ] = "",
    input_format: Annotated[
        Literal["auto", "text", "json"],
        typer.Option(help="With auto, a valid JSON object or list is data and all else is text, 21 too."),
    ] = "auto",
    run_id: NewRunId = None,
    thread: Thread = None,
    resource: Resource = None,
    context: Context = None,
    as_json: AsJson = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run a workflow. The result goes to stdout, the steps to stderr."""
    from sgr_core.cli.terminal import Terminal
    from sgr_core.runtime import WorkflowOptions, workflow_input

    value = workflow_input(text_or_stdin(given), input_format)
    options = WorkflowOptions(
        run_id=run_id, thread_id=thread, resource_id=resource, context=parse_context(context)
    )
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


def _attachments(files: list[str], piped: PipedInput | None) -> list["Attachment"]:
    """Return the files to attach, with any piped input in place of `-`, or else after them."""
    from sgr_core.messages import File
    from sgr_core.tools.attachments import MAX_BYTES

    attachments: list[Attachment] = [file for file in files if file != "-"]
    data = piped.read(MAX_BYTES, wait_for_end="-" in files) if piped else b""
    if data.strip():
        attachments.insert(files.index("-") if "-" in files else len(files), File.from_bytes(data, "stdin"))
    elif "-" in files:
        raise UsageError("--file - reads what is piped in, and nothing was")
    return attachments
