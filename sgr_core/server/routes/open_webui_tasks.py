"""Answers Open WebUI's background tasks (titles, tags, follow-ups) without running the agent or its tools."""

from collections.abc import Mapping

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import Json, text_of
from sgr_core.builder.agent import BuiltAgent
from sgr_core.errors import Stop, UsageError
from sgr_core.llm.base import ModelRequest, ModelResponse
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import ModelError
from sgr_core.llm.retry import with_retries
from sgr_core.messages import Message
from sgr_core.runtime import RunOptions, new_id
from sgr_core.server.auth import Caller, Refused
from sgr_core.server.service import Service
from sgr_core.streaming import OpenWebUIStreamingGenerator
from sgr_core.tools.context import AgentContext

TASK_HEADER = "x-openwebui-task"
MAX_TOKENS = 2000


def looks_like_task(messages: list[Json], headers: Mapping[str, str]) -> bool:
    """Tell whether a request is a background task. A question about documents starts alike, but has a <context>."""
    text = text_of(messages[-1].get("content"))
    is_about_documents = "<context>" in text and "<chat_history>" not in text
    is_template = text.lstrip().startswith("### Task:") and not is_about_documents
    is_alone = all(message.get("role") == "system" for message in messages[:-1])
    return bool(headers.get(TASK_HEADER)) or (is_template and is_alone)


async def answer_task(
    service: Service, caller: Caller, name: str, options: RunOptions
) -> ev.RunCompleted | None:
    """Answer with one call to the model of the agent `name`. Return None if the agent should run after all."""
    caller.require(caller.may_write, "call a model")
    values, owner = caller.run_context(options["context"]), caller.owner(options["resource_id"])
    context = AgentContext(new_id(), values, options["thread_id"], owner)
    builder, text = service.supervisor.builder, text_of((options["messages"] or [{}])[-1].get("content"))
    agent = await hooks.contained(builder.ready(builder.spec("agent", name), context))
    assert isinstance(agent, BuiltAgent)
    # The call has no system prompt, so a client gets it only from an agent that is set up for Open WebUI.
    is_for_open_webui = issubclass(agent.generator, OpenWebUIStreamingGenerator)
    if not (is_for_open_webui or (caller.may_override and "<chat_history>" in text)):
        return None
    await service.slots.check(caller)
    try:
        with service.slots.reserved(caller):
            text = await hooks.process(agent.processors, text, "input", context)
            answer, usage = await _ask(service, agent, text)
        answer = await hooks.process(agent.processors, answer, "output", context)
    except Stop as stop:
        raise UsageError(f"the request was refused: {stop}") from None
    return ev.RunCompleted(run_id=context.run_id, answer=answer, usage=usage)


async def _ask(service: Service, agent: BuiltAgent, text: str) -> tuple[str, ev.Usage]:
    async def attempt(endpoint: Endpoint) -> ModelResponse:
        await service.supervisor.models.prepare(endpoint)
        limit = min(endpoint.llm.max_tokens or MAX_TOKENS, MAX_TOKENS)
        request = ModelRequest(endpoint, [Message.of("user", text)], max_tokens_cap=limit)
        return await service.supervisor.models.complete(request)

    try:
        response = await with_retries(attempt, agent.endpoints, agent.scrubber.error)
    except ModelError as error:
        raise Refused(502, str(error)) from None
    return agent.scrubber.result(response.text), response.usage or ev.Usage()
