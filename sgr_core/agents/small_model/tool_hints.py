"""Which tool a small model should use next, guessed from the words of the question, the tools and the results.

Such a model seldom notices that a result lacks what was asked for: it makes the rest up.
"""

from itertools import takewhile
from typing import NamedTuple

from sgr_core.agents.small_model.evidence import calls_so_far, question_of, tool_sent_back
from sgr_core.agents.small_model.ids import is_id_or_address
from sgr_core.agents.small_model.results import findings, is_miss, untried
from sgr_core.agents.small_model.tool_kinds import actions, may_be_an_action, readers
from sgr_core.agents.small_model.words import proper_name_in, stems
from sgr_core.agents.step import RunView
from sgr_core.events import ModelReplied
from sgr_core.tools.toolbox import BuiltTool


class ToolHint(NamedTuple):
    advice: str  # it follows a result
    tool: str  # the next step is held to this tool and this reasoning
    reasoning: str


def still_missing(what: str, tool: str) -> ToolHint:
    return ToolHint(f"Still missing: {what}. Use {tool}.", tool, f"I still need the {what}.")


def shorter_search(run: RunView, turn: ModelReplied) -> ToolHint | None:
    """Suggest "Irene Walsh" after a search for "Irene Walsh's parcel" found nothing."""
    if len(turn.calls) != 1:
        return None
    (call,) = turn.calls
    tool, result = run.tools.find(call.tool), run.state.results[call.id]
    if not (tool and tool in readers(run) and result.outcome == "ok" and is_miss(run, result)):
        return None
    earlier = takewhile(lambda each: each is not call, calls_so_far(run))
    tried = [value for each in earlier if each.tool == tool.name for value in each.arguments.values()]
    for parameter, value in call.arguments.items():
        if not (isinstance(value, str) and " " in value) or is_id_or_address(tool, parameter):
            continue
        name = proper_name_in(value)
        # To act on what is found, the rest must only say what the tool finds. "Anna's husband" is not Anna.
        rest = stems(value.replace(name, "", 1)).keys()
        is_safe = not may_be_an_action(run) or (
            rest and rest <= stems(f"{tool.name} {tool.description}").keys()
        )
        if name not in ("", value, *tried) and name in question_of(run) and is_safe:
            return ToolHint(f"Nothing was found. Try just {name}.", tool.name, f"I will try just {name}.")
    return None


def likeliest(run: RunView, tools: list[BuiltTool]) -> list[BuiltTool]:
    """Those that share the most words with the question."""
    asked = stems(question_of(run)).keys()
    shared = [len(asked & (_gives(tool) | _takes(tool))) for tool in tools]
    return [tool for tool, count in zip(tools, shared, strict=True) if count == max(shared)]


def next_hint(run: RunView, until: ModelReplied | None = None) -> ToolHint | None:
    """The tool that tells what the question asks and no result has told, or else the one that it depends on."""
    turns = takewhile(lambda turn: turn is not until, run.state.turns)
    if {tool.name for tool in actions(run)} & set(map(tool_sent_back, turns)):
        return None  # the model has chosen an action, and the objections say what that still needs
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
            return still_missing(what, tool.name)
        for earlier in others:  # one that gives what this tool takes
            links = [word for stem, word in _parameters(tool).items() if stem in _gives(earlier)]
            if earlier is not tool and links and _takes(earlier) & (known | asked.keys()):
                return still_missing(links[0], earlier.name)
        if not found and _takes(tool) & asked.keys():  # the model began with the wrong tool
            return still_missing(what, tool.name)
    return None


def _parameters(tool: BuiltTool) -> dict[str, str]:
    return stems(" ".join(tool.schema["properties"]))


def _takes(tool: BuiltTool) -> set[str]:
    return {*_parameters(tool), *stems(tool.name)}


def _gives(tool: BuiltTool) -> set[str]:
    return stems(f"{tool.name} {tool.description}").keys() - _parameters(tool).keys()
