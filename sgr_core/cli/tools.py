"""`sgr tools`: list, call and lock an agent's tools, and sign in to MCP servers. None needs a model's key."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sgr_core._text import one_line
from sgr_core.cli.common import (
    AgentsFiles,
    AsJson,
    ConfigFile,
    Context,
    Project,
    Resource,
    new_app,
    parse_context,
    print_json,
    print_table,
    stdout_reserved,
)
from sgr_core.errors import ConfigError, SgrError, UsageError

if TYPE_CHECKING:
    from sgr_core.tools.context import AgentContext

app = new_app("List, call and lock tools.")
Agent = Annotated[str, typer.Argument(metavar="AGENT")]


def _context(values: list[str] | None, resource: str | None) -> "AgentContext":
    from sgr_core.tools.context import AgentContext

    return AgentContext(values=parse_context(values), resource_id=resource)


@app.command("list")
def list_tools(
    agent: Agent,
    as_json: AsJson = False,
    context: Context = None,
    resource: Resource = None,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Connect to an agent's toolsets, and list its tools."""
    import asyncio

    from sgr_core.cli.view import printable
    from sgr_core.diagnostics.tools import connected

    async def listed() -> list[dict[str, Any]]:
        async with connected(Project(config, agents).load(), agent, _context(context, resource)) as run:
            return [
                {"id": tool.id or tool.name, "description": tool.description, "schema": tool.schema}
                for tool in run.tools
            ]

    with stdout_reserved():
        tools = asyncio.run(listed())
    if as_json:
        print_json(tools)
    else:
        rows = [[one_line(tool["id"]), one_line(tool["description"], 90)] for tool in tools]
        print_table(["ID", "DESCRIPTION"], [[printable(cell) for cell in row] for row in rows])


@app.command()
def call(
    agent: Agent,
    tool_id: Annotated[str, typer.Argument(metavar="ID")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="The arguments.")] = "{}",
    context: Context = None,
    resource: Resource = None,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Run one tool, without asking for approval, and print what the model would be told."""
    import asyncio

    from sgr_core import events as ev
    from sgr_core.cli.view import printable
    from sgr_core.diagnostics.tools import call_by_hand, connected, find_tool

    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise UsageError("""the arguments should be a JSON object, such as '{"city": "Oslo"}'""")

    async def called() -> ev.ToolFinished | ev.Pending:
        async with connected(Project(config, agents).load(), agent, _context(context, resource)) as run:
            return await call_by_hand(run, await find_tool(run, tool_id), given, _ask)

    with stdout_reserved():
        result = asyncio.run(called())
    if isinstance(result, ev.Pending):
        if result.kind == "in_doubt":
            raise SgrError("the call was interrupted, and may have taken effect")
        raise typer.Exit(3)
    print(printable(result.content) if sys.stdout.isatty() else result.content)
    raise typer.Exit(0 if result.outcome == "ok" else 1)


def _ask(question: str) -> str | None:
    from sgr_core.cli.view import printable

    print(printable(question), file=sys.stderr)
    line = sys.stdin.readline()
    return line.strip() if line else None


@app.command()
def lock(
    add: Annotated[
        bool, typer.Option("--add", help="Keep what the file accepts, as for another user's tools.")
    ] = False,
    context: Context = None,
    resource: Resource = None,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Write sgr.lock: what each MCP server and OpenAPI spec offers. A tool that differs from it is refused."""
    import asyncio

    from sgr_core.builder.lock import Lock, differences
    from sgr_core.diagnostics.tools import current_lock

    with stdout_reserved():
        file = Lock(loaded := Project(config, agents).load())
        try:
            old = file.read()
        except ConfigError:
            if add:
                raise
            old = None
        new = asyncio.run(current_lock(loaded, _context(context, resource), old if add else None))
    file.write(new)
    if old:
        for difference in differences(old, new):
            print(f"accepted {difference}")
    count = len({(name, tool) for name in new.toolsets for each in new.toolsets[name] for tool in each.tools})
    print(f"wrote {file.path.name} (toolsets: {len(new.toolsets)}, tools: {count})")


@app.command()
def login(
    server: Annotated[str, typer.Argument(metavar="SERVER")],
    context: Context = None,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Sign in to an MCP server that has `auth: oauth`, in the browser."""
    import asyncio

    from sgr_core.diagnostics.tools import sign_in

    asyncio.run(sign_in(Project(config, agents).load(), server, _context(context, None)))
    print(f"Signed in to {server}.")
