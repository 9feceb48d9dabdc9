"""Strategies that need no tool calling: each reply is one JSON object, a reasoning and then an action."""

import json
from dataclasses import dataclass, field

from sgr_core.agents import coaching
from sgr_core.agents.base import Move, Request, RunView, Strategy
from sgr_core.agents.objections import objection
from sgr_core.agents.prompts import tool_list
from sgr_core.agents.reading import read_text, text_at, unfinished, visible
from sgr_core.events import ModelReplied
from sgr_core.llm import schemas
from sgr_core.llm.assembler import Assembler, Reply
from sgr_core.text import Json, is_final_answer
from sgr_core.tools.toolbox import Toolbox

FORMAT = '{"reasoning": "<one short sentence>", "action": {"tool": "<name>", "args": {<arguments>}}}'
REASONING_CHARS = 300  # a hint to servers that enforce it; a longer reasoning is still read


@dataclass
class _Reviewed(Request):
    """A request whose reply is checked against what the run knows."""

    run: RunView = field(kw_only=True)


class SGRAgent(Strategy):
    """One model call a step, held to a schema in which the action is a union of the tools."""

    name = "sgr_agent"

    def response_format(self, run: RunView) -> str | None:
        return run.endpoint.quirks.response_format

    def instructions(self, run: RunView, lists_tools: bool) -> str:
        if coaching.is_on(run):
            return coaching.INSTRUCTIONS  # the example shows the rest
        # A server may enforce the schema without showing it to the model, so the prompt says it all.
        tools = "" if lists_tools else f"Tools:\n{run.tools.once(tool_list)}\n\n"
        return (
            f"{tools}Work one step at a time. Each reply is one JSON object:\n{FORMAT}\n"
            "You are then given the tool's result. When you know the answer, use final_answer."
        )

    def example(self, run: RunView) -> list[Json]:
        return coaching.example(run) if coaching.is_on(run) else []

    def ask(self, run: RunView, messages: list[Json], tools: Toolbox) -> Request:
        kind, fields = self.response_format(run), {}
        if kind == "json_schema":
            fields["response_format"] = tools.once(_step_format, bool(run.endpoint.quirks.strict))
        elif kind == "json_object":
            fields["response_format"] = {"type": kind}
        if not coaching.is_on(run):
            return Request(messages, fields, tools)
        fields |= coaching.sampling(run)
        if _can_afford_an_objection(run):
            return _Reviewed(messages, fields, tools, run=run)
        return Request(messages, fields, tools)

    def read(self, request: Request, reply: Reply) -> Move:
        move = self._move(request, reply)
        if isinstance(request, _Reviewed) and len(move.calls) == 1:
            problem = objection(request.run, move.calls[0])
            return Move(problem=problem) if problem else move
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
        answers = is_final_answer(text_at(step, "action", "tool"))
        return text_at(step, "reasoning"), text_at(step, "action", "args", "answer") * answers

    def recall(self, run: RunView, turn: ModelReplied, results: list[str]) -> list[Json]:
        messages, is_coached = [], coaching.is_on(run)
        for call, result in zip(turn.calls, results, strict=True):
            said = (coaching.step_text if is_coached else step_text)(turn.thought, call.tool, call.arguments)
            told = f"Result of {call.tool}: {result}{coaching.reminder(run, turn) if is_coached else ''}"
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


def _can_afford_an_objection(run: RunView) -> bool:
    """An objection costs a step and counts as an error, and must never be what ends a run."""
    limits = run.config.execution
    has_steps = run.state.step + 1 < limits.max_iterations
    return has_steps and len(run.state.recent_errors()) + 1 < limits.max_errors


def step_text(thought: str, tool: str, arguments: Json) -> str:
    return json.dumps({"reasoning": thought, "action": {"tool": tool, "args": arguments}}, ensure_ascii=False)


def _step_format(tools: Toolbox, strict: bool) -> Json:
    # The tag comes first in each branch: OpenAI refuses a union whose branches start alike.
    actions = [
        schemas.closed(
            {
                "tool": {"type": "string", "enum": [tool.name]},
                "args": schemas.strict(tool.schema)
                if strict
                else {"additionalProperties": False} | tool.schema,
            }
        )
        for tool in tools
    ]
    reasoning = {"type": "string"} | ({} if strict else {"maxLength": REASONING_CHARS})
    schema = schemas.closed({"reasoning": reasoning, "action": {"anyOf": actions}})
    return {"type": "json_schema", "json_schema": {"name": "next_step", "strict": strict, "schema": schema}}
