"""The settings that `HttpTool` and `OpenApiTools` share."""

import re
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat, field_validator

from sgr_core._text import Json
from sgr_core.config.sections.fields import HeaderText
from sgr_core.tools.builtin.http.encoding import as_text, header_text
from sgr_core.tools.builtin.http.operation import Parameter
from sgr_core.tools.builtin.http.run_values import check_placeholders, fill
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolset import Toolset

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class HttpSettings(Toolset, register=False):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    headers: Annotated[dict[str, HeaderText], AfterValidator(check_placeholders)] = Field({}, repr=False)
    """Headers for every request, such as a key. They go to the API's own host only."""
    query: Annotated[Json, AfterValidator(check_placeholders)] = Field({}, repr=False)
    """Query parameters for every request. They go to the API's own host only."""
    fixed: Annotated[Json, AfterValidator(check_placeholders)] = {}
    """Values of parameters that the model neither sees nor chooses."""
    timeout: PositiveFloat = 30
    """The seconds that one call may take, with its redirects."""

    @field_validator("headers")
    @classmethod
    def _check_header_names(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(map(HEADER_NAME.fullmatch, headers)):
            raise ValueError("a header's name can have only letters, digits and signs such as -")
        return headers

    @field_validator("query", "fixed")
    @classmethod
    def _check_not_empty(cls, values: Json) -> Json:
        for name, value in values.items():
            if value is None:
                raise ValueError(f"{name} has no value")
        return values

    def headers_for(self, context: AgentContext) -> dict[str, str]:
        return {
            name: header_text(Parameter(name, "header", {}), value)
            for name, value in fill(self.headers, context).items()
        }

    def query_for(self, context: AgentContext) -> dict[str, str]:
        return {name: as_text(value) for name, value in fill(self.query, context).items()}
