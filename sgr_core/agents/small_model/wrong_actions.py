"""Noticing that a small model is about to take another action than its task asks for, or to act on another thing."""

import re
from collections.abc import Iterator

from sgr_core._text import Json, one_line
from sgr_core.agents.small_model.evidence import (
    FULL_NAME,
    calls_so_far,
    is_question,
    question_of,
    said_text,
    tool_sent_back,
    tools_called,
)
from sgr_core.agents.small_model.failure import ValidationFailure, suppliers_of
from sgr_core.agents.small_model.ids import is_id_or_address
from sgr_core.agents.small_model.results import findings
from sgr_core.agents.small_model.rows import rows_of
from sgr_core.agents.small_model.tool_kinds import (
    actions,
    asks_for_facts,
    decides_first,
    may_be_an_action,
    readers,
    verb_of,
)
from sgr_core.agents.small_model.words import has_words, is_in_latin_script, stems
from sgr_core.agents.step import RunView
from sgr_core.events import Call
from sgr_core.tools.toolbox import BuiltTool

_MEANT_FOR_THIS = "meant for this?"
_UNFOUNDED = "nothing in the task points to"


def doubts_the_action(objection: str) -> bool:
    """Tell whether an objection is one of this module's. After those, the model may rightly drop its action."""
    return objection.endswith(_MEANT_FOR_THIS) or objection.startswith(_UNFOUNDED)


def misnamed_actions(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice `move_pallet` as the first action for "Ship the pallet", if there is a `ship_pallet`."""
    task = question_of(run)
    if has_words(task, verb_of(tool)) or _has_called_an_action(run):
        return
    for other in actions(run):
        if task.casefold().startswith(f"{verb_of(other)} ") and stems(other.name).keys() & stems(tool.name):
            fault = f"the task is to {verb_of(other)}, and there is {other.name}."
            yield ValidationFailure(f"{fault} Is {tool.name} {_MEANT_FOR_THIS}", [])


def unrelated_actions(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice an action that is not named like the task, and that the model thought of only after its first step.

    When no tool can do a task, a model that has begun to look things up tends to end with whichever action there is.
    """
    turns = run.state.turns
    if not turns or not decides_first(run) or tool not in actions(run) or tool.name in tools_called(run):
        return
    was_planned = tool.name in f"{turns[0].thought} {turns[0].text}" and not asks_for_facts(run)
    may_be_translated = not is_in_latin_script(question_of(run)) and not is_question(run)
    words = set(stems(f"{tool.name} {tool.description.partition(' ')[0]}"))
    if not may_be_an_action(run):  # a question about a parcel does not name `parcel_assign`
        words.difference_update(*(stems(lookup.name) for lookup in readers(run)))
    is_named = may_be_translated or words & stems(question_of(run)).keys()
    if not (was_planned or is_named or _supplies_a_missing_id(run, tool)):
        purpose, task = one_line(tool.description or tool.name), one_line(question_of(run), 500)
        told = f"{tool.name} is for this: {purpose}\nThe task was: {task}\nIs it {_MEANT_FOR_THIS}"
        yield ValidationFailure(told, [])


def _supplies_a_missing_id(run: RunView, tool: BuiltTool) -> bool:
    """Tell whether the tool names an id that a call which was sent back needs. It is likely a lookup after all."""
    waiting = [each for turn in run.state.turns if (each := run.tools.find(tool_sent_back(turn)))]
    needed = [name for each in waiting for name in each.schema["required"] if is_id_or_address(each, name)]
    return any(tool in suppliers_of(run, name) for name in needed)


def arbitrary_picks(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a value to act on that comes from a lookup with guessed arguments and no word of the task."""
    task = question_of(run)
    if not is_in_latin_script(task):  # its words may be translated in the results
        return
    for name in tool.schema["required"]:
        value = str(arguments.get(name))
        sources = [call for call in calls_so_far(run) if has_words(run.state.results[call.id].content, value)]
        if not sources or has_words(task, value) or any(_follows_from_task(run, call) for call in sources):
            continue
        fault, lookup = f"{_UNFOUNDED} {name} {value}.", run.tools.find(sources[-1].tool)
        filters = [key for key, given in sources[-1].arguments.items() if given]
        if lookup and lookup in readers(run) and filters and not lookup.schema["required"]:
            yield ValidationFailure(f"{fault} Use {lookup.name} without {filters[0]}.", [lookup.name])
        else:
            yield ValidationFailure(f"{fault} Look further, or say that you cannot.", [])


def namesakes(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice the id of someone else's Pepper for "Owen Gallagher's Pepper", if one search found both."""
    task = question_of(run)
    people = [" ".join(name) for name in FULL_NAME.findall(task)]
    ids = [str(value) for name, value in arguments.items() if is_id_or_address(tool, name)]
    if len(ids) != 1 or has_words(task, ids[0]) or _has_called_an_action(run):
        return
    for result in findings(run):
        rows = rows_of(result)
        picked = [row for row in rows if has_words(row, ids[0])]
        named = [row for row in rows if any(person in row for person in people)]
        if len(picked) != 1 or len(named) != 1 or picked == named:
            continue
        if any(word in picked[0] and word in named[0] for word in re.findall(r"\b[A-Z][a-z]{2,}", task)):
            fault = f"{_UNFOUNDED} {ids[0]} more than to this: {one_line(named[0], 300)}"
            yield ValidationFailure(f"{fault}\nWhich one is meant?", [])


def _has_called_an_action(run: RunView) -> bool:
    called = tools_called(run)
    return any(tool.name in called for tool in actions(run))


def _follows_from_task(run: RunView, call: Call) -> bool:
    """Tell whether a call's result has a word of the task, or the model did not guess its arguments."""
    others = [result.content for result in run.state.results.values() if result.call_id != call.id]
    given = "\n".join([said_text(run), *others])
    passed = [str(value) for value in call.arguments.values() if value is not None]
    if not passed or any(has_words(given, value) for value in passed):
        return True
    return not stems(question_of(run)).keys().isdisjoint(stems(run.state.results[call.id].content))
