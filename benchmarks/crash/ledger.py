"""What really happened in a run, in the order that it happened. Every process appends to the run's own file."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from sgr_core.events import root_id

FOLDER = Path("ledgers")


class Entry(NamedTuple):
    """`kind` is one of these:

    effect, reply, stop     a tool had its effect, the model was asked, a tool raised `Stop`
    recover                 a tool was asked to look its effect up
    allowed, denied         the person decided about an effect
    seen                    a reader was given an event
    recorded, stopped       the journal was found to hold a step's result, or had to hold a `Stop`
    """

    kind: str
    label: str
    pid: int


def note(run_id: str, kind: str, label: str = "") -> None:
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / root_id(run_id)).open("a") as file:
        file.write(json.dumps([kind, label, os.getpid()]) + "\n")


def read(run_id: str) -> list[Entry]:
    path = FOLDER / root_id(run_id)
    lines = path.read_text().splitlines() if path.exists() else []
    return [Entry(*json.loads(line)) for line in lines]


def has(run_id: str, kind: str, label: str = "") -> bool:
    return any((entry.kind, entry.label) == (kind, label) for entry in read(run_id))
