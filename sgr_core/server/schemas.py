"""The schemas of requests and responses. The OpenAPI document is generated from them."""

from typing import Annotated, Any, Generic, TypeVar

from fastapi import Header, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, model_validator

from sgr_core._text import MAX_DEPTH, Json, nested_too_deep, suggest, well_formed
from sgr_core.messages import File
from sgr_core.runtime import MAX_ID
from sgr_core.server.attachments import file_of
from sgr_core.server.auth import digest

T = TypeVar("T")
MAX_NUMBER = 2**53
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID)]
Name = Annotated[str, Field(max_length=1000)]
# Every list and mapping in a body stops at its first wrong item, because each error takes a kilobyte.
Items = Annotated[list[T], Field(fail_fast=True)]
ById = Annotated[dict[str, T], Field(fail_fast=True)]


def _as_run_id(key: str | None) -> str | None:
    """Use an idempotency `key` as the run's id, or its hash if it is not a valid id."""
    if not key:
        return None
    fits = len(key) <= 128 and key.isascii() and key.isprintable() and key.strip(". ")
    return key if fits and not {"/", "~"} & set(key) else digest(key)[:32]


IdempotencyKey = Annotated[
    str | None,
    AfterValidator(_as_run_id),
    Header(description="Names the run. The same key and input return or continue it."),
]
TokenLimit = Annotated[
    int | None, Field(ge=1, le=MAX_NUMBER, description="Lowers the agent's limit on each reply of its model.")
]
Unsupported = Annotated[Any, Field(description="It cannot be honoured, so a value gets status 400.")]
Limit = Annotated[int, Query(ge=1, le=500)]
Before = Annotated[int | None, Query(ge=0, le=MAX_NUMBER, description="The `next` of the page before.")]
Wait = Annotated[bool, Query(description="False replies at once, with 202 if the run is still going.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, given: Any) -> Any:
        if nested_too_deep(given):
            raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        if isinstance(given := well_formed(given), dict) and cls.model_config["extra"] == "forbid":
            for key in given.keys() - cls.model_fields.keys():
                raise ValueError(f"unknown field {key[:60]!r}; {suggest(key[:60], cls.model_fields)}")
        return given


class FileBody(Body):
    """An image, a PDF or a text file."""

    name: Name
    data: str
    """Its bytes, in base64 or as a `data:` URL."""
    media_type: Name | None = None
    """By default, the name's extension tells it."""


def files_of(files: list[FileBody] | None) -> list[File]:
    return [file_of(file.name, file.data, file.media_type) for file in files or ()]


class DecisionsBody(Body):
    approvals: ById[StrictBool] | None = None
    """By pending id: allow or deny a call; repeat or give up a call in doubt."""
    answers: ById[str] | None = None
    """By pending id: the answer to a question, the reason for a denial, or the result of a call in doubt."""


class StartBody(DecisionsBody):
    run_id: Id | None = None
    """Names the run, as `Idempotency-Key` does."""
    thread_id: Id | None = None
    """The conversation to remember and continue."""
    resource_id: Id | None = None
    """The owner of the run. A client's key sets it."""
    context: Json | None = None
    """Values for prompts, tools and guards."""


class AgentBody(StartBody):
    prompt: str | None = None
    messages: Items[Json] | None = None
    """Chat messages, in place of a prompt."""
    files: Items[FileBody] | None = None
    """Files to attach to the prompt, or to the last message."""
    model: Name | Annotated[Items[Name], Field(max_length=100)] | None = None
    temperature: float | None = None
    top_p: float | None = None
    system: str | None = None


class WorkflowBody(StartBody):
    input: Any = None


class ResumeBody(DecisionsBody):
    take_over: bool = False
    """Take the run from a process that is frozen."""


class ForkBody(Body):
    step: Annotated[int, Field(ge=0)] | None = None
    """How many steps to keep. By default all but the last."""
    new_run_id: Id | None = None
    model: Name | None = None
    current_config: bool = False
    """Use the current definition in place of the stored one."""


class Messages(Body):
    model_config = ConfigDict(extra="ignore")

    messages: Items[Json] = Field(min_length=1)


class ChatBody(Messages):
    """OpenAI's hints about sampling, cost and speed, such as `seed` and `service_tier`, have no effect."""

    model: Name | None = None
    """An agent's name, or the id of a run that waits for this message."""
    stream: bool | None = None
    stream_options: Json | None = None
    n: Annotated[int, Field(ge=1)] | None = None
    """Only 1 is supported."""
    tools: Items[Json] | None = None
    """Functions that the client carries out. They are offered beside the agent's tools."""
    tool_choice: Name | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: Json | None = None
    max_tokens: TokenLimit = None
    max_completion_tokens: TokenLimit = None
    temperature: float | None = None
    top_p: float | None = None
    thread_id: Id | None = None
    """With a thread, send only the new messages."""
    resource_id: Id | None = None
    context: Json | None = None
    audio: Unsupported = None
    functions: Unsupported = None
    logit_bias: Unsupported = None
    logprobs: Unsupported = None
    stop: Unsupported = None
    web_search_options: Unsupported = None


class Page(BaseModel, Generic[T]):
    data: list[T]
    next: int | None = Field(None, description="Give it as `before` for the next page. Null on the last.")


class Named(BaseModel):
    name: str
    description: str


class Deleted(BaseModel):
    deleted: int = Field(description="How many runs or facts were deleted.")


class ThreadMessage(BaseModel):
    run_id: str
    resource_id: str | None
    role: str
    content: Any


class ErrorDetails(BaseModel):
    message: str
    type: str
    code: str
    run_id: str | None = None


class Error(BaseModel):
    error: ErrorDetails
    detail: str


ERRORS: dict[int | str, Json] = {
    "4XX": {"model": Error, "description": "The request was refused"},
    "5XX": {"model": Error, "description": "The run failed, or the config or the journal has an error"},
}
STREAMS: dict[int | str, Json] = {200: {"content": {"text/event-stream": {}}}}
