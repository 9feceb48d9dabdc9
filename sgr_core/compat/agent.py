"""An agent as an object: the handle of one run, and that run's strategy."""

import asyncio
import contextlib
import logging
import uuid
import weakref
from datetime import datetime
from pathlib import Path
from typing import Any

from sgr_core import events as ev
from sgr_core.agents import Strategy
from sgr_core.agents.base import RunView
from sgr_core.compat.hooks import Hooks
from sgr_core.compat.stream import Stream
from sgr_core.config import AgentDefinition, Config, GlobalConfig
from sgr_core.config.tree import Node
from sgr_core.errors import Conflict, NotFound, UsageError
from sgr_core.runtime import Runtime, commands
from sgr_core.runtime.commands import Decisions, Position
from sgr_core.runtime.following import follow
from sgr_core.runtime.opening import Held, Request
from sgr_core.runtime.runlog import steps_of
from sgr_core.runtime.runtime import engine_of
from sgr_core.text import Json, file_name, text_of
from sgr_core.tools import AgentContext, AgentStatesEnum
from sgr_core.tools.base import name_of

_runtimes: dict[tuple[int, str, Path], Runtime] = {}
_agents: "weakref.WeakValueDictionary[str, BaseAgent]" = weakref.WeakValueDictionary()
_STATES = {"running": "researching", "waiting": "waiting_for_clarification"}


def runtime_for(config: Config) -> Runtime:
    """The older API has no runtime to open or close, so its agents share one for each journal."""
    key = id(config), config.storage.url, config.config_dir or Path.cwd()
    if key not in _runtimes:
        _runtimes[key] = Runtime(config)
    return _runtimes[key]


