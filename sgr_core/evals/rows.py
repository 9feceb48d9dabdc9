"""Reading CSV, as spreadsheets save it, and JSON Lines, one row at a time."""

import contextlib
import csv
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from sgr_core._text import MAX_DEPTH, Json, nested_too_deep, well_formed
from sgr_core.errors import UsageError

CSV_SUFFIXES = (".csv", ".tsv")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
MAX_LINE_CHARS = 10_000_000
_DELIMITERS = ",;\t|"
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's way to name it


class Row(NamedTuple):
    line: int  # where it starts in its file
    values: Json
    problem: str | None = None  # why it cannot be used


class RowReader:
    """Yields a file's rows. A fault that leaves the other rows readable is that row's `problem`; any other raises."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.columns: dict[str, None] = {}  # in order; those of JSON Lines are known once all is read
        self.delimiter = ","

    def __iter__(self) -> Iterator[Row]:
        read = self._csv_rows if is_csv(self.path) else self._json_rows
        try:
            with self.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                yield from read(self._lines(file))
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None

    def _lines(self, file: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise UsageError(f"{self.path}:{number}: is over the limit of {MAX_LINE_CHARS:,} characters")
            if found := re.search("[\x00\udc80-\udcff]", line):
                why = "has a NUL character, as UTF-16 does" if found[0] == "\x00" else "is not UTF-8 text"
                raise UsageError(
                    f"{self.path}:{number}: {why}; save the file as UTF-8 (in Excel, as CSV UTF-8)"
                )
            yield line.removeprefix("\ufeff")  # each of several joined files may have one

    def _csv_rows(self, lines: Iterator[str]) -> Iterator[Row]:
        records = self._records(lines)
        if not (header := next(records, None)):
            return
        self._read_header(*header)
        width = len(self.columns)
        for line, cells in records:
            values = dict(itertools.zip_longest(self.columns, cells[:width], fillvalue=""))
            if _has_text(cells[width:]):
                problem = (
                    f"this row has {len(cells)} cells, and the header on line {header[0]} has {width}; "
                    f"put a cell that holds {self.delimiter!r} in double quotes"
                )
                yield Row(line, values, problem)
            elif width == 1 or cells != header[1]:  # files that were joined repeat their header
                yield Row(line, values)

    def _read_header(self, line: int, cells: list[str]) -> None:
        if len(cells) > 2 and not _has_text(cells[1:]):  # a spreadsheet pads a title to the table's width
            raise UsageError(
                f"{self.path}:{line}: looks like a title, since only its first cell has text; "
                "the first line should name the columns"
            )
        names = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{self.path}:{line}: {count} columns are named {name!r}; rename all but one")
        self.columns = dict.fromkeys(names)

    def _records(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the cells of each record that has any text, with the line that it starts on."""
        start, header = next(((n, line) for n, line in enumerate(lines, 1) if line.strip()), (1, ""))
        if named := _DELIMITER_LINE.fullmatch(header):
            self.delimiter, start = named[1], start + 1
        else:
            self.delimiter = _delimiter_of(header, "\t" if self.path.suffix.lower() == ".tsv" else ",")
            lines = itertools.chain([header], lines)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
        is_spaced = f"{self.delimiter} " in header  # as it is when typed by hand
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=is_spaced, strict=True)
        line = start
        try:
            for cells in reader:
                if _has_text(cells):
                    yield line, cells
                line = start + reader.line_num
        except csv.Error as error:
            raise UsageError(
                f"{self.path}:{line}: is not valid CSV ({error}); a cell that starts with a double quote "
                "should end with one, and those inside it should be doubled"
            ) from None

    def _json_rows(self, lines: Iterator[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if text := line.strip():
                try:
                    row = Row(number, _json_object(text))
                except ValueError as error:
                    row = Row(number, {}, f"{error}; write one JSON object on each line")
                self.columns |= dict.fromkeys(row.values)
                yield row


def is_csv(path: Path) -> bool:
    return path.suffix.lower() in CSV_SUFFIXES


def _has_text(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _delimiter_of(header: str, usual: str) -> str:
    """Return the delimiter that the header has most of, outside quotes."""
    unquoted = re.sub(r'"[^"]*"', "", header)
    return max(usual + _DELIMITERS, key=unquoted.count)


def _json_object(text: str) -> Json:
    def number(written: str) -> float | None:
        return value if math.isfinite(value := float(written)) else None

    with contextlib.suppress(RecursionError):
        try:
            value = json.loads(text, parse_float=number, parse_constant=number)
        except json.JSONDecodeError as error:
            raise ValueError(f"this is not valid JSON ({error.msg}, at column {error.colno})") from None
        if not isinstance(value, dict):
            raise ValueError("this is not an object")
        if not nested_too_deep(value):
            return dict(well_formed(value))
    raise ValueError(f"this is nested deeper than the limit of {MAX_DEPTH} levels")
