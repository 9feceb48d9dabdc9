"""The agent loop in five plain pieces, for learning. They wrap the loop that runs all agents.

    >>> agent_loop("What is 3 times 4?", [multiply, get_current_time])

The model is the one in `GlobalConfig`. For a stub, pass `llm=` a function from messages to a message.
"""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from sgr_core._concurrency import invoke, wait_for
from sgr_core._text import Json, suggest
from sgr_core.agents import ToolCallingAgent
from sgr_core.agents.chat_templates import visible
from sgr_core.agents.prompts import as_text, tool_list
from sgr_core.agents.step import RunView, StepRequest
from sgr_core.agents.text_calls import calls_in
from sgr_core.builder.models import endpoints_of
from sgr_core.config import Config, GlobalConfig
from sgr_core.errors import SgrError, UsageError, describe
from sgr_core.llm.base import ModelRequest, ModelResponse, ToolSpec
from sgr_core.llm.errors import ModelError
from sgr_core.llm.models import Models
from sgr_core.llm.openai_chat.messages import from_chat, to_chat
from sgr_core.llm.openai_chat.stream import from_message
from sgr_core.messages import Message, Text, Thinking
from sgr_core.runtime import Runtime
from sgr_core.tools import BaseTool
from sgr_core.tools.json_schema import from_schema
from sgr_core.tools.serialize import as_content
from sgr_core.tools.toolbox import BuiltTool, Toolbox, wire_name

__all__ = [
    "SYSTEM_PROMPT",
    "Tool",
    "ToolCall",
    "agent_loop",
    "call_llm",
    "execute_tool",
    "get_current_time",
    "multiply",
    "parse_tool_call",
]
SYSTEM_PROMPT = "You are a helpful assistant."
_FORMAT = 'To call a tool, reply with only {"tool": "<name>", "args": {...}}. Otherwise answer in plain text.'


@dataclass
class Tool:
    """A function that the model may call. `func` gets the arguments by keyword, and has `timeout` seconds."""

    name: str
    description: str
    parameters: Json  # a JSON schema
    func: Callable[..., Any]
    timeout: float = 30


class ToolCall(NamedTuple):
    """A model's request to call the tool `name` with `arguments`."""

    name: str
    arguments: Json


Tools = Iterable[Tool] | Mapping[str, Tool]

get_current_time = Tool(
    "get_current_time",
    "The local date and time.",
    {"type": "object", "properties": {}},
    lambda: f"{datetime.now():%Y-%m-%d %H:%M:%S}",
)
multiply = Tool(
    "multiply",
    "Multiply two numbers.",
    {
        "type": "object",
        "properties": {"a": {"type": "number"}, "b": {"type": "number"}},
        "required": ["a", "b"],
    },
    lambda a, b: a * b,
)


def call_llm(messages: list[Json], tools: Tools = ()) -> Json:
    """Send the chat `messages` to the model in `GlobalConfig`, offer it `tools`, and return its message."""
    config = GlobalConfig()
    endpoint = endpoints_of(config.tree(), config.llm, config)[0]
    lenient = replace(endpoint, quirks=endpoint.quirks.model_copy(update={"strict": False}))
    specs = [ToolSpec(wire_name(tool.name), tool.description, _schema(tool)) for tool in _as_list(tools)]

    async def ask() -> ModelResponse:
        async with contextlib.aclosing(Models()) as models:
            return await models.complete(ModelRequest(lenient, list(map(from_chat, messages)), specs))

    response = wait_for(ask())
    text = [Text(response.text)] if response.text else []
    calls = [
        replace(call, id=call.id or f"call_{index}", raw=call.raw or json.dumps(call.arguments))
        for index, call in enumerate(response.calls)
    ]
    return to_chat(Message("assistant", (Thinking(response.provider_data), *text, *calls)))


def parse_tool_call(message: Json | str) -> ToolCall | None:
    """Return the first tool call in the model's `message`, or None. Raises `ValueError` for invalid JSON."""
    try:
        reply = from_message(_as_message(message))
    except ModelError:  # the message is empty, or a refusal
        return None
    call = next(iter(reply.calls or calls_in(visible(reply.text)).calls), None)
    if call and call.problem:
        raise ValueError(f"the arguments of {call.name} are not valid JSON: {call.problem}")
    return ToolCall(call.name, call.arguments) if call else None


