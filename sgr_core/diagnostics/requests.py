"""The request that a model was sent. The journal holds none, so the run's own strategy makes it again."""

from dataclasses import replace

from sgr_core import events as ev
from sgr_core._text import Json, is_final_answer
from sgr_core.builder.agent import BuiltAgent
from sgr_core.config.secrets import is_secret, listed, shown
from sgr_core.config.tree import KeyPath, Node
from sgr_core.errors import ConfigError, NotFound
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.runtime import Supervisor
from sgr_core.state import State
from sgr_core.tools.builtin.control import ControlTool, FinalAnswerTool
from sgr_core.tools.json_schema import recorded_tool
from sgr_core.tools.toolbox import BuiltTool, Toolbox

_OPTIONAL_CODE = ("tools", "output", "guard", "processors", "scorers", "memory")


def follows_request(event: ev.Event, before: State) -> bool:
    """Whether an event tells what became of a request: a reply, a fault, or the end of the run."""
    if isinstance(event, ev.RunFailed):
        return not event.no_request and awaits_model(before)
    if isinstance(event, ev.RunCancelled):
        return awaits_model(before)
    return isinstance(event, ev.ModelReplied | ev.ModelRetried | ev.ModelSwitched)


def awaits_model(state: State) -> bool:
    """Whether the next thing in a run is a model's reply."""
    has_other_work = state.open_calls or state.ending or state.handoff_due
    return state.status == "running" and state.offered is not None and not has_other_work


async def request_before(supervisor: Supervisor, events: list[ev.Event], seq: int) -> Json:
    """Return the body of the request that led to an event, or will lead to the next, with secrets masked.

    It calls no model or tool.
    """
    state = State.of(earlier := events[: max(seq - 1, 1)])
    is_under_way = seq == len(events) + 1 and awaits_model(state)
    if not (is_under_way or (1 < seq <= len(events) and follows_request(events[seq - 1], state))):
        raise NotFound(f"event {seq} of run {state.started.run_id} follows no request to a model")
    if state.offered is None and state.started.forked_from:
        return await _request_in_original_run(supervisor, state.started.forked_from, len(state.turns))
    agent = await _agent(supervisor, state)
    run = ReadOnlyRun(agent, earlier)
    run.tools = Toolbox((_as_offered(tool, agent.tools) for tool in state.offered or ()), state.instructions)
    return await run.next_request_body()


async def _request_in_original_run(supervisor: Supervisor, run_id: str, turn: int) -> Json:
    """A fork has copies of its first replies. The requests for them were made by the run that it came from."""
    try:
        events = await supervisor.journal.read(run_id)
    except NotFound:
        raise NotFound(f"this step was copied from run {run_id}, which has been deleted") from None
    return await request_before(supervisor, events, State.of(events).turns[turn].seq)


async def _agent(supervisor: Supervisor, state: State) -> BuiltAgent:
    spec = _without_secrets(await supervisor.builder.stored_spec(state.started, agent=state.agent), ())
    try:
        return BuiltAgent(spec, supervisor.builder.config)
    except ConfigError:  # some of its code is gone by now
        return BuiltAgent(spec.without(*_OPTIONAL_CODE), supervisor.builder.config)


def _without_secrets(node: Node, path: KeyPath) -> Node:
    """Mask the secrets in `llm` and `prompts`, the two sections that a request's body is made from."""
    if path[:1] not in ((), ("llm",), ("prompts",)):
        return node
    if node.fields:
        return replace(node, value={k: _without_secrets(n, (*path, k)) for k, n in node.fields.items()})
    if node.items:
        return replace(node, value=[_without_secrets(item, at) for at, item in listed(node, path)])
    return replace(node, value=shown(path, node)) if is_secret(path, node) else node


def _as_offered(offered: Json, today: Toolbox) -> BuiltTool:
    """Return the current tool if the model would see no difference, or else a stub made from the record."""
    name, description, schema = offered["name"], offered["description"], offered["schema"]
    if offered in today.described and (tool := today.find(name)):
        return tool
    stub = recorded_tool(name, description, schema)
    if not is_final_answer(name):
        return BuiltTool(name, stub)
    built_in = BuiltTool("final_answer", FinalAnswerTool)
    if offered in Toolbox([built_in]).described:
        return built_in
    # A prompt describes a control tool without its defaults.
    return BuiltTool(name, type(stub.__name__, (stub, ControlTool), {"__doc__": description}, register=False))
