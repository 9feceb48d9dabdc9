"""A stored run with the runs below it, read from the journal or from an exported file."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgr_core import events as ev
from sgr_core.errors import NotFound, UsageError
from sgr_core.runtime import Runtime
from sgr_core.state import State

HEADER = {"format": "sgr-runs", "version": 1}


@dataclass
class Recording:
    run_id: str
    runs: dict[str, list[ev.Event]]  # its own events and those of its descendants, by run id

    @classmethod
    async def of(cls, runtime: Runtime, run_id: str) -> "Recording":
        runs = {run_id: await runtime.events(run_id)}
        for event in runs[run_id]:
            if isinstance(event, ev.ToolStarted) and event.child_id and event.child_id not in runs:
                # A fork's copied steps name another run's children, and a child may never have started.
                with contextlib.suppress(NotFound):
                    runs |= (await cls.of(runtime, ev.child_id(run_id, event.call_id))).runs
        return cls(run_id, runs)

    @property
    def started(self) -> ev.RunStarted:
        return State.of(self.runs[self.run_id][:1]).started

    @property
    def state(self) -> State:
        return State.of(self.runs[self.run_id])

    def calls(self) -> list[ev.Call]:
        """Return the calls that were started, at any depth, in the order of their starts."""
        started: dict[tuple[str, str], tuple[float, ev.Call]] = {}
        for run_id, events in self.runs.items():
            asked = {c.id: c.arguments for e in events if isinstance(e, ev.ModelReplied) for c in e.calls}
            for event in events:
                if isinstance(event, ev.ToolStarted):
                    arguments = event.arguments or asked.get(event.call_id, {})
                    call = ev.Call(id=event.call_id, tool=event.tool, arguments=arguments)
                    started.setdefault((run_id, call.id), (event.at, call))
        return [call for _, call in sorted(started.values(), key=lambda pair: pair[0])]


def write_recordings(path: Path, recordings: list[Recording]) -> None:
    """Write the runs with one event on each line. No file but an earlier export is overwritten."""
    lines = [HEADER, *(line for recording in recordings for line in _lines(recording))]
    try:
        if path.is_file() and (old := path.read_bytes()[:100]).strip() and b'"sgr-runs"' not in old:
            raise UsageError(f"{path} exists and is not an export of runs; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in lines), "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _lines(recording: Recording) -> Iterator[dict[str, Any]]:
    for run_id, events in recording.runs.items():
        for event in events:
            fields = json.loads(ev.encode(event), object_hook=_without_folder)
            yield {"run_id": run_id, "seq": event.seq, **fields}


def _without_folder(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the folder in which code was found, since it means nothing on another machine."""
    return fields | {"$in": "."} if fields.keys() == {"$name", "$in"} else fields


def read_recordings(file: str | os.PathLike[str]) -> list[Recording]:
    try:
        lines = Path(file).read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text; export the runs again") from None
    recordings: dict[str, Recording] = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip() and (fields := json.loads(line)) != HEADER:
                _add(recordings, fields, line)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            why = error if isinstance(error, UsageError) else "this is not a line of an export"
            raise UsageError(f"{file}:{number}: {why}; `sgr replay --export FILE` writes one") from None
    if not recordings:
        raise UsageError(f"{file} holds no run; `sgr replay --export FILE` writes some")
    return list(recordings.values())


def _add(recordings: dict[str, Recording], fields: dict[str, Any], line: str) -> None:
    if fields.get("format") == HEADER["format"]:
        raise UsageError(f"this sgr-core reads exports of version {HEADER['version']} only")
    event = ev.decode(fields["run_id"], fields["seq"], line)
    root = ev.root_id(event.run_id)
    runs = recordings.setdefault(root, Recording(root, {})).runs
    events = runs.setdefault(event.run_id, [])
    if event.seq != len(events) + 1 or isinstance(event, ev.RunStarted) == bool(events) or root not in runs:
        raise UsageError(f"a line of run {root} is missing or repeated before this one")
    events.append(event)
