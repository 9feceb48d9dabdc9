"""Writing a batch's results beside the input's columns, as CSV or JSON Lines."""

import contextlib
import csv
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from sgr_core._text import Json
from sgr_core.errors import UsageError
from sgr_core.evals.batch.table import RowResult, RowTable
from sgr_core.evals.rows import MAX_LINE_CHARS, RowReader, is_csv

MAX_OUTPUT_COLUMNS = 200
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # also the full-width signs
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?")


def check_writable(path: Path, source: Path) -> None:
    """Refuse a path that cannot be written, or whose file is anything but an earlier batch's results."""
    with _writing(path):
        if path.exists() and path.samefile(source):
            raise UsageError(f"{path} is the input; give --out another name")
        if path.exists() and path.stat().st_size:
            with path.open(errors="replace", encoding="utf-8") as file:
                first_line = file.readline(2 * MAX_LINE_CHARS)
            if not all(name in first_line for name in ("status", "tokens", "run_id")):
                raise UsageError(
                    f"{path} exists and does not hold a batch's results; give --out another name"
                )
        path.parent.mkdir(parents=True, exist_ok=True)
        _partial(path).touch()
        _partial(path).unlink()


def write_results(path: Path, source: RowReader, table: RowTable) -> None:
    """Replace the file in one step, so that it is never half written."""
    with _writing(path):
        try:
            # Excel needs the byte order mark to read UTF-8.
            with _partial(path).open(
                "w", encoding="utf-8-sig" if is_csv(path) else "utf-8", newline=""
            ) as file:
                if is_csv(path):
                    _write_csv(
                        file, source, table, "\t" if path.suffix.lower() == ".tsv" else source.delimiter
                    )
                else:
                    _write_json_lines(file, source, table)
            _partial(path).replace(path)
        finally:
            _partial(path).unlink(missing_ok=True)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def _write_json_lines(file: TextIO, source: RowReader, table: RowTable) -> None:
    for _, row, result in table:
        fields = {_unused(name, source.columns): value for name, value in _fields(result).items()}
        file.write(json.dumps(row.values | fields, ensure_ascii=False) + "\n")


def _write_csv(file: TextIO, source: RowReader, table: RowTable, delimiter: str) -> None:
    # With every cell quoted, a program that splits on another delimiter finds no formula inside a cell either.
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    keys = _output_keys(result for _, _, result in table)
    names = [name for name in _fields(RowResult()) if name != "output"]
    added = [*names, *(f"output.{key}" for key in keys)]
    writer.writerow(map(_cell, [*source.columns, *(_unused(name, source.columns) for name in added)]))
    for _, row, result in table:
        output = result.output if isinstance(result.output, dict) else {}
        cells = [
            *map(row.values.get, source.columns),
            *map(_fields(result).get, names),
            *map(output.get, keys),
        ]
        writer.writerow(map(_cell, cells))


def _fields(result: RowResult) -> Json:
    fields = result.model_dump(exclude={"unpriced"})
    return fields | {"cost": None if result.unpriced else round(result.cost, 8)}


def _output_keys(results: Iterable[RowResult]) -> list[str]:
    """Return the fields of typed outputs, which get a column each."""
    keys: dict[str, None] = {}
    for result in results:
        if isinstance(result.output, dict) and len(keys) < MAX_OUTPUT_COLUMNS:
            keys |= dict.fromkeys(result.output)
    return list(keys)[:MAX_OUTPUT_COLUMNS]


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"sgr_{name}"
    return name


def _cell(value: Any) -> str:
    """Return a value as a cell. An apostrophe keeps a spreadsheet from running text as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
