"""`HttpTool`: one HTTP endpoint, described in YAML."""

import functools
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from sgr_core._text import Json, one_line, suggest
from sgr_core.config.sections.fields import Url
from sgr_core.config.sections.tools import CONTEXT_PLACEHOLDER
from sgr_core.tools.builtin.http.operation import (
    FORM,
    JSON,
    READ_METHODS,
    RESERVED_HEADERS,
    VARIABLE,
    Operation,
    Parameter,
)
from sgr_core.tools.builtin.http.request import RequestBuilder
from sgr_core.tools.builtin.http.request_tool import request_tool
from sgr_core.tools.builtin.http.run_values import check_placeholders
from sgr_core.tools.builtin.http.settings import HEADER_NAME, HttpSettings
from sgr_core.tools.toolset import Tool

Method = Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"]
_LOCATIONS = ("path", "query", "header", "body")


def _schema_of(parameter: Json) -> Json:
    """Return a parameter's JSON schema, which lacks the two keys that we add to it."""
    return {
        key: value
        for key, value in parameter.items()
        if key != "in" and not (key == "required" and isinstance(value, bool))
    }


def _check_parameter(parameter: Json) -> Json:
    from jsonschema import Draft202012Validator, SchemaError

    if parameter.get("in", "query") not in _LOCATIONS:
        raise ValueError(f"`in` should be one of {', '.join(_LOCATIONS)}")
    try:
        Draft202012Validator.check_schema(_schema_of(parameter))
    except SchemaError as error:
        raise ValueError(
            f"should be a JSON schema, such as {{type: string}}: {one_line(error.message)}"
        ) from None
    return parameter


class HttpTool(HttpSettings):
    """One endpoint as a tool. It reads by default; with a method that writes, its calls need approval."""

    description: str
    """What the model is told that the tool does."""
    url: Annotated[Url, AfterValidator(check_placeholders)]
    """A `{name}` in its path or query stands for a parameter, and `{context.name}` for a value of the run."""
    method: Annotated[Method, BeforeValidator(lambda method: str(method).upper())] = "GET"
    parameters: dict[str, Annotated[Json, AfterValidator(_check_parameter)]] = {}
    """A JSON schema for each argument, which may also say `required: false` and where it goes, with `in`."""
    body: Literal["json", "form"] = "json"
    """How the parameters of the body are encoded."""

    @field_validator("url")
    @classmethod
    def _check_host(cls, url: str) -> str:
        if VARIABLE.search(urlsplit(url).netloc):
            raise ValueError("the host cannot be a parameter, since the model would choose where keys go")
        return url

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if "${" in self.url:  # an unset variable, which is reported as such
            return self
        in_url = VARIABLE.findall(self.url)
        for name in in_url:
            if name not in (*self.parameters, *self._fixed_values):
                raise ValueError(
                    f"the url has {{{name}}}, which `parameters` lacks; {suggest(name, self.parameters)}"
                )
        for each in self._operation.parameters:
            written = self.parameters.get(each.name, {})
            if each.location == "path" and each.name not in in_url:
                raise ValueError(
                    f"the parameter {each.name} goes into the path, so the url needs {{{each.name}}}"
                )
            if each.location == "path" and not (each.required or "default" in written):
                raise ValueError(
                    f"the parameter {each.name} is in the url, so it needs a default to be optional"
                )
            if each.location == "body" and self.method in READ_METHODS:
                raise ValueError(f"the parameter {each.name} cannot go into the body of a {self.method}")
            is_header_name = HEADER_NAME.fullmatch(each.name) and each.name.lower() not in RESERVED_HEADERS
            if each.location == "header" and not is_header_name:
                raise ValueError(f"the parameter {each.name} cannot be a header; set it under `headers`")
        return self

    @property
    def _fixed_values(self) -> Json:
        """`fixed`, and the url's `{context.name}` placeholders as parameters that are fixed to themselves."""
        return self.fixed | {found[0][1:-1]: found[0] for found in CONTEXT_PLACEHOLDER.finditer(self.url)}

    @functools.cached_property
    def _operation(self) -> Operation:
        in_url = VARIABLE.findall(self.url)
        usual = "query" if self.method in (*READ_METHODS, "DELETE") else "body"
        parameters = []
        for name in dict.fromkeys([*self.parameters, *self._fixed_values]):
            written = self.parameters.get(name, {})
            location: Any = "path" if name in in_url else written.get("in", usual)
            required = written.get("required") is not False and "default" not in written
            parameters.append(Parameter(name, location, _schema_of(written), required))
        return Operation(
            self.name,
            self.description,
            self.method.upper(),
            re.sub(r"#.*", "", self.url),
            parameters,
            FORM if self.body == "form" else JSON,
            needs_body=any(each.location == "body" for each in parameters),
        )

    def tools(self) -> Sequence[Tool]:
        settings = self.model_copy(update={"fixed": self._fixed_values})
        return [request_tool(RequestBuilder(self._operation, settings, sends_defaults=True))]
