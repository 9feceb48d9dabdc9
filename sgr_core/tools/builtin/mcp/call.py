"""One call of an MCP tool, through the questions that the server asks the user on the way."""

import asyncio
import re
from collections.abc import Awaitable
from typing import Any

import mcp
from mcp import types
from pydantic import BaseModel

from sgr_core._text import Json, one_line
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.mcp.client import McpClient
from sgr_core.tools.builtin.mcp.connection import Refused, Request
from sgr_core.tools.builtin.mcp.content import result_text, result_value
from sgr_core.tools.builtin.mcp.definitions import Definition
from sgr_core.tools.builtin.mcp.forms import form_of, question_text, read_answer
from sgr_core.tools.context import AgentContext
from sgr_core.tools.outcomes import Question

MAX_ROUNDS = 20  # of requests for one call, without a person in between
ROUND_SECONDS = 0.25  # the pause for a server that asks to be called again, and asks nothing else
_UNTRACED = (
    "The server asked the user a question while several calls were running, so it went unanswered. "
    "If this call needed the answer, make it again."
)


class _Answer(BaseModel):
    form: Json
    response: Json
    is_sent: bool = False


class _Dialog(BaseModel):
    """What a call has asked and been told. It is stored with each question, so any process can go on."""

    asking: Json | None = None  # the form that the user is asked to fill in
    answers: list[_Answer] = []
    # From revision 2026-07-28, a call ends with its questions and a state, and is sent again with both.
    forms: dict[str, Json] = {}
    request_state: str | None = None
    # An older server asks during the call, which cannot be kept open, so an answer makes the call again.
    was_cut_short: bool = False
    # What such a call returned, if it succeeded without the answer.
    unanswered_result: str | None = None

    def take(self, form: Json) -> types.ElicitResult | None:
        """Return the user's answer to exactly this form. An answer serves once in each attempt at the call."""
        for answer in self.answers:
            if answer.form == form and not answer.is_sent:
                answer.is_sent = True
                return types.ElicitResult.model_validate(answer.response)
        self.asking = self.asking or form
        return None

    def take_all(self) -> dict[str, Any] | None:
        """Return the answers to all of `forms`, or None if the user has yet to give one."""
        trial = self.model_copy(deep=True)
        responses = {key: trial.take(form) for key, form in self.forms.items()}
        if trial.asking:
            self.asking = trial.asking
            return None
        self.answers = trial.answers
        return responses

    def start_over(self) -> None:
        self.forms, self.request_state = {}, None
        for answer in self.answers:
            answer.is_sent = False


