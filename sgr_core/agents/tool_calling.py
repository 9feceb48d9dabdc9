"""Strategies for models that have tool calling of their own."""

from typing import ClassVar

from pydantic_core import to_json

from sgr_core._text import Json, is_final_answer, plain_name
from sgr_core.agents.base import Move, Request, RunView, Strategy
from sgr_core.agents.text_calls import read_text, text_at, unfinished, visible
from sgr_core.events import ModelReplied
from sgr_core.llm.openai_chat.stream import Assembler, RawCall, Reply
from sgr_core.llm.schema.strict import strict_schema
from sgr_core.tools.builtin.control import ReasoningTool
from sgr_core.tools.toolbox import Toolbox, wire_name

_LOST_CALL = "your tool call did not arrive; make it again, or give the final answer"


class ToolCallingAgent(Strategy):
    """One model call a step, which may make several tool calls at once. Plain text is the final answer."""

    name = "tool_calling_agent"

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        return ""

    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request:
        quirks = run.endpoint.quirks
        return Request(messages, tools.once(_fields, bool(quirks.strict), quirks.tool_choice), tools)

    def read(self, request: Request, reply: Reply) -> Move:
        if reply.calls:
            return Move(visible(reply.text).strip(), reply.calls)
        # The text beside a lost call is a remark. A server that says so twice running just mislabels answers.
        is_remark = reply.lost_call and _LOST_CALL not in str(request.messages[-1].get("content"))
        return read_text(reply, request.tools, _LOST_CALL if is_remark else None)

    def preview(self, partial: Assembler) -> tuple[str, str]:
        # Plain text is held back: until the reply ends, it may be a remark before a call.
        if len(partial.drafts) == 1 and is_final_answer(partial.drafts[0].name):
            return "", text_at(unfinished("".join(partial.drafts[0].pieces)), "answer")
        return "", ""

    def recall(self, run: RunView, turn: ModelReplied, results: list[str]) -> list[Json]:
        same_model = turn.model == run.endpoint.model  # another provider would refuse this one's fields
        keeps_ids = same_model and not run.endpoint.quirks.short_call_ids
        ids = [run.transcript.call_id(call, keeps_ids) for call in turn.calls]
        calls = [
            {
                "id": call_id,
                "type": "function",
                "function": {
                    "name": wire_name(call.tool or "unnamed"),
                    "arguments": to_json(call.arguments).decode(),
                },
                **(call.echo if same_model else {}),
            }
            for call_id, call in zip(ids, turn.calls, strict=True)
        ]
        said = {"role": "assistant", "content": turn.thought or None, "tool_calls": calls}
        answers = [
            {"role": "tool", "tool_call_id": i, "content": text} for i, text in zip(ids, results, strict=True)
        ]
        return [said | (turn.echo if same_model else {}), *answers]


class SGRToolCallingAgent(ToolCallingAgent):
    """Two model calls a step: the reasoning tool alone, then the other tools."""

    name = "sgr_tool_calling_agent"
    required_tools: ClassVar[tuple[str, ...]] = ("reasoning_tool", "final_answer_tool")

    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request:
        thinking, acting = tools.once(_split)
        has_reasoned = any(turn.prelude and turn.calls for turn in run.state.turns[-1:])
        if has_reasoned or not list(thinking):
            return Request(messages, super().ask(run, messages, acting).fields, tools)
        return Request(messages, super().ask(run, messages, thinking).fields, tools, prelude=True)

    def read(self, request: Request, reply: Reply) -> Move:
        move = super().read(request, reply)
        text = visible(reply.text).strip()
        if request.prelude and [call.arguments for call in move.calls] == [{"answer": text}]:
            # A server that ignores `tool_choice` lets the model reason in prose.
            return Move(calls=[RawCall("reasoning", {"current_situation": text})])
        return move


class DialogAgent(SGRToolCallingAgent):
    """The same, with a tool that hands the turn to the user and waits for their reply."""

    name = "dialog_agent"
    required_tools = ("reasoning_tool", "answer_tool", "final_answer_tool")


def _fields(tools: Toolbox, strict: bool, tool_choice: str) -> Json:
    functions = [
        {"name": tool.name, "description": tool.description}
        | (
            {"parameters": strict_schema(tool.schema), "strict": True}
            if strict
            else {"parameters": tool.schema}
        )
        for tool in tools
    ]
    fields: Json = {"tools": [{"type": "function", "function": function} for function in functions]}
    return (fields if tool_choice == "omit" else fields | {"tool_choice": tool_choice}) if functions else {}


def _split(tools: Toolbox) -> tuple[Toolbox, Toolbox]:
    thinking = [
        tool for tool in tools if issubclass(tool.cls, ReasoningTool) or plain_name(tool.name) == "reasoning"
    ]
    thinking.sort(key=lambda tool: tool.cls is ReasoningTool)  # the user's own goes before the built-in one
    return Toolbox(thinking[:1]), Toolbox(tool for tool in tools if tool not in thinking)
