"""The routes for the facts that agents have remembered about an owner."""

from fastapi import APIRouter

from sgr_core.errors import UsageError
from sgr_core.events import Fact
from sgr_core.server.auth import Caller
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.schemas import Deleted, Page

router = APIRouter(dependencies=NEEDS_KEY, tags=["facts"])


@router.get("/facts")
async def list_facts(service: ServiceDep, caller: CallerDep, resource_id: str | None = None) -> Page[Fact]:
    """List all of an owner's facts, newest first."""
    return Page(next=None, data=await service.runtime.facts(_owner(caller, resource_id)))


@router.delete("/facts/{fact_id}")
async def delete_fact(
    fact_id: str, service: ServiceDep, caller: CallerDep, resource_id: str | None = None
) -> Deleted:
    """Delete one of an owner's facts."""
    caller.require(caller.may_write, "delete a fact")
    await service.runtime.delete_fact(_owner(caller, resource_id), fact_id)
    return Deleted(deleted=1)


def _owner(caller: Caller, requested: str | None) -> str:
    if not (owner := caller.owner(requested)):
        raise UsageError("give the resource_id whose facts you mean")
    return owner
