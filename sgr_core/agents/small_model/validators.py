"""The slips that `execution.small_model` sends back to the model. Each check compares text, and calls no model.

A check can be wrong, so an answer is sent back only once for the same reason.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sgr_core._text import Json, one_line, text_of
from sgr_core.agents.small_model.arguments import (
    ID,
    invented_numbers,
    is_id_or_address,
    made_up,
    shape,
    unasked_options,
    unknown_numeric_ids,
    unlike_ids,
)
from sgr_core.agents.small_model.tool_hints import (
    findings,
    has_failed,
    is_in_latin_script,
    last_call_found_nothing,
    likeliest,
    question_of,
    readers,
    stems,
    untried,
    user_tools,
)
from sgr_core.agents.step import RunView
from sgr_core.agents.text_calls import text_at, unfinished
from sgr_core.messages import ToolCall
from sgr_core.tools.toolbox import BuiltTool

MENTAL = 12  # a model may count this far by itself
SHORT_ANSWER = 200  # characters; a longer one may well go beyond the results

_NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:,\d{3})*(?:\.\d+)?(?!\d)")
_LABELLED_ID = re.compile(rf"""\b([A-Za-z_]{{2,40}})["':= ]{{1,4}}({ID}|(?<=id[: ] )\d+|(?<=id": )\d+)\b""")
_GIVING_UP = re.compile(
    r"\b(unknown|not (found|available|known|provided|specified)|n/a|no (such|information)|unable|"
    r"cannot|can't|could ?n[o']t|do(es)? ?n[o']t (know|have|exist))\b",
    re.IGNORECASE,
)
_SUM = re.compile(r"\b(total|sum|difference|average)\b", re.IGNORECASE)
_FULL_NAME = re.compile(r"\b([A-Z][a-z]{2,30}) ([A-Z][a-z]{2,30})\b")
_CODE = re.compile(r"(?=\S*\d)[^\W\d]\S*")  # one word that starts with a letter and has a digit
_ROUND_NUMBERS = {24, 30, 52, 60, 100, 365, 1000, 3600}  # for changing units


class ValidationFailure(NamedTuple):
    told: str
    tools: list[str]  # those that can mend it; empty for any
    recurs: bool = False  # it is objected to each time


def retry_prompt(run: RunView, call: ToolCall) -> str | None:
    """What to tell the model in place of making this call."""
    made = [turn.problem for turn in run.state.turns]
    failures = _failures(run, call.name, call.arguments)
    return next(
        (failure.told for failure in failures if failure.told not in (made[-1:] if failure.recurs else made)),
        None,
    )


def refusal(run: RunView, call: ToolCall) -> str | None:
    """Say why this call must not be made even if the run fails for it: it would act on an invented id or address."""
    tool = run.tools.find(call.name)
    if not tool or tool not in user_tools(run) or tool in readers(run):
        return None
    faults = made_up(tool, call.arguments, _known(run))
    return next((fault for name, fault in faults if is_id_or_address(tool, name)), None)


def last_failure(run: RunView) -> ValidationFailure | None:
    """The slip for which the last reply was sent back."""
    turn = run.state.turns[-1]
    step = unfinished(turn.text) if turn.problem else {}
    if not (
        (name := text_at(step, "action", "tool")) and isinstance(args := step["action"].get("args"), dict)
    ):
        return None
    return next((failure for failure in _failures(run, name, args) if failure.told == turn.problem), None)


def _failures(run: RunView, name: str, arguments: Json) -> Iterator[ValidationFailure]:
    tool = run.tools.find(name)
    if tool and tool is not run.tools.final:
        yield from _in_call(run, tool, arguments)
    elif tool and isinstance(answer := arguments.get("answer"), str):
        yield from _in_answer(run, answer)
        yield from _failed_actions(run, tool)


def _in_call(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    yield from _repeats(run, tool, arguments)
    known = _known(run)
    for name, fault in made_up(tool, arguments, known):
        if tool in readers(run):
            yield ValidationFailure(f"{fault} Use only values from the question or from a result.", [])
        else:
            yield _look_up(run, name, fault)._replace(recurs=True)
    if tool not in readers(run):
        yield from _guessed_ids(run, tool, arguments)
        yield from _reused_search_terms(run, tool, arguments)
    if _calculates(tool) and _results(run):
        sources = likeliest(run, [reader for reader in readers(run) if not _calculates(reader)])
        for value in arguments.values():
            if isinstance(value, int) and value not in _ROUND_NUMBERS:
                for number in _unsupported(str(value), known):
                    yield _mend(f"{number} is a guess.", sources)
    elif names := invented_numbers(tool, arguments, known):
        yield ValidationFailure(f"nobody gave the {' or '.join(names)}. Look it up, or ask for it.", [])
    may_be_translated = tool in readers(run) and not is_in_latin_script(question_of(run))
    if not may_be_translated and (names := list(unasked_options(tool, arguments, known, _said(run)))):
        listed = " or ".join(names)
        may_be_in_words = any(arguments[name] in range(MENTAL + 1) for name in names)  # a flag, or "two"
        told = (
            f"is {listed} asked for? If not, make" if may_be_in_words else f"nobody asked for {listed}. Make"
        )
        yield ValidationFailure(f"{told} the call without.", [tool.name])
    if tool in readers(run):
        for name, value in arguments.items():
            if isinstance(value, str) and not _has(known, value):
                inside = [given for given in _values_named(run, name) if _has(value, given)]
                yield from (
                    ValidationFailure(f"the {name} is just {given}.", [tool.name]) for given in inside[:1]
                )


def _repeats(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a call that has succeeded already, or has failed twice. One failure may have been bad luck."""
    calls = [call for turn in run.state.turns for call in turn.calls]
    same = [call for call in calls if (call.tool, call.arguments) == (tool.name, arguments)]
    results = [run.state.results[call.id] for call in same]
    for result in results:
        if result.outcome == "ok":
            told = (
                f"you already have that result: {one_line(result.content, 300)}\nAnswer, or use another tool."
            )
            yield ValidationFailure(
                told, [other.name for other in run.tools if other is not tool], recurs=True
            )
    if sum(result.outcome == "error" for result in results) >= 2:
        unused = [other for other in untried(run, findings(run)) if other is not tool]
        sources = [other for other in unused if any(other in _suppliers(run, name) for name in arguments)]
        if unused and tool in readers(run):
            yield _mend("that call has failed twice.", sources or unused)._replace(recurs=True)
        else:
            yield ValidationFailure("that call has failed twice. Do not repeat it.", [], recurs=True)


