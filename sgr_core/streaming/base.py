"""The base class of stream formats."""

from collections.abc import Iterable
from typing import Any, ClassVar

from sgr_core.events import Event
from sgr_core.registry import StreamingGeneratorRegistry


class BaseStreamingGenerator:
    """A stream format. One instance, made with no arguments, renders one stream.

    The first event is of the run itself. Later ones with another `run_id` are its children's.
    """

    name: ClassVar[str]
    media_type: ClassVar[str] = "text/event-stream"  # with any other, the server adds no keep-alive comments

    def __init_subclass__(cls, register: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if register:
            StreamingGeneratorRegistry.register(cls, vars(cls).get("name"))

    @classmethod
    def configuration_problem(cls) -> str | None:
        """Return what is wrong with a subclass, if anything. It is reported as a mistake in the config."""
        pushed = ("add_chunk", "add_content_delta", "add_tool_call", "add_tool_result", "add_done")
        if method := next((name for name in pushed if hasattr(cls, name)), None):
            return f"defines {method}, which is not offered; a generator has one method, render(event)"
        return "needs a method render(event)" if cls.render is BaseStreamingGenerator.render else None

    def render(self, event: Event) -> Iterable[str]:
        """Return the text to send for `event`, in any number of pieces."""
        raise NotImplementedError
