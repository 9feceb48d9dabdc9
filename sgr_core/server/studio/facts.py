"""The page of the facts that agents remember about an owner."""

from fastapi import Response

from sgr_core.server.routes.facts import delete_fact
from sgr_core.server.studio.page import Form, VisitDep, pages

OWNERS = 50  # to pick from
router = pages()


@router.get("/facts")
async def show_facts(visit: VisitDep, owner: str = "") -> Response:
    owners = [] if visit.caller.resource_id else await visit.service.journal.facts.owners(OWNERS)
    chosen = visit.caller.owner(owner or None) or (owners[0][0] if owners else None)
    facts = await visit.service.runtime.facts(chosen) if chosen else []
    return await visit.page("facts", owners=owners, owner=chosen, facts=facts)


@router.post("/facts/delete")
async def forget_fact(visit: VisitDep, form: Form) -> Response:
    await delete_fact(form["fact"], visit.service, visit.caller, form["owner"] or None)
    return visit.redirect(visit.url("facts", owner=form["owner"]))
