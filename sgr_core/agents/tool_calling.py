"""Strategies for models that have tool calling of their own."""

from typing import ClassVar

from sgr_core._text import is_final_answer, plain_name
from sgr_core.agents.base import Strategy
from sgr_core.agents.chat_templates import visible
from sgr_core.agents.step import ParsedStep, RunView, StepRequest
from sgr_core.agents.text_calls import read_text, settled_text, text_at, unfinished
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelRequest, ModelResponse, PartialResponse
from sgr_core.messages import Message, Part, Text, Thinking, ToolCall, ToolResult
from sgr_core.tools.builtin.control import FinalAnswerTool, ReasoningTool
from sgr_core.tools.toolbox import Toolbox, wire_name

_LOST_CALL = "your tool call did not arrive; make it again, or give the final answer"


class ToolCallingAgent(Strategy):
    """One model call a step, which may make several tool calls at once. Plain text is the final answer."""

    name = "tool_calling_agent"

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        return ""

    def build_request(self, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
        choice = run.endpoint.quirks.tool_choice
        if choice != "required" and _only_answers(run, tools):  # without tools, its text can be streamed
            return StepRequest(ModelRequest(run.endpoint, messages), tools)
        return StepRequest(
            ModelRequest(run.endpoint, messages, tools.specs, None if choice == "omit" else choice), tools
        )

    def parse_response(self, request: StepRequest, response: ModelResponse) -> ParsedStep:
        if response.calls:
            return ParsedStep(visible(response.text).strip(), response.calls)
        # The text beside a lost call is a remark. If that happens twice in a row, the server mislabels answers.
        is_remark = response.lost_call and _LOST_CALL not in request.model_request.messages[-1].text
        return read_text(response, request, _LOST_CALL if is_remark else None)

    def parse_partial(self, partial: PartialResponse) -> tuple[str, str]:
        match list(partial.calls.values()):
            case [] if not partial.may_call:
                return "", settled_text(partial.text)
            case [call] if is_final_answer(call.name):
                return "", text_at(unfinished(call.raw), "answer")
        return "", ""

    def to_messages(self, run: RunView, turn: ModelReplied, results: list[ToolResult]) -> list[Message]:
        same_model = turn.model == run.endpoint.model  # another provider would refuse this one's fields
        keeps_ids = same_model and not run.endpoint.quirks.short_call_ids
        parts: list[Part] = [Thinking(turn.echo)] if same_model and turn.echo else []
        if turn.thought:
            parts.append(Text(turn.thought))
        answers = []
        for call, result in zip(turn.calls, results, strict=True):
            name, call_id = wire_name(call.tool or "unnamed"), run.transcript.call_id(call, keeps_ids)
            parts.append(
                ToolCall(name, call.arguments, id=call_id, provider_data=call.echo if same_model else {})
            )
            answers.append(Message("tool", (ToolResult(call_id, name, result.content, result.is_error),)))
        return [Message("assistant", tuple(parts)), *answers]


class SGRToolCallingAgent(ToolCallingAgent):
    """Two model calls a step: the reasoning tool alone, then the other tools."""

    name = "sgr_tool_calling_agent"
    required_tools: ClassVar[tuple[str, ...]] = ("reasoning_tool", "final_answer_tool")

    def build_request(self, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
        reasoning, acting = tools.once(_split)
        has_reasoned = any(turn.prelude and turn.calls for turn in run.state.turns[-1:])
        reasons_now = bool(reasoning.specs) and not has_reasoned
        step = super().build_request(run, messages, reasoning if reasons_now else acting)
        return StepRequest(step.model_request, tools, reasons_now)

    def parse_response(self, request: StepRequest, response: ModelResponse) -> ParsedStep:
        step = super().parse_response(request, response)
        text = visible(response.text).strip()
        if request.reasoning_only and [call.arguments for call in step.calls] == [{"answer": text}]:
            # A server that ignores `tool_choice` lets the model reason in prose.
            return ParsedStep(calls=[ToolCall("reasoning", {"current_situation": text})])
        return step


class DialogAgent(SGRToolCallingAgent):
    """An `SGRToolCallingAgent` with a tool that hands the turn to the user and waits for their reply."""

    name = "dialog_agent"
    required_tools = ("reasoning_tool", "answer_tool", "final_answer_tool")


def _only_answers(run: RunView, tools: Toolbox) -> bool:
    """Tell whether all that the agent can do is to give an answer in plain text."""
    has_calls = any(turn.calls for turn in run.state.turns)  # some APIs refuse past calls without their tools
    available, shown = [tool.cls for tool in run.tools], [tool.cls for tool in tools]
    return available == shown == [FinalAnswerTool] and not has_calls


def _split(tools: Toolbox) -> tuple[Toolbox, Toolbox]:
    """Separate the reasoning tool from the others."""
    reasoning = [
        tool for tool in tools if issubclass(tool.cls, ReasoningTool) or plain_name(tool.name) == "reasoning"
    ]
    reasoning.sort(key=lambda tool: tool.cls is ReasoningTool)  # the user's own goes before the built-in one
    return Toolbox(reasoning[:1]), Toolbox(tool for tool in tools if tool not in reasoning)