class BaseAgent(Hooks, register=False):
    def __init__(
        self,
        task_messages: list[Json],
        openai_client: Any = None,
        agent_config: Any = None,
        toolkit: list[Any] | None = None,
        def_name: str | None = None,
        streaming_generator: Any = None,
        tool_configs: dict[str, Json] | None = None,
        skills: Any = (),
        reasoning_tool_cls: Any = None,
        **kwargs: Any,
    ) -> None:
        if skills:
            raise UsageError("skills are not offered; put a skill's text into the system prompt")
        self._name = def_name or getattr(self, "name", type(self).__name__)
        self.id = f"{file_name(self._name)}_{uuid.uuid4()}"
        self.task_messages, self.config = task_messages, agent_config
        self.toolkit = [*filter(None, [reasoning_tool_cls]), *(toolkit or [])]
        self.tool_configs = tool_configs or {}
        self.creation_time, self.logger = datetime.now(), logging.getLogger("sgr_core.run")
        self.streaming_generator = Stream()
        self._context = AgentContext(self.id, state=AgentStatesEnum.INITED)
        self._client, self._format = openai_client, streaming_generator
        self._own_client: Any = None
        self._entries: dict[Any, Node | None] = {}  # the definition's tools, by class
        self._events: list[ev.Event] = []
        self._answered = asyncio.Event()

    @classmethod
    def for_run(cls, run: RunView) -> Strategy:
        if agent := _agents.get(run.state.started.run_id):
            return agent
        agent = cls(
            task_messages=run.state.started.messages,
            openai_client=None,
            agent_config=run.config,
            toolkit=[tool.cls for tool in run.tools],
            def_name=run.config.name,
            **{key: value for key, value in (run.config.model_extra or {}).items() if key != "added_tools"},
        )
        agent._run, agent._context, agent.id = run, run.context(), run.state.started.run_id
        agent.tool_configs = {name_of(tool.cls): tool.kwargs for tool in run.tools}
        for tool in agent.toolkit:
            agent._bound(tool)  # the run has pinned its tools, so it is too late to add one
        return agent

    @property
    def openai_client(self) -> Any:
        if not (self._client or self._own_client):
            from openai import AsyncOpenAI

            self._own_client = AsyncOpenAI(base_url=self.config.llm.base_url, api_key=self.config.llm.api_key)
        return self._client or self._own_client

    @openai_client.setter
    def openai_client(self, client: Any) -> None:
        self._client = client

    @property
    def conversation(self) -> list[Json]:
        """A copy of the steps so far, as messages."""
        return self._run.transcript.steps(self._run, self) if hasattr(self, "_run") else []

    @property
    def log(self) -> list[Json]:
        return steps_of(self._events)

    def get_tool_config(self, tool_class: Any) -> Any:
        settings = self.tool_configs.get(name_of(tool_class), {})
        return tool_class.config_model(**settings) if tool_class.config_model else settings

    async def execute(self) -> str | None:
        """The answer, or None if the run failed or was cancelled. It waits through clarifications."""
        if self._context.state == AgentStatesEnum.CANCELLED:
            return None
        _agents[self.id], held = self, Held(self._definition(), self._context.shared)
        self._held, engine = held, engine_of(self._runtime)
        self.streaming_generator.format = engine.binder.bind(
            engine.binder.plan("agent", "", held.definition)
        ).generator
        try:
            position = await commands.start(
                engine, Request("agent", self._name, self.task_messages, self.id, held=held)
            )
            while isinstance(last := await self._follow(position), ev.RunWaiting):
                position = Position(self.id, last.seq)
                while not await engine.journal.read(
                    self.id, last.seq, limit=1
                ):  # another process may decide too
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._answered.wait(), 0.5)
                    self._answered.clear()
        except asyncio.CancelledError:
            engine.interrupt(self.id)
            raise
        if isinstance(last, ev.RunFailed):
            self.logger.error("run %s failed: %s", self.id, last.error)
        return self._context.execution_result if isinstance(last, ev.RunCompleted) else None

    async def provide_clarification(
        self, messages: list[Json] | str, replace_conversation: bool = False
    ) -> None:
        asked = [
            item.id for item in (await self._runtime.result(self.id)).pending if item.kind == "clarification"
        ]
        if not asked:
            raise Conflict(f"agent {self.id} is not waiting for a clarification")
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        said = [text_of(message.get("content")) for message in given if message.get("role") == "user"]
        answers = dict.fromkeys(asked, "\n\n".join(said[-1:] if replace_conversation else said))
        await commands.proceed(engine_of(self._runtime), self.id, Decisions({}, answers), held=self._held)
        if self._events[-1].type == "run_waiting":
            self._context.state = AgentStatesEnum.RESEARCHING
        self._answered.set()

    async def cancel(self) -> None:
        try:
            status = (await self._runtime.cancel(self.id)).status
        except NotFound:  # it has not started
            status = "cancelled"
        self._context.state = AgentStatesEnum(status)
        self._answered.set()

    @property
    def _runtime(self) -> Runtime:
        config = self.config if isinstance(self.config, Config) else getattr(self.config, "_config", None)
        return runtime_for(config or GlobalConfig())

    def _definition(self) -> AgentDefinition:
        """The definition as the object's attributes now have it."""
        if isinstance(self.config, AgentDefinition):
            definition = self.config.model_copy()
        else:
            given = (
                {} if isinstance(self.config, Config | None) else Node.of(self.config).without("name").fields
            )
            definition = AgentDefinition(self._name, **given)
        if not self._entries:
            definition.base_class = type(self)
        if self.toolkit != [tool for tool in self._entries if isinstance(tool, type)]:
            kept = [entry for key, entry in self._entries.items() if not isinstance(key, type)]
            entries = [self._entries.get(tool) or self._entry(tool) for tool in self.toolkit]
            definition.tools = [*entries, *kept]
        if self._format:
            definition.execution.streaming_generator = self._format
        if self._client:
            if not hasattr(self._client, "post") or type(self._client).__name__ in ("OpenAI", "AzureOpenAI"):
                raise UsageError(
                    "openai_client should be an openai.AsyncOpenAI; for tests, see sgr_core.testing"
                )
            definition.llm = {"client": self._client, "base_url": str(self._client.base_url).rstrip("/")}
        return definition

    def _entry(self, tool: Any) -> Json:
        settings = self.tool_configs.get(name_of(tool)) or self.tool_configs.get(tool.__name__.lower()) or {}
        return {"name": tool, **dict(settings)}

    async def _follow(self, position: Position) -> ev.Event:
        context, stream = self._context, self.streaming_generator
        async for event in follow(engine_of(self._runtime), position, deltas=stream.is_read):
            stream.events.put_nowait(event)
            if event.run_id == self.id and event.seq:
                self._events.append(event)
                context.state = AgentStatesEnum(_STATES.get(status := ev.status_after(event), status))
                context.clarifications_used += isinstance(event, ev.Decided)
                if isinstance(event, ev.ModelReplied):
                    context.iteration, context.current_step_reasoning = event.step, event.thought or None
        stream.events.put_nowait(None)
        context.execution_result = getattr(event, "answer", None) or getattr(event, "error", None)
        for item in getattr(event, "pending", ()):
            if item.kind != "clarification":
                self.logger.warning(
                    "run %s waits for a person: sgr runs approve %s %s", self.id, self.id, item.id
                )
        return event
