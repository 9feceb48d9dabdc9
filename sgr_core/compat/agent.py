"""`BaseAgent`, the legacy agent object. It controls one run, and is also that run's strategy."""

import asyncio
import contextlib
import copy
import inspect
import logging
import uuid
import weakref
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from sgr_core import events as ev
from sgr_core._text import Json, file_name, text_of
from sgr_core.agents import Strategy
from sgr_core.agents.step import RunView
from sgr_core.compat.context import AgentContext, restore_fields
from sgr_core.compat.hooks import Hooks
from sgr_core.compat.stream import ReadOnlyList, Stream
from sgr_core.compat.toolkit import ToolkitItem, apply_toolkit, settings_of, tool_configs_of, toolkit_entries
from sgr_core.config import AgentDefinition, Config, GlobalConfig
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.tree import Node
from sgr_core.config.validate import build
from sgr_core.errors import Conflict, NotFound, Stop, UsageError
from sgr_core.llm.endpoint import endpoints
from sgr_core.llm.http import certificates
from sgr_core.llm.openai_chat.messages import to_chat
from sgr_core.loop.json_log import steps_of
from sgr_core.loop.read_only_run import ReadOnlyRun
from sgr_core.loop.run import Run
from sgr_core.runtime import Runtime, Supervisor, commands
from sgr_core.runtime.commands import Position
from sgr_core.runtime.decisions import Decisions
from sgr_core.runtime.run_request import InMemory, RunRequest
from sgr_core.runtime.subscribe import subscribe
from sgr_core.tools import AgentStatesEnum, ReasoningTool
from sgr_core.tools.toolbox import BuiltTool

_runtimes: dict[tuple[int, str, Path], Runtime] = {}
_agents: "weakref.WeakValueDictionary[str, BaseAgent]" = weakref.WeakValueDictionary()
_STATES = {"running": "researching", "waiting": "waiting_for_clarification"}


def runtime_for(config: Config) -> Runtime:
    """Return the runtime that the legacy agents of this config share, since that API has none of its own."""
    key = id(config), config.storage.url, config.config_dir or Path.cwd()
    if key not in _runtimes:
        _runtimes[key] = Runtime(config)
    return _runtimes[key]


