"""Pieces that the request builders share."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from sgr_core._text import Json, one_line
from sgr_core.llm.base import ModelRequest
from sgr_core.llm.errors import ModelError
from sgr_core.messages import Message, Text, Thinking, ToolCall, UnknownPart

SYSTEM_ROLES = ("system", "developer")
BARE_PDF = "JVBER"  # how a PDF starts in base64; a chat message may hold one without the `data:` prefix
_STEP_FIELDS = ("tools", "tool_choice", "response_format")


@dataclass(frozen=True)
class InlineData:
    media_type: str
    base64: str


def inline_data(url: str) -> InlineData | None:
    """Split a `data:` URL into its type and its bytes. Returns None for a web address."""
    if url.startswith(BARE_PDF):
        return InlineData("application/pdf", url)
    if not url.startswith("data:"):
        return None
    head, _, data = url.removeprefix("data:").partition(",")
    if not head.endswith(";base64"):
        data = base64.b64encode(unquote_to_bytes(data)).decode()
    return InlineData(head.partition(";")[0].lower() or "text/plain", data)


def unsupported(part: UnknownPart, api: str) -> ModelError:
    kind = one_line(str(part.data.get("type")), 40)
    return ModelError(
        f"a message part of type {kind!r} cannot be sent with llm.api: {api}; use chat", "fatal"
    )


def system_text(messages: Sequence[Message]) -> str:
    """Join the system messages, for an API that takes them apart from the conversation."""
    return "\n\n".join(m.text for m in messages if m.role in SYSTEM_ROLES and m.text.strip())


def settings(request: ModelRequest) -> tuple[Json, int | None]:
    """Return the sampling and passed-on settings under their chat names, and the reply's token limit."""
    own_fields = {name: value for name, value in request.chat_fields.items() if name not in _STEP_FIELDS}
    given = request.parameters() | own_fields
    given.pop("stream_options", None)  # these APIs always report usage
    limit = given.pop("max_completion_tokens", None)
    return given, request.max_tokens_cap or limit or request.token_limit()


def merged(body: Json, changes: Json) -> Json:
    """Merge nested objects too, so that a setting adds to one that the adapter wrote."""
    result = dict(body)
    for name, value in changes.items():
        both_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        result[name] = merged(body[name], value) if both_objects else value
    return result


def in_written_order(
    message: Message, api: str, text_type: str, call_type: str
) -> Iterator[tuple[Json, Text | ToolCall | None]]:
    """Put an assistant message's thinking, text and calls back in the order in which the model wrote them.

    A reader stores the reply's items under its API's name: thinking whole, and for each text and call a
    placeholder of the type `text_type` or `call_type`. This yields each stored item with the part that
    takes its place, if there is one, and then the parts that had no placeholder.
    """
    texts = [part for part in message.parts if isinstance(part, Text) and part.text.strip()]
    calls = [part for part in message.parts if isinstance(part, ToolCall)]
    thinking = [part for part in message.parts if isinstance(part, Thinking)]
    for part in thinking:
        for item in part.provider_data.get(api, ()):
            if item.get("type") == text_type and texts:
                yield item, texts.pop(0)
            elif item.get("type") == call_type and calls:
                yield item, calls.pop(0)
            else:
                yield item, None
    for text in texts:
        yield {"type": text_type}, text
    for call in calls:
        yield {"type": call_type}, call
