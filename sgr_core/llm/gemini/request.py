"""The body of a generateContent request."""

import functools
import re

from sgr_core._text import Json
from sgr_core.llm.base import ModelRequest, OutputSchema, ToolSpec
from sgr_core.llm.gemini.contents import contents, function_name
from sgr_core.llm.native.request import merged, settings, system_text
from sgr_core.llm.schema.keywords import keep_keywords, rewrite

# The `llm` keys that belong in `generationConfig`, with their names there.
_GENERATION = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "stop": "stopSequences",
    "frequency_penalty": "frequencyPenalty",
    "presence_penalty": "presencePenalty",
}
_KEYWORDS = ("format", "minimum", "maximum", "minItems", "maxItems")
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192}
_LARGEST_BUDGET = 24_576
_SMALLEST_PRO_BUDGET = 128
_BEFORE_GEMINI_3 = re.compile(r"gemini-[12]\b")
_HAS_MINIMAL_LEVEL = re.compile(r"gemini-3(\.[0-6])?-flash")


def gemini_body(request: ModelRequest) -> Json:
    endpoint = request.endpoint
    given, limit = settings(request)
    if isinstance(given.get("stop"), str):
        given["stop"] = [given["stop"]]
    if given.get("parallel_tool_calls") is True or not request.tools:  # the API has no such field
        given.pop("parallel_tool_calls", None)
    generation = {_GENERATION[name]: given.pop(name) for name in _GENERATION if name in given}
    if limit:
        generation["maxOutputTokens"] = limit
    if endpoint.llm.reasoning_effort:
        generation["thinkingConfig"] = _thinking(endpoint.model, endpoint.llm.reasoning_effort)
    if request.output_schema or request.json_output:
        generation["responseMimeType"] = "application/json"
    if request.output_schema:
        generation["responseJsonSchema"] = _output_schema(request.output_schema)
    body: Json = {"generationConfig": generation}
    if system := system_text(request.messages):
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if request.tools:
        body["tools"] = [{"functionDeclarations": [_declaration(tool) for tool in request.tools]}]
        if request.tool_choice:
            mode = "ANY" if request.tool_choice == "required" else "AUTO"
            body["toolConfig"] = {"functionCallingConfig": {"mode": mode}}
    turns = contents(request.messages, media_in_results=not _BEFORE_GEMINI_3.search(endpoint.model))
    return merged(merged(body, given), endpoint.llm.extra_body) | {"contents": turns}


def _thinking(model: str, effort: str) -> Json:
    """Choose the nearest setting that the model has. Most cannot stop thinking altogether."""
    shown = {"includeThoughts": effort != "none"}
    if _BEFORE_GEMINI_3.search(model):
        budget = _BUDGETS.get(effort, _LARGEST_BUDGET)
        return shown | {"thinkingBudget": max(budget, _SMALLEST_PRO_BUDGET) if "pro" in model else budget}
    if effort in ("none", "minimal"):
        effort = "minimal" if _HAS_MINIMAL_LEVEL.search(model) else "low"
    return shown | {"thinkingLevel": "HIGH" if effort in ("xhigh", "max") else effort.upper()}


@functools.lru_cache(4096)
def _declaration(tool: ToolSpec) -> Json:
    schema = rewrite(tool.schema, _supported)
    return {"name": function_name(tool.name), "description": tool.description, "parametersJsonSchema": schema}


@functools.lru_cache(1024)
def _output_schema(output: OutputSchema) -> Json:
    return rewrite(output.schema, _supported)


def _supported(schema: Json) -> Json:
    return keep_keywords(schema, lambda keyword, _: keyword in _KEYWORDS)