def _client_for(config: Any) -> Any:
    """Make an OpenAI client for a subclass's own requests. The run itself does not use it."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient

    endpoint = endpoints(config.llm, GlobalConfig().variable)[0]
    http = DefaultAsyncHttpxClient(proxy=config.llm.proxy or None, verify=certificates())
    return AsyncOpenAI(base_url=endpoint.base_url, api_key=endpoint.api_key or "none", http_client=http)


class BaseAgent(Hooks, register=False):
    """An agent for the chat messages in `task_messages`. `AgentFactory.create` fills in the other arguments."""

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
            raise UsageError(
                "the argument `skills` is not offered; name their folders in the config's `skills` key"
            )
        if reasoning_tool_cls and not issubclass(reasoning_tool_cls, ReasoningTool):
            raise UsageError("reasoning_tool_cls should be a subclass of ReasoningTool")
        self._name = def_name or getattr(self, "name", type(self).__name__)
        self.id = f"{file_name(self._name)}_{uuid.uuid4()}"
        self.task_messages, self.config = task_messages, agent_config
        self.toolkit = [*filter(None, [reasoning_tool_cls]), *(toolkit or [])]
        self.tool_configs = tool_configs or {}
        self.ReasoningTool = reasoning_tool_cls or ReasoningTool
        self.available_skills: list[Any] = []
        self.creation_time, self.logger = datetime.now(), logging.getLogger("sgr_core.run")
        self._stream = Stream()
        self._context = AgentContext(run_id=self.id, state=AgentStatesEnum.INITED)
        self._client, self._stream_format = openai_client, streaming_generator
        self._own_client: Any = None
        self._toolkit_items: list[ToolkitItem] = []  # the definition's tools
        self._in_memory: InMemory | None = None
        self._last_seq = 0  # of the last event that `execute` has read
        self._answered = asyncio.Event()
        self._is_cancelled = False

    @classmethod
    def _instantiate(
        cls, messages: list[Json], config: Any, settings: AgentConfig, tools: Collection[BuiltTool]
    ) -> Self:
        """Call the constructor with those of the legacy factory's arguments that it accepts."""
        has_own_init = cls.__init__ is not BaseAgent.__init__
        client = _client_for(settings) if has_own_init else None
        given = dict(settings.model_extra or {})
        given |= {"task_messages": messages, "openai_client": client, "agent_config": config}
        given |= {"toolkit": list(dict.fromkeys(tool.cls for tool in tools)), "def_name": settings.name}
        given |= {"tool_configs": tool_configs_of(tools), "streaming_generator": None}
        if has_own_init:
            taken = inspect.signature(cls.__init__).parameters
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in taken.values()):
                given = {key: value for key, value in given.items() if key in taken}
        agent = cls(**given)
        if not hasattr(agent, "_context"):
            raise UsageError(f"{cls.__name__}.__init__ should call super().__init__")
        if agent._client is client:
            agent._client, agent._own_client = None, client
        agent.tool_configs = tool_configs_of(tools) | agent.tool_configs
        return agent

    @classmethod
    def for_run(cls, run: RunView) -> Strategy:
        assert isinstance(run, ReadOnlyRun)
        agent = (isinstance(run, Run) and _agents.get(run.id)) or cls._for_runtime(run)
        agent._attach(run)
        return agent

    @classmethod
    def _for_runtime(cls, run: ReadOnlyRun) -> Self:
        """Make the agent object for a run that `Runtime` started, whose settings are already stored."""
        config = run.config if cls.__init__ is BaseAgent.__init__ else build(run.built.spec, AgentConfig)
        agent = cls._instantiate(list(run.state.started.messages), config, run.config, list(run.tools))
        unsupported = {
            "overrides execute": cls.execute is not BaseAgent.execute,
            "changes its config in __init__": agent.config != run.config,
            "changes task_messages in __init__": agent.task_messages != run.state.started.messages,
            "sets its own openai_client": agent._client is not None,
        }
        if what := next((what for what, happens in unsupported.items() if happens), None):
            raise Stop(
                f"{cls.__name__} {what}, which works only through AgentFactory.create; "
                "for `sgr` and Runtime, use the agent's YAML or _prepare_context"
            )
        apply_toolkit(run, agent.toolkit, agent.tool_configs)
        if hasattr(agent._context, "__dict__"):  # only a subclass has one
            restore_fields(agent._context, run.shared.stored_fields)
            run.shared.use_template(agent._context)
        own, agent._context, agent.id = agent._context.custom_context, run.context(), run.id
        if agent._context.custom_context is None:
            agent._context.custom_context = own
        return agent

    @property
    def openai_client(self) -> Any:
        if not (self._client or self._own_client):
            self._own_client = _client_for(self.config)
        return self._client or self._own_client

    @openai_client.setter
    def openai_client(self, client: Any) -> None:
        self._client = client

    @property
    def conversation(self) -> list[Json]:
        """The steps so far, as chat messages."""
        if not hasattr(self, "_run"):
            return ReadOnlyList()
        steps = self.history(self._run)[self._run.transcript.opening_length :]
        return ReadOnlyList(copy.deepcopy([to_chat(message) for message in steps]))

    @conversation.setter
    def conversation(self, _: Any) -> None:
        ReadOnlyList().refuse()

    @property
    def log(self) -> list[Json]:
        return ReadOnlyList(steps_of(self._run.events) if hasattr(self, "_run") else [])

    @log.setter
    def log(self, _: Any) -> None:
        ReadOnlyList().refuse()

    @property
    def streaming_generator(self) -> Stream:
        return self._stream

    @streaming_generator.setter
    def streaming_generator(self, generator: Any) -> None:
        self._stream_format = generator if isinstance(generator, type | str) else type(generator)

    def get_tool_config(self, tool_class: Any) -> Any:
        settings = settings_of(tool_class, self.tool_configs)
        return tool_class.config_model(**settings) if tool_class.config_model else settings

    async def execute(self) -> str | None:
        """Run the agent, waiting for any clarifications. Return the answer, or None on failure or cancellation."""
        try:
            return None if self._is_cancelled else await self._run_to_end()
        except Exception:
            self._context.state = AgentStatesEnum.ERROR
            raise
        finally:
            self._stream.end()

    async def _run_to_end(self) -> str | None:
        in_memory = self._in_memory = self._in_memory or InMemory(self._definition(), self._context.shared)
        _agents[self.id], engine = self, Supervisor(self._runtime).engine
        spec = engine.builder.spec("agent", "", in_memory.definition)
        self._stream.format = engine.builder.build(spec).generator
        self._stream.is_finished = False
        try:
            request = RunRequest("agent", self._name, self.task_messages, self.id, in_memory=in_memory)
            position = await commands.start(engine, request)
            if self._is_cancelled:  # while it was starting
                await self.cancel()
            while isinstance(last := await self._read_events(position), ev.RunWaiting):
                position = Position(self.id, last.seq)
                # Poll the journal, because the answer may come from another process.
                while not await engine.journal.read(self.id, last.seq, limit=1):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._answered.wait(), 0.5)
                    self._answered.clear()
        except asyncio.CancelledError:
            engine.interrupt(self.id)
            self._context.state = AgentStatesEnum.CANCELLED
            raise
        if isinstance(last, ev.RunFailed):
            self.logger.error("run %s failed: %s", self.id, last.error)
        return self._context.execution_result if isinstance(last, ev.RunCompleted) else None

    async def provide_clarification(
        self, messages: list[Json] | str, replace_conversation: bool = False
    ) -> None:
        """Answer the agent's question with the user's `messages`; with `replace_conversation`, only the last."""
        pending = (await self._runtime.result(self.id)).pending if self._in_memory else []
        asked = [item.id for item in pending if item.kind == "clarification"]
        if not (asked and self._in_memory):
            raise Conflict(f"agent {self.id} is not waiting for a clarification")
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        texts = [text_of(message.get("content")) for message in given if message.get("role") == "user"]
        answers = dict.fromkeys(asked, "\n\n".join(texts[-1:] if replace_conversation else texts))
        engine = Supervisor(self._runtime).engine
        position = await commands.resume(engine, self.id, Decisions({}, answers), in_memory=self._in_memory)
        if self._last_seq <= position.after:  # otherwise `execute` has already set a newer state
            self._context.state = AgentStatesEnum.RESEARCHING
        self._answered.set()

    async def cancel(self) -> None:
        self._is_cancelled = True
        try:
            status = (await self._runtime.cancel(self.id)).status
        except NotFound:  # it has not started
            status = "cancelled"
        self._is_cancelled, self._context.state = status == "cancelled", AgentStatesEnum(status)
        self._answered.set()

    @property
    def _runtime(self) -> Runtime:
        config = self.config if isinstance(self.config, Config) else getattr(self.config, "_config", None)
        return runtime_for(config or GlobalConfig())

    def _definition(self) -> AgentDefinition:
        """Build the agent's definition from the current values of this object's attributes."""
        if isinstance(self.config, AgentDefinition):
            definition = self.config.model_copy()
        elif isinstance(self.config, Config | None):
            definition = AgentDefinition(self._name)
        else:
            definition = AgentDefinition(self._name, **Node.of(self.config).without("name").fields)
        if not self._toolkit_items:
            definition.base_class = type(self)
        tools = [item.tool for item in self._toolkit_items if item.tool]
        initial = list(dict.fromkeys(tool.cls for tool in tools)), tool_configs_of(tools)
        if (list(self.toolkit), self.tool_configs) != initial:
            definition.tools = toolkit_entries(self._toolkit_items, self.toolkit, self.tool_configs)
        if self._stream_format:
            definition.execution.streaming_generator = self._stream_format
        if self._client:
            if not hasattr(self._client, "post") or type(self._client).__name__ in ("OpenAI", "AzureOpenAI"):
                raise UsageError(
                    "openai_client should be an openai.AsyncOpenAI; for tests, see sgr_core.testing"
                )
            definition.llm = {"client": self._client, "base_url": str(self._client.base_url).rstrip("/")}
        return definition

    async def _read_events(self, position: Position) -> ev.Event:
        context, stream = self._context, self._stream
        async for event in subscribe(Supervisor(self._runtime).engine, position, deltas=stream.is_read):
            stream.events.put_nowait(event)
            if event.run_id == self.id and event.seq:
                self._last_seq = event.seq
                context.state = AgentStatesEnum(_STATES.get(status := ev.status_after(event), status))
                if isinstance(event, ev.ModelReplied):
                    context.iteration, context.current_step_reasoning = event.step, event.thought or None
        stream.events.put_nowait(None)
        context.execution_result = getattr(event, "answer", None) or getattr(event, "error", None)
        for item in getattr(event, "pending", ()):
            if item.kind != "clarification":
                command = f"sgr runs approve {self.id} {item.id}"
                self.logger.warning("run %s waits for a person: %s", self.id, command)
        return event
