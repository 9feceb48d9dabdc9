"""Keeping strategies working that override `sees`, `example`, `ask`, `read`, `recall` or `preview`.

Those methods deal in chat completions dicts. A subclass that overrides one gets a version of the typed method
that calls it, and what it calls through `super()` leads on to the typed method of its base class.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from sgr_core._text import Json
from sgr_core.agents.step import ParsedStep, RunView, StepRequest
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelRequest, ModelResponse, PartialResponse
from sgr_core.llm.openai_chat.messages import from_chat, to_chat
from sgr_core.llm.openai_chat.request import step_fields, with_step_fields
from sgr_core.messages import Message, Text, ToolCall, ToolResult
from sgr_core.tools.toolbox import Toolbox

_SGR_AGENT_CORE_HOOKS = (
    "_prepare_context",
    "_prepare_tools",
    "_reasoning_phase",
    "_select_action_phase",
    "_action_phase",
)


@dataclass
class Request:
    """What `ask` returns."""

    messages: list[Json]
    fields: Json  # of the body: `tools`, `response_format` and the like
    tools: Toolbox  # those that the reply may call
    prelude: bool = False  # it asks only for the reasoning of a two-call step


@dataclass
class Reply:
    """What `read` is given."""

    text: str
    calls: list[ToolCall]
    cut_off: bool
    problem: str | None
    echo: Json  # the model's thinking, under the provider's field names
    usage: Json
    lost_call: bool


class LegacyMethods:
    _response: ModelResponse  # the latest, which `read` is given as a `Reply`
    _asked: tuple[Request, StepRequest]  # the latest request, in both forms
    _built: StepRequest | None = None  # what the base class made for the latest `ask`

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for typed, (adapter, *old_names) in _ADAPTERS.items():
            overrides = any(getattr(cls, old) is not getattr(LegacyMethods, old) for old in old_names)
            if overrides and typed not in vars(cls) and not _adapted_class(cls, typed):
                setattr(cls, typed, adapter)

    @classmethod
    def configuration_problem(cls) -> str | None:
        """Say why the class cannot do what its author meant. It is reported as a mistake in the config."""
        for hook in _SGR_AGENT_CORE_HOOKS:
            if hasattr(cls, hook):
                return f"defines {hook}, which only the classes in sgr_agent_core know; subclass one of those"
        return None

    def _typed(self, name: str) -> Any:
        """Return the typed method that the adapter for it replaced."""
        adapted = _adapted_class(type(self), name)
        return getattr(super(adapted, self) if adapted else self, name)

    async def sees(self, run: RunView) -> tuple[list[Json], Toolbox]:
        messages, tools = await self._typed("prepare")(run)
        return _dicts(messages), tools

    def example(self, run: RunView) -> list[Json]:
        return _dicts(self._typed("examples")(run))

    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request:
        step = self._built = self._typed("build_request")(run, _messages(messages), tools)
        fields = copy.deepcopy(step_fields(step.model_request))
        return Request(_dicts(step.model_request.messages), fields, step.tools, step.reasoning_only)

    def read(self, request: Request, reply: Reply) -> ParsedStep:
        step = replace(self._asked[1], tools=request.tools, reasoning_only=request.prelude)
        response = replace(
            self._response,
            text=reply.text,
            calls=reply.calls,
            cut_off=reply.cut_off,
            lost_call=reply.lost_call,
        )
        parsed: ParsedStep = self._typed("parse_response")(step, response)
        return parsed

    def preview(self, partial: Any) -> tuple[str, str]:
        calls = {
            i: ToolCall(call.name, {}, raw="".join(call.pieces)) for i, call in enumerate(partial.drafts)
        }
        thought, answer = self._typed("parse_partial")(PartialResponse("".join(partial.text), "", calls))
        return thought, answer

    def recall(self, run: RunView, turn: ModelReplied, results: list[str]) -> list[Json]:
        typed = [ToolResult(c.id, c.tool, (Text(text),)) for c, text in zip(turn.calls, results, strict=True)]
        return _dicts(self._typed("to_messages")(run, turn, typed))


async def _prepare(self: LegacyMethods, run: RunView) -> tuple[list[Message], Toolbox]:
    messages, tools = await self.sees(run)
    return _messages(messages), tools


def _examples(self: LegacyMethods, run: RunView) -> list[Message]:
    return _messages(self.example(run))


def _build_request(self: LegacyMethods, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
    self._built = None
    request = self.ask(run, _dicts(messages), tools)
    typed = ModelRequest(run.endpoint, _messages(request.messages))
    built = self._built.model_request if self._built else typed
    if request.fields == step_fields(built):
        typed = replace(built, messages=typed.messages)
    else:
        typed.temperature, typed.max_tokens = built.temperature, built.max_tokens
        typed = with_step_fields(typed, request.fields)
    self._asked = request, StepRequest(typed, request.tools, request.prelude)
    return self._asked[1]


def _parse_response(self: LegacyMethods, request: StepRequest, response: ModelResponse) -> ParsedStep:
    self._response, usage = response, response.usage.model_dump() if response.usage else {}
    reply = Reply(
        response.text,
        response.calls,
        response.cut_off,
        response.problem,
        response.provider_data,
        usage,
        response.lost_call,
    )
    return self.read(self._asked[0], reply)


def _parse_partial(self: LegacyMethods, partial: PartialResponse) -> tuple[str, str]:
    calls = [SimpleNamespace(name=call.name, pieces=[call.raw]) for call in partial.calls.values()]
    return self.preview(SimpleNamespace(text=[partial.text], drafts=calls))


def _to_messages(
    self: LegacyMethods, run: RunView, turn: ModelReplied, results: list[ToolResult]
) -> list[Message]:
    return _messages(self.recall(run, turn, [result.text for result in results]))


# For each typed method: its adapter, and the old methods that call for it.
_ADAPTERS: dict[str, tuple[Callable[..., Any], *tuple[str, ...]]] = {
    "prepare": (_prepare, "sees"),
    "examples": (_examples, "example"),
    "build_request": (_build_request, "ask", "read"),
    "parse_response": (_parse_response, "ask", "read"),
    "parse_partial": (_parse_partial, "preview"),
    "to_messages": (_to_messages, "recall"),
}


def _adapted_class(cls: type, name: str) -> Any:
    return next((base for base in reversed(cls.__mro__) if vars(base).get(name) is _ADAPTERS[name][0]), None)


def _dicts(messages: Iterable[Message]) -> list[Json]:
    return list(map(to_chat, messages))


def _messages(dicts: Iterable[Json]) -> list[Message]:
    return list(map(from_chat, dicts))
