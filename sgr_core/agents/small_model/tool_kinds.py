"""Telling the tools that only read from those that may act."""

import re

from sgr_core.agents.small_model.evidence import is_question, question_of
from sgr_core.agents.small_model.words import WORD, has_words, stems
from sgr_core.agents.step import RunView
from sgr_core.tools.toolbox import BuiltTool

# How the name or description of a tool that only reads begins, and the names that overrule it.
_READING = re.compile(
    r"((get|fetch|retrieve|find|look ?up|look|search|list|read|return|say|tell|show|describe|count|calculate|"
    r"compute|convert|multiply|divide|subtract|sum|detail)(e?s)?|adds? two|add$|the|an?|all|how|what|when|where|"
    r"which|who|current|\w+'s|\w+ of)\b",
    re.IGNORECASE,
)
_ACTING = re.compile(
    r"\b(and|or|return|create|set|update|delete|remove|cancel|refund|send|post|write|pay|transfer|run)\b|^add ",
    re.IGNORECASE,
)


def user_tools(run: RunView) -> list[BuiltTool]:
    """Return the tools that do the user's work, without those that steer or end the run."""
    return [tool for tool in run.tools if not tool.is_control and tool is not run.tools.final]


def readers(run: RunView) -> list[BuiltTool]:
    """The tools that a model may be pushed towards. One that may change something is only ever its own choice."""
    return [tool for tool in user_tools(run) if _only_reads(tool)]


def actions(run: RunView) -> list[BuiltTool]:
    """Return the user's tools that may change something."""
    return [tool for tool in user_tools(run) if not _only_reads(tool)]


def may_be_an_action(run: RunView) -> bool:
    """Tell whether the task may ask for a change: it is no question, or one like "Can you cancel it?"."""
    task = question_of(run)
    return any(not is_question(run) or has_words(task, f"you {verb_of(tool)}") for tool in actions(run))


def asks_for_facts(run: RunView) -> bool:
    """Tell whether the task's question has a clause that starts like "What would" or "How much"."""
    sentence = re.split(r"[.!]\s|\n", question_of(run).partition("?")[0])[-1]
    is_open = any(map(starts_like_a_lookup, sentence.split(", ")))
    return is_question(run) and is_open and not may_be_an_action(run)


def decides_first(run: RunView) -> bool:
    """Tell whether to ask if a tool fits. That was measured to help SmolLM3, while SmolLM2 nearly always says no."""
    return "smollm3" in run.endpoint.model.lower() and bool(user_tools(run))


def verb_of(tool: BuiltTool) -> str:
    return tool.name.partition("_")[0].casefold()


def calculates(tool: BuiltTool) -> bool:
    kinds = [field.get("type") for field in tool.schema["properties"].values()]
    return (
        "calcu" in stems(f"{tool.name} {tool.description}")
        or kinds.count("integer") + kinds.count("number") > 1
    )


def starts_like_a_lookup(text: str) -> bool:
    return bool(_READING.match(text))


def sounds_like_a_lookup(tool: BuiltTool) -> bool:
    name = " ".join(WORD.findall(tool.name))
    if _ACTING.search(name):
        return False
    return any(map(starts_like_a_lookup, (name, tool.description))) or _ends_like_a_lookup(
        name, tool.description
    )


def _ends_like_a_lookup(name: str, description: str) -> bool:
    """Tell "orders search" and "film info" from "save search", by whether the first word is a noun."""
    match = re.fullmatch(r"(\w+) (search|get|lookup|info|details)", name, re.IGNORECASE)
    starts_with_a_verb = re.match(r"\w+ (an?|the) ", description)  # as "File a request" does
    if not match or starts_with_a_verb:
        return False
    is_plural = match[1].endswith("s") and not match[1].endswith(("ss", "us"))
    as_a_noun = rf"\b(an?|our) {match[1]}s?\b|^{match[1]}s (matching|whose)\b"
    return is_plural or bool(re.search(as_a_noun, description, re.IGNORECASE))


def _only_reads(tool: BuiltTool) -> bool:
    if tool.policy.approval == "required" or tool.policy.idempotent is False or tool.agent:
        return False
    return tool.idempotent or sounds_like_a_lookup(tool)
