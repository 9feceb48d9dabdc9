"""Keeps an index up to date with its folders, and searches it."""

import contextlib
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sgr_core._text import one_line
from sgr_core.errors import needs_extra
from sgr_core.tools.builtin.documents import readers
from sgr_core.tools.builtin.documents.folders import Document, Listing
from sgr_core.tools.builtin.documents.store import Store, writer_lock

if TYPE_CHECKING:
    from sgr_core.tools.builtin.documents.hybrid import HybridSearch

T = TypeVar("T")
Report = Callable[[str], None]  # takes a line about the progress of indexing
COMMIT_SECONDS = 0.5  # about as much work as a kill can lose
EMBEDDING_BATCH = 32
PROGRESS_SECONDS = 2
logger = logging.getLogger("sgr_core.documents")


class Index:
    """The index of some paths, which any number of threads and processes may use at once."""

    def __init__(self, file: Path, paths: Mapping[str, Path], hybrid: "HybridSearch | None") -> None:
        self._file, self._paths, self._hybrid = file, paths, hybrid
        self._refreshed_at = -math.inf
        self.unreadable: dict[str, str] = {}  # the reason for each file, as of the last refresh

    def search(
        self, query: str, limit: int, max_age: float, report: Report
    ) -> list[tuple[str, readers.Passage]]:
        """Return the best passages and their files. First refresh, unless that was within `max_age` seconds."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(Store(self._file)) as store:
            if not store.revision or time.monotonic() - self._refreshed_at >= max_age:
                self._refresh(store, report)
            with store.snapshot():
                best = self._hybrid.best(store, query, limit) if self._hybrid else store.matches(query, limit)
                return [store.passage(number) for number in best]

    def _refresh(self, store: Store, report: Report) -> None:
        listing = Listing(self._paths)
        versions = {name: document.version for name, document in listing.documents.items()}
        if not store.revision or store.versions() != versions or self._without_vector(store):
            with writer_lock(self._file):
                store.create()
                listing = Listing(self._paths)  # the wait for the lock may have been long
                self._index_files(store, listing.documents, report)
                self._embed_passages(store, report)
        unreadable = listing.unreadable | store.errors()
        for name, why in sorted(unreadable.items() - self.unreadable.items()):
            logger.warning("%s could not be read: %s", one_line(name, 500), why)
        self.unreadable, self._refreshed_at = unreadable, time.monotonic()

    def _index_files(self, store: Store, documents: Mapping[str, Document], report: Report) -> None:
        known = store.versions()
        with store.changing():
            for name in known.keys() - documents.keys():
                store.drop(name)
        changed = sorted(name for name, document in documents.items() if known.get(name) != document.version)
        remaining = self._with_progress(changed, "files indexed", report)
        for first in remaining:
            deadline = time.monotonic() + COMMIT_SECONDS
            with store.changing():
                for name in itertools.chain([first], remaining):
                    store.put(name, *_read(documents[name]))
                    if time.monotonic() > deadline:
                        break
        with store.changing():  # only now, so that the text of a changed or renamed file keeps its vectors
            store.drop_unused_vectors()

    def _without_vector(self, store: Store) -> list[bytes]:
        return store.without_vector(self._hybrid.model) if self._hybrid else []

    def _embed_passages(self, store: Store, report: Report) -> None:
        remaining = self._with_progress(self._without_vector(store), "passages embedded", report)
        while digests := list(itertools.islice(remaining, EMBEDDING_BATCH)):
            assert self._hybrid
            vectors = self._hybrid.embed([store.text_to_embed(digest) for digest in digests])
            with store.changing():
                for digest, vector in zip(digests, vectors, strict=True):
                    store.put_vector(self._hybrid.model, digest, vector.tobytes())

    def _with_progress(self, items: Sequence[T], what: str, report: Report) -> Iterator[T]:
        """Yield the items, and report at the start, at the end, and now and then between."""
        paths, reported_at = ", ".join(self._paths), -math.inf
        for done, item in enumerate(items):
            if time.monotonic() - reported_at > PROGRESS_SECONDS:
                report(f"{paths}: {done} of {len(items)} {what}")
                reported_at = time.monotonic()
            yield item
        if items:
            report(f"{paths}: {len(items)} of {len(items)} {what}")


def _read(document: Document) -> tuple[str, list[readers.Passage], str | None]:
    """Return the version to store, the passages and any error. With no version, the next refresh tries again."""
    try:
        return document.version, readers.read(Path(document.path)), None
    except ImportError:
        return "", [], f"it {needs_extra('documents')}"
    except OSError as error:
        return "", [], one_line(error.strerror or str(error))
    except Exception as error:  # the libraries' errors share no base class
        return document.version, [], one_line(str(error)) or type(error).__name__
