"""`sgr init`, `sgr check`, `sgr explain` and `sgr schema`. Only `check --live` needs a key or a network."""

import json
import textwrap
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

from sgr_core._text import counted, one_line
from sgr_core.cli.common import (
    AgentsFiles,
    AsJson,
    ConfigFile,
    Context,
    Local,
    Project,
    parse_context,
    print_json,
    stdout_reserved,
)
from sgr_core.errors import UsageError

_WIDTH = 62  # of a setting and its value; the origin follows
_STARTER = {
    "config.yaml": "config.yaml.example",
    "agents.yaml": "agents.yaml.example",
    "tools.py": "tools.py.example",
    ".env.example": "env.example",
    ".gitignore": "gitignore.example",
}


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="By default the working directory.")
    ] = Path(),
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Write a starter project. No file is overwritten."""
    from sgr_core.config.schema import schema_text

    starter = resources.files("sgr_core.cli") / "starter"
    files = {name: (starter / source).read_text("utf-8") for name, source in _STARTER.items()}
    names = {"config.yaml": config, "agents.yaml": agents[0] if agents else None}
    for name, text in (files | {"sgr.schema.json": schema_text()}).items():
        path = folder / (names.get(name) or name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_new := not path.exists():
                path.write_text(text, "utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        print(f"wrote {path}" if is_new else f"kept  {path}, which exists")
    print("\nNext: sgr run assistant \"How many words are in 'to be or not to be'?\"")
    print("with OPENAI_API_KEY set, or with --local for a model that needs no key.")


def check(
    live: Annotated[
        bool,
        typer.Option("--live", help="Also make one small call to each model, and connect to each toolset."),
    ] = False,
    context: Context = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Report every mistake in the YAML, and in the code that it names."""
    from sgr_core.diagnostics.check import check_files

    if context and not live:
        raise UsageError("--context is for the toolsets that --live connects to")
    project, passed = Project(config, agents), list[str]()
    with stdout_reserved():
        loaded, problems = check_files(project.config_file, project.agents_files)
        if live and all(problem.warning for problem in problems):
            import asyncio

            from sgr_core.diagnostics.live import check_live
            from sgr_core.tools.context import AgentContext

            report = asyncio.run(check_live(loaded, AgentContext(values=parse_context(context))))
            problems, passed = [*problems, *report.problems], report.passed
    errors = sum(not problem.warning for problem in problems)
    if as_json:
        print_json(
            {
                "ok": not errors,
                "problems": [
                    {"where": p.where, "message": p.message, "warning": p.warning} for p in problems
                ],
                **({"passed": passed} if live else {}),
            }
        )
    elif errors:
        print(*passed, *problems, f"{counted(errors, 'error')}.", sep="\n")
    else:
        files = ", ".join(str(file) for file in (project.config_file, *project.agents_files) if file)
        counts = f"agents: {len(loaded.agents)}, workflows: {len(loaded.workflows)}"
        print(
            *passed,
            *problems,
            f"OK: {files} ({counts})" if files else "OK: no YAML here; `sgr init` writes some.",
            sep="\n",
        )
    raise typer.Exit(2 if errors else 0)


def explain(
    agent: Annotated[str, typer.Argument(metavar="AGENT")],
    as_json: AsJson = False,
    local: Local = False,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Show each of an agent's settings, where it was set, and what it overrode."""
    from sgr_core.diagnostics.explain import explained

    with stdout_reserved():
        settings = explained(Project(config, agents, local).load(), agent)
    if as_json:
        print_json(settings)
        return
    for key, setting in settings.items():
        if setting["value"] not in (None, "", [], {}) or setting["origin"] != "default":
            _print_setting(f"{key}: ", setting)
        for old in setting["overrode"]:
            if old != {"value": setting["value"], "origin": "default"}:
                _print_setting("  overrode ", old)


def _print_setting(label: str, setting: dict[str, Any]) -> None:
    value = setting["value"]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = f"[{', '.join(value)}]"
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    line = label + one_line(text, 240)
    if "unset" in setting:
        line += " (not set)"
    first, *rest = textwrap.wrap(
        line, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    print(f"{first:{_WIDTH}}  {setting['origin']}", *rest, sep="\n")


def schema(config: ConfigFile = None, agents: AgentsFiles = None) -> None:
    """Print the JSON Schema of the YAML files, for editors."""
    from sgr_core.config.schema import schema_text

    print(schema_text(), end="")
