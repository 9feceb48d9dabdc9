"""Helping a small model to read a result with several rows. Unaided, it tends to answer from the first."""

import json
import re
from typing import Any

from sgr_core._text import one_line
from sgr_core.agents.small_model.evidence import question_of
from sgr_core.agents.small_model.results import is_from_a_lookup
from sgr_core.agents.small_model.tool_kinds import (
    calculates,
    decides_first,
    may_be_an_action,
    readers,
    starts_like_a_lookup,
)
from sgr_core.agents.small_model.words import alternatives
from sgr_core.agents.step import RunView
from sgr_core.events import ModelReplied, ToolFinished
from sgr_core.llm.sse import loads

MAX_REPEATED_ROWS = 4
_ROW_LENGTH = 300  # characters
_WORD = re.compile(r"\w[\w-]*")


def rows_of(result: ToolFinished) -> list[str]:
    """Return the items of a JSON list, or of the one list of objects in an object, or else the lines of the text."""
    items = loads(result.content)
    if isinstance(items, dict):
        tables = list(filter(_is_table, items.values()))
        items = tables[0] if len(tables) == 1 else [items]
    if isinstance(items, list):
        return [json.dumps(item, ensure_ascii=False, separators=(",", ":")) for item in items]
    return [line for line in result.content.splitlines() if line.strip()]


def help_with_rows(run: RunView, turn: ModelReplied) -> tuple[str, str]:
    """Return the rows of a turn's lookup that are worth repeating, and advice on reading them. Either may be empty.

    Only a model that decides first gets them, since no other was measured with them.
    """
    if not decides_first(run) or len(turn.calls) != 1:
        return "", ""
    result = run.state.results[turn.calls[0].id]
    if result.outcome != "ok" or not is_from_a_lookup(run, result):
        return "", ""
    rows = rows_of(result) if loads(result.content) else []  # lines of text may be one record, or prose
    if len(rows) < 2:
        return "", ""
    named = _named_rows(question_of(run), rows)
    repeated = ["\n\nOf these, the question names:", *(one_line(row, _ROW_LENGTH) for row in named)]
    return "\n".join(repeated) if named else "", _advice(run, named or rows)


def _named_rows(question: str, rows: list[str]) -> list[str]:
    """Return the rows that have a capitalized word of the question, if those are only a few of them."""
    words = _WORD.findall(question)[1:]  # any first word has a capital
    words += [side for sides in alternatives(question) for side in sides]
    names = {word.casefold() for word in words if word[0].isupper() and len(word) > 1}
    found = [names.intersection(_WORD.findall(row.casefold())) for row in rows]
    in_every_row = set.intersection(*found)
    named = [row for row, own in zip(rows, found, strict=True) if own - in_every_row]
    return named if len(named) < len(rows) and len(named) <= MAX_REPEATED_ROWS else []


def _advice(run: RunView, rows: list[str]) -> str:
    """Advise on a question about the rows. It would distract from an action, or from giving a plain list whole."""
    question = question_of(run)
    is_action = may_be_an_action(run) and not starts_like_a_lookup(question)
    if is_action or all(isinstance(loads(row), str) for row in rows):
        return ""
    if alternatives(question):
        return "In your reasoning, write both numbers first."
    sentences = [f"Check each of the {len(rows)} rows."] if len(rows) > 1 else []
    if not any(map(calculates, readers(run))):  # or it looks for a calculator among the other tools
        sentences.append("Work it out in your reasoning.")
    return " ".join(sentences)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
