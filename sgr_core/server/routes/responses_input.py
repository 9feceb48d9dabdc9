"""The body of a request to the Responses API, and its `input` as chat messages."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from sgr_core._text import Json, one_line
from sgr_core.errors import UsageError
from sgr_core.server.schemas import Body, Id, Items, Name, TokenLimit, Unsupported


class Lenient(Body):
    model_config = ConfigDict(extra="ignore")


class InputItem(Lenient):
    """A message, a function call, its output, or a reference to an item of an earlier response."""

    type: Name | None = None
    id: Annotated[str, Field(max_length=3000)] | None = None
    role: Literal["user", "assistant", "system", "developer"] | None = None
    content: str | Items[Json] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: str | Items[Json] | None = None

    @property
    def is_reference(self) -> bool:
        return self.type == "item_reference" or (
            self.type is None and self.role is None and self.id is not None
        )


class Conversation(Lenient):
    id: Id


class TextSettings(Lenient):
    format: Json | None = None


class ResponsesBody(Lenient):
    """OpenAI's hints about cost and speed, such as `reasoning` and `service_tier`, have no effect."""

    model: Name
    """An agent's name."""
    input: str | Annotated[Items[InputItem], Field(min_length=1, max_length=10_000)]
    instructions: str | None = None
    previous_response_id: Annotated[str, Field(max_length=3000)] | None = None
    conversation: Id | Conversation | None = None
    """The id of a thread. Any name starts one."""
    stream: bool | None = None
    background: bool | None = None
    store: bool | None = None
    """If false, the response cannot be retrieved or continued by its id. Its run is in the journal all the same."""
    tools: Items[Json] | None = None
    tool_choice: Name | Json | None = None
    parallel_tool_calls: bool | None = None
    text: TextSettings | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: TokenLimit = None
    metadata: Json | None = None
    """It is kept as `metadata` in the run's context."""
    resource_id: Id | None = None
    context: Json | None = None
    max_tool_calls: Unsupported = None
    top_logprobs: Unsupported = None
    prompt: Unsupported = None


def chat_messages(items: list[InputItem]) -> list[Json]:
    """Convert input items, none of which is a reference. Raises `UsageError` for one that has no equivalent."""
    messages: list[Json] = []
    for item in items:
        kind = item.type or "message"
        if kind == "message" and item.role and item.content is not None:
            messages.append({"role": item.role, "content": _content(item.content)})
        elif kind == "function_call" and item.call_id and item.name:
            if not (messages and messages[-1]["role"] == "assistant"):
                messages.append({"role": "assistant", "content": None})
            function = {"name": item.name, "arguments": item.arguments or "{}"}
            call = {"id": item.call_id, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output" and item.call_id:
            messages.append(
                {"role": "tool", "tool_call_id": item.call_id, "content": _content(item.output or "")}
            )
        elif kind != "reasoning":  # that is another model's, which ours cannot read
            raise UsageError(f"an input item of the type {one_line(kind, 60)} is incomplete or not supported")
    if not messages:
        raise UsageError("the input has no message")
    return messages


def _content(content: str | list[Json]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    parts = [_part(part) for part in content]
    return parts[0]["text"] if len(parts) == 1 and "text" in parts[0] else parts


def _part(part: Json) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
            return {"type": "image_url", "image_url": {"url": url, **detail}}
        case {"type": "input_file"}:
            return {"type": "file", "file": {key: part.get(key) for key in ("filename", "file_data")}}
    raise UsageError(
        "a content part should be text, an input_image with image_url, or an input_file with file_data"
    )
