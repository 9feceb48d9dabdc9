"""Noticing that a small model answers with a part of its task left undone."""

import re
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.evidence import (
    FULL_NAME,
    calls_so_far,
    is_question,
    known_text,
    question_of,
    results_text,
    tool_sent_back,
    values_passed,
)
from sgr_core.agents.small_model.failure import ValidationFailure, use_one_of
from sgr_core.agents.small_model.ids import ID, choices
from sgr_core.agents.small_model.results import is_miss
from sgr_core.agents.small_model.tool_kinds import (
    actions,
    may_be_an_action,
    readers,
    sounds_like_a_lookup,
    starts_like_a_lookup,
    user_tools,
    verb_of,
)
from sgr_core.agents.small_model.words import (
    alternatives,
    before_or,
    gives_up,
    has_words,
    stems,
    word_prefixes,
)
from sgr_core.agents.small_model.wrong_actions import doubts_the_action
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool

_CHECKING = re.compile(r"^(check|verify|see) (whether|if|that)\b", re.IGNORECASE)
_NOTHING_TO_ACT_ON = re.compile(r"There (is|are) no |No [\w ]{1,40} found")


def omissions(run: RunView, answer: str) -> Iterator[ValidationFailure]:
    for name in _unmade_calls(run, answer):
        yield ValidationFailure(f"you have not called {name}. Call it, or say that it is not done.", [])
    for tool, other in _left_out(run):
        if tool in readers(run):
            yield use_one_of(f"you know nothing about {other} yet.", [tool])
        else:
            yield ValidationFailure(f"nothing was done with {other}. Do it if it was asked for.", [])
    if _claims_an_action(run, answer):
        told = "no tool has changed anything. If you were to change something, say that it is not done."
        yield ValidationFailure(told, [tool.name for tool in run.tools if tool is run.tools.final])


def _unmade_calls(run: RunView, answer: str) -> Iterator[str]:
    """Yield the tools that were never called, though the answer names them or they were meant to act."""
    used = _used_tools(run)
    mendable = [turn for turn in run.state.turns if turn.problem and not doubts_the_action(turn.problem)]
    sent_back = set(map(tool_sent_back, mendable))
    for tool in run.tools:
        if tool in used or tool is run.tools.final:
            continue
        is_announced = (
            "_" in tool.name and has_words(answer, tool.name) and not has_words(known_text(run), tool.name)
        )
        was_dropped = tool.name in sent_back and may_be_an_action(run) and not _declines(answer)
        was_due = was_dropped or _is_second_action(run, tool)
        if is_announced or (used and was_due and tool not in readers(run)):
            yield tool.name


def _is_second_action(run: RunView, tool: BuiltTool) -> bool:
    """Tell whether, after another action, the task goes on like "and queue 8 loaves" for a tool `queue_batch`."""
    if tool not in user_tools(run) or all(each in readers(run) for each in _used_tools(run)):
        return False
    verb = re.escape(verb_of(tool))
    numbers = re.findall(rf"\b(?:and|then) {verb} [^\d.,;]{{0,40}}(\d+)", question_of(run))
    return any(number not in " ".join(values_passed(run)) for number in numbers)


def _left_out(run: RunView) -> Iterator[tuple[BuiltTool, str]]:
    """Yield each thing in the question that a tool was not called for, though it was for one like it."""
    question = question_of(run)
    for call in calls_so_far(run):
        if not (tool := run.tools.find(call.tool)):
            continue
        values = {name: str(value) for name, value in call.arguments.items()}
        others = [other for value in values.values() for other in _ids_like(value, question)]
        if tool in readers(run):
            for name, value in values.items():
                others += _words_like(value, tool.schema["properties"].get(name, {}), question)
            if values:
                others += _other_sides(question, [*values.values()], run.state.results[call.id].content)
        yield from ((tool, other) for other in others if not _is_covered(run, tool, other))


def _is_covered(run: RunView, tool: BuiltTool, thing: str) -> bool:
    """Tell whether a thing was passed to any tool, or is in a result of this one. A search for "X or Y" is for X."""
    for call in calls_so_far(run):
        result = run.state.results[call.id]
        texts = [*map(str, call.arguments.values()), result.content if call.tool == tool.name else ""]
        if is_miss(run, result):
            texts = [before_or(str(value)) for value in call.arguments.values()]
        if has_words(" ".join(texts), thing) or _singular(thing) in map(_singular, texts):
            return True
    return False


def _ids_like(value: str, question: str) -> list[str]:
    """Return the question's ids that differ from the value only in their numbers, as `T-9` and `T-14` do."""
    form = re.sub(r"\d+", "#", value)
    return [each for each in re.findall(rf"\b{ID}\b", question) if re.sub(r"\d+", "#", each) == form]


def _words_like(value: str, field: Json, question: str) -> list[str]:
    """Return the question's other choices for an `enum`, or its other full names."""
    if not has_words(question, value):
        return []
    if choices(field):
        return [each for each in choices(field) if len(each) > 2 and has_words(question, each)]
    rest = question.replace(value, ",").partition(" ")[2]  # any first word has a capital
    return list(map(" ".join, FULL_NAME.findall(rest))) if FULL_NAME.fullmatch(value) else []


def _other_sides(question: str, values: list[str], result: str) -> Iterator[str]:
    """Yield the other side of "X or Y", if one side was passed to a tool or is a name in its result."""
    for first, second in alternatives(question):
        for this, other in ((first, second), (second, first)):
            is_looked_up = _singular(this) in map(_singular, values) or (
                this.istitle() and has_words(result, this)
            )
            if is_looked_up and (stems(other) or other.isupper()):  # as against "or not"
                yield other


def _singular(word: str) -> str:
    return word.casefold().removesuffix("s")


def _claims_an_action(run: RunView, answer: str) -> bool:
    """Tell whether "Refund Nina" is answered in its own words, as "I refunded Nina", though nothing has acted."""
    used, asked = _used_tools(run), stems(question_of(run)).keys()
    if is_question(run) or starts_like_a_lookup(question_of(run)) or _CHECKING.search(question_of(run)):
        return False
    if any(tool not in readers(run) or not sounds_like_a_lookup(tool) for tool in used):
        return False  # an idempotent tool counts as a reader, and may yet have acted
    if not used and not any(asked & stems(tool.name).keys() for tool in actions(run)):
        return False  # the task may be to rewrite a text
    task, words = word_prefixes(question_of(run)), word_prefixes(answer)
    has_finding = not (words - task).isdisjoint(word_prefixes(results_text(run)))
    return 2 * len(words & task) >= len(words) > 1 and not has_finding and not _declines(answer)


def _declines(answer: str) -> bool:
    return gives_up(answer) or bool(_NOTHING_TO_ACT_ON.match(answer))


def _used_tools(run: RunView) -> list[BuiltTool]:
    return [tool for call in calls_so_far(run) if (tool := run.tools.find(call.tool))]
