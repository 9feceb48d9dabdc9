"""Strategies that need no tool calling: each reply is one JSON object, a reasoning and then an action."""

import json

from sgr_core._text import Json, is_final_answer
from sgr_core.agents.base import Strategy
from sgr_core.agents.chat_templates import visible
from sgr_core.agents.prompts import tool_list
from sgr_core.agents.small_model import prompt as small_model
from sgr_core.agents.small_model.validators import refusal, retry_prompt
from sgr_core.agents.step import ParsedStep, RunView, StepRequest
from sgr_core.agents.text_calls import read_text, text_at, unfinished
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelRequest, ModelResponse, OutputSchema, PartialResponse
from sgr_core.llm.schema.strict import closed
from sgr_core.messages import Message, Text, ToolResult
from sgr_core.tools.toolbox import Toolbox

FORMAT = '{"reasoning": "<one short sentence>", "action": {"tool": "<name>", "args": {<arguments>}}}'
PARALLEL_FORMAT = (
    '{"reasoning": "<one short sentence>", "action": [{"tool": "<name>", "args": {<arguments>}}]}\n'
    "List several calls only if none needs the result of another: they run at once. final_answer stands alone."
)
REASONING_CHARS = 300  # a hint to servers that enforce it; a longer reasoning is still read


class SGRAgent(Strategy):
    """One model call a step, held to a schema in which the action is a union of the tools."""

    name = "sgr_agent"
    _coached: RunView | None = None  # the run, if `small_model` is on
    _may_retry = False  # whether it has room to send any slip back
    _format = FORMAT

    def response_format(self, run: RunView) -> str | None:
        return run.endpoint.quirks.response_format

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        if small_model.is_on(run):
            return small_model.INSTRUCTIONS  # the example shows the rest
        # A server may enforce the schema without showing it to the model, so the prompt says it all.
        tools = "" if lists_tools else f"Tools:\n{run.tools.once(tool_list)}\n\n"
        return (
            f"{tools}Work one step at a time. Each reply is one JSON object:\n{_format(run)}\n"
            "You are then given the tool's result. When you know the answer, use final_answer."
        )

    def examples(self, run: RunView) -> list[Message]:
        return small_model.examples(run) if small_model.is_on(run) else []

    def _opening(self, run: RunView) -> list[Message]:
        messages = super()._opening(run)
        return small_model.opening(run, messages) if small_model.is_on(run) else messages

    def build_request(self, run: RunView, messages: list[Message], tools: Toolbox) -> StepRequest:
        kind = self.response_format(run)
        request = ModelRequest(run.endpoint, messages, json_output=kind == "json_object")
        if kind == "json_schema":
            request.output_schema = tools.once(_parallel_step_schema if _is_parallel(run) else _step_schema)
        self._coached, self._may_retry, self._format = None, False, _format(run)
        if small_model.is_on(run):
            small_model.set_sampling(request)
            if messages[:1] == (system := self.history(run)[:1]):  # a subclass may have changed it
                request.fixed_prefix = small_model.fixed_prefix(run, [*system, *self._all_examples(run)])
            self._coached, self._may_retry = run, small_model.can_afford_a_retry(run)
            names, reasoning = small_model.steering(run)
            if kind == "json_schema" and (chosen := [tool for tool in tools if tool.name in names]):
                request.output_schema = _step_schema(Toolbox(chosen), reasoning)
        return StepRequest(request, tools)

    def parse_response(self, request: StepRequest, response: ModelResponse) -> ParsedStep:
        if response.calls:
            step = ParsedStep(visible(response.text).strip(), response.calls)
        elif request.model_request.output_schema or text_at(unfinished(visible(response.text)), "reasoning"):
            step = read_text(response, request, f"reply with one JSON object: {self._format}")
        else:
            step = read_text(response, request)
        if not (run := self._coached):
            return step
        is_checked = self._may_retry and len(step.calls) == 1
        if is_checked and (problem := retry_prompt(run, step.calls[0])):
            return ParsedStep(problem=problem)
        for call in step.calls:
            if problem := refusal(run, call, is_checked):
                return ParsedStep(problem=problem)
        return step

    def parse_partial(self, partial: PartialResponse) -> tuple[str, str]:
        step = unfinished(visible(partial.text))
        if isinstance(actions := step.get("action"), list) and len(actions) == 1:
            step["action"] = actions[0]
        is_answer = is_final_answer(text_at(step, "action", "tool")) and not self._may_retry
        return text_at(step, "reasoning"), text_at(step, "action", "args", "answer") if is_answer else ""

    def to_messages(self, run: RunView, turn: ModelReplied, results: list[ToolResult]) -> list[Message]:
        reminder = small_model.reminder(run, turn) if small_model.is_on(run) else ""
        actions = [{"tool": call.tool, "args": call.arguments} for call in turn.calls]
        if _is_parallel(run):
            step = self._step_text(run, turn.thought, actions)
            return [Message.of("assistant", step), _results_message(results, reminder)]
        messages = []
        for action, result in zip(actions, results, strict=True):
            step = self._step_text(run, turn.thought, action)
            messages += [Message.of("assistant", step), _results_message([result], reminder)]
        return messages

    def answer_text(self, run: RunView, answer: str) -> str:
        action = {"tool": "final_answer", "args": {"answer": answer}}
        return self._step_text(run, "I can answer now.", [action] if _is_parallel(run) else action)

    def _step_text(self, run: RunView, thought: str, action: Json | list[Json]) -> str:
        separators = small_model.SEPARATORS if small_model.is_on(run) else None
        return json.dumps({"reasoning": thought, "action": action}, ensure_ascii=False, separators=separators)


