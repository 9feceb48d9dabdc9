"""The interface through which runs go to other machines. Without `cluster.temporal`, an engine executes its own."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol

from sgr_core.config import Config
from sgr_core.config.tree import unset_values
from sgr_core.errors import ConfigError, Problem, needs_extra
from sgr_core.events import Event
from sgr_core.journal import Journal


class Dispatcher(Protocol):
    subscribed: Counter[str]  # by run id: the readers in this process

    def dispatch(self, events: list[Event]) -> None:
        """See that a worker executes the run whose stored events these are. Asking twice does no harm."""

    def subscribe(self, run_id: str, after: int, deltas: bool) -> AsyncGenerator[Event]:
        """Yield the run's events and its children's, until it ends or waits."""


def find_dispatcher(config: Config, journal: Journal) -> Callable[..., Dispatcher] | None:
    """Load the dispatcher class that the config asks for, which takes an engine. None means runs execute here."""
    if not (config.cluster.temporal and journal.database.has_readers):
        return None
    if unset := unset_values(config.tree().get("cluster")):
        raise ConfigError(unset)
    if not journal.database.is_remote:
        why = "needs a journal that all machines share; set storage.url to postgresql://..."
        raise ConfigError([Problem("cluster.temporal", why)])
    if not find_spec("temporalio"):
        raise ConfigError([Problem("cluster.temporal", needs_extra("cluster"))])
    return import_module("sgr_core.cluster.dispatcher").TemporalDispatcher  # type: ignore[no-any-return]
