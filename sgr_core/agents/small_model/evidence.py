"""What a small model has been told, against which its calls and answers are checked."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from sgr_core._text import text_of
from sgr_core.agents.step import RunView
from sgr_core.agents.text_calls import text_at, unfinished
from sgr_core.events import Call, ModelReplied

MENTAL = 12  # a model may count this far by itself
NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:,\d{3})*(?:\.\d+)?(?!\d)")
FULL_NAME = re.compile(r"\b([A-Z][a-z]{2,30}) ([A-Z][a-z]{2,30})\b")
_QUESTION_MARKS = "?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}"


def question_of(run: RunView) -> str:
    return text_of(run.state.started.messages[-1].get("content"))


def is_question(run: RunView) -> bool:
    return any(mark in question_of(run) for mark in _QUESTION_MARKS)


def known_text(run: RunView) -> str:
    """All that the model was told by the user and the tools.

    Of today's date it has only the year, which is enough for a date. The day and month would vouch for any count or id.
    """
    return f"{said_text(run)}\n{run.state.started.clock[:4]}\n{results_text(run)}"


def said_text(run: RunView) -> str:
    """The conversation, the prompts, the context and the remembered facts, without the tools' results."""
    started = run.state.started
    said = [text_of(message.get("content")) for message in (*started.history, *started.messages)]
    setting = [run.config.prompts.system_prompt_str, run.config.prompts.initial_user_request_str]
    context = json.dumps(started.context, ensure_ascii=False, default=str)
    return "\n".join([*said, *map(str, setting), context, run.state.instructions, *(run.state.facts or ())])


def calls_so_far(run: RunView) -> list[Call]:
    return [call for turn in run.state.turns for call in turn.calls]


def tools_called(run: RunView) -> set[str]:
    return {call.tool for call in calls_so_far(run)}


def tool_sent_back(turn: ModelReplied) -> str:
    """Return the name of the tool that a reply meant to call, if the reply was sent back."""
    return text_at(unfinished(turn.text), "action", "tool") if turn.problem else ""


def values_passed(run: RunView) -> list[str]:
    return [str(value) for call in calls_so_far(run) for value in call.arguments.values()]


def results_text(run: RunView) -> str:
    return "\n".join(result.content for result in run.state.results.values())


def unsupported_numbers(answer: str, known: str) -> Iterator[str]:
    """The answer's numbers that are neither known nor a known one rounded."""
    texts = {*NUMBER.findall(known), *re.findall(r"\d{1,30}", known)}
    values = {float(text.replace(",", "")) for text in texts}
    for text in NUMBER.findall(answer):
        number, places = float(text.replace(",", "")), len(text.partition(".")[2])
        if number > MENTAL and not any(abs(value - number) <= 0.5 * 10**-places for value in values):
            yield text


def is_calculated(number: str, question: str, results: str) -> bool:
    """Tell whether this is the sum, difference or product of two known numbers.

    A question with no number may have a small factor in words, as in "three kegs".
    """
    values = {Decimal(each.replace(",", "")) for each in NUMBER.findall(f"{question}\n{results}")}
    factors = values if NUMBER.search(question) else values | set(map(Decimal, range(2, MENTAL + 1)))
    wanted = Decimal(number.replace(",", ""))
    return any(
        {wanted + value, wanted - value} & values or wanted / value in factors for value in values if value
    )