class IronAgent(SGRAgent):
    """An `SGRAgent` for a server that takes neither tools nor a schema. Plain text is the final answer."""

    name = "iron_agent"

    def response_format(self, run: RunView) -> str | None:
        return None


class ResearchSGRAgent(SGRAgent):
    """An `SGRAgent` that can always search, read pages and write a report."""

    name = "research_sgr_agent"
    required_tools = (
        "web_search_tool",
        "extract_page_content_tool",
        "create_report_tool",
        "final_answer_tool",
    )


def _is_parallel(run: RunView) -> bool:
    """Tell whether a step's action is a list of calls. A small model makes one call at a time."""
    settings = run.endpoint.llm.model_extra or {}
    return settings.get("parallel_tool_calls") is True and not small_model.is_on(run)


def _format(run: RunView) -> str:
    return PARALLEL_FORMAT if _is_parallel(run) else FORMAT


def _results_message(results: list[ToolResult], reminder: str) -> Message:
    text = "\n\n".join(f"Result of {result.name}: {result.text}" for result in results)
    media = [part for result in results for part in result.content if not isinstance(part, Text)]
    return Message("user", (Text(text + reminder), *media))


def _step_schema(tools: Toolbox, given_reasoning: str | None = None) -> OutputSchema:
    limit: Json = {"enum": [given_reasoning]} if given_reasoning else {"maxLength": REASONING_CHARS}
    return OutputSchema(
        "next_step", closed({"reasoning": {"type": "string"} | limit, "action": _action(tools)})
    )


def _parallel_step_schema(tools: Toolbox) -> OutputSchema:
    reasoning = {"type": "string", "maxLength": REASONING_CHARS}
    actions = {"type": "array", "items": _action(tools), "minItems": 1}
    return OutputSchema("next_step", closed({"reasoning": reasoning, "action": actions}))


def _action(tools: Toolbox) -> Json:
    # The tag comes first in each branch: OpenAI refuses a union whose branches start alike.
    return {
        "anyOf": [
            closed(
                {
                    "tool": {"type": "string", "enum": [tool.name]},
                    "args": {"additionalProperties": False} | tool.schema,
                }
            )
            for tool in tools
        ]
    }
