"""An MCP server that offers every agent as a tool."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from pydantic import ValidationError

from sgr_core import events as ev
from sgr_core._text import suggest
from sgr_core.builder.specs import agents_of
from sgr_core.errors import SgrError, UsageError
from sgr_core.runtime import RunHandle, RunOptions
from sgr_core.server.app import base_app
from sgr_core.server.auth import OPERATOR, Caller
from sgr_core.server.routes.waiting_runs import WaitingRun
from sgr_core.server.schemas import Body, FileBody, Id, Items, files_of
from sgr_core.server.service import Service
from sgr_core.state import RunResult, State
from sgr_core.streaming.pending import asked_in
from sgr_core.streaming.plain_text import lines, pending_text
from sgr_core.tools.toolbox import wire_name

Context = ServerRequestContext[Any, Any]
_PROMPT_UNUSED = "\n\n(This is the result of the earlier task. For a new one, leave run_id out.)"


class Task(Body):
    prompt: str
    """The task, with everything that the agent needs to know. With `run_id`, the answer to its question."""
    files: Items[FileBody] | None = None
    """Files to attach to a new task."""
    thread_id: Id | None = None
    """Any name. Calls with the same one are one conversation."""
    run_id: Id | None = None
    """Only to go on with a run that is waiting."""


class AgentTools:
    """The MCP tools of `service`. Their caller is a model, so it may answer questions but never approve calls."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.server = Server(
            "sgr-core", version=version("sgr-core"), on_list_tools=self._list, on_call_tool=self._call
        )

    def _agents(self) -> dict[str, str]:
        """Map each tool's name to its agent's name."""
        names: dict[str, str] = {}
        for name in agents_of(self._service.config):
            tool = wire_name(name)
            names[f"{tool[:58]}_{len(names) + 1}" if tool in names else tool] = name
        return names

    async def _list(self, context: Context, _: Any) -> types.ListToolsResult:
        config, tools = self._service.config, []
        for tool, name in self._agents().items():
            about = agents_of(config)[name].tree(config).get("description").value or f"Ask the agent {name}."
            tools.append(types.Tool(name=tool, description=about, input_schema=Task.model_json_schema()))
        return types.ListToolsResult(tools=tools)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        caller = context.request.scope["sgr.caller"] if context.request else OPERATOR
        try:
            task = Task.model_validate(params.arguments or {})
            run, prompt_used = await self._start_or_resume(caller, params.name, task)
            await self._report_progress(context, run)
            state = State.of(await self._service.wait(run))
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]
            return _tool_result("; ".join(problems), True)
        except SgrError as error:
            return _tool_result(str(error), True)
        text = _result_text(state)
        if state.over and task.prompt.strip() and not prompt_used:
            text += _PROMPT_UNUSED
        return _tool_result(text, state.status in ("failed", "cancelled"), state.result())

    async def _start_or_resume(self, caller: Caller, tool: str, task: Task) -> tuple[RunHandle, bool]:
        """Return the run that `task` starts or resumes, and whether that run received the prompt."""
        service, agents = self._service, self._agents()
        if tool not in agents:
            raise MCPError(types.INVALID_PARAMS, f"no tool {tool!r}; {suggest(tool, agents)}")
        if not task.run_id:
            options = RunOptions(thread_id=task.thread_id, files=files_of(task.files))
            return await service.start(caller, agents[tool], task.prompt, options), True
        if task.files:
            raise UsageError("files can be attached only to a new task; leave run_id out")
        state = await service.state(caller, task.run_id)
        if state.started.name != agents[tool]:
            raise UsageError(f"run {task.run_id} is not one of {tool}'s")
        if state.pending and not (question := WaitingRun.open_in(state)).is_about_calls:
            return await service.resume(caller, task.run_id, question.decisions(task.prompt, caller)), True
        return await service.resume(caller, task.run_id), False

    async def _report_progress(self, context: Context, run: RunHandle) -> None:
        done = 0
        async with contextlib.aclosing(run.events(deltas=False)) as events:
            async for event in events:
                for kind, text in lines(event):
                    await context.session.report_progress(done := done + 1, message=f"{kind}: {text}")


def _result_text(state: State) -> str:
    result, stopped = state.result(), state.last
    if not isinstance(stopped, ev.RunWaiting):
        if result.answer is None:
            return f"run {result.run_id} {result.status}: {result.error}".removesuffix(": None")
        return "\n".join([result.answer, *([""] if result.sources else []), *map(str, result.sources)])
    again = f"call this tool again with run_id {result.run_id!r}"
    if WaitingRun(state, stopped).is_about_calls:
        advice = f"A person has to decide that, in Studio or with `sgr runs approve`. After that, {again}."
    else:
        advice = f"To answer, {again} and the answer as the prompt."
    return "\n\n".join([*map(pending_text, asked_in(stopped)), advice])


def _tool_result(text: str, is_error: bool, result: RunResult | None = None) -> types.CallToolResult:
    data = result and result.model_dump(mode="json", exclude={"sources": {"__all__": {"full_content"}}})
    content = types.TextContent(text=text)
    return types.CallToolResult(content=[content], structured_content=data, is_error=is_error)


async def serve_stdio(service: Service) -> None:
    """Serve the agents of `service` until the client closes the pipe. Unfinished runs can be resumed later."""
    server = AgentTools(service).server
    async with service.runtime, stdio_server() as (reading, writing):
        service.start_background()
        await server.run(reading, writing, server.create_initialization_options())


def mcp_app(service: Service) -> FastAPI:
    """Return an app that serves the agents of `service` at /mcp, statelessly, with the server's keys and checks."""
    server = AgentTools(service).server
    sessions = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=2**62)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with sessions.run(), service.lifespan():
            yield

    app = base_app(service)
    app.router.lifespan_context = lifespan
    app.add_route("/mcp", StreamableHTTPASGIApp(sessions))  # type: ignore[arg-type]
    return app
