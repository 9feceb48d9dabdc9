"""The slips in a small model's call of a tool."""

import re
from collections.abc import Iterator

from sgr_core._text import Json
from sgr_core.agents.small_model.arguments import invented_numbers, unasked_options
from sgr_core.agents.small_model.evidence import (
    MENTAL,
    calls_so_far,
    known_text,
    question_of,
    results_text,
    said_text,
    tools_called,
    unsupported_numbers,
)
from sgr_core.agents.small_model.failure import (
    ValidationFailure,
    suppliers_of,
    tools_without,
    unused_lookups_for,
    use_one_of,
)
from sgr_core.agents.small_model.ids import choices, doubtful_ids, invented_ids, is_id_or_address
from sgr_core.agents.small_model.repeats import repeated_calls
from sgr_core.agents.small_model.tool_hints import likeliest
from sgr_core.agents.small_model.tool_kinds import calculates, decides_first, readers
from sgr_core.agents.small_model.words import has_words, is_in_latin_script, stems
from sgr_core.agents.small_model.wrong_actions import (
    arbitrary_picks,
    misnamed_actions,
    namesakes,
    unrelated_actions,
)
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool

_WORD_WITH_DIGIT = re.compile(r"(?=\S*\d)[^\W\d]\S*")
_PEOPLE = ("name", "guest", "customer", "passenger", "visitor")  # who may well be new, and in no result
_ROUND_NUMBERS = {24, 30, 52, 60, 100, 365, 1000, 3600}  # for changing units