def _guessed_ids(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a value that stands for something to act on, and that should have been looked up."""
    known, results = _known(run), _results(run)
    for name in unknown_numeric_ids(arguments, known):
        if _tools_without(run, name):
            yield _look_up(run, name, f"you made up {arguments[name]}.")
    for name in unlike_ids(tool, arguments, known, results):
        failure = _look_up(run, name, f"{arguments[name] or 'nothing'} is no {name}.")
        is_id = is_id_or_address(tool, name) and _tools_without(run, name)
        if _suppliers(run, name) and _CODE.fullmatch(arguments[name]):
            yield failure._replace(recurs=True)
        elif is_id or (_suppliers(run, name) and not results):
            yield failure


def _reused_search_terms(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice an option with the words by which a required value was looked up, such as the name for an address."""
    required = [str(arguments[name]) for name in tool.schema["required"] if name in arguments]
    terms = [
        term
        for turn in run.state.turns
        for call in turn.calls
        for term in call.arguments.values()
        if any(value != term and _has(run.state.results[call.id].content, value) for value in required)
    ]
    for name, value in arguments.items():
        if name not in tool.schema["required"] and isinstance(value, str) and value and value in terms:
            yield ValidationFailure(f"is {name} asked for? If not, make the call without.", [tool.name])


def _in_answer(run: RunView, answer: str) -> Iterator[ValidationFailure]:
    known, question, results = _known(run), question_of(run), _results(run)
    others = untried(run, findings(run))
    called = {call.tool for turn in run.state.turns for call in turn.calls}
    for name in _unmade_calls(run, answer, called):
        yield ValidationFailure(f"you have not called {name}. Call it, or say that it is not done.", [])
    yield from _left_out_ids(run)
    yield from _left_out_names(run)
    if not called and (lookups := [tool for tool in others if _takes_an_id(run, tool)]):
        for value in re.findall(rf"\b(?=[\w-]*\d\d){ID}\b", question)[:1]:
            yield _mend(f"you know nothing about {value} yet.", lookups)
    if re.search(r'^\s*\[?\s*\{\s*["\']|["\']\s*\}\s*\}', answer) and "json" not in known.lower():
        yield ValidationFailure("the answer has JSON in it. Give it in plain words.", [])
    for label, value in _LABELLED_ID.findall(results) if is_in_latin_script(question) else ():
        is_bare = _has(answer, value) and not _asks_for(question, label, value)
        if is_bare and (takers := _takers(run, others, label, value)):
            yield _mend(f"{value} is only an id.", takers)
    if not others or len(answer) > SHORT_ANSWER:
        return
    sums = [tool for tool in others if _calculates(tool)]
    if not results:  # a tool for one kind of quantity may have nothing to do with the question
        sums = [tool for tool in sums if _takes_any_numbers(tool)]
    if results or (sums and _NUMBER.search(question)):
        for number in islice(_unsupported(answer, f"{known}\n{run.state.started.clock[:10]}"), 1):
            yield _mend(f"{number} is a guess.", sums or others)
    if sums and (word := _owed_sum(run)):
        yield _mend(f"that is not the {word} yet.", sums)
    if results:
        for first, last in _FULL_NAME.findall(answer)[:1]:
            if not (_has(known, first) or _has(known, last)):
                yield _mend(f"{first} {last} is a guess.", others)
        if _GIVING_UP.search(answer) or last_call_found_nothing(run):
            fresh = [tool for tool in others if tool.name not in called]
            tried = [name for turn in run.state.turns for call in turn.calls for name in call.arguments]
            suppliers = [tool for tool in fresh if any(tool in _suppliers(run, name) for name in tried)]
            yield _mend("do not give up yet.", likeliest(run, suppliers or fresh or others))
    elif _GIVING_UP.search(answer) and (searches := list(filter(_searches, others))):
        # Before any call, it may be true that no tool fits. But a search fits any question.
        yield _mend("do not give up yet.", likeliest(run, searches))


def _look_up(run: RunView, parameter: str, fault: str) -> ValidationFailure:
    """Send the model to the tools that may give a parameter's value, preferring those that it has not used.

    If one of those may act, the model is left to choose, since it is held only to tools that read.
    """
    sources = _suppliers(run, parameter) or _tools_without(run, parameter)
    if not all(tool in readers(run) for tool in sources):
        return ValidationFailure(f"{fault} First find the {parameter} with another tool.", [])
    unused = [tool for tool in sources if tool in untried(run, findings(run))]
    return _mend(fault, likeliest(run, unused or sources))


def _tools_without(run: RunView, parameter: str) -> list[BuiltTool]:
    """Return the user's tools that can be called without a parameter's value."""
    return [tool for tool in user_tools(run) if parameter not in tool.schema["properties"]]


def _suppliers(run: RunView, parameter: str) -> list[BuiltTool]:
    """Return those of them whose descriptions name the parameter."""
    wanted = stems(parameter).keys()
    return [tool for tool in _tools_without(run, parameter) if wanted & stems(tool.description).keys()]


def _left_out_ids(run: RunView) -> Iterator[ValidationFailure]:
    """Notice an id in the question that was given to no tool, though one like it was."""
    calls = [call for turn in run.state.turns for call in turn.calls]
    used = {str(value): call.tool for call in calls for value in call.arguments.values()}
    tool_by_shape = {shape(value): name for value, name in used.items()}
    for value in re.findall(rf"\b{ID}\b", question_of(run)):
        if not (tool := run.tools.find(tool_by_shape.get(shape(value), ""))):
            continue
        its_results = [result.content for result in run.state.results.values() if result.tool == tool.name]
        if _has(" ".join([*used, *its_results]), value):
            continue
        if tool in readers(run):
            yield _mend(f"you know nothing about {value} yet.", [tool])
        else:
            yield ValidationFailure(f"nothing was done with {value}. Do it if it was asked for.", [])


def _left_out_names(run: RunView) -> Iterator[ValidationFailure]:
    """Notice a full name in the question that nothing was found about, though another one was looked up."""
    question = question_of(run)
    calls = [call for turn in run.state.turns for call in turn.calls]
    used = {str(value): call.tool for call in calls for value in call.arguments.values()}
    for looked_up in filter(_FULL_NAME.fullmatch, used):
        tool = run.tools.find(used[looked_up])
        if tool and tool in readers(run) and looked_up in question:
            rest = question.replace(looked_up, "").partition(" ")[2]  # any first word has a capital
            for name in map(" ".join, _FULL_NAME.findall(rest)):
                if not _has(" ".join([*used, _results(run)]), name):
                    yield _mend(f"you know nothing about {name} yet.", [tool])


def _failed_actions(run: RunView, final: BuiltTool) -> Iterator[ValidationFailure]:
    """Notice a tool that acts, and whose last call failed. A small model tends to report it as done.

    The model is held to answering again, since the call may have taken effect all the same.
    """
    latest = {result.tool: result for result in run.state.results.values()}
    for tool in user_tools(run):
        if tool.name in latest and has_failed(latest[tool.name]) and tool not in readers(run):
            error = one_line(latest[tool.name].content)
            yield ValidationFailure(f"{tool.name} failed: {error}\nSay so in your answer.", [final.name])


def _unmade_calls(run: RunView, answer: str, called: set[str]) -> Iterator[str]:
    """Yield the tools that were never called, though the answer names them or the model set out to act with them."""
    sent_back = {text_at(unfinished(turn.text), "action", "tool") for turn in run.state.turns if turn.problem}
    for tool in run.tools:
        if tool.name in called or tool is run.tools.final:
            continue
        is_announced = "_" in tool.name and _has(answer, tool.name) and not _has(_known(run), tool.name)
        is_left_undone = tool.name in sent_back and tool not in readers(run) and bool(called)
        if is_announced or is_left_undone:
            yield tool.name


def _takes_an_id(run: RunView, tool: BuiltTool) -> bool:
    return any(is_id_or_address(tool, name) or _suppliers(run, name) for name in tool.schema["required"])


def _searches(tool: BuiltTool) -> bool:
    return list(tool.schema["properties"]) == ["query"]


def _mend(fault: str, tools: list[BuiltTool]) -> ValidationFailure:
    names = [tool.name for tool in tools]
    return ValidationFailure(f"{fault} Use {' or '.join(names) if 0 < len(names) <= 5 else 'a tool'}.", names)


def _calculates(tool: BuiltTool) -> bool:
    kinds = [field.get("type") for field in tool.schema["properties"].values()]
    return (
        "calcu" in stems(f"{tool.name} {tool.description}")
        or kinds.count("integer") + kinds.count("number") > 1
    )


def _takes_any_numbers(tool: BuiltTool) -> bool:
    return all(len(name) == 1 or name == "expression" for name in tool.schema["properties"])


def _owed_sum(run: RunView) -> str | None:
    """The question's word for a figure made of several, if the tools gave numbers but not that figure."""
    found, asked = findings(run), _SUM.search(question_of(run))
    used = [tool for result in found if (tool := run.tools.find(result.tool))]
    told = " ".join([_results(run), *(f"{tool.name} {tool.description}" for tool in used)]).lower()
    if not asked or asked[0].lower() in told or any(map(_calculates, used)):
        return None
    return asked[0].lower() if len(_NUMBER.findall(_results(run))) > 1 else None


def _values_named(run: RunView, name: str) -> list[str]:
    """What the results give as `name: value`, in text or JSON."""
    return re.findall(rf'\b{re.escape(name)}"?: *"?(\w[^,;"}}\n]{{0,80}})', _results(run))


def _results(run: RunView) -> str:
    return "\n".join(result.content for result in run.state.results.values())


def _known(run: RunView) -> str:
    """All that the model was told by the user and the tools.

    Of today's date it has only the year, which is enough for a date. The day and month would vouch for any count or id.
    """
    return f"{_said(run)}\n{run.state.started.clock[:4]}\n{_results(run)}"


def _said(run: RunView) -> str:
    """The conversation, the prompts and the context, without the tools' results."""
    started = run.state.started
    said = [text_of(message.get("content")) for message in (*started.history, *started.messages)]
    setting = [run.config.prompts.system_prompt_str, run.config.prompts.initial_user_request_str]
    context = json.dumps(started.context, ensure_ascii=False, default=str)
    return "\n".join([*said, *map(str, setting), context])


def _unsupported(answer: str, known: str) -> Iterator[str]:
    """The answer's numbers that are neither known nor a known one rounded."""
    texts = {*_NUMBER.findall(known), *re.findall(r"\d{1,30}", known)}
    values = {float(text.replace(",", "")) for text in texts}
    for text in _NUMBER.findall(answer):
        number, places = float(text.replace(",", "")), len(text.partition(".")[2])
        if number > MENTAL and not any(abs(value - number) <= 0.5 * 10**-places for value in values):
            yield text


def _has(text: str, words: str) -> bool:
    return bool(re.search(rf"\b{re.escape(words)}\b", text, re.IGNORECASE))


def _asks_for(question: str, label: str, value: str) -> bool:
    """Whether the id itself may be what is wanted."""
    asked = rf"\b(id|code)\b|\b(which|what( is the)?) {label.replace('_', '[ _]')}\b(?!'s| name)"
    return _has(question, value) or bool(re.search(asked, question, re.IGNORECASE))


def _takers(run: RunView, tools: list[BuiltTool], label: str, value: str) -> list[BuiltTool]:
    """The tools that are named like the label or have such a parameter, unless the id was followed already."""
    calls = (call for turn in run.state.turns for call in turn.calls)
    if any(value in map(str, call.arguments.values()) for call in calls):
        return []
    return [t for t in tools if stems(label).keys() & stems(" ".join([t.name, *t.schema["properties"]]))]
