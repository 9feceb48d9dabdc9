"""Deleting a run, or all the runs of an owner: cancelling them first, and telling custom `Memory` stores."""

import contextlib
import logging

from sgr_core.config.tree import Node
from sgr_core.errors import ConfigError, NotFound, UsageError
from sgr_core.journal import Journal, RunInfo
from sgr_core.loop.thread_history import Memory, call_memory
from sgr_core.runtime import commands
from sgr_core.runtime.commands import shielded
from sgr_core.runtime.engine import Engine
from sgr_core.runtime.run_request import check_id, check_is_root, check_owner

_PAGE_SIZE = 200
logger = logging.getLogger("sgr_core.run")


@shielded
async def delete(engine: Engine, run_id: str, resource_id: str | None = None) -> None:
    """Cancel a run if it has not ended, and delete it. Another owner's run is `NotFound`."""
    journal, run_id = engine.journal, str(run_id)
    found = await journal.runs(1, id=run_id, resource_id=resource_id)
    if not found:
        check_owner(await journal.started(run_id), resource_id)
        check_is_root(run_id)
        raise NotFound(f"no run {run_id!r}")
    run = found[0]
    while found and found[0].num == run.num:  # a failed run can be resumed before it is deleted
        await _cancel(engine, found[0])
        if (store := await _custom_store(engine, run)) is not None:
            await _delete_from(store, run)
        await journal.delete(run_id)
        found = await journal.runs(1, id=run_id)
    if forks := await journal.forks_of(run_id, run.resource_id):
        logger.warning("these forks of run %s keep their copy of its steps: %s", run_id, ", ".join(forks))


@shielded
async def forget(engine: Engine, resource_id: str) -> int:
    """Cancel and delete every run that an owner has now, and return their number."""
    if resource_id is None:
        raise UsageError("give the resource_id whose runs to delete")
    check_id("resource_id", resource_id)
    journal, count = engine.journal, 0
    stores = _configured_stores(engine)
    newest = await journal.runs(1, resource_id=resource_id)
    end = newest[0].num + 1 if newest else 0
    while True:
        before = end
        while page := await journal.runs(_PAGE_SIZE, before, resource_id=resource_id):
            before = page[-1].num
            for run in page:
                await _cancel(engine, run)
                store = await _custom_store(engine, run)
                if store is not None and hasattr(store, "forget"):
                    stores[id(store)] = store
                elif store is not None:
                    await _delete_from(store, run)
        for store in stores.values():
            if hasattr(store, "forget"):
                await call_memory(store, "forget", resource_id)
        count += await journal.delete_owned_by(resource_id)
        if not await journal.runs(1, end, resource_id=resource_id):  # else one was resumed meanwhile
            return count


async def _cancel(engine: Engine, run: RunInfo) -> None:
    if run.status in ("running", "waiting"):
        with contextlib.suppress(NotFound):  # someone else has just deleted it
            await commands.cancel(engine, run.run_id)


async def _delete_from(store: Memory, run: RunInfo) -> None:
    if hasattr(store, "delete"):
        await call_memory(store, "delete", run.thread_id, run.resource_id, run.run_id)
    else:
        name = type(store).__name__
        logger.warning("%s has no method delete, so it keeps the messages of run %s", name, run.run_id)


async def _custom_store(engine: Engine, run: RunInfo) -> Memory | None:
    """Return the store that has a run's messages, unless that is the journal."""
    if not run.thread_id:
        return None
    try:
        started = await engine.journal.started(run.run_id)
        if started.definition.get("memory", {}).get("base_class"):
            return _store_of(engine, await engine.builder.stored_spec(started))
    except NotFound:
        return None
    except ConfigError as error:
        logger.warning(
            "the memory store of run %s does not load, so it keeps its messages: %s", run.run_id, error
        )
        return None
    return engine.custom_memory


def _configured_stores(engine: Engine) -> dict[int, Memory]:
    """Return the custom stores in use today, by `id`. They may hold runs that were pruned from the journal."""
    stores = [engine.custom_memory]
    for name in engine.builder.config.agents:
        with contextlib.suppress(ConfigError):  # an agent that does not load must not prevent deleting
            spec = engine.builder.spec("agent", name)
            if spec.get("memory", "base_class").value:
                stores.append(_store_of(engine, spec))
    return {id(store): store for store in stores if store is not None}


def _store_of(engine: Engine, spec: Node) -> Memory:
    agent = engine.builder.build(spec)
    store = engine.memory_for(agent)
    assert not isinstance(store, Journal)
    return store
