"""Checking stored runs against today's config, with no model or tool called.

`engine.py` runs the real loop, and `run.py` feeds it recorded events and notices where it departs from them.
"""

import contextlib
from collections.abc import Collection, Sequence

from sgr_core import events as ev
from sgr_core._text import one_line
from sgr_core.builder.builder import AgentBuilder
from sgr_core.config import Config
from sgr_core.errors import UsageError
from sgr_core.evals.judge import ENTRY_POINT
from sgr_core.evals.recording import Recording
from sgr_core.evals.replay.config_diff import Kind
from sgr_core.evals.replay.engine import ReplayEngine
from sgr_core.evals.replay.run import Differs
from sgr_core.runtime import Runtime

IGNORABLE = ("prompt", "schema", "setting")
LATEST = 20


class Difference(ev.Data):
    run_id: str  # the run itself, or a child of it
    name: str
    step: int | str | None  # an agent's step, or the id of a workflow's
    kind: Kind
    message: str
    where: str

    def __str__(self) -> str:
        return (f"{self.where}: " if self.where else "") + f"{self.kind}: {one_line(self.message, 500)}"


class Replayed(ev.Data):
    """The result of replaying one run. `differences` are those of the first step that has any."""

    run_id: str
    name: str
    status: ev.Status
    unchanged: bool
    differences: list[Difference]

    def __str__(self) -> str:
        lines, places = [], dict.fromkeys((each.run_id, each.name, each.step) for each in self.differences)
        for run_id, name, step in places:
            child = f" {'of' if step else 'in'} {name} ({run_id})" if run_id != self.run_id else ""
            lines += [f"{self.run_id} ({self.name}) differs{f' at step {step}' if step else ''}{child}"]
            lines += [f"  {each}" for each in self.differences if (each.run_id, each.step) == (run_id, step)]
        return "\n".join(lines) or f"{self.run_id} ({self.name}) is unchanged"


async def stored(
    runtime: Runtime, run_ids: Sequence[str] = (), name: str | None = None, limit: int = LATEST
) -> list[Recording]:
    """Load the runs with these ids, or else the latest, oldest first. A child's id selects its top-level run."""
    if run_ids:
        roots = dict.fromkeys(ev.root_id(run_id) for run_id in run_ids)
        return [await Recording.of(runtime, run_id) for run_id in roots]
    found: list[Recording] = []
    before = None
    while len(found) < limit and (page := await runtime.list_runs(name=name, limit=limit, before=before)):
        recordings = [await Recording.of(runtime, run.run_id) for run in page]
        # An eval's judge is not in the config, so its runs cannot be replayed.
        found += [each for each in recordings if each.started.door != ENTRY_POINT]
        before = page[-1].num
    if not found:
        whose = f" of {name!r}" if name else ""
        raise UsageError(f"the journal has no run{whose} to replay; start one with `sgr run AGENT PROMPT`")
    return found[:limit][::-1]


async def replay(
    config: Config, recordings: Sequence[Recording], ignore: Collection[str] = ()
) -> list[Replayed]:
    """Replay each recording on `config`. `ignore` names the kinds of difference that do not stop a replay."""
    for kind in set(ignore) - set(IGNORABLE):
        raise UsageError(f"a replay cannot go on past {kind!r}; it can ignore: {', '.join(IGNORABLE)}")
    builder = AgentBuilder(config)
    return [await _replayed(ReplayEngine(builder, recording, ignore)) for recording in recordings]


async def _replayed(engine: ReplayEngine) -> Replayed:
    with contextlib.suppress(Differs):
        await engine.replay(engine.recording.run_id)
    unique = {
        (started.run_id, step, finding): started.name for started, step, finding in engine.findings.found
    }
    differences = [
        Difference(run_id=run_id, name=name, step=step, **finding._asdict())
        for (run_id, step, finding), name in unique.items()
    ]
    state = engine.recording.state
    return Replayed(
        run_id=state.started.run_id,
        name=state.started.name,
        status=state.status,
        unchanged=not differences,
        differences=differences,
    )
