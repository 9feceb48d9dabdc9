"""`sgr facts`: listing and deleting what agents have remembered about an owner."""

from datetime import datetime
from typing import Annotated

import typer

from sgr_core._text import one_line
from sgr_core.cli.common import AgentsFiles, AsJson, ConfigFile, new_app, print_json, print_table
from sgr_core.cli.runs import journal_terminal

Owner = Annotated[str, typer.Option(metavar="ID", help="The owner whom the facts are about.")]
app = new_app("List and delete what agents have remembered about an owner.")


@app.command("list")
def list_facts(
    resource: Owner, as_json: AsJson = False, config: ConfigFile = None, agents: AgentsFiles = None
) -> None:
    """List an owner's facts, newest first."""
    with journal_terminal(config, agents, as_json) as terminal:
        facts = terminal.wait(terminal.runtime.facts(resource))
    if as_json:
        print_json(facts)
    elif facts:
        rows = [
            [fact.id, f"{datetime.fromtimestamp(fact.created):%Y-%m-%d %H:%M}", one_line(fact.text, 500)]
            for fact in facts
        ]
        print_table(["ID", "SAVED", "FACT"], rows)
    else:
        print(f"Nothing is remembered about {resource}.")


@app.command()
def delete(
    fact_id: Annotated[str, typer.Argument(metavar="FACT_ID")],
    resource: Owner,
    config: ConfigFile = None,
    agents: AgentsFiles = None,
) -> None:
    """Delete one fact. `sgr forget` deletes all of them, with the owner's runs."""
    with journal_terminal(config, agents, False) as terminal:
        terminal.wait(terminal.runtime.delete_fact(resource, fact_id))
    print(f"Deleted fact {fact_id}.")
