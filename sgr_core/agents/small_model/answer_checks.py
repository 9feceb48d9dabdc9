"""The slips in a small model's final answer."""

import re
from collections.abc import Iterator
from itertools import islice

from sgr_core._text import one_line
from sgr_core.agents.small_model.evidence import (
    FULL_NAME,
    NUMBER,
    calls_so_far,
    is_calculated,
    known_text,
    question_of,
    results_text,
    tools_called,
    unsupported_numbers,
    values_passed,
)
from sgr_core.agents.small_model.failure import ValidationFailure, suppliers_of, use_one_of
from sgr_core.agents.small_model.ids import ID, is_id_or_address
from sgr_core.agents.small_model.results import (
    findings,
    has_failed,
    last_call_found_nothing,
    unknown_values,
    untried,
)
from sgr_core.agents.small_model.tool_hints import likeliest
from sgr_core.agents.small_model.tool_kinds import calculates, may_be_an_action, readers, user_tools
from sgr_core.agents.small_model.words import alternatives, gives_up, has_words, is_in_latin_script, stems
from sgr_core.agents.step import RunView
from sgr_core.events import ToolFinished
from sgr_core.tools.toolbox import BuiltTool

SHORT_ANSWER = 200  # characters; a longer one may well go beyond the results
MAX_RETRIES = 2  # a model that gives up a third time is likely right
_KEEP_GOING = "do not give up yet."
_LABELLED_ID = re.compile(rf"""\b([A-Za-z_]{{2,40}})["':= ]{{1,4}}({ID}|(?<=id[: ] )\d+|(?<=id": )\d+)\b""")
_SUM = re.compile(r"\b(total|sum|difference|average)\b", re.IGNORECASE)


def answer_failures(run: RunView, answer: str) -> Iterator[ValidationFailure]:
    known, question, results = known_text(run), question_of(run), results_text(run)
    others = untried(run, findings(run))
    called = tools_called(run)
    if not called and (lookups := [tool for tool in others if _takes_an_id(run, tool)]):
        for value in re.findall(rf"\b(?=[\w-]*\d\d){ID}\b", question)[:1]:
            yield use_one_of(f"you know nothing about {value} yet.", lookups)
    if re.search(r'^\s*\[?\s*\{\s*["\']|["\']\s*\}\s*\}', answer) and "json" not in known.lower():
        yield ValidationFailure("the answer has JSON in it. Give it in plain words.", [])
    for label, value in _LABELLED_ID.findall(results) if is_in_latin_script(question) else ():
        is_bare = has_words(answer, value) and not _asks_for(question, label, value)
        if is_bare and (takers := _takers(run, others, label, value)):
            yield use_one_of(f"{value} is only an id.", takers)
    if not others or len(answer) > SHORT_ANSWER:
        return
    sums = [tool for tool in others if calculates(tool)]
    if not results:  # a tool for one kind of quantity may have nothing to do with the question
        sums = [tool for tool in sums if _takes_any_numbers(tool)]
    if results or (sums and NUMBER.search(question)):
        for number in islice(unsupported_numbers(answer, f"{known}\n{run.state.started.clock[:10]}"), 1):
            # With no tool for arithmetic, that is the model's job.
            if sums or not is_calculated(number, question, results):
                yield use_one_of(f"{number} is a guess.", sums or others)
    if sums and (word := _owed_sum(run)):
        yield use_one_of(f"that is not the {word} yet.", sums)
    if results:
        for first, last in FULL_NAME.findall(answer)[:1]:
            if not (has_words(known, first) or has_words(known, last)):
                yield use_one_of(f"{first} {last} is a guess.", others)
    if tools := _lookups_before_giving_up(run, answer, others):
        yield use_one_of(_KEEP_GOING, likeliest(run, tools))


def _lookups_before_giving_up(run: RunView, answer: str, others: list[BuiltTool]) -> list[BuiltTool]:
    """Return the tools that are still worth trying, if the answer gives up or follows a miss."""
    if sum(str(turn.problem).startswith(_KEEP_GOING) for turn in run.state.turns) >= MAX_RETRIES:
        return []
    if not results_text(run):
        return _first_lookups(run) if gives_up(answer) else []
    # Of an action, it may be true that no tool can do it.
    if last_call_found_nothing(run) or (gives_up(answer) and not may_be_an_action(run)):
        return _next_lookups(run, others)
    return []