def call_failures(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Yield the slips in a call, the gravest first. One that may act is checked more strictly."""
    if tool in readers(run):
        checks = [
            repeated_calls,
            _ids_to_look_up,
            _descriptions,
            _numbers,
            _unfounded_choices,
            _options,
            _padded_values,
        ]
    else:
        checks = [
            repeated_calls,
            misnamed_actions,
            unrelated_actions,
            _ids_to_act_on,
            arbitrary_picks,
            namesakes,
            _reused_search_terms,
            _numbers,
            _unfounded_choices,
            _options,
        ]
    for check in checks:
        yield from check(run, tool, arguments)


def _ids_to_look_up(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    for _, fault in invented_ids(run, tool, arguments):
        yield ValidationFailure(f"{fault} Use only values from the question or from a result.", [])
    for name in doubtful_ids(run, tool, arguments):
        if is_id_or_address(tool, name) and (lookups := unused_lookups_for(run, name)):
            yield use_one_of(f"{arguments[name]} is no {name}.", lookups)


def _descriptions(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice words such as "Mara's team" in place of the team's name, if another lookup could give that."""
    for name, value in arguments.items():
        owned = re.search(r"\w['\u2019]s (\w+)$", str(value))
        if not owned or owned[1] not in f"{tool.name} {name}":
            continue
        if lookups := [other for other in unused_lookups_for(run, owned[1]) if other is not tool]:
            yield use_one_of(f"you do not know {value} yet.", lookups)


def _ids_to_act_on(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a value that stands for something to act on, and that should have been looked up."""
    for name, fault in invented_ids(run, tool, arguments):
        yield _look_up(run, name, fault)._replace(recurs=True)
    for name in doubtful_ids(run, tool, arguments):
        is_proper_name = name.endswith("_name") and str(arguments[name]).istitle()
        if (name in _PEOPLE or is_proper_name) and has_words(said_text(run), str(arguments[name])):
            continue
        failure = _look_up(run, name, f"{str(arguments[name]) or 'nothing'} is no {name}.")
        is_id = is_id_or_address(tool, name) and tools_without(run, name)
        if is_id or (suppliers_of(run, name) and _WORD_WITH_DIGIT.fullmatch(str(arguments[name]))):
            yield failure._replace(recurs=True)
        elif any(supplier.name not in tools_called(run) for supplier in suppliers_of(run, name)):
            is_a_name = str(arguments[name]).istitle()  # as against free text
            if is_a_name or not results_text(run):
                yield failure


def _numbers(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    known = known_text(run)
    names = invented_numbers(tool, arguments, known)
    has_a_zero = any(arguments[name] == 0 for name in names)
    if calculates(tool) and results_text(run) and not has_a_zero:
        sources = likeliest(run, [reader for reader in readers(run) if not calculates(reader)])
        for value in arguments.values():
            if isinstance(value, int) and value not in _ROUND_NUMBERS:
                for number in unsupported_numbers(str(value), known):
                    yield use_one_of(f"{number} is a guess.", sources)
    elif names:
        listed = " or ".join(names)
        if tool in readers(run) or has_a_zero or any(unused_lookups_for(run, name) for name in names):
            yield ValidationFailure(f"nobody gave the {listed}. Look it up, or ask for it.", [])
        else:  # "two dozen" is 24
            yield ValidationFailure(
                f"does the task give that {listed} in words? If not, look it up or ask.", []
            )


def _unfounded_choices(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice what a model writes when it has no value, a 1 or any of the choices, if a lookup could give the value."""
    for name in tool.schema["required"]:
        value = str(arguments.get(name))
        is_choice = value == "1" or choices(tool.schema["properties"].get(name, {}))
        if is_choice and not has_words(known_text(run), value) and (lookups := unused_lookups_for(run, name)):
            yield use_one_of(f"nobody gave the {name}.", lookups)


def _options(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    if tool in readers(run) and not is_in_latin_script(question_of(run)):  # they may be translated
        return
    names = list(unasked_options(tool, arguments, known_text(run), said_text(run)))
    flags = [name for name in names if arguments[name] is True]
    if len(flags) == 1 and _may_give_a_flag_in_other_words(run, tool, arguments):
        names.remove(flags[0])
    if names:
        listed = " or ".join(names)
        may_be_in_words = any(arguments[name] in range(MENTAL + 1) for name in names)  # a flag, or "two"
        if may_be_in_words:
            yield _ask_about_option(tool, listed)
        elif tool not in readers(run) and all(type(arguments[name]) in (int, float) for name in names):
            # Without its percent, a refund of "half" would be of all.
            told = (
                f"does the task give that {listed} in words? If so, keep it. If not, make the call without."
            )
            yield ValidationFailure(told, [tool.name])
        else:
            yield ValidationFailure(f"nobody asked for {listed}. Make the call without.", [tool.name])


def _may_give_a_flag_in_other_words(run: RunView, tool: BuiltTool, arguments: Json) -> bool:
    """Tell whether the task has several words that an action does not account for, such as "keep it cold".

    SmolLM3 reads those well, and drops a right flag if it is asked about it.
    """
    accounted_for = stems(" ".join([tool.name, *map(str, arguments.values()), results_text(run)]))
    after_the_verb = question_of(run).partition(" ")[2]
    other_words = stems(after_the_verb).keys() - accounted_for.keys()
    return decides_first(run) and tool not in readers(run) and len(other_words) > 1


def _padded_values(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice a value that a result gave, with more words around it."""
    for name, value in arguments.items():
        if not isinstance(value, str) or has_words(known_text(run), value):
            continue
        if inside := [given for given in _values_named(run, name) if has_words(value, given)]:
            yield ValidationFailure(f"the {name} is just {inside[0]}.", [tool.name])


def _reused_search_terms(run: RunView, tool: BuiltTool, arguments: Json) -> Iterator[ValidationFailure]:
    """Notice an option with the words by which a required value was looked up, such as the name for an address."""
    required = [str(arguments[name]) for name in tool.schema["required"] if name in arguments]
    terms = [
        term
        for call in calls_so_far(run)
        for term in call.arguments.values()
        if any(value != term and has_words(run.state.results[call.id].content, value) for value in required)
    ]
    for name, value in arguments.items():
        if name not in tool.schema["required"] and isinstance(value, str) and value and value in terms:
            yield _ask_about_option(tool, name)


def _ask_about_option(tool: BuiltTool, option: str) -> ValidationFailure:
    return ValidationFailure(f"is {option} asked for? If not, make the call without.", [tool.name])


def _look_up(run: RunView, parameter: str, fault: str) -> ValidationFailure:
    """Send the model to the unused tools that may give a parameter's value.

    If there is none, or one that may act, the model is left to choose, since it is held only to tools that read.
    """
    called = tools_called(run)
    candidates = tools_without(run, parameter)
    linked = [tool for tool in candidates if tool in readers(run) and _takes_a_found_value(run, tool)]
    sources = (
        suppliers_of(run, parameter) or [tool for tool in linked if tool.name not in called] or candidates
    )
    unused = [tool for tool in sources if tool.name not in called]
    if unused and all(tool in readers(run) for tool in unused):
        return use_one_of(fault, likeliest(run, unused))
    return ValidationFailure(f"{fault} First find the {parameter} with another tool.", [])


def _takes_a_found_value(run: RunView, tool: BuiltTool) -> bool:
    return any(_values_named(run, name) for name in tool.schema["required"])


def _values_named(run: RunView, name: str) -> list[str]:
    """What the results give as `name: value`, in text or JSON."""
    return re.findall(rf'\b{re.escape(name)}"?: *"?(\w[^,;"}}\n]{{0,80}})', results_text(run))
