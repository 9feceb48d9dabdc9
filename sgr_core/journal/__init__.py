"""Where events are stored, and who owns a run."""

from pathlib import Path

from sgr_core.errors import JournalError
from sgr_core.journal.journal import Journal, Lease, RunInfo
from sgr_core.journal.sqlite import Sqlite

__all__ = ["Journal", "Lease", "RunInfo", "open_journal"]


def open_journal(url: str, folder: Path) -> Journal:
    """The journal at `storage.url`. Nothing is touched until it is first used."""
    if url in ("memory", ":memory:", "sqlite://", "sqlite:///:memory:"):
        return Journal(Sqlite(None))
    if url.startswith("sqlite:///"):
        return Journal(Sqlite((folder / Path(url.removeprefix("sqlite:///")).expanduser()).resolve()))
    raise JournalError("storage.url should be sqlite:///PATH or memory")
