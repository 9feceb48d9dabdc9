"""From a request to the first event of its run."""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import Json
from sgr_core.agents.prompts import unfilled
from sgr_core.builder.agent import Runnable
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.handoffs import handed_spec
from sgr_core.builder.policies import unmatched_policies
from sgr_core.builder.request_schemas import REQUEST_KEYS
from sgr_core.config import AgentDefinition
from sgr_core.config.sections.agent import PROMPTS
from sgr_core.config.sections.fields import MAX_ID
from sgr_core.config.tree import EMPTY, Node
from sgr_core.errors import ConfigError, Conflict, NotFound, Stop, UsageError, describe
from sgr_core.journal import Journal
from sgr_core.loop.run import Run
from sgr_core.loop.thread_history import Memory, inherit_history, load_history
from sgr_core.tools.attachments import with_attachments
from sgr_core.tools.context import AgentContext, Shared, context_of
from sgr_core.tools.serialize import to_data

MAX_INPUT_CHARS = 20_000_000
_ROLES = ("user", "assistant", "system", "developer", "tool")
logger = logging.getLogger("sgr_core.run")
_OPTIONS = {
    ("llm", "model"): "model",
    ("llm", "temperature"): "temperature",
    ("llm", "top_p"): "top_p",
    ("prompts", "system_prompt_str"): "system prompt",
}


@dataclass(frozen=True)
class InMemory:
    """What a caller gives a run in memory, so that only this process can execute it."""

    definition: AgentDefinition | None = None
    shared: Shared | None = None


NOTHING_IN_MEMORY = InMemory()


@dataclass
class RunRequest:
    """What a caller asks for, before it is validated."""

    kind: Literal["agent", "workflow"]
    name: str
    input: Any = None  # a prompt or messages for an agent, any JSON value for a workflow
    run_id: str | None = None
    thread_id: str | None = None
    previous_run_id: str | None = None
    resource_id: str | None = None
    context: Mapping[str, Any] | None = None
    options: Node = EMPTY
    attachments: list[Json] = field(default_factory=list)  # parts to add to the last message
    entry_point: str | None = None
    in_memory: InMemory = NOTHING_IN_MEMORY

    def draft(self) -> ev.RunStarted:
        """Make the first event, as far as the request alone gives it. Raises `UsageError` for a malformed one."""
        for key in ("run_id", "thread_id", "previous_run_id", "resource_id"):
            check_id(key, getattr(self, key))
        if self.thread_id and self.previous_run_id:
            raise UsageError("give a thread or a previous run, not both")
        given = _as_json(self.input, "the input")
        messages = _messages(given, self.attachments) if self.kind == "agent" and given is not None else []
        asked = json.dumps(
            [self.kind, self.name, messages or given, self.thread_id, self.resource_id], sort_keys=True
        )
        if len(asked) > MAX_INPUT_CHARS:
            raise UsageError(f"the input is over the limit of {MAX_INPUT_CHARS:,} characters")
        return ev.RunStarted(
            run_id=self.run_id or new_id(),
            seq=1,
            kind=self.kind,
            name=self.name,
            fingerprint=hashlib.sha256(asked.encode()).hexdigest()[:32],
            clock=f"{datetime.now():%Y-%m-%d %H:%M:%S}",
            messages=messages,
            input=given if self.kind == "workflow" else None,
            context=as_context(self.context),
            thread_id=self.thread_id,
            previous_run_id=self.previous_run_id,
            resource_id=self.resource_id,
            door=self.entry_point,
        )


def new_id() -> str:
    return uuid.uuid4().hex[:20]


def check_id(key: str, value: Any) -> None:
    if value is None:
        return
    if not (isinstance(value, str) and 0 < len(value) <= MAX_ID and value.isprintable()):
        raise UsageError(f"{key} should be printable text of 1 to {MAX_ID} characters")
    if key == "run_id" and ("/" in value or ev.CHILD_MARK in value or not value.strip(". ")):
        raise UsageError(f"run_id may not hold / or {ev.CHILD_MARK}, or be only dots")


def check_owner(started: ev.RunStarted, resource_id: str | None) -> None:
    """Raise `NotFound` for another owner's run, so that its existence is not revealed."""
    if resource_id is not None and started.resource_id != resource_id:
        raise NotFound(f"no run {started.run_id!r}")


def check_is_root(run_id: str) -> None:
    if ev.CHILD_MARK in run_id:
        raise UsageError(f"{run_id} is a part of run {ev.root_id(run_id)}; use that id")


def check_same(stored: ev.RunStarted, draft: ev.RunStarted) -> None:
    """Refuse a request that differs from the run with its id. Input, context and thread may be left out."""
    check_owner(stored, draft.resource_id)
    if draft.messages or draft.input is not None:
        same = stored.fingerprint == draft.fingerprint
    else:
        same = (stored.kind, stored.name) == (draft.kind, draft.name)
    same = same and draft.context in ({}, stored.context) and draft.thread_id in (None, stored.thread_id)
    same = same and draft.previous_run_id in (None, stored.previous_run_id)
    for key in REQUEST_KEYS:
        same = same and draft.options.get(key) in (None, stored.options.get(key))
    if not same or stored.resource_id != draft.resource_id:
        raise Conflict(f"run {stored.run_id} exists with different input; give this request another run id")
    if stored.kind != "agent":
        return
    for (section, key), what in _OPTIONS.items():
        asked = _first_set(section, key, draft.options, draft.overrides)
        as_given = _first_set(section, key, stored.options, stored.overrides)
        if asked not in (None, as_given, _first_set(section, key, stored.definition)):
            raise Conflict(
                f"run {stored.run_id} exists with another {what}; fork it, or give this request another run id"
            )


