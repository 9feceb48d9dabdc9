"""The slips that `execution.small_model` sends back to the model. Each check compares text, and calls no model.

A check can be wrong, so an objection is made once in a run: a model that insists has its way.
"""

import json
import re
from collections.abc import Iterator

from sgr_core.agents.base import RunView
from sgr_core.agents.leads import findings, lead, question_of, stems, untried
from sgr_core.llm.assembler import RawCall
from sgr_core.text import Json, one_line, text_of
from sgr_core.tools.toolbox import BoundTool

MENTAL = 12  # a model may count this far by itself
SHORT_ANSWER = 200  # characters; a longer one may well go beyond the results

_NUMBER = re.compile(r"(?<![\w.])\d{1,30}(?:,\d{3})*(?:\.\d+)?(?!\d)")
_ID = r"(?:[A-Z]{1,8}[-_]?\d[\w-]{0,30}|[a-z]{1,8}[-_]\d[\w-]{0,30}|[A-Z]{3,5})"
_LABELLED_ID = re.compile(rf"""\b([A-Za-z_]{{2,40}})["':= ]{{1,4}}({_ID}|(?<=id[: ] )\d+|(?<=id": )\d+)\b""")
_GIVING_UP = re.compile(
    r"\b(unknown|not (found|available|known|provided|specified)|n/a|no (such|information)|unable|"
    r"cannot|can't|could ?n[o']t|do(es)? ?n[o']t (know|have|exist))\b",
    re.IGNORECASE,
)
_FULL_NAME = re.compile(r"\b([A-Z][a-z]{2,30}) ([A-Z][a-z]{2,30})\b")
Slips = Iterator[tuple[str, str]]  # what is wrong, and what to do


def objection(run: RunView, call: RawCall) -> str | None:
    """What to tell the model in place of making this call."""
    if (tool := run.tools.find(call.name)) is None:
        return None
    answer = call.arguments.get("answer")
    if tool is not run.tools.final:
        found = _to_call(run, tool, call.arguments)
    elif isinstance(answer, str):
        found = _to_answer(run, answer)
    else:
        return None
    made = [turn.problem or "" for turn in run.state.turns]
    for fault, advice in found:
        if not any(problem.startswith(fault) for problem in made):
            return f"{fault}\n{advice}"
    return None


def _to_call(run: RunView, tool: BoundTool, arguments: Json) -> Slips:
    for call in (call for turn in run.state.turns for call in turn.calls):
        result = run.state.results[call.id]
        if (call.tool, call.arguments) == (tool.name, arguments) and result.outcome == "ok":
            fault = f"you already have that result: {one_line(result.content, 300)}"
            yield fault, lead(run) or "Give the final answer, or use another tool."
    for value in arguments.values():
        is_id = isinstance(value, str) and re.fullmatch(r"(?=.*\d)" + _ID, value)
        if is_id and value.lower() not in _known(run).lower():
            yield f"you made up {value}.", "Use only values from the question or from a result."


def _to_answer(run: RunView, answer: str) -> Slips:
    known, question, results = _known(run), question_of(run), _results(run)
    others = untried(run, findings(run))
    if re.search(r'^\s*\[?\s*\{\s*["\']|["\']\s*\}\s*\}', answer) and "json" not in known.lower():
        yield "the answer has JSON in it.", "Give it in plain words."
    if others and (results or _NUMBER.search(question)):
        for number in _unsupported(answer, known):
            yield f"{number} is a guess.", lead(run) or _use([*filter(_calculates, others)] or others)
    for label, value in _LABELLED_ID.findall(results):
        if _has(answer, value) and not _asks_for(question, label, value):
            for tool in _takers(run, others, label, value)[:1]:
                yield f"{value} is only an id.", f"Look it up with {tool.name}."
    if results and (advice := lead(run)):
        yield "it is too early to answer.", advice
    if not (others and results and len(answer) < SHORT_ANSWER):
        return
    for first, last in _FULL_NAME.findall(answer):
        if not (_has(known, first) or _has(known, last)):
            yield f"{first} {last} is a guess.", _use(others)
    if _GIVING_UP.search(answer):
        yield "do not give up yet.", _use(others)


def _use(tools: list[BoundTool]) -> str:
    return f"Use {' or '.join(tool.name for tool in tools[:5])}."


def _calculates(tool: BoundTool) -> bool:
    kinds = [field.get("type") for field in tool.schema["properties"].values()]
    return (
        "calcu" in stems(f"{tool.name} {tool.description}")
        or kinds.count("integer") + kinds.count("number") > 1
    )


def _results(run: RunView) -> str:
    return "\n".join(result.content for result in run.state.results.values())


def _known(run: RunView) -> str:
    """All that the model was told by the user and the tools."""
    started = run.state.started
    said = [text_of(message.get("content")) for message in (*started.history, *started.messages)]
    setting = [run.config.prompts.system_prompt_str, run.config.prompts.initial_user_request_str]
    context = json.dumps(started.context, ensure_ascii=False, default=str)
    return "\n".join([*said, *map(str, setting), context, started.clock[:10], _results(run)])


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


def _takers(run: RunView, tools: list[BoundTool], label: str, value: str) -> list[BoundTool]:
    """The tools that are named like the label or have such a parameter, unless the id was followed already."""
    calls = (call for turn in run.state.turns for call in turn.calls)
    if any(value in map(str, call.arguments.values()) for call in calls):
        return []
    return [t for t in tools if stems(label).keys() & stems(" ".join([t.name, *t.schema["properties"]]))]
