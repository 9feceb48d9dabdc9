"""The journal stores each run's events in SQLite or Postgres, and records which process owns the run."""

from importlib.util import find_spec
from pathlib import Path

from sgr_core.errors import ConfigError, Problem, needs_extra
from sgr_core.journal.journal import Journal, Lease
from sgr_core.journal.queries import RunInfo
from sgr_core.journal.sqlite import Sqlite

__all__ = ["Journal", "Lease", "RunInfo", "open_journal"]


def open_journal(url: str, folder: Path) -> Journal:
    """Return the journal at `url`, a SQLite path being relative to `folder`. It connects on first use."""
    scheme, _, rest = (url := url.strip()).partition("://")
    if url in ("memory", ":memory:", "sqlite://", "sqlite:///:memory:"):
        return Journal(Sqlite(None), folder)
    if scheme == "sqlite" and rest.startswith("/") and rest[1:] and "\0" not in rest:
        return Journal(Sqlite((folder / Path(rest[1:]).expanduser()).resolve()), folder)
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):  # SQLAlchemy's URLs name a driver
        raise ConfigError([Problem("storage.url", "should be sqlite:///PATH, postgresql://... or memory")])
    if not find_spec("psycopg"):
        raise ConfigError([Problem("storage.url", f"a journal in Postgres {needs_extra('cluster')}")])
    from sgr_core.journal.postgres import Postgres

    return Journal(Postgres(f"postgresql://{rest}"), folder)