def _first_set(section: str, key: str, *layers: Json) -> Any:
    values = (layer.get(section, {}).get(key) for layer in layers)
    return next((value for value in values if value is not None), None)


def as_context(given: Any) -> Json:
    if not isinstance(given, Mapping | None):
        raise UsageError("context should be a mapping")
    return dict(_as_json(dict(given or {}), "context"))


def _as_json(value: Any, what: str) -> Any:
    try:
        return to_data(value, nan="null")
    except ValueError as error:
        raise UsageError(f"{what} is stored with the run, so it should be JSON data: {error}") from None


def _messages(given: Any, attachments: list[Json]) -> list[Json]:
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not isinstance(messages, list) or not messages:
        raise UsageError("give a prompt, or a list of messages")
    for position, message in enumerate(messages):
        if not (isinstance(message, dict) and message.get("role") in _ROLES):
            raise UsageError(f"message {position} should have a role: {', '.join(_ROLES)}")
        if not _has_valid_content(message):
            raise UsageError(f"the content of message {position} should be text or a list of parts")
    if attachments:
        if messages[-1]["role"] != "user":
            raise UsageError("files are attached to the last message, so that should be the user's")
        messages = [*messages[:-1], with_attachments(messages[-1], attachments)]
    contents = [message.get("content") for message in messages]
    if not any(content.strip() if isinstance(content, str) else content for content in contents):
        raise UsageError("the prompt is empty")
    return messages


def _has_valid_content(message: Json) -> bool:
    content = message.get("content")
    if isinstance(content, list):
        return all(isinstance(part, dict) for part in content)
    return isinstance(content, str) or (content is None and message["role"] == "assistant")


async def create_run(
    builder: AgentBuilder,
    started: ev.RunStarted,
    spec: Node,
    known: Mapping[str, Json],
    memory_for: Callable[[Runnable], Memory | Journal] | None = None,
) -> tuple[Runnable, list[ev.Event]]:
    """Complete a draft. Whatever would keep the run from starting is raised here, before anything is stored."""
    if started.kind == "agent" and not started.messages:
        raise UsageError("give a prompt, or a list of messages")
    if ev.CHILD_MARK not in started.run_id and (problems := list(unmatched_policies(builder.config))):
        raise ConfigError(problems)
    context = context_of(started)
    agent = await builder.ready(spec, context)
    snapshot_agents(builder, started, agent, known)
    if not agent.is_workflow:
        prompts = "\n".join(getattr(agent.config.prompts, f"{name}_str") or "" for name in PROMPTS)
        if missing := ", ".join(dict.fromkeys(unfilled(prompts, started))):
            logger.warning(
                "the prompts of %s keep %s as typed: the context has no value", started.name, missing
            )
    if started.thread_id and memory_for:
        await load_history(memory_for(agent), started, agent.config.memory)
    reader = agent  # the agent that gets the input, and whose processors therefore apply
    if started.handoff in started.team:
        reader = await builder.ready(
            handed_spec(builder.spec("agent", started.handoff), agent.spec, started.options), context
        )
    else:
        started.handoff = None
    try:
        started.input = await hooks.process(reader.processors, started.input, "input", context)
        if reader.processors:
            started.messages = [await _processed(reader, message, context) for message in started.messages]
    except Stop as stop:
        started.input, started.messages, started.at = None, [], time.time()
        failed = ev.RunFailed(
            run_id=started.run_id, seq=2, at=started.at, error=describe(stop), final=True, at_input=True
        )
        return agent, [started, failed]
    started.at = time.time()
    return agent, [started]


async def create_child(
    builder: AgentBuilder, parent: Run, child_id: str, name: str, task: Json
) -> tuple[Runnable, list[ev.Event]]:
    """Make the first events of a child run, on the definition that its ancestors stored if they did."""
    above = parent.state.started
    started = RunRequest("agent", name, [task], resource_id=above.resource_id, context=above.context).draft()
    started.run_id = child_id
    known = {key: snapshot for run in parent.lineage() for key, snapshot in run.state.started.team.items()}
    if name in known:
        started.definition = known[name]
        spec = await builder.stored_spec(started)
    else:
        spec = builder.spec("agent", name)
    agent, events = await create_run(builder, started, spec, known)
    if parent.built.is_workflow:
        inherit_history(above, started, agent.config.memory)
    return agent, events


def snapshot_agents(
    builder: AgentBuilder, started: ev.RunStarted, built: Runnable, known: Mapping[str, Json]
) -> None:
    """Store the run's definition in its first event, with those of the agents that it can reach."""
    agents = builder.reachable_agents(built, known)
    if problems := [problem for agent in agents.values() for problem in agent.missing_credentials]:
        raise ConfigError(problems)
    started.definition = built.snapshot
    started.team = {name: agent.snapshot for name, agent in agents.items()}
    if built.config.handoffs:  # a resume after a handoff finds the other agent here
        started.team |= known


async def _processed(agent: Runnable, message: Json, context: AgentContext) -> Json:
    async def clean(text: Any) -> Any:
        return await hooks.process(agent.processors, text, "input", context)

    if isinstance(content := message.get("content"), list):
        parts = [part | {"text": await clean(part["text"])} if "text" in part else part for part in content]
        return message | {"content": parts}
    return message | {"content": await clean(content)}
