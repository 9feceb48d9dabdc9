"""A batch's rows and their results. They are kept in a temporary database, so memory does not grow with the file."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, Literal

from sgr_core.evals.jobs import digest
from sgr_core.evals.rows import Row
from sgr_core.events import Data, Status


class RowResult(Data):
    status: Status | Literal["not_run"] = "not_run"
    answer: str | None = None
    output: Any = None
    error: str | None = None
    tokens: int = 0
    cost: float = 0.0
    unpriced: bool = False
    run_id: str | None = None


class RowTable:
    """Each row has a key that follows from its task, so that it stays when other rows are added or moved."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a file that SQLite removes, even if the process is killed
        self._db.execute("CREATE TABLE rows (line INTEGER PRIMARY KEY, hash, copy, row, result)")
        self._db.execute("CREATE INDEX by_hash ON rows (hash, copy)")

    def add(self, row: Row, task: Any) -> None:
        """Add a row. Rows with the same `task` are numbered, so that each gets a run."""
        task_hash = digest(task, length=20)
        select = "SELECT coalesce(max(copy), 0) FROM rows WHERE hash = ?"
        (copies,) = self._db.execute(select, [task_hash]).fetchone()
        values = [row.line, task_hash, copies + 1, json.dumps(row)]
        self._db.execute("INSERT INTO rows VALUES (?, ?, ?, ?, '{}')", values)

    def set_result(self, row: Row, result: RowResult) -> None:
        self._db.execute("UPDATE rows SET result = ? WHERE line = ?", [result.model_dump_json(), row.line])

    def __iter__(self) -> Iterator[tuple[str, Row, RowResult]]:
        """Yield each row in the file's order, with its key and its result so far."""
        select = "SELECT hash, copy, row, result FROM rows WHERE line > ? ORDER BY line LIMIT 1"
        line = 0
        while found := self._db.execute(select, [line]).fetchone():
            task_hash, copy, stored_row, result = found
            row = Row(*json.loads(stored_row))
            line = row.line
            yield digest(task_hash, copy, length=16), row, RowResult.model_validate_json(result)

    def close(self) -> None:
        self._db.close()
