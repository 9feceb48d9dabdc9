"""The options of a run, and the request that they make."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from sgr_core._text import suggest
from sgr_core.builder import specs
from sgr_core.builder.request_schemas import client_tools_text, output_schema_text
from sgr_core.config import AgentDefinition
from sgr_core.errors import UsageError
from sgr_core.runtime.decisions import Decisions
from sgr_core.runtime.run_request import InMemory, RunRequest
from sgr_core.tools.attachments import Attachment, parts_for


class WorkflowOptions(TypedDict, total=False):
    """The options for starting a workflow. An agent's run takes them too."""

    run_id: str | None
    """The id to store the run under. The same id returns or continues the same run."""
    thread_id: str | None
    """The conversation to continue."""
    resource_id: str | None
    """The owner of the run and its thread."""
    context: Mapping[str, Any] | None
    """JSON data for prompts, tools and guards."""
    approvals: Mapping[str, bool] | None
    """Decisions by pending id, for a `run_id` that waits."""
    answers: Mapping[str, str] | None
    """Answers by pending id, for a `run_id` that waits."""
    decided_by: str | None
    """Who made those decisions. By default the user of this process."""
    strict: bool
    """Raise `Conflict`, instead of logging a warning, for a decision that contradicts an earlier one."""
    entry_point: str | None
    """For servers: marks the run as one that this server resumes after a restart."""


class RunOptions(WorkflowOptions, total=False):
    """The options for starting an agent."""

    messages: Sequence[Mapping[str, Any]] | None
    """Chat messages, in place of a prompt."""
    files: Sequence[Attachment] | None
    """Images, PDFs and text files to attach, as paths or as `Image` and `File`."""
    previous_run_id: str | None
    """A completed run whose conversation to continue, in place of a thread."""
    definition: AgentDefinition | None
    """A definition to run in place of the config's agent. It runs in this process."""
    model: str | list[str] | None
    """The model for this run, or a list to fall back along."""
    temperature: float | None
    """The temperature for this run."""
    top_p: float | None
    """The `top_p` for this run."""
    max_tokens: int | None
    """The most tokens of each reply of the model."""
    system: str | None
    """The system prompt for this run."""
    client_tools: Sequence[Mapping[str, Any]] | None
    """Tools that the caller carries out, each a `name`, a `description` and `parameters`. A call makes the run wait."""
    output_schema: Mapping[str, Any] | None
    """A JSON schema for the answer of an agent that has no `output`."""


class ResumeOptions(TypedDict, total=False):
    """The options for resuming a run."""

    approvals: Mapping[str, bool] | None
    """By pending id: whether to allow a call, or to repeat one that is in doubt."""
    answers: Mapping[str, str] | None
    """By pending id: the answer to a question, the reason for a denial, or the known result of a call in doubt."""
    resource_id: str | None
    """If given, the run has to belong to this owner."""
    decided_by: str | None
    """Who made the decisions. By default the user of this process."""
    strict: bool
    """Raise `Conflict`, instead of logging a warning, for a decision that contradicts an earlier one."""
    take_over: bool
    """Take the run from a process that still holds it, such as one that is frozen."""
    entry_point: str | None
    """For servers: marks the run as one that this server resumes after a restart."""


class ForkOptions(TypedDict, total=False):
    """The options for forking a run."""

    new_run_id: str | None
    """The id to store the fork under."""
    model: str | None
    """The model that the fork goes on with."""
    context: Mapping[str, Any] | None
    """Values that replace those of the stored context."""
    current_config: bool
    """Use the current definition in place of the stored one."""
    resource_id: str | None
    """If given, the original run has to belong to this owner."""
    entry_point: str | None
    """For servers: marks the fork as one that this server resumes after a restart."""


def agent_request(name: str, prompt: Any, options: RunOptions) -> tuple[RunRequest, Decisions]:
    check_options(options, RunOptions)
    if prompt is not None and options.get("messages") is not None:
        raise UsageError("give a prompt or messages, not both")
    if any(isinstance(text, os.PathLike | bytes) for text in _texts(prompt, options.get("messages"))):
        raise UsageError("the prompt should be text; to attach a file, pass files=[path]")
    settings = {key: options.get(key) for key in ("model", "temperature", "top_p", "max_tokens", "system")}
    layer = specs.options_layer(**settings)
    layer = specs.with_texts(
        layer,
        request_tools=client_tools_text(options.get("client_tools")),
        request_output=output_schema_text(options.get("output_schema")),
    )
    given = options.get("messages") if prompt is None else prompt
    request = RunRequest("agent", name, given, options=layer)
    request.previous_run_id = options.get("previous_run_id")
    request.attachments = parts_for(options.get("files") or ())
    if definition := options.get("definition"):
        request.in_memory = InMemory(definition)
    return _with_options(request, options)


def _texts(prompt: Any, messages: Any) -> list[Any]:
    """Return the prompt and each message's content, before anything has checked their types."""
    listed = messages if isinstance(messages, list | tuple) else []
    return [prompt, *(message.get("content") for message in listed if isinstance(message, Mapping))]


def workflow_request(name: str, given: Any, options: WorkflowOptions) -> tuple[RunRequest, Decisions]:
    check_options(options, WorkflowOptions)
    return _with_options(RunRequest("workflow", name, given), options)


def check_options(options: Mapping[str, Any], known: Any) -> None:
    for key in options.keys() - known.__optional_keys__:
        raise TypeError(f"unknown run option {key!r}; {suggest(key, known.__optional_keys__)}")


def _with_options(request: RunRequest, options: WorkflowOptions) -> tuple[RunRequest, Decisions]:
    if not isinstance(request.name, str):
        raise UsageError(f"give the {request.kind}'s name, not a {type(request.name).__name__}")
    request.run_id, request.resource_id = options.get("run_id"), options.get("resource_id")
    request.thread_id = options.get("thread_id")
    request.context, request.entry_point = options.get("context"), options.get("entry_point")
    return request, decisions_in(options)


def decisions_in(options: WorkflowOptions | ResumeOptions) -> Decisions:
    return Decisions(
        approvals=options.get("approvals") or {},
        answers=options.get("answers") or {},
        by=options.get("decided_by"),
        strict=options.get("strict", False),
    )
