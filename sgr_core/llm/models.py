"""Choosing the adapter for an endpoint, and what every model call needs around it."""

import functools
import pkgutil

from pydantic_core import to_json

from sgr_core._concurrency import in_thread
from sgr_core._text import Json
from sgr_core.errors import SgrError
from sgr_core.events import Usage
from sgr_core.llm import prices
from sgr_core.llm.base import Model, ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.endpoint import Endpoint, missing_key
from sgr_core.llm.errors import ModelError
from sgr_core.llm.learned_quirks import LearnedQuirks, adapt, apply_quirks
from sgr_core.llm.local import server as local
from sgr_core.llm.media import for_model, has_media
from sgr_core.llm.native.model import SDKS, has_sdk, install_advice
from sgr_core.llm.ollama import Ollama
from sgr_core.llm.openai_chat.local_model import LocalModel
from sgr_core.llm.openai_chat.model import OpenAIChatModel

# The adapter for each value of `llm.api`. It is imported when it is first used.
ADAPTERS = {
    "chat": "sgr_core.llm.openai_chat.model:OpenAIChatModel",
    "responses": "sgr_core.llm.openai_responses.model:OpenAIResponsesModel",
    "anthropic": "sgr_core.llm.anthropic.model:AnthropicModel",
    "gemini": "sgr_core.llm.gemini.model:GeminiModel",
}


def model_class(endpoint: Endpoint) -> type[Model]:
    if endpoint.model_class:
        return endpoint.model_class
    return LocalModel if endpoint.is_local and endpoint.api == "chat" else _adapter(endpoint.api)


@functools.cache
def _adapter(api: str) -> type[Model]:
    adapter: type[Model] = pkgutil.resolve_name(ADAPTERS[api])
    return adapter


def missing_extra(endpoint: Endpoint) -> str | None:
    """Say what to install, if the endpoint needs an extra that is not there."""
    if endpoint.model_class:
        return None
    if endpoint.is_local and not local.is_installed():
        return local.INSTALL
    if endpoint.api in SDKS and not has_sdk(endpoint.api):
        return install_advice(endpoint.api)
    return None


def request_body(request: ModelRequest) -> Json:
    """Return the body that the request is sent as."""
    request = for_model(request)
    return model_class(request.endpoint).request_body(request) or OpenAIChatModel.request_body(request)


class Models:
    """The adapters of one event loop. All its runs share them, their connections and what they have learned."""

    def __init__(self) -> None:
        self._models: dict[type[Model], Model] = {}
        self._learned = LearnedQuirks()
        self._ollama = Ollama()

    def _model(self, endpoint: Endpoint) -> Model:
        if (cls := model_class(endpoint)) not in self._models:
            self._models[cls] = cls()
        return self._models[cls]

    async def prepare(self, endpoint: Endpoint) -> None:
        """Do the slow first-time work for an endpoint."""
        await self._model(endpoint).prepare(endpoint)
        if not (endpoint.is_local or endpoint.quirks.ollama):
            prices.start_loading()

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None = None) -> ModelResponse:
        """Get one response, with a priced usage. Raises `ModelError` if there is none.

        If the server refuses a setting that the user did not choose, `request` is changed and sent again.
        """
        if (endpoint := request.endpoint).lacks_key:
            raise ModelError(missing_key(endpoint), "fatal")
        changes: Json = {}
        apply_quirks(request, self._learned.of(endpoint))
        while True:
            try:
                response = await self._attempt(request, on_delta)
                break
            except ModelError as error:
                if error.kind == "bad_output":
                    response = ModelResponse(problem=str(error), usage=error.usage)
                    break
                if not (change := adapt(request, error.refusal, changes, request_body)):
                    error.usage = error.usage and _completed(error.usage, endpoint)
                    raise
                changes |= change
        self._learned.remember(endpoint, changes)
        response.usage = _completed(response.usage or _estimated(request, response), endpoint)
        return response

    async def _attempt(self, request: ModelRequest, on_delta: OnDelta | None) -> ModelResponse:
        endpoint, model = request.endpoint, self._model(request.endpoint)
        if (most := endpoint.quirks.max_tools) and len(request.tools) > most:
            why = f"it takes {most} tools, and this request has {len(request.tools)}"
            raise ModelError(
                f"{why} (lower execution.max_tools, so that the model searches for them)", "fatal"
            )
        if has_media(request):
            request = await in_thread(for_model, request)  # reading a PDF takes time
        if endpoint.quirks.ollama:
            await self._ollama.check_fits(request)
        response = await model.complete(request, on_delta)
        if not isinstance(response, ModelResponse):
            raise SgrError(f"{type(model).__name__}.complete should return a ModelResponse")
        return response

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.close()
        await self._ollama.close()


def _estimated(request: ModelRequest, response: ModelResponse) -> Usage:
    """Count characters, so that a budget holds on a server that reports no usage."""
    written = len(response.text) + sum(len(str(call.arguments)) for call in response.calls)
    read = len(to_json(request_body(request)))
    return Usage(prompt_tokens=read // 4, completion_tokens=written // 4 + 1, estimated=True)


def _completed(usage: Usage, endpoint: Endpoint) -> Usage:
    total = max(usage.total_tokens, usage.prompt_tokens + usage.completion_tokens)
    return prices.priced(usage.model_copy(update={"model_calls": 1, "total_tokens": total}), endpoint)
