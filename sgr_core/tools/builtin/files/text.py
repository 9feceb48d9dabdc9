"""A file's bytes as text for a model: pages of it, exact replacements in it, and diffs."""

import codecs
import difflib
import io
import itertools
import re

from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.workspace import MAX_FILE_BYTES

MAX_DIFF_LINES = 2000  # comparing takes quadratic time
MAX_REPLACEMENTS = 10_000


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]


def decode(data: bytes) -> str:
    """Return the text without a BOM, and with LF line ends."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def page(text: str, line: int, column: int, max_chars: int) -> str:
    """Return the text from a position on. If more is left, a last line says where to go on."""
    if not text:
        return "[the file is empty]"
    total = text.count("\n") + (0 if text.endswith("\n") else 1)
    if line > total:
        raise ToolError(f"the file has only {total} lines")
    lines = io.StringIO(text)
    start = sum(map(len, itertools.islice(lines, line - 1)))
    if column > len(lines.readline()):
        raise ToolError(f"line {line} has no column {column}")
    start += column - 1
    part = text[start : start + max_chars]
    if start + max_chars >= len(text):
        return part
    if "\n" not in part:
        return f"{part}\n[line {line} goes on; read on with line={line}, column={column + max_chars}]"
    part = part[: part.rindex("\n") + 1]
    following = line + part.count("\n")
    return f"{part}[lines {line}-{following - 1} of {total}; read on with line={following}]"


def replace(data: bytes, old: str, new: str, replace_all: bool) -> bytes:
    """Replace `old`, whatever its line ends are in the file. Every other byte stays as it is."""
    if is_binary(data):
        raise ToolError("it is a binary file, or text that is not UTF-8")
    wanted, lines = _with_lf(old.encode()), _with_lf(new.encode()).split(b"\n")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    data = data.removeprefix(bom)
    plain = _with_lf(data)
    first = plain.find(wanted)
    if first < 0:
        raise ToolError(
            "`old` is not in the file; read the file, and copy the text exactly, with its indentation"
        )
    if not replace_all and plain.find(wanted, first + 1) >= 0:
        raise ToolError(
            "`old` is in the file more than once; include more lines around it, or set `replace_all`"
        )
    if plain.count(wanted) > MAX_REPLACEMENTS:
        raise ToolError(f"`old` is in the file more than {MAX_REPLACEMENTS:,} times")
    if len(data) + plain.count(wanted) * (len(new) - len(old)) > MAX_FILE_BYTES:
        raise ToolError(f"the file would grow past {MAX_FILE_BYTES:,} bytes")
    usual_end = b"\r\n" if data.count(b"\r\n") * 2 > data.count(b"\n") else b"\n"
    *kept_parts, _ = plain.split(wanted)
    result, position = [bom], 0
    for kept in kept_parts:
        start = _skip(data, position, kept)
        end = _skip(data, start, wanted)
        line_ends = itertools.chain(re.findall(rb"\r?\n", data[start:end]), itertools.repeat(usual_end))
        result += [data[position:start], *(line + next(line_ends) for line in lines[:-1]), lines[-1]]
        position = end
    return b"".join([*result, data[position:]])


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _skip(data: bytes, position: int, plain: bytes) -> int:
    """Return the position after `plain`, which is what `data` has at `position`, but with LF line ends."""
    for _ in range(plain.count(b"\n")):
        position = data.index(b"\n", position) + 1
    return position + len(plain.rpartition(b"\n")[2])


def diff(name: str, before: bytes | None, after: bytes) -> str:
    """Return a unified diff. `before` is None for a new file."""
    if before and is_binary(before):
        return f"The binary file {name} is replaced.\n{diff(name, None, after)}"
    old, new = (io.StringIO(decode(data)).readlines() for data in (before or b"", after))
    same_start = max(_common_length(old, new) - 3, 0)
    old, new = old[same_start:], new[same_start:]
    same_end = max(_common_length(old[::-1], new[::-1]) - 3, 0)
    old, new = old[: len(old) - same_end], new[: len(new) - same_end]
    source = "/dev/null" if before is None else f"a/{name}"
    lines = []
    for line in difflib.unified_diff(old[:MAX_DIFF_LINES], new[:MAX_DIFF_LINES], source, f"b/{name}"):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + same_start), line)
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    text = "".join(lines)
    if max(len(old), len(new)) > MAX_DIFF_LINES:
        return f"{text}\n[only {MAX_DIFF_LINES:,} lines were compared, and the change goes on]"
    return text or f"No line of {name} changes, except perhaps in its line end."


def _common_length(a: list[str], b: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
