"""Noticing that a small model answers with a part of its task left undone."""

import re
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.evidence import (
    FULL_NAME,
    calls_so_far,
    has_words,
    known_text,
    results_text,
    values_passed,
)
from sgr_core.agents.small_model.failure import ValidationFailure, use_one_of
from sgr_core.agents.small_model.ids import ID
from sgr_core.agents.small_model.tool_hints import is_question, question_of, readers, stems, user_tools
from sgr_core.agents.step import RunView
from sgr_core.agents.text_calls import text_at, unfinished
from sgr_core.tools.toolbox import BuiltTool

_ALTERNATIVES = re.compile(r"\b(\w{3,40}) (?:or|или) (?:the |an? )?(\w{3,40})\b")


def omissions(run: RunView, answer: str) -> Iterator[ValidationFailure]:
    for name in _unmade_calls(run, answer):
        yield ValidationFailure(f"you have not called {name}. Call it, or say that it is not done.", [])
    for tool, other in _left_out(run):
        if tool in readers(run):
            yield use_one_of(f"you know nothing about {other} yet.", [tool])
        else:
            yield ValidationFailure(f"nothing was done with {other}. Do it if it was asked for.", [])
    if _claims_an_action(run, answer):
        told = "you only looked things up. If you were to change something, say that it is not done."
        yield ValidationFailure(told, [tool.name for tool in run.tools if tool is run.tools.final])


def _unmade_calls(run: RunView, answer: str) -> Iterator[str]:
    """Yield the tools that were never called, though the answer names them or they were meant to act."""
    used = _used_tools(run)
    sent_back = {text_at(unfinished(turn.text), "action", "tool") for turn in run.state.turns if turn.problem}
    for tool in run.tools:
        if tool in used or tool is run.tools.final:
            continue
        is_announced = (
            "_" in tool.name and has_words(answer, tool.name) and not has_words(known_text(run), tool.name)
        )
        was_due = tool.name in sent_back or _is_second_action(run, tool)
        if is_announced or (used and was_due and tool not in readers(run)):
            yield tool.name


def _is_second_action(run: RunView, tool: BuiltTool) -> bool:
    """Tell whether, after another action, the task still has an unused number and the first word of the tool's name."""
    task, used = question_of(run), _used_tools(run)
    if is_question(run) or tool not in user_tools(run) or all(each in readers(run) for each in used):
        return False
    verb, done = tool.name.partition("_")[0], " ".join([*values_passed(run), results_text(run)])
    has_unused_number = any(number not in done for number in re.findall(r"(?<!\S)\d+", task))
    return has_unused_number and has_words(task, verb) and not any(verb in each.name for each in used)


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
                others += _alternatives(question, [*values.values()], run.state.results[call.id].content)
        its_results = [result.content for result in run.state.results.values() if result.tool == tool.name]
        covered = " ".join([*values_passed(run), *its_results])
        yield from ((tool, other) for other in others if not has_words(covered, other))


def _ids_like(value: str, question: str) -> list[str]:
    """Return the question's ids that differ from the value only in their numbers, as `T-9` and `T-14` do."""
    form = re.sub(r"\d+", "#", value)
    return [each for each in re.findall(rf"\b{ID}\b", question) if re.sub(r"\d+", "#", each) == form]


def _words_like(value: str, field: Json, question: str) -> list[str]:
    """Return the question's other choices for an `enum`, or its other full names."""
    if not has_words(question, value):
        return []
    if "enum" in field:
        return [each for each in map(str, field["enum"]) if len(each) > 2 and has_words(question, each)]
    rest = question.replace(value, ",").partition(" ")[2]  # any first word has a capital
    return list(map(" ".join, FULL_NAME.findall(rest))) if FULL_NAME.fullmatch(value) else []


def _alternatives(question: str, values: list[str], result: str) -> Iterator[str]:
    """Yield the other side of "X or Y", if one side was passed to a tool or is a name in its result."""
    for first, second in _ALTERNATIVES.findall(question):
        for this, other in ((first, second), (second, first)):
            if this.casefold() in map(str.casefold, values) or (this.istitle() and has_words(result, this)):
                yield other


def _claims_an_action(run: RunView, answer: str) -> bool:
    """Tell whether "Refund her" is answered with "I refunded", though there were only lookups."""
    used, verb = _used_tools(run), question_of(run).partition(" ")[0].lower()
    if is_question(run) or not used or any(tool not in readers(run) for tool in used):
        return False
    about_lookups = " ".join([results_text(run), *(f"{tool.name} {tool.description}" for tool in used)])
    is_another_verb = bool(stems(verb).keys() - stems(about_lookups).keys())
    return is_another_verb and bool(re.match(rf"(\w+ ){{1,2}}{re.escape(verb)}\w", answer))


def _used_tools(run: RunView) -> list[BuiltTool]:
    return [tool for call in calls_so_far(run) if (tool := run.tools.find(call.tool))]
