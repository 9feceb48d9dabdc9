from collections.abc import Iterable
from typing import Any, ClassVar

from sgr_core.events import Event
from sgr_core.registry import StreamingGeneratorRegistry


class BaseStreamingGenerator:
    """A stream format. One instance, made with no arguments, renders one stream.

    The first event is of the run itself. Later ones with another `run_id` are its children's.
    """

    name: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        StreamingGeneratorRegistry.register(cls, vars(cls).get("name"))

    def render(self, event: Event) -> Iterable[str]:
        """The text to send for an event, in any number of pieces."""
        raise NotImplementedError