def _next_lookups(run: RunView, others: list[BuiltTool]) -> list[BuiltTool]:
    """Prefer a tool that was never called, and of those one that gives what the earlier calls took."""
    fresh = [tool for tool in others if tool.name not in tools_called(run)]
    tried = [name for call in calls_so_far(run) for name in call.arguments]
    suppliers = [tool for tool in fresh if any(tool in suppliers_of(run, name) for name in tried)]
    return suppliers or fresh or others


def _first_lookups(run: RunView) -> list[BuiltTool]:
    """Return the tools worth trying before any call, when it may well be true that none fits.

    A search fits any task that is not an action. Of several lookups, one may fit a question that has
    a word of its name or a full name, or that compares two names.
    """
    lookups, question = [tool for tool in readers(run) if not calculates(tool)], question_of(run)
    if may_be_an_action(run):
        return []
    if searches := list(filter(_searches, lookups)):
        return searches
    if len(lookups) < 2:
        return []
    compares = any(first.istitle() and second.istitle() for first, second in alternatives(question))
    if compares or FULL_NAME.search(question.partition(" ")[2]):  # any first word has a capital
        return lookups
    return [tool for tool in lookups if stems(question).keys() & stems(tool.name).keys()]


def failed_actions(run: RunView, final: BuiltTool, answer: str) -> Iterator[ValidationFailure]:
    """Notice a tool that acts, and whose last call failed. A small model tends to report it as done.

    The model is held to answering again, since the call may have taken effect all the same. It may also call the tool
    again if that did not know one of its values, and a lookup has found the value since.
    """
    latest = {result.tool: result for result in run.state.results.values()}
    for tool in user_tools(run):
        if tool.name in latest and has_failed(latest[tool.name]) and tool not in readers(run):
            result = latest[tool.name]
            fault = f"{tool.name} failed: {one_line(result.content)}"
            if result.outcome == "ok" and _was_looked_up_since(run, result) and not gives_up(answer):
                told = f"{fault}\nCall it with what you have found since, or say so in your answer."
                yield ValidationFailure(told, [tool.name, final.name])
            else:
                yield ValidationFailure(f"{fault}\nSay so in your answer.", [final.name])


def _was_looked_up_since(run: RunView, failed: ToolFinished) -> bool:
    """Tell whether a later finding has a value that the failed call was refused for, as in "no member Ida"."""
    later = "\n".join(found.content for found in findings(run) if found.seq > failed.seq)
    return any(
        value and isinstance(value, str) and has_words(later, value) for value in unknown_values(run, failed)
    )


def _takes_an_id(run: RunView, tool: BuiltTool) -> bool:
    return any(is_id_or_address(tool, name) or suppliers_of(run, name) for name in tool.schema["required"])


def _searches(tool: BuiltTool) -> bool:
    return list(tool.schema["properties"]) == ["query"]


def _takes_any_numbers(tool: BuiltTool) -> bool:
    return all(len(name) == 1 or name == "expression" for name in tool.schema["properties"])


def _owed_sum(run: RunView) -> str | None:
    """The question's word for a figure made of several, if the tools gave numbers but not that figure."""
    found, asked = findings(run), _SUM.search(question_of(run))
    used = [tool for result in found if (tool := run.tools.find(result.tool))]
    told = " ".join([results_text(run), *(f"{tool.name} {tool.description}" for tool in used)]).lower()
    if not asked or asked[0].lower() in told or any(map(calculates, used)):
        return None
    return asked[0].lower() if len(NUMBER.findall(results_text(run))) > 1 else None


def _asks_for(question: str, label: str, value: str) -> bool:
    """Whether the id itself may be what is wanted."""
    asked = rf"\b(id|code)\b|\b(which|what( is the)?) {label.replace('_', '[ _]')}\b(?!'s| name)"
    return has_words(question, value) or bool(re.search(asked, question, re.IGNORECASE))


def _takers(run: RunView, tools: list[BuiltTool], label: str, value: str) -> list[BuiltTool]:
    """The tools that are named like the label or have such a parameter, unless the id was followed already."""
    if value in values_passed(run):
        return []
    return [t for t in tools if stems(label).keys() & stems(" ".join([t.name, *t.schema["properties"]]))]