def execute_tool(tool_name: str, arguments: Json, tools: Tools) -> str:
    """Call `tool_name`, one of `tools`, with `arguments`. Return its result as text, or `Error: ...`."""
    by_name = {tool.name: tool for tool in _as_list(tools)}
    if not (tool := by_name.get(tool_name)):
        return f"Error: there is no tool {tool_name!r}; {suggest(tool_name, by_name)}"
    try:
        instance = BuiltTool(tool.name, _as_class(tool)).instance(arguments)
        return as_content(wait_for(asyncio.wait_for(instance(None, None), tool.timeout)))[0]
    except TimeoutError:
        return f"Error: {tool.name} timed out"
    except Exception as error:
        return f"Error: {describe(error)}"


def agent_loop(
    user_input: str,
    tools: Tools = (get_current_time, multiply),
    system_prompt: str = SYSTEM_PROMPT,
    max_steps: int = 5,
    *,
    llm: Callable[..., Json | str] | None = None,
) -> str:
    """Send `user_input` to the model and run the `tools` that it calls, until it answers in text.

    The model gets `system_prompt`, and is asked at most `max_steps` times. `llm` replaces `call_llm`.
    """
    tools, model = _as_list(tools), llm or call_llm
    takes_tools = "tools" in inspect.signature(model).parameters
    if not isinstance(max_steps, int) or max_steps < 1:
        raise UsageError("max_steps should be a whole number, at least 1")

    async def ask(body: Json) -> Json:
        offered = {"tools": tools if "tools" in body else []} if takes_tools else {}
        return _as_message(await invoke(model, body["messages"], **offered))

    config = Config(storage={"url": "memory"})
    config.agents["agent_loop"] = {  # type: ignore[assignment]
        "base_class": _TeachingAgent,
        "llm": {"client": ask, "model": "model", "fallbacks": []},
        "mcp": {"mcpServers": {}},
        "prompts": {"system_prompt_str": as_text(system_prompt or SYSTEM_PROMPT)},
        "execution": {"max_iterations": max_steps, "max_errors": max_steps + 1, "logs_dir": None},
        "tools": [
            {"name": _as_class(tool), "policy": {"idempotent": True, "timeout": tool.timeout}}
            for tool in tools
        ],
    }

    async def run() -> str:
        async with Runtime(config) as runtime:
            result = await runtime.run("agent_loop", user_input)
        if result.answer is not None:
            return result.answer
        if result.usage.model_calls >= max_steps:
            return f"Stopped at the limit of {max_steps} steps (max_steps) without a final answer."
        raise SgrError(result.error)

    return wait_for(run())


class _TeachingAgent(ToolCallingAgent, register=False):
    """A strategy that hides the final answer tool, so that a reply without a call is the answer."""

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        return f"Tools:\n{tool_list(Toolbox(t for t in run.tools if t is not run.tools.final))}\n\n{_FORMAT}"

    def build_request(self, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
        shown = Toolbox(tool for tool in tools if tool is not tools.final)
        return StepRequest(super().build_request(run, messages, shown).model_request, tools)


def _as_list(tools: Tools) -> list[Tool]:
    return list(tools.values() if isinstance(tools, Mapping) else tools)


def _schema(tool: Tool) -> Json:
    return {"type": "object", "properties": {}} | (tool.parameters or {})


def _as_class(tool: Tool) -> type[BaseTool]:
    return from_schema(tool.name, tool.description, _schema(tool), lambda arguments: tool.func(**arguments))


def _as_message(reply: Any) -> Json:
    """Convert a stub's reply to a chat message. It may be text, a call, a message or a whole completion."""
    reply = reply.model_dump() if hasattr(reply, "model_dump") else reply
    if isinstance(reply, str):
        return {"content": reply}
    if not isinstance(reply, dict):
        raise UsageError(f"the model's reply should be a message or text, not {type(reply).__name__}")
    if "tool" in reply:
        return {"content": json.dumps(reply)}
    return dict(reply["choices"][0]["message"]) if reply.get("choices") else reply
