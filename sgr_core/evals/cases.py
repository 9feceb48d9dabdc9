"""Eval cases, and reading them from YAML, JSON Lines or CSV."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, PositiveInt

from sgr_core._text import nested_too_deep, one_line, well_formed
from sgr_core.config.sections.fields import Closed, Name
from sgr_core.config.sections.llm import LLMConfig
from sgr_core.config.tree import Node, Origin, merge
from sgr_core.config.validate import checked
from sgr_core.config.yaml_file import MAX_DEPTH, read_bytes, read_text, read_yaml
from sgr_core.errors import ConfigError, Problem, UsageError
from sgr_core.evals.rows import JSON_LINES_SUFFIXES, RowReader, is_csv

_CHECKS = ("expected", "exact", "contains", "not_contains", "regex", "tools", "not_tools", "judge", "scorers")
_TAKE_JSON = {*_CHECKS, "answers", "context", "metadata"} - {"expected", "exact"}
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")  # so a JSON array, or several files joined, reads the same


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


def _check_tool_call(entry: dict[str, Any]) -> dict[str, Any]:
    if [type(arguments) for arguments in entry.values()] != [dict]:
        raise ValueError("should be a tool's name, or {name: {argument: value}}")
    return entry


Pattern = Annotated[Name, AfterValidator(_compiles)]
Tool = Name | Annotated[dict[str, Any], AfterValidator(_check_tool_call)]


class Case(Closed):
    """A task, and the checks that its run must pass."""

    aliases: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("prompt", "question", "messages"), "input"),
        "name": "id",
    }

    id: str = ""
    input: str | list[Any] | dict[str, Any] = ""
    context: dict[str, Any] = {}
    approve: bool | None = None
    answers: Name | list[Name] = []
    expected: str | list[Any] | dict[str, Any] | None = None
    exact: Name | list[Any] | dict[str, Any] = ""
    contains: Name | list[Name] = []
    not_contains: Name | list[Name] = []
    regex: Pattern | list[Pattern] = []
    tools: Name | list[Tool] = []
    not_tools: Name | list[Tool] = []
    judge: Name | list[Name] = []
    scorers: Name | list[Name] = []
    metadata: dict[str, Any] = {}


class Suite(Closed):
    """A file of cases, with what to run them on."""

    aliases: ClassVar[dict[str, str]] = {"agent": "agents", "workflow": "workflows", "model": "models"}

    description: str = ""
    agents: Name | list[Name] = []
    workflows: Name | list[Name] = []
    models: Name | list[Name] = []
    repeats: PositiveInt = Field(1, le=1000)
    threshold: float = Field(1, ge=0, le=1)
    judge_llm: LLMConfig = Field(default_factory=LLMConfig)
    defaults: Case = Field(default_factory=Case)
    cases: list[Case] = []


def as_list(given: Any) -> list[Any]:
    """Return a value as a list, since a single item may stand for a list of one."""
    return given if isinstance(given, list) else [given]


def read_suite(path: Path) -> Node:
    """Read the file into a validated `Suite` tree, in which each case has the defaults and an id."""
    if not path.exists():
        raise UsageError(f"{path}: no such file")
    problems: list[Problem] = []
    if is_csv(path):
        tree = _read_csv(path)
    elif path.suffix.lower() in (*JSON_LINES_SUFFIXES, ".json"):
        tree = _read_json(path)
    else:
        tree = read_yaml(path, problems, lists=True)
    if isinstance(tree.value, list):
        tree = Node({"cases": tree}, tree.origin)
    tree = checked(tree, Suite, lambda _: None, problems)
    cases, lines = [], dict[str, int | None]()
    for number, own in enumerate(tree.get("cases").items, 1):
        case = replace(merge(tree.get("defaults"), own), origin=own.origin)
        name, given = own.get("id").value or str(number), case.get("input").value
        if not (given.strip() if isinstance(given, str) else given):
            problems.append(own.problem("this case has no `input`"))
        if name in lines:
            problems.append(
                own.problem(f"the case on line {lines[name]} has the id {name!r} too; rename one")
            )
        lines[name] = own.origin.line
        cases.append(case.with_fields(id=Node(name, own.origin)))
    if errors := [problem for problem in problems if not problem.warning]:
        raise ConfigError(errors)
    if not cases:
        raise ConfigError([tree.problem("there is no case; each needs at least an `input`")])
    return tree.with_fields(cases=Node(cases, tree.origin))


def _read_csv(path: Path) -> Node:
    """Read a case from each row. A column is a key of a case, or a key inside one, as in `context.org`."""
    read_bytes(path)  # which enforces the limit on a case file's size
    cases = []
    for row in RowReader(path):
        origin = Origin(str(path), row.line, path.parent.resolve())
        case = Node({}, origin)
        if row.problem:
            raise ConfigError([case.problem(row.problem)])
        for column, cell in row.values.items():
            key, dot, inner = column.partition(".")
            key = key.lower()
            if not cell.strip():
                continue
            if key in case.fields and not (dot and case.get(key).fields):
                raise ConfigError([case.problem(f"`{key}` is given twice; keep one of its columns")])
            value = Node(cell, origin) if dot else _cell_value(key, cell, origin)
            if dot:
                value = Node(case.get(key).fields | {inner: value}, origin)
            case = Node(case.fields | {key: value}, origin)
        checks = [column.lower() for column in row.values if column.lower() in _CHECKS]
        if checks and case.fields.keys().isdisjoint(checks):
            raise ConfigError(
                [case.problem(f"`{checks[0]}` is empty, which leaves this case with nothing to check")]
            )
        cases.append(case)
    return Node(cases, Origin(str(path), 1))


def _cell_value(key: str, cell: str, origin: Origin) -> Node:
    """A cell is text, but for a JSON list where several items are taken, and an object where one is needed."""
    if key in _TAKE_JSON and cell.lstrip().startswith(('["', "[{", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(cell)
            is_right_kind = isinstance(value, dict) == (key in ("context", "metadata"))
            if is_right_kind and not nested_too_deep(value):
                return Node.of(well_formed(value), origin)
    return Node(cell, origin)


def _read_json(path: Path) -> Node:
    values = list(_json_values(read_text(path), Origin(str(path), 1, path.parent.resolve())))
    is_suite = len(values) == 1 and "cases" in values[0].fields
    return values[0] if is_suite else Node(values, Origin(str(path), 1))


def _json_values(text: str, origin: Origin) -> Iterator[Node]:
    """Yield each value with the line that it starts on. A number keeps its spelling, in case text is expected."""

    def refusal(message: str, line: int | None = None) -> ConfigError:
        return ConfigError([Problem(f"{origin.label}:{line or origin.line}", message)])

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            raise refusal(f"{next(k for k in keys if keys.count(k) > 1)!r} is given twice; keep one of them")
        return fields

    def node(value: Any, depth: int = 0) -> Node:
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict):
            return Node({well_formed(key): node(item, depth + 1) for key, item in value.items()}, origin)
        if isinstance(value, list):
            return Node([node(item, depth + 1) for item in value], origin)
        if isinstance(value, Node):
            return value
        return Node(well_formed(value), origin, json.dumps(value) if isinstance(value, bool) else None)

    decoder = json.JSONDecoder(
        object_pairs_hook=mapping,
        parse_int=lambda typed: Node(int(typed) if len(typed) < 100 else typed, origin, typed),
        parse_float=lambda typed: Node(float(typed), origin, typed),
    )
    start = end = 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        origin = replace(origin, line=(origin.line or 1) + text.count("\n", start, gap.end()))
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
            if not isinstance(value, dict):
                raise refusal('a case should be a JSON object, such as {"input": "Hi", "contains": "hello"}')
            # A table that is exported has null in its empty cells.
            given = {key: item for key, item in value.items() if item is not None}
            if (checks := [key for key in _CHECKS if key in value]) and given.keys().isdisjoint(checks):
                raise refusal(f"`{checks[0]}` is null, which leaves this case with nothing to check")
            yield node(given)
        except json.JSONDecodeError as error:
            rest = one_line(text[error.pos :].partition("\n")[0], 20)
            found = f"{error.msg}, before {rest!r}" if rest else error.msg
            raise refusal(
                f"is not valid JSON ({found}); write one object a line, with double quotes"
            ) from None
        except RecursionError:
            raise refusal(f"is nested deeper than the limit of {MAX_DEPTH} levels") from None
