"""Strategies that need no tool calling: each reply is one JSON object, a reasoning and then an action."""

import json

from sgr_core._text import Json, is_final_answer
from sgr_core.agents.base import Move, Request, RunView, Strategy
from sgr_core.agents.prompts import tool_list
from sgr_core.agents.small_model import prompt
from sgr_core.agents.small_model.validators import retry_prompt
from sgr_core.agents.text_calls import read_text, text_at, unfinished, visible
from sgr_core.events import ModelReplied
from sgr_core.llm.openai_chat.stream import Assembler, Reply
from sgr_core.llm.schema.strict import closed, strict_schema
from sgr_core.tools.toolbox import Toolbox

FORMAT = '{"reasoning": "<one short sentence>", "action": {"tool": "<name>", "args": {<arguments>}}}'
REASONING_CHARS = 300  # a hint to servers that enforce it; a longer reasoning is still read


class SGRAgent(Strategy):
    """One model call a step, held to a schema in which the action is a union of the tools."""

    name = "sgr_agent"
    _watched: RunView | None = None  # the run, while its next reply may be objected to

    def response_format(self, run: RunView) -> str | None:
        return run.endpoint.quirks.response_format

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        if prompt.is_on(run):
            return prompt.INSTRUCTIONS  # the example shows the rest
        # A server may enforce the schema without showing it to the model, so the prompt says it all.
        tools = "" if lists_tools else f"Tools:\n{run.tools.once(tool_list)}\n\n"
        return (
            f"{tools}Work one step at a time. Each reply is one JSON object:\n{FORMAT}\n"
            "You are then given the tool's result. When you know the answer, use final_answer."
        )

    def example(self, run: RunView) -> list[Json]:
        return prompt.example(run) if prompt.is_on(run) else []

    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request:
        kind, strict = self.response_format(run), bool(run.endpoint.quirks.strict)
        is_coached = prompt.is_on(run)
        fields = prompt.sampling(run) if is_coached else {}
        self._watched = run if is_coached and prompt.can_afford_a_retry(run) else None
        names, reasoning = prompt.steering(run) if is_coached else ([], None)
        if kind == "json_object":
            fields["response_format"] = {"type": kind}
        elif kind == "json_schema" and (chosen := [tool for tool in tools if tool.name in names]):
            fields["response_format"] = _step_format(Toolbox(chosen), strict, reasoning)
        elif kind == "json_schema":
            fields["response_format"] = tools.once(_step_format, strict)
        return Request(messages, fields, tools)

    def read(self, request: Request, reply: Reply) -> Move:
        move = self._move(request, reply)
        if self._watched and len(move.calls) == 1 and (problem := retry_prompt(self._watched, move.calls[0])):
            return Move(problem=problem)
        return move

    def _move(self, request: Request, reply: Reply) -> Move:
        if reply.calls:
            return Move(visible(reply.text).strip(), reply.calls)
        is_held = request.fields.get("response_format", {}).get("type") == "json_schema"
        if is_held or text_at(unfinished(visible(reply.text)), "reasoning"):
            return read_text(reply, request.tools, f"reply with one JSON object: {FORMAT}")
        return read_text(reply, request.tools)

    def preview(self, partial: Assembler) -> tuple[str, str]:
        step = unfinished(visible("".join(partial.text)))
        answers = is_final_answer(text_at(step, "action", "tool")) and not self._watched
        return text_at(step, "reasoning"), text_at(step, "action", "args", "answer") * answers

    def recall(self, run: RunView, turn: ModelReplied, results: list[str]) -> list[Json]:
        messages, is_coached = [], prompt.is_on(run)
        for call, result in zip(turn.calls, results, strict=True):
            said = (prompt.step_text if is_coached else step_text)(turn.thought, call.tool, call.arguments)
            told = f"Result of {call.tool}: {result}{prompt.reminder(run, turn) if is_coached else ''}"
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": told}]
        return messages


class IronAgent(SGRAgent):
    """The same, for a server that takes neither tools nor a schema. Plain text is the final answer."""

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


def step_text(thought: str, tool: str, arguments: Json) -> str:
    return json.dumps({"reasoning": thought, "action": {"tool": tool, "args": arguments}}, ensure_ascii=False)


def _step_format(tools: Toolbox, strict: bool, given_reasoning: str | None = None) -> Json:
    # The tag comes first in each branch: OpenAI refuses a union whose branches start alike.
    actions = [
        closed(
            {
                "tool": {"type": "string", "enum": [tool.name]},
                "args": strict_schema(tool.schema)
                if strict
                else {"additionalProperties": False} | tool.schema,
            }
        )
        for tool in tools
    ]
    reasoning: Json = {"type": "string"} | ({} if strict else {"maxLength": REASONING_CHARS})
    if given_reasoning:
        reasoning = {"type": "string", "enum": [given_reasoning]}
    schema = closed({"reasoning": reasoning, "action": {"anyOf": actions}})
    return {"type": "json_schema", "json_schema": {"name": "next_step", "strict": strict, "schema": schema}}
