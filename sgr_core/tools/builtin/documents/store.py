"""The index on disk: a SQLite file with the passages, their full-text index and their vectors."""

import contextlib
import hashlib
import random
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from sgr_core.tools.builtin.documents.readers import Passage
from sgr_core.tools.builtin.documents.terms import terms

FORMAT = 1  # is in the file's name; raise it when the tables, the readers or the terms change
_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, version TEXT, error TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, file TEXT, digest BLOB, text TEXT, heading TEXT, page INTEGER, terms BLOB
);
CREATE INDEX IF NOT EXISTS passages_by_file ON passages (file);
CREATE INDEX IF NOT EXISTS passages_by_digest ON passages (digest);
CREATE TABLE IF NOT EXISTS vectors (model TEXT, digest BLOB, vector BLOB, UNIQUE (model, digest));
CREATE VIRTUAL TABLE IF NOT EXISTS full_text USING fts5 (terms, content = '', tokenize = "ascii tokenchars '_'");
"""


class Store:
    """One connection to an index. Only the holder of `writer_lock` may change it."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None)

    def close(self) -> None:
        self._db.close()

    def create(self) -> None:
        self._db.executescript(_TABLES)
        with self.changing():
            pass

    @property
    def revision(self) -> int:
        """A number that is new after each change, and 0 until the tables exist."""
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Make changes that all happen, or none if the process is killed."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield
            self._db.execute(f"PRAGMA user_version = {random.SystemRandom().randrange(1, 2**31)}")

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read without seeing what other processes change meanwhile."""
        with self._db:
            self._db.execute("BEGIN")
            yield

    def versions(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, version FROM files"))

    def errors(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, error FROM files WHERE error IS NOT NULL"))

    def put(self, name: str, version: str, passages: Iterable[Passage], error: str | None) -> None:
        """Store a file in place of any older version."""
        self.drop(name)
        self._db.execute("INSERT INTO files VALUES (?, ?, ?)", (name, version, error))
        for passage in passages:
            text = _with_heading(passage.heading, passage.text)
            words = " ".join(terms(f"{PurePath(name).stem}\n{text}"))
            # The full-text table keeps no text, and can drop a row only if it is given the same terms again.
            row = (
                name,
                hashlib.sha256(text.encode()).digest()[:16],
                *passage,
                zlib.compress(words.encode(), 1),
            )
            added = self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            self._db.execute("INSERT INTO full_text (rowid, terms) VALUES (?, ?)", (added.lastrowid, words))

    def drop(self, name: str) -> None:
        for number, packed in self._db.execute("SELECT id, terms FROM passages WHERE file = ?", (name,)):
            delete = "INSERT INTO full_text (full_text, rowid, terms) VALUES ('delete', ?, ?)"
            self._db.execute(delete, (number, zlib.decompress(packed).decode()))
        self._db.execute("DELETE FROM passages WHERE file = ?", (name,))
        self._db.execute("DELETE FROM files WHERE name = ?", (name,))

    def drop_unused_vectors(self) -> None:
        self._db.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)")

    def without_vector(self, model: str) -> list[bytes]:
        """Return the digests of the texts that the model has not embedded."""
        query = "SELECT digest FROM passages EXCEPT SELECT digest FROM vectors WHERE model = ?"
        return [digest for (digest,) in self._db.execute(query, (model,))]

    def text_to_embed(self, digest: bytes) -> str:
        query = "SELECT heading, text FROM passages WHERE digest = ?"
        return _with_heading(*self._db.execute(query, (digest,)).fetchone())

    def put_vector(self, model: str, digest: bytes, vector: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", (model, digest, vector))

    def vectors(self, model: str) -> Iterator[tuple[int, bytes]]:
        """Yield the id and the vector of each passage."""
        query = "SELECT id, vector FROM passages JOIN vectors USING (digest) WHERE model = ?"
        return self._db.execute(query, (model,))

    def matches(self, query: str, limit: int) -> dict[int, float]:
        """Return the ids of the passages that best match the query's terms, with their BM25 scores."""
        if not (any_term := " OR ".join(f'"{term}"' for term in dict.fromkeys(terms(query)))):
            return {}
        best = "SELECT rowid, -bm25(full_text) AS score FROM full_text(?) ORDER BY score DESC LIMIT ?"
        return dict(self._db.execute(best, (any_term, limit)))

    def passage(self, number: int) -> tuple[str, Passage]:
        """Return a passage and the name of its file."""
        query = "SELECT file, text, heading, page FROM passages WHERE id = ?"
        name, *fields = self._db.execute(query, (number,)).fetchone()
        return name, Passage(*fields)


@contextlib.contextmanager
def writer_lock(path: Path) -> Iterator[None]:
    """Wait until no other thread or process is indexing. The lock is SQLite's, so it ends with its process."""
    day = 86_400
    with contextlib.closing(sqlite3.connect(path.with_suffix(".lock"), timeout=day)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


def _with_heading(heading: str, text: str) -> str:
    return f"{heading}\n{text}".strip()
