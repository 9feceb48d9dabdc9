"""From an operation, its toolset's settings and a call's arguments to a request."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, urlencode

from sgr_core._text import Json
from sgr_core.errors import ToolError
from sgr_core.llm.schema.simplify import parameters
from sgr_core.tools.builtin.http import encoding
from sgr_core.tools.builtin.http.operation import (
    FORM,
    MULTIPART,
    RESERVED_HEADERS,
    VARIABLE,
    Location,
    Operation,
    Parameter,
    folded,
)
from sgr_core.tools.builtin.http.run_values import fill
from sgr_core.tools.builtin.http.settings import HttpSettings
from sgr_core.tools.context import AgentContext

if TYPE_CHECKING:
    import httpx2

Values = list[tuple[Parameter, Any]]


@dataclass(eq=False)
class RequestBuilder:
    operation: Operation
    settings: HttpSettings
    check_url: Callable[[Operation, str], None] | None = None  # raises `ToolError` to refuse a filled-in URL
    sends_defaults: bool = False  # in a spec, a default only says what the server assumes

    @functools.cached_property
    def _fixed(self) -> Json:
        return {folded(name): value for name, value in self.settings.fixed.items()}

    @functools.cached_property
    def _set_in_query(self) -> set[str]:
        in_url = parse_qsl(self.operation.url.partition("?")[2], keep_blank_values=True)
        return {folded(name) for name in (*self.settings.query, *dict(in_url))}

    def _is_fixed(self, parameter: Parameter) -> bool:
        return parameter.location != "whole body" and folded(parameter.name) in self._fixed

    def _is_set(self, parameter: Parameter) -> bool:
        """Whether the settings or the client itself send this header or query parameter."""
        if parameter.location == "header":
            return parameter.name.lower() in (*RESERVED_HEADERS, *map(str.lower, self.settings.headers))
        return parameter.location == "query" and folded(parameter.name) in self._set_in_query

    @functools.cached_property
    def arguments(self) -> dict[str, Parameter]:
        """The parameters that the model chooses, by the names that it sees."""
        hidden = [each for each in self.operation.parameters if self._is_fixed(each) or self._is_set(each)]
        return self.operation.arguments(hidden)

    @functools.cached_property
    def schema(self) -> Json:
        """The schema of the arguments. It is made on first use, since most tools of a large API are never shown."""
        fields = {name: parameter.schema for name, parameter in self.arguments.items()}
        required = [name for name, parameter in self.arguments.items() if parameter.required]
        return parameters({"properties": fields, "required": required, "$defs": self.operation.definitions})

    def build(self, arguments: Json, context: AgentContext) -> "httpx2.Request":
        """Return the request, without the settings' `headers` and `query`. Raises `ToolError` for a bad value."""
        import httpx2

        if self.sends_defaults:
            schemas = {name: parameter.schema for name, parameter in self.arguments.items()}
            defaults = {name: each["default"] for name, each in schemas.items() if "default" in each}
            arguments = defaults | arguments
        values = [(self.arguments[name], value) for name, value in arguments.items()]
        values += [
            (parameter, fill(self._fixed[folded(parameter.name)], context))
            for parameter in self.operation.parameters
            if self._is_fixed(parameter) and not self._is_set(parameter)
        ]
        headers = {each.name: encoding.header_text(each, value) for each, value in _at("header", values)}
        if cookies := [encoding.cookie_text(each, value) for each, value in _at("cookie", values)]:
            headers["Cookie"] = "; ".join(cookies)
        if not self.operation.read_only:
            headers["Idempotency-Key"] = context.idempotency_key
        body = self._body(values, context)
        if "content" in body:
            headers["Content-Type"] = self.operation.media_type
        try:
            return httpx2.Request(self.operation.method, self._url(values), headers=headers, **body)
        except httpx2.InvalidURL as error:
            raise ToolError(f"the arguments make no valid URL: {error}") from None

    def _url(self, values: Values) -> str:
        in_url = {each.name: (each, value) for each, value in values if each.location == "path"}
        path, _, query = self.operation.url.partition("?")
        path = VARIABLE.sub(lambda found: encoding.path_text(*in_url[found[1]]), path)
        if self.check_url:
            self.check_url(self.operation, path)
        query = VARIABLE.sub(lambda found: quote(encoding.as_text(in_url[found[1]][1]), safe=""), query)
        pairs = [pair for each, value in _at("query", values) for pair in self._query_pairs(each, value)]
        query = "&".join(filter(None, [query, urlencode(pairs, quote_via=quote)]))
        return f"{path}?{query}" if query else path

    def _query_pairs(self, parameter: Parameter, value: Any) -> encoding.Pairs:
        """The keys of an object can become names in the query, and must not stand for another parameter."""
        pairs = encoding.form_pairs(parameter, value)
        taken = {*self._fixed, *self._set_in_query}
        taken.update(folded(each.name) for each in self.operation.parameters if each.location == "query")
        for name, _ in pairs:
            head = folded(name.partition("[")[0])
            if name != parameter.name and parameter.style != "deepObject" and head in taken:
                raise ToolError(f"{parameter.name} cannot have the key {name!r}")
        return pairs

    def _body(self, values: Values, context: AgentContext) -> Json:
        """Return the keyword arguments that give a request its body."""
        media_type = self.operation.media_type
        fields = [(parameter, value) for parameter, value in values if parameter.location == "body"]
        data: Any = {parameter.name: value for parameter, value in fields}
        if whole := _at("whole body", values):
            parameter, data = whole[0][0], self._with_fixed(*whole[0], context)
            if isinstance(data, dict):
                fields = [(Parameter(key, "body", {}), value) for key, value in data.items()]
        elif not (fields or self.operation.needs_body):
            return {}
        if is_json(media_type):
            return {"content": json.dumps(data, ensure_ascii=False, allow_nan=False)}
        if whole and not (isinstance(data, dict) and media_type in (FORM, MULTIPART)):
            if self._fixed and media_type in (FORM, MULTIPART):  # as text, it could set a fixed field
                raise ToolError(f"{parameter.name} should be an object")
            return {"content": encoding.as_text(data)}
        pairs = [(each, *pair) for each, value in fields for pair in encoding.form_pairs(each, value)]
        if media_type == MULTIPART:
            return {
                "files": [
                    (name, (name if each.style == "file" else None, text.encode()))
                    for each, name, text in pairs
                ]
            }
        return {"content": urlencode([(name, text) for _, name, text in pairs])}

    def _with_fixed(self, parameter: Parameter, body: Any, context: AgentContext) -> Any:
        """Set the fixed fields in a body that the model wrote whole: a free-form object, or a list of objects."""
        if isinstance(body, list):
            return [self._with_fixed(parameter, item, context) for item in body]
        if not isinstance(body, dict):
            return body
        names = [name for name in (*parameter.item_fields, *body) if folded(name) in self._fixed]
        return body | {name: fill(self._fixed[folded(name)], context) for name in names}


def is_json(media_type: str) -> bool:
    return bool(re.search(r"[/+]json\b", media_type))


def _at(location: Location, values: Values) -> Values:
    return [(each, value) for each, value in values if each.location == location and value is not None]
