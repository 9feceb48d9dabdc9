"""The seam at which runs leave for other machines. Without `cluster.temporal`, each engine drives its own."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.config import Config
from sgr_core.config.tree import Node, unset_values
from sgr_core.errors import ConfigError, Problem
from sgr_core.events import Event
from sgr_core.journal import INSTALL, Journal

if TYPE_CHECKING:
    from sgr_core.runtime.engine import Engine


class Dispatcher(Protocol):
    followed: Counter[str]  # by run id: the readers in this process

    def dispatch(self, events: list[Event]) -> None:
        """See that a worker drives the run whose stored events these are. Asking twice does no harm."""

    def subscribe(self, run_id: str, after: int, deltas: bool) -> AsyncGenerator[Event]:
        """The run's events and its children's, up to and with its next halt."""


class KeylessBuilder(AgentBuilder):
    """For a process that only dispatches. Keys and local models are for the worker to have, and to check."""

    def build(self, spec: Node) -> BuiltAgent:
        bound = super().build(spec)
        bound.missing_credentials = []
        return bound


def find_dispatcher(config: Config, journal: Journal) -> "Callable[[Engine], Dispatcher] | None":
    """None if runs are driven here, as those of a journal in memory always are."""
    if not (config.cluster.temporal and journal.database.has_readers):
        return None
    if unset := unset_values(config.tree().get("cluster")):
        raise ConfigError(unset)
    if not journal.database.is_remote:
        why = "needs a journal that all machines share; set storage.url to postgresql://..."
        raise ConfigError([Problem("cluster.temporal", why)])
    if not find_spec("temporalio"):
        raise ConfigError([Problem("cluster.temporal", INSTALL)])
    return import_module("sgr_core.cluster.dispatcher").TemporalDispatcher  # type: ignore[no-any-return]
