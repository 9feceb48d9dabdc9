"""Helping a small model to read a result with several rows. Unaided, it tends to answer from the first."""

import json
import re

from sgr_core._text import one_line
from sgr_core.agents.small_model.words import alternatives, has_words
from sgr_core.events import ToolFinished
from sgr_core.llm.sse import loads

MAX_REPEATED = 4  # rows
_ROW_LENGTH = 300  # characters


def rows_of(result: ToolFinished) -> list[str]:
    """Return the items of a JSON list, which may be the one list of records in an object, or else the text's lines."""
    items = loads(result.content)
    if isinstance(items, dict):
        lists = [
            each for each in items.values() if isinstance(each, list) and each and isinstance(each[0], dict)
        ]
        items = lists[0] if len(lists) == 1 else [items]
    if isinstance(items, list):
        return [json.dumps(item, ensure_ascii=False, separators=(",", ":")) for item in items]
    return [line for line in result.content.splitlines() if line.strip()]


def named_rows(question: str, rows: list[str]) -> list[str]:
    """Return the rows that have one of the question's names or ids, if those are only a few of them."""
    later_words = re.findall(r"\w[\w-]*", question)[1:]  # any first word has a capital
    names = [word for word in later_words if word[0].isupper() and len(word) > 1]
    telling = [name for name in names if not all(has_words(row, name) for row in rows)]
    named = [row for row in rows if any(has_words(row, name) for name in telling)]
    return named if len(named) < len(rows) and len(named) <= MAX_REPEATED else []


def repeat_named_rows(question: str, rows: list[str]) -> str:
    named = [one_line(row, _ROW_LENGTH) for row in named_rows(question, rows)]
    return "\n".join(["\n\nOf these, the question names:", *named]) if named else ""


def reading_advice(question: str, rows: list[str]) -> str:
    """Say how to read the rows: to compare two of them, or to leave none out."""
    if all(isinstance(loads(row), str) for row in rows):  # of a plain list of names, it would pick one
        return ""
    if alternatives(question):
        return "In your reasoning, write both numbers first."
    count = len(named_rows(question, rows) or rows)
    return f"Check each of the {count} rows." if count > 1 else ""
