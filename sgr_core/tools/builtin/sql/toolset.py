"""The `SqlTools` toolset."""

import functools
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator, model_validator

from sgr_core._text import Json
from sgr_core.errors import ToolError, needs_extra
from sgr_core.tools.base import BaseTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolset import Tool, Toolset

if TYPE_CHECKING:
    from sgr_core.tools.builtin.sql.database import Database

# The URL schemes for which we can make the database refuse writes, and the name of each one's SQL.
SQL_NAMES = dict.fromkeys(("sqlite", "sqlite+pysqlite"), "SQLite") | dict.fromkeys(
    ("postgres", "postgresql", "postgresql+psycopg"), "PostgreSQL"
)


class SqlTools(Toolset):
    """A database as two tools: `schema` lists its tables, and `query` runs one statement."""

    write: bool = False
    """True lets `query` change the database. Each query then needs approval."""
    url: str = Field(repr=False)
    """A SQLAlchemy URL. A SQLite path is relative to the YAML file."""
    max_rows: PositiveInt = 100
    """The most rows that a query returns."""
    timeout: PositiveFloat = 10
    """The seconds after which a query is stopped."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str, info: ValidationInfo) -> str:
        scheme, separator, rest = (url := url.strip()).partition("://")
        if not separator:
            raise ValueError("should be a URL such as sqlite:///shop.db or postgresql://user@host/shop")
        if scheme not in SQL_NAMES and not info.data.get("write"):
            raise ValueError(
                "read-only access can be enforced only for sqlite:// and postgresql:// (with psycopg 3); "
                "for another database, connect as a user who cannot write, and set `write: true`"
            )
        if SQL_NAMES.get(scheme) == "SQLite" and (
            rest[:1] != "/" or rest[1:] in ("", ":memory:") or "?" in rest
        ):
            raise ValueError("should name a file and no options, as in sqlite:///shop.db")
        return url

    @model_validator(mode="after")
    def _require_extra(self) -> Self:
        if not find_spec("sqlalchemy"):
            raise ValueError(needs_extra("sql"))
        return self

    @functools.cached_property
    def _database(self) -> "Database":
        from sgr_core.tools.builtin.sql.database import Database

        return Database(self.url, self.base_dir, self.write, self.timeout)

    def check(self) -> Sequence[str]:
        try:
            if "${" not in self.url:  # an unset variable is reported as such
                self._database.check()
        except ToolError as error:
            return [str(error)]
        return []

    async def check_live(self) -> None:
        await self._database.ping()

    def tools(self) -> Sequence[Tool]:
        toolset, scheme = self, self.url.partition("://")[0]
        kind = "statement" if self.write else "SELECT"

        class Schema(BaseTool, register=False):
            """List the database's tables and views, with their columns and keys."""

            tool_name = "schema"
            idempotent = True
            read_only: ClassVar[bool] = True

            table: str = Field("", description="a part of a name, to list only some")

            async def __call__(self, context: AgentContext, config: Any, **_: Any) -> str:
                return await toolset._database.describe(self.table)

        class Query(BaseTool, register=False):
            tool_name = "query"
            description = (
                f"Run one {SQL_NAMES.get(scheme, 'SQL')} {kind}. It returns up to {toolset.max_rows} rows."
            )
            idempotent = not toolset.write
            read_only: ClassVar[bool] = not toolset.write
            needs_approval: ClassVar[bool] = toolset.write

            sql: str = Field(min_length=1)

            async def __call__(self, context: AgentContext, config: Any, **_: Any) -> Json:
                return await toolset._database.query(self.sql, toolset.max_rows)

        return [Schema, Query]
