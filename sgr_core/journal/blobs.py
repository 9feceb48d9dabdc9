"""The table of content that is stored once, under its hash. `packing.py` says what goes into it.

`event_blobs` and `blob_links` record which events and which other blobs refer to a blob, so that it can be deleted
with its last reference. Hold `Database.lock_content` while changing any of these tables.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sgr_core.journal.database import Connection

_CHUNK = 500  # values in one statement


class Blob(NamedTuple):
    data: str  # JSON text
    references: Sequence[str] = ()  # the hashes of the blobs that it refers to


def find(db: Connection, hashes: Iterable[str]) -> dict[str, int]:
    """Return the numbers of those blobs that exist, by hash."""
    return dict(select_in(db, "SELECT hash, num FROM blobs WHERE hash IN ({})", hashes))


def load(db: Connection, hashes: Iterable[str]) -> dict[str, str]:
    """Return the data of these blobs and of all that they refer to, by hash."""
    select = """WITH RECURSIVE needed (num) AS (
                    SELECT num FROM blobs WHERE hash IN ({})
                    UNION SELECT child FROM needed JOIN blob_links ON parent = needed.num)
                SELECT hash, data FROM needed JOIN blobs ON blobs.num = needed.num"""
    return dict(select_in(db, select, hashes))


def attach(db: Connection, run: int, seq: int, hashes: Sequence[str], make: Callable[[str], Blob]) -> None:
    """Record that an event refers to these blobs. `make` is asked for each one that is not stored yet."""
    numbers: dict[str, int] = {}
    links: list[tuple[int, str]] = []
    wanted = set(hashes)
    while wanted:
        numbers |= find(db, wanted)
        new_links = []
        for key in sorted(wanted - numbers.keys()):  # in one order, so that two writers do not deadlock
            blob = make(key)
            insert = (
                "INSERT INTO blobs (hash, data) VALUES (?, ?) ON CONFLICT (hash) DO NOTHING RETURNING num"
            )
            if inserted := db.execute(insert, [key, blob.data]).fetchall():
                numbers[key] = inserted[0][0]
                new_links += [(numbers[key], child) for child in set(blob.references)]
            else:  # another process has just stored it
                numbers |= find(db, [key])
        links += new_links
        wanted = {child for _, child in new_links} - numbers.keys()
    _insert(db, "blob_links (parent, child)", [(parent, numbers[child]) for parent, child in links])
    _insert(db, "event_blobs (run, seq, blob)", [(run, seq, numbers[key]) for key in set(hashes)])


def delete_unused(db: Connection, numbers: Iterable[int]) -> None:
    """Delete those of these blobs that nothing refers to, and then those that only they referred to."""
    delete = """DELETE FROM blobs WHERE num IN ({})
                AND NOT EXISTS (SELECT 1 FROM event_blobs WHERE blob = blobs.num)
                AND NOT EXISTS (SELECT 1 FROM blob_links WHERE child = blobs.num) RETURNING num"""
    unlink = "DELETE FROM blob_links WHERE parent IN ({}) RETURNING child"
    while deleted := [num for (num,) in select_in(db, delete, numbers)]:
        numbers = [child for (child,) in select_in(db, unlink, deleted)]


def select_in(db: Connection, sql: str, values: Iterable[Any]) -> list[Any]:
    """Run a statement whose `{}` stands for a list of any number of values, and return all its rows."""
    rows = []
    for chunk in _chunks(list(dict.fromkeys(values))):
        rows += db.execute(sql.format(", ".join("?" * len(chunk))), chunk).fetchall()
    return rows


def _insert(db: Connection, table: str, rows: Sequence[Sequence[int]]) -> None:
    for chunk in _chunks(rows):
        values = ", ".join(f"({', '.join('?' * len(row))})" for row in chunk)
        db.execute(f"INSERT INTO {table} VALUES {values}", [value for row in chunk for value in row])


def _chunks(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    for start in range(0, len(values), _CHUNK):
        yield values[start : start + _CHUNK]
