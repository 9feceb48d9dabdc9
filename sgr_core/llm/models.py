"""Choosing the adapter for an endpoint, and what every model call needs around it."""

import functools
import pkgutil

from pydantic_core import to_json

from sgr_core._text import Json
from sgr_core.errors import SgrError
from sgr_core.events import Usage
from sgr_core.llm.base import Model, ModelRequest, ModelResponse, OnDelta
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.errors import NO_KEY, ModelError
from sgr_core.llm.openai_chat.model import OpenAIChatModel

# The adapter for each value of `llm.api`. It is imported when it is first used.
ADAPTERS = {
    "chat": "sgr_core.llm.openai_chat.model:OpenAIChatModel",
    "responses": "sgr_core.llm.openai_responses.model:OpenAIResponsesModel",
    "anthropic": "sgr_core.llm.anthropic.model:AnthropicModel",
    "gemini": "sgr_core.llm.gemini.model:GeminiModel",
}


def model_class(endpoint: Endpoint) -> type[Model]:
    return endpoint.model_class or _adapter(endpoint.api)


@functools.cache
def _adapter(api: str) -> type[Model]:
    adapter: type[Model] = pkgutil.resolve_name(ADAPTERS[api])
    return adapter


def request_body(request: ModelRequest) -> Json:
    """Return the body that the request is sent as."""
    return model_class(request.endpoint).request_body(request) or OpenAIChatModel.request_body(request)


class Models:
    """The adapters of one event loop. All its runs share them, and so their connections."""

    def __init__(self) -> None:
        self._models: dict[type[Model], Model] = {}

    def _model(self, endpoint: Endpoint) -> Model:
        if (cls := model_class(endpoint)) not in self._models:
            self._models[cls] = cls()
        return self._models[cls]

    async def prepare(self, endpoint: Endpoint) -> None:
        await self._model(endpoint).prepare(endpoint)

    async def complete(self, request: ModelRequest, on_delta: OnDelta | None = None) -> ModelResponse:
        """Make one attempt, and give the response a priced usage. Raises `ModelError` if there is no reply."""
        if (endpoint := request.endpoint).lacks_key:
            raise ModelError(NO_KEY, "fatal")
        model = self._model(endpoint)
        try:
            response = await model.complete(request, on_delta)
        except ModelError as error:
            if error.kind != "bad_output":
                error.usage = error.usage and _completed(error.usage, endpoint)
                raise
            response = ModelResponse(problem=str(error), usage=error.usage)
        if not isinstance(response, ModelResponse):
            raise SgrError(f"{type(model).__name__}.complete should return a ModelResponse")
        response.usage = _completed(response.usage or _estimated(request, response), endpoint)
        return response

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.close()


def _estimated(request: ModelRequest, response: ModelResponse) -> Usage:
    """Count characters, so that a budget holds on a server that reports no usage."""
    written = len(response.text) + sum(len(str(call.arguments)) for call in response.calls)
    read = len(to_json(request_body(request)))
    return Usage(prompt_tokens=read // 4, completion_tokens=written // 4 + 1, estimated=True)


def _completed(usage: Usage, endpoint: Endpoint) -> Usage:
    usage.model_calls = 1
    usage.total_tokens = max(usage.total_tokens, usage.prompt_tokens + usage.completion_tokens)
    if endpoint.llm.prices:
        usage.cost = endpoint.cost(usage)
    return usage
