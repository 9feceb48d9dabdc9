"""The Jinja environment, and the filters that format values for the templates."""

import functools
import json
import re
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sgr_core._text import nested_too_deep, one_line, shorten, text_of
from sgr_core.events import RunStarted, Usage
from sgr_core.journal import RunInfo
from sgr_core.journal.statistics import Totals
from sgr_core.tools.attachments import prompt_of

if TYPE_CHECKING:
    from jinja2 import Environment

MAX_TASK = 20_000  # characters
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s\[\]{},:]+')


@functools.cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    from sgr_core.server.studio.markdown import markdown

    loader = PackageLoader("sgr_core.server.studio")
    environment = Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, auto_reload=False
    )
    figures = (ago, cost, count, duration, moment, size, tokens, until)
    texts = (diff_lines, indented, markdown, one_line, pretty, message_text, sentence, shorten, task, visible)
    environment.filters |= {function.__name__: function for function in (*figures, *texts)}
    return environment


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours < 48 else f"{hours // 24} days"


def ago(at: float) -> str:
    seconds = time.time() - at
    if seconds >= 7 * 86400:
        return date(at)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"


def count(number: int) -> str:
    return f"{number:,}" if number else "–"


def tokens(figures: Usage | RunInfo | Totals) -> str:
    """Format the number of tokens in `figures`, after a `~` if it is an estimate."""
    number = figures.total_tokens if isinstance(figures, Usage) else figures.tokens
    return f"~{number:,}" if figures.estimated and number else count(number)


def cost(figures: Usage | RunInfo | Totals) -> str:
    """Format the cost in `figures` without a currency sign, since `llm.prices` may be in any currency."""
    amount = figures.cost
    if figures.unpriced and amount < 0.00005:
        return "unknown"
    if amount <= 0:
        return "–"
    text = "<0.0001" if amount < 0.00005 else f"{amount:,.{4 if amount < 10 else 2}f}"
    text = f"~{text}" if figures.estimated else text
    return f"over {text}" if figures.unpriced else text


def size(number: int) -> str:
    """Format a number of bytes."""
    if number < 1000:
        return f"{number} B"
    return f"{number / 1000:.0f} kB" if number < 999_500 else f"{number / 1e6:.1f} MB"


def until(at: float) -> str:
    return f"in {duration(seconds)}" if (seconds := round(at - time.time())) > 0 else "now"


def date(at: float) -> str:
    return moment(at)[:10]


def pretty(value: Any) -> str:
    """Return a text `value` as it is, and any other as JSON, on one line if it is short."""
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False, default=str)
    return line if len(line) <= 80 else json.dumps(value, ensure_ascii=False, indent=2, default=str)


def indented(text: str) -> str:
    """Indent `text` for reading if it is a long JSON object or list. Only the space between its tokens changes."""
    try:
        if (
            len(text) <= 80
            or not isinstance(value := json.loads(text), dict | list)
            or nested_too_deep(value)
        ):
            return text
    except (ValueError, RecursionError):
        return text
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        if token in ("}", "]"):
            depth -= 1
            pieces.append("\n" + "  " * depth)
        pieces.append(": " if token == ":" else token)
        if token in ("{", "["):
            depth += 1
        if token in ("{", "[", ","):
            pieces.append("\n" + "  " * depth)
    return "".join(pieces)


def diff_lines(text: str) -> list[tuple[str, str]]:
    """Return each line of `text` with its style. Only a unified diff has styles."""
    styles = {"+": "added", "-": "removed", "@": "hunk"}
    lines, in_hunk = [], False
    for line in text.removesuffix("\n").split("\n"):
        in_hunk = in_hunk or line.startswith("@@ ")
        lines.append((styles.get(line[:1], "") if in_hunk else "", line))
    return lines


def message_text(content: Any) -> str:
    """Return the text in a message's `content`, and a note for each part that is not text."""
    parts = content if isinstance(content, list) else []
    others = [f"[{part.get('type')}]" for part in parts if isinstance(part, dict) and "text" not in part]
    return "\n".join(filter(None, [text_of(content), *others]))


def task(started: RunStarted) -> str:
    """Return the prompt or input of the run that began with `started`."""
    if started.messages:
        return shorten(prompt_of([started.messages[-1] | {"role": "user"}]), MAX_TASK) or "(no text)"
    return "(no input)" if started.input is None else shorten(pretty(started.input), MAX_TASK)


def visible(text: str) -> str:
    """Escape the characters in `text` that could hide or reorder what a person is asked to approve."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def sentence(message: str) -> str:
    """Capitalize an error `message`, unless it starts with a name such as `agents.yaml:3`."""
    return message[0].upper() + message[1:] if message.partition(" ")[0].isalpha() else message
