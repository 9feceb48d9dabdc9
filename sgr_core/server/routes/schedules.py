"""The REST API for schedules."""

from fastapi import APIRouter

from sgr_core.background.schedules import ScheduleInfo
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.schemas import Page

router = APIRouter(dependencies=NEEDS_KEY)


@router.get("/schedules", tags=["schedules"])
async def list_schedules(service: ServiceDep, caller: CallerDep) -> Page[ScheduleInfo]:
    """List the schedules, each with the time of its next run and with its last run."""
    return Page(data=await service.schedules(caller))
