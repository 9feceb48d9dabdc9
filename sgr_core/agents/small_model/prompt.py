"""What `execution.small_model` adds to a request. Without it, a very small model never stops calling tools."""

import json
from dataclasses import replace
from itertools import pairwise

from sgr_core._text import one_line
from sgr_core.agents.prompts import tool_list
from sgr_core.agents.small_model.evidence import is_question, question_of
from sgr_core.agents.small_model.examples import DECIDING, OPEN_QUESTION, PLAIN, STRICT_QUESTION, Step
from sgr_core.agents.small_model.rows import help_with_rows
from sgr_core.agents.small_model.tool_hints import ToolHint, next_hint, shorter_search
from sgr_core.agents.small_model.tool_kinds import decides_first, readers
from sgr_core.agents.small_model.validators import last_failure
from sgr_core.agents.step import RunView
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.events import ModelReplied
from sgr_core.llm.base import ModelRequest
from sgr_core.messages import Message, Text, with_note
from sgr_core.tools.builtin.control import FinalAnswerTool
from sgr_core.tools.toolbox import Toolbox

SEPARATORS = (",", ":")  # a model that copies JSON without spaces writes fewer tokens
REPLY_TOKENS = 1000  # ends a string that runs on
SHORT_RESULT = 100  # characters; SmolLM3 needs no reminder of the task after so few
INSTRUCTIONS = "Reply in JSON, one step at a time. When you know the answer, use final_answer."


def is_on(run: RunView) -> bool:
    chosen = run.config.execution.small_model
    return run.endpoint.is_local if chosen is None else chosen


def set_sampling(request: ModelRequest) -> None:
    """Ask for the likeliest token each time and a short reply, where `llm` has these settings at their defaults."""
    llm, defaults = request.endpoint.llm, LLMConfig.model_fields
    if llm.temperature == defaults["temperature"].default:
        request.temperature = 0
    if llm.max_tokens == defaults["max_tokens"].default:
        request.max_tokens = REPLY_TOKENS


def examples(run: RunView) -> list[Message]:
    """Return the worked examples, and then a message with the real tools."""
    texts = []
    for example in DECIDING if decides_first(run) else PLAIN:
        tools = ["\n- ".join(["Tools:", *example.tools])] if example.tools else []
        texts.append("\n\n".join([*tools, example.question, example.after_task]).rstrip())
        for step in example.steps:
            texts.append(_step_text(step))
            if step.result:
                texts.append(
                    f"Result of {step.tool}: {step.result}{_reminder(run, example.question, step.result, step.hint)}"
                )
    texts.append(_tools_text(run))
    return [Message.of("assistant" if i % 2 else "user", text) for i, text in enumerate(texts)]


def opening(run: RunView, messages: list[Message]) -> list[Message]:
    """Make the task look like the examples: it comes after its tools, and before any question about them."""
    messages = _join_tools(run, messages)
    return with_note(messages, _question_after_task(run)) if decides_first(run) else messages


def fixed_prefix(run: RunView, before_task: list[Message]) -> list[Message]:
    """Return the start of the prompt that other runs share, or nothing if it may be about this run's user."""
    started = run.state.started
    if started.context or started.resource_id or started.messages[0]["role"] in ("system", "developer"):
        return []
    return _join_tools(run, [*before_task, Message.of("user", "")])


def _question_after_task(run: RunView) -> str:
    """Ask openly if the task is a question and there are several lookups, of which one may well have the answer."""
    return OPEN_QUESTION if is_question(run) and len(readers(run)) > 1 else STRICT_QUESTION


def _tools_text(run: RunView) -> str:
    """List the tools. The examples show the usual `final_answer`, which would seem fit for any task if listed."""
    listed = Toolbox([tool for tool in run.tools if tool.cls is not FinalAnswerTool])
    return f"Tools:\n{tool_list(listed) or 'none'}"


def _join_tools(run: RunView, messages: list[Message]) -> list[Message]:
    """Make the message with the tools the start of the user's next one."""
    text = _tools_text(run)
    for i, (message, following) in enumerate(pairwise(messages)):
        if message.text == text and following.role == "user":
            joined = Message.of("user", f"{text}\n\n{following.text}")
            media = [part for part in following.parts if not isinstance(part, Text)]
            return [*messages[:i], replace(following, parts=(*joined.parts, *media)), *messages[i + 2 :]]
    return messages


def can_afford_a_retry(run: RunView) -> bool:
    """An objection costs a step and counts as an error, so it has to leave room for mending the slip."""
    limits = run.config.execution
    has_steps = run.state.step + 1 < limits.max_iterations
    return has_steps and len(run.state.recent_errors()) + 2 < limits.max_errors


def steering(run: RunView) -> tuple[list[str], str | None]:
    """The tools that the next reply is held to, if any, and its reasoning if that is given too.

    Told in words alone, a small model does what it was going to do anyway.
    """
    if not (turns := run.state.turns):
        return [], None
    if failure := last_failure(run):
        return failure.tools, None
    if shorter := shorter_search(run, turns[-1]):
        return [shorter.tool], shorter.reasoning
    found = next_hint(run)
    if found and all(call.tool != found.tool for turn in turns[-2:] for call in turn.calls):
        return [found.tool], found.reasoning
    return [], None


def reminder(run: RunView, turn: ModelReplied) -> str:
    """What follows a turn's result. It depends on no later turn, so that the prompt only grows."""
    is_example = turn.step == 0
    if is_example:
        return ""
    results = "".join(run.state.results[call.id].content for call in turn.calls)
    question, hint = question_of(run), shorter_search(run, turn) or next_hint(run, turn)
    repeated, advice = ("", "") if hint else help_with_rows(run, turn)
    if repeated or advice:
        return repeated + _restated(question, advice)
    return _reminder(run, question, results, hint)


def _reminder(run: RunView, question: str, results: str, hint: ToolHint | None) -> str:
    if decides_first(run) and len(results) <= SHORT_RESULT and not hint:
        return ""
    return _restated(question, hint.advice if hint else "")


def _restated(question: str, advice: str) -> str:
    return f"\n\nThe question was: {one_line(question, 500)}\n{advice}".rstrip()


def _step_text(step: Step) -> str:
    reply = {"reasoning": step.reasoning, "action": {"tool": step.tool, "args": step.arguments}}
    return json.dumps(reply, ensure_ascii=False, separators=SEPARATORS)
