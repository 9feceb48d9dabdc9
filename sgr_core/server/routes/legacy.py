"""The legacy routes of sgr-agent-core, in which an "agent" is what we call a run."""

from datetime import datetime

from fastapi import APIRouter, Response

from sgr_core import events as ev
from sgr_core._concurrency import in_thread
from sgr_core._text import Json, plain_name
from sgr_core.builder.specs import agents_of, find_agent
from sgr_core.diagnostics.skills import skills_of
from sgr_core.server.middleware import NEEDS_KEY, CallerDep, ServiceDep
from sgr_core.server.routes.chat_completions import reply_to
from sgr_core.server.routes.rest import page_of
from sgr_core.server.routes.waiting_runs import WaitingRun
from sgr_core.server.schemas import STREAMS, Before, Limit, Messages
from sgr_core.streaming.turn import Turn

router = APIRouter(tags=["sgr-agent-core"], dependencies=NEEDS_KEY)
_STATES = {"running": "researching", "waiting": "waiting_for_clarification"}


def _state_name(status: ev.Status) -> str:
    return _STATES.get(status, status)


@router.get("/v1/skills")
async def list_skills(service: ServiceDep, model: str | None = None) -> Json:
    """List each agent's skills, or those of the agent `model`."""
    config, data = service.config, []
    for agent in [find_agent(config, model)] if model else list(agents_of(config).values()):
        skills = await in_thread(skills_of, config, agent)
        listed = [skill.about.model_dump(include={"name", "description"}) for skill in skills]
        data.append({"model": agent.name, "skills": listed})
    return {"object": "list", "data": data}


@router.get("/agents")
async def list_agents(
    service: ServiceDep, caller: CallerDep, limit: Limit = 100, before: Before = None
) -> Json:
    """List the latest runs of agents. `total` counts only this page."""
    journal, listed = service.journal, []
    page = page_of(await journal.runs(limit + 1, before, kind="agent", resource_id=caller.resource_id), limit)
    for info in page.data:
        messages = (await journal.started(info.run_id)).messages
        entry = {"agent_id": info.run_id, "task_messages": messages, "state": _state_name(info.status)}
        listed.append(entry | {"creation_time": datetime.fromtimestamp(info.created).isoformat()})
    return {"agents": listed, "total": len(listed), "next": page.next}


@router.get("/agents/{run_id}/state")
async def agent_state(run_id: str, service: ServiceDep, caller: CallerDep) -> Json:
    state = await service.state(caller, run_id)
    searches = [result for result in state.results.values() if plain_name(result.tool) == "websearch"]
    thought = next((turn.thought for turn in reversed(state.turns) if turn.thought), None)
    return {
        "agent_id": state.started.run_id,
        "task_messages": state.started.messages,
        "state": _state_name(state.status),
        "iteration": state.turns[-1].step if state.turns else 0,
        "searches_used": sum(result.outcome == "ok" for result in searches),
        "clarifications_used": sum(call_id in state.results for call_id in state.questions),
        "sources_count": len(state.sources),
        "current_step_reasoning": thought and {"current_situation": thought},
        "execution_result": state.result().answer,
    }


@router.post("/agents/{run_id}/provide_clarification", response_class=Response, responses=STREAMS)
async def provide_clarification(
    run_id: str, body: Messages, service: ServiceDep, caller: CallerDep
) -> Response:
    """Answer the run's question with the last message, and stream the reply as a chat completion."""
    question = WaitingRun.open_in(await service.state(caller, run_id))
    turn = Turn(may_approve=caller.may_approve)
    return await reply_to(service, caller, question, body.messages, turn, streams=True)


@router.post("/agents/{run_id}/cancel")
async def cancel_agent(run_id: str, service: ServiceDep, caller: CallerDep) -> Json:
    state = await service.cancel(caller, run_id)
    outcome = {"cancelled": state.status == "cancelled", "state": _state_name(state.status)}
    return {"agent_id": state.started.run_id} | outcome


@router.delete("/agents/{run_id}")
async def delete_agent(run_id: str, service: ServiceDep, caller: CallerDep) -> Json:
    """Cancel a run, and erase it."""
    await service.require_deletable(caller, run_id)
    state = await service.cancel(caller, run_id)
    await service.delete(caller, run_id)
    return {"agent_id": state.started.run_id, "deleted": True, "final_state": _state_name(state.status)}
