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
    run_id: str | None  # the same id returns or continues the same run
    thread_id: str | None  # the conversation to continue
    resource_id: str | None  # the owner of the run and its thread
    context: Mapping[str, Any] | None  # JSON data for prompts, tools and guards
    approvals: Mapping[str, bool] | None  # by pending id, for a `run_id` that waits
    answers: Mapping[str, str] | None  # the same
    decided_by: str | None  # who decides; by default the user of this process
    strict: bool  # raise `Conflict`, not a warning, for a decision that contradicts an earlier one
    entry_point: str | None  # marks the run as one that this server resumes after a restart


class RunOptions(WorkflowOptions, total=False):
    messages: Sequence[Mapping[str, Any]] | None  # chat messages, in place of a prompt
    files: Sequence[Attachment] | None  # images, PDFs and text files to attach: paths, or `Image` and `File`
    previous_run_id: str | None  # a completed run whose conversation to continue, in place of a thread
    definition: AgentDefinition | None  # run this in place of the config's agent, in this process
    model: str | list[str] | None
    temperature: float | None
    top_p: float | None
    max_tokens: int | None  # of each reply of the model
    system: str | None  # the system prompt
    # Tools that the caller carries out, each a `name`, a `description` and `parameters`. A call makes the run wait.
    client_tools: Sequence[Mapping[str, Any]] | None
    output_schema: Mapping[str, Any] | None  # a JSON schema for the answer of an agent that has no `output`


class ResumeOptions(TypedDict, total=False):
    approvals: Mapping[str, bool] | None  # by pending id: allow or deny a call, or repeat one in doubt
    answers: Mapping[str, str] | None  # by pending id: an answer, a reason to deny, or a call's known result
    resource_id: str | None
    decided_by: str | None  # who decides; by default the user of this process
    strict: bool  # raise `Conflict`, not a warning, for a decision that contradicts an earlier one
    take_over: bool  # take the run from a process that is frozen
    entry_point: str | None


class ForkOptions(TypedDict, total=False):
    new_run_id: str | None
    model: str | None
    context: Mapping[str, Any] | None  # values that replace those of the stored context
    current_config: bool  # use the current definition in place of the stored one
    resource_id: str | None
    entry_point: str | None


def agent_request(name: str, prompt: Any, options: RunOptions) -> tuple[RunRequest, Decisions]:
    check_options(options, RunOptions)
    if prompt is not None and options.get("messages") is not None:
        raise UsageError("give a prompt or messages, not both")
    if any(isinstance(text, os.PathLike | bytes) for text in _texts(prompt, options.get("messages"))):
        raise UsageError("the prompt should be text; to attach a file, pass files=[path]")
    layer = specs.options_layer(
        **{key: options.get(key) for key in ("model", "temperature", "top_p", "max_tokens", "system")}
    )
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
