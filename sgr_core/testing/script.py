"""The steps of a script."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sgr_core._text import Json

Stop = Literal["end", "length", "refusal"]


@dataclass
class Reply:
    """One step of a script. `call`, `say`, `together` and `error` make the usual ones."""

    calls: Sequence[tuple[str, Json]] = ()
    text: str | None = None  # the content, exactly
    frames: Sequence[str] | None = None  # the whole body, exactly
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    pace: float = 0  # seconds between chunks
    cut: bool = False  # drop the connection in place of ending the body
    thinking: str = ""  # hidden reasoning, signed where the API signs it
    stop: Stop = "end"  # `length` is the token limit
    # It may also have `cached_tokens` and `cache_write_tokens`, which are part of the prompt's, and
    # `reasoning_tokens`, which are part of the completion's. None reports no usage.
    usage: Mapping[str, int] | None = field(
        default_factory=lambda: {"prompt_tokens": 100, "completion_tokens": 20}
    )


def call(tool: str, /, **arguments: Any) -> Reply:
    """Reply with a call of the tool named `tool`, with these `arguments`."""
    return Reply([(tool, arguments)])


def together(*calls: Reply) -> Reply:
    """Reply with several `calls` at once, each made by `call`."""
    return Reply([each for reply in calls for each in reply.calls])


def say(answer: Any) -> Reply:
    """Reply with the final `answer`: text, or data for an agent that has an `output` type."""
    return call("final_answer", answer=answer)


def error(status: int, message: str = "scripted error", headers: Mapping[str, str] | None = None) -> Reply:
    """Reply with an HTTP error that has this `status`, this `message` in its body, and these `headers`."""
    return Reply(frames=[json.dumps({"error": {"message": message}})], status=status, headers=headers or {})