class ToolCall:
    """`run` returns the tool's result, or a `Question` after which the tool is called again."""

    def __init__(self, client: McpClient, tool: Definition, arguments: Json, context: AgentContext) -> None:
        self._client, self._tool, self._arguments, self._context = client, tool, arguments, context
        self._dialog = _Dialog.model_validate(context.question_state or {})

    async def run(self) -> Any:
        dialog = self._dialog
        if dialog.asking:
            try:
                answer = read_answer(dialog.asking, self._context.answer or "")
            except ValueError as error:
                return self._question(f"That answer was not used: {one_line(str(error), 500)}.\n")
            if answer.action != "accept" and self._would_repeat():
                declined = f"The user declined to answer: {dialog.asking['message']}"
                if dialog.unanswered_result is None:
                    raise ToolError(declined)
                return f"{dialog.unanswered_result}\n{declined}"
            dialog.answers.append(_Answer(form=dialog.asking, response=answer.model_dump(exclude_none=True)))
            dialog.asking, dialog.was_cut_short, dialog.unanswered_result = None, False, None
        for _ in range(MAX_ROUNDS):
            responses = dialog.take_all()
            result = None if responses is None else await self._attempt(responses)
            if dialog.asking:
                return self._question()
            if result:
                return self._value(result)
        raise ToolError(f"the server asked for input {MAX_ROUNDS} times, and gave no result")

    def _would_repeat(self) -> bool:
        """Whether sending the user's answer could repeat what the tool did before it asked."""
        return self._dialog.was_cut_short and not self._tool.idempotent

    def _question(self, problem: str = "") -> Question:
        dialog = self._dialog
        text = problem + question_text(self._client.name, dialog.asking or {})
        if dialog.unanswered_result is not None:
            text += (
                f"\nWithout an answer, {self._tool.name} returned: {one_line(dialog.unanswered_result, 300)}"
            )
        if self._would_repeat():
            text += f"\nUnless you decline, {self._tool.name} runs again from its start."
        return Question(text, state=dialog.model_dump(mode="json"))

    async def _attempt(self, responses: dict[str, Any]) -> types.CallToolResult | None:
        """Send the call once. Returns None if it has to be sent again, maybe after a question."""
        dialog = self._dialog
        request = Request(on_question=lambda params: dialog.take(form_of(params)))

        def send(client: mcp.Client) -> Awaitable[Any]:
            is_legacy = client.session.initialize_result is not None
            return client.session.call_tool(
                self._tool.name,
                self._arguments,
                progress_callback=self._report_progress,
                input_responses=None if is_legacy else responses or None,
                request_state=dialog.request_state,
                allow_input_required=True,
            )

        if dialog.answers and not dialog.forms:
            # The server will ask again, and the answer must reach this call.
            self._client.exclusive_tools.add(self._tool.name)
        try:
            result = await self._client.send(send, request, self._tool)
        except Refused as refusal:
            if not dialog.asking and self._may_go_on(refusal.error):
                return None
            result = types.CallToolResult(content=[types.TextContent(text=_told(refusal))], is_error=True)
        if isinstance(result, types.InputRequiredResult):
            dialog.forms, dialog.request_state = _forms(result), result.request_state
            if not dialog.forms:
                await asyncio.sleep(ROUND_SECONDS)
            return None
        assert isinstance(result, types.CallToolResult)
        if dialog.asking:
            dialog.start_over()
            dialog.was_cut_short = True
            dialog.unanswered_result = None if result.is_error else one_line(result_text(result), 2000)
        elif request.may_have_asked:
            self._client.exclusive_tools.add(self._tool.name)
            result.content.append(types.TextContent(text=_UNTRACED))
        return result

    def _may_go_on(self, error: types.ErrorData | None) -> bool:
        """Handle the two errors after which a call is sent again. Returns whether this is one of them."""
        dialog = self._dialog
        if error is None:
            return False
        # A server that has restarted cannot read its earlier state. It asks again, and gets the same answers.
        if dialog.request_state and error.code == types.INVALID_PARAMS:
            is_expired = bool(re.search("request.?state", f"{error.message} {error.data}", re.IGNORECASE))
            if is_expired:
                dialog.start_over()
            return is_expired
        if error.code == types.URL_ELICITATION_REQUIRED and error.data:
            pages = types.ElicitationRequiredErrorData.model_validate(error.data).elicitations
            if any(answer.response["action"] != "accept" for answer in dialog.answers):
                return False
            dialog.forms = {str(position): form_of(page) for position, page in enumerate(pages)}
            return bool(pages)
        return False

    def _value(self, result: types.CallToolResult) -> Any:
        if result.is_error:
            raise ToolError(result_text(result) or "the tool failed")
        if any(isinstance(block, types.ResourceLink) for block in result.content):
            self._client.note_resource_link()
        return result_value(result)

    async def _report_progress(self, progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g}/{total:g}" if total else f"{progress:g}"
        self._context.report_progress(one_line(f"{message} ({count})" if message else count, 500))


def _forms(result: types.InputRequiredResult) -> dict[str, Json]:
    forms = {}
    for key, request in (result.input_requests or {}).items():
        if not isinstance(request, types.ElicitRequest):
            raise ToolError(f"the tool needs {request.method}, which this client does not offer")
        forms[key] = form_of(request.params)
    return forms


def _told(refusal: Refused) -> str:
    details = refusal.error.data if refusal.error else None
    return f"{refusal} ({one_line(str(details), 1000)})" if details else str(refusal)
