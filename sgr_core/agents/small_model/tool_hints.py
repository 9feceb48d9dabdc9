"""Which tool a small model should use next, guessed from the words of the question, the tools and the results.

Such a model seldom notices that a result lacks what was asked for: it makes the rest up.
"""

import re
from typing import NamedTuple

from sgr_core._text import text_of
from sgr_core.agents.step import RunView
from sgr_core.events import ModelReplied, ToolFinished
from sgr_core.llm.sse import loads
from sgr_core.tools.toolbox import BuiltTool

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_FILLER = re.compile(
    "the|and|for|with|from|into|that|this|its|their|are|was|has|have|does|did|can|will|you|your|all|any|one|not|"
    "who|what|when|where|which|how|many|much|get|find|look|lookup|return|tell|say|give|show|list|read|use|"
    "about|please|given|info|information|detail|number|code|tool"
)
_MISS = re.compile(r"\W*(no|there is no|unknown|error)\b|.{0,60}\bnot (found|exist)", re.IGNORECASE)
_QUESTION_MARKS = "?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}"
_EMPTY = ("[]", "{}")
# How the name or description of a tool that only reads begins, and the names that overrule it.
_READING = re.compile(
    r"((get|fetch|find|look ?up|look|search|list|read|return|say|tell|show|describe|count|calculate|compute|"
    r"convert|multiply|divide|subtract|sum|detail)s?|adds? two|add$|the|an?|how|what|when|where|which|who|"
    r"current|\w+'s|\w+ of)\b",
    re.IGNORECASE,
)
_ACTING = re.compile(
    r"\b(and|or|return|create|set|update|delete|remove|cancel|refund|send|post|write|pay|transfer|run)\b|^add ",
    re.IGNORECASE,
)


class ToolHint(NamedTuple):
    missing: str
    tool: str

    def __str__(self) -> str:
        return f"Still missing: {self.missing}. Use {self.tool}."

    @property
    def reasoning(self) -> str:
        return f"I still need the {self.missing}."


def question_of(run: RunView) -> str:
    return text_of(run.state.started.messages[-1].get("content"))


def is_question(run: RunView) -> bool:
    return any(mark in question_of(run) for mark in _QUESTION_MARKS)


def is_in_latin_script(text: str) -> bool:
    """Tell whether most letters are ASCII. If not, a tool's English words cannot be looked for in the text."""
    letters = [letter for letter in text if letter.isalpha()]
    return 2 * sum(map(str.isascii, letters)) >= len(letters)


def stems(text: str) -> dict[str, str]:
    """The words that carry meaning, by their first letters, so that `manages` meets `manager`."""
    words = (word.lower() for word in _WORD.findall(text))
    singular = ((word.removesuffix("s"), word) for word in words if not _FILLER.fullmatch(word))
    return {stem[:5]: word for stem, word in singular if len(stem) > 2 and not _FILLER.fullmatch(stem)}


def findings(run: RunView, until: ModelReplied | None = None) -> list[ToolFinished]:
    """The results that found something, up to and including those of one turn."""
    results = []
    for turn in run.state.turns:
        results += [run.state.results[call.id] for call in turn.calls]
        if turn is until:
            break
    return [result for result in results if result.outcome == "ok" and not _is_miss(run, result)]


def _is_miss(run: RunView, result: ToolFinished) -> bool:
    if result.content in _EMPTY:  # from a tool that acts, that is a success
        return run.tools.find(result.tool) in readers(run)
    return bool(_MISS.match(result.content))


def last_call_found_nothing(run: RunView) -> bool:
    *_, last = run.state.results.values()
    if last.content in _EMPTY:  # it may be the answer, unless a tool that was never called knows better
        called = {result.tool for result in run.state.results.values()}
        return _is_miss(run, last) and any(tool.name not in called for tool in readers(run))
    is_one_word = re.fullmatch(r"\W*\w+\W*", last.content)  # a bare "no" may be the answer
    return last.outcome == "ok" and _is_miss(run, last) and not is_one_word


def has_failed(result: ToolFinished) -> bool:
    """Tell whether the tool reported an error. A call that was denied, or whose outcome is unknown, has not failed."""
    if result.outcome != "ok":
        return result.outcome == "error"
    if isinstance(fields := loads(result.content), dict):
        return bool(fields.get("error"))
    return result.content.lower().startswith("error:")


def user_tools(run: RunView) -> list[BuiltTool]:
    """Return the tools that do the user's work, without those that steer or end the run."""
    return [tool for tool in run.tools if not tool.is_control and tool is not run.tools.final]


def readers(run: RunView) -> list[BuiltTool]:
    """The tools that a model may be pushed towards. One that may change something is only ever its own choice."""
    return [tool for tool in user_tools(run) if _only_reads(tool)]


def untried(run: RunView, found: list[ToolFinished]) -> list[BuiltTool]:
    tried = {result.tool for result in found}
    return [tool for tool in readers(run) if tool.name not in tried]


def likeliest(run: RunView, tools: list[BuiltTool]) -> list[BuiltTool]:
    """Those that share the most words with the question."""
    asked = stems(question_of(run)).keys()
    shared = [len(asked & (_gives(tool) | _takes(tool))) for tool in tools]
    return [tool for tool, count in zip(tools, shared, strict=True) if count == max(shared)]


def next_hint(run: RunView, until: ModelReplied | None = None) -> ToolHint | None:
    """The tool that tells what the question asks and no result has told, or else the one that it depends on."""
    found, asked = findings(run, until), stems(question_of(run))
    used = [tool for result in found if (tool := run.tools.find(result.tool))]
    known = {stem for result in found for stem in stems(result.content)}.union(*map(_gives, used))
    missing = asked.keys() - known.union(*map(_takes, used))
    others = untried(run, found)

    def fit(tool: BuiltTool) -> tuple[int, int]:
        return len(missing & _gives(tool)), len(asked.keys() & (_gives(tool) | _takes(tool)))

    for tool in sorted(others, key=fit, reverse=True):
        wanted = missing & _gives(tool)
        if not wanted or (wanted == {"name"} and fit(tool)[1] == 1):  # nearly everything has a name
            continue
        what = " ".join(word for stem, word in asked.items() if stem in wanted)
        if _takes(tool) & known:
            return ToolHint(what, tool.name)
        for earlier in others:  # one that gives what this tool takes
            links = [word for stem, word in _parameters(tool).items() if stem in _gives(earlier)]
            if earlier is not tool and links and _takes(earlier) & (known | asked.keys()):
                return ToolHint(links[0], earlier.name)
        if not found and _takes(tool) & asked.keys():  # the model began with the wrong tool
            return ToolHint(what, tool.name)
    return None


def _only_reads(tool: BuiltTool) -> bool:
    if tool.policy.approval == "required" or tool.policy.idempotent is False or tool.agent:
        return False
    name = " ".join(_WORD.findall(tool.name))
    sounds_so = (_READING.match(name) or _READING.match(tool.description)) and not _ACTING.search(name)
    return tool.idempotent or bool(sounds_so)


def _parameters(tool: BuiltTool) -> dict[str, str]:
    return stems(" ".join(tool.schema["properties"]))


def _takes(tool: BuiltTool) -> set[str]:
    return {*_parameters(tool), *stems(tool.name)}


def _gives(tool: BuiltTool) -> set[str]:
    return stems(f"{tool.name} {tool.description}").keys() - _parameters(tool).keys()
