"""The routes of sgr-agent-core, which calls a run an agent."""

from datetime import datetime

from fastapi import APIRouter, Response

from sgr_core import events as ev
from sgr_core._text import Json, plain_name
from sgr_core.builder.specs import agents_of, find_agent
from sgr_core.server.middleware import KEYED, Calling, Serving
from sgr_core.server.routes.chat_completions import reply_to
from sgr_core.server.routes.chat_history import WaitingRun
from sgr_core.server.routes.rest import page_of
from sgr_core.server.schemas import STREAMS, Before, Limit, Messages
from sgr_core.streaming.openai_chunks import Turn

router = APIRouter(tags=["sgr-agent-core"], dependencies=KEYED)
_STATES = {"running": "researching", "waiting": "waiting_for_clarification"}


def _state_name(status: ev.Status) -> str:
    return _STATES.get(status, status)


@router.get("/v1/skills")
async def list_skills(service: Serving, model: str | None = None) -> Json:
    """Skills are not offered, so every list is empty."""
    names = [find_agent(service.config, model).name] if model else agents_of(service.config)
    return {"object": "list", "data": [{"model": name, "skills": []} for name in names]}


@router.get("/agents")
async def list_agents(service: Serving, caller: Calling, limit: Limit = 100, before: Before = None) -> Json:
    """The latest runs of agents. `total` counts this page."""
    journal, listed = service.journal, []
    page = page_of(await journal.runs(limit + 1, before, kind="agent", resource_id=caller.resource_id), limit)
    for info in page.data:
        messages = (await journal.started(info.run_id)).messages
        told = {"agent_id": info.run_id, "task_messages": messages, "state": _state_name(info.status)}
        listed.append(told | {"creation_time": datetime.fromtimestamp(info.created).isoformat()})
    return {"agents": listed, "total": len(listed), "next": page.next}


@router.get("/agents/{run_id}/state")
async def agent_state(run_id: str, service: Serving, caller: Calling) -> Json:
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
async def provide_clarification(run_id: str, body: Messages, service: Serving, caller: Calling) -> Response:
    """The last message is the answer. The reply is a chat completion stream."""
    question = WaitingRun.open_in(await service.state(caller, run_id))
    return await reply_to(
        service, caller, question, body.messages, Turn(may_approve=caller.may_approve), True
    )


@router.post("/agents/{run_id}/cancel")
async def cancel_agent(run_id: str, service: Serving, caller: Calling) -> Json:
    state = await service.cancel(caller, run_id)
    told = {"cancelled": state.status == "cancelled", "state": _state_name(state.status)}
    return {"agent_id": state.started.run_id} | told


@router.delete("/agents/{run_id}")
async def delete_agent(run_id: str, service: Serving, caller: Calling) -> Json:
    """Cancel a run, and remove it from the journal. That erases who approved what, so it is for admins."""
    await service.started(caller, run_id)
    caller.require(caller.role == "admin", "delete a run")
    state = await service.cancel(caller, run_id)
    deleted = await service.journal.delete(state.started.run_id)
    return {"agent_id": state.started.run_id, "deleted": deleted, "final_state": _state_name(state.status)}
