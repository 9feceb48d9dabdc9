"""The `DocumentSearchTool` toolset."""

import functools
import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeFloat, StringConstraints

from sgr_core._concurrency import in_thread
from sgr_core._text import one_line
from sgr_core.config.sections.fields import Name
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.documents.embeddings import Embeddings
from sgr_core.tools.builtin.documents.readers import Passage
from sgr_core.tools.context import AgentContext
from sgr_core.tools.project_files import ProjectFiles
from sgr_core.tools.toolset import Tool, Toolset

if TYPE_CHECKING:
    from sgr_core.tools.builtin.documents.index import Index

Query = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
NAMED_FILES = 5  # of those that could not be read, in a result
progress = logging.getLogger("sgr_core.progress")  # the command line prints it


class DocumentSearchTool(Toolset):
    """Searches folders of Markdown, text, HTML, PDF and DOCX files, and gives passages as numbered sources."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    paths: list[Name] = Field(min_length=1)
    """Folders and files, relative to the YAML file."""
    description: Name = "Search the documents."
    """Tells the model what the documents are about."""
    max_results: int = Field(5, ge=1, le=100)
    """The number of passages that a search gives."""
    embeddings: Embeddings | None = None
    """An embedding model, with which the search also finds passages that use other words."""
    index_dir: Name | None = None
    """The folder for the index, in place of `.sgr/documents`."""
    refresh_seconds: NonNegativeFloat = 0
    """A search looks for changed files, unless that was last done within this time."""
    project_files: ProjectFiles = Field(repr=False)

    @functools.cached_property
    def _paths(self) -> dict[str, Path]:
        return {PurePath(path).as_posix(): self._absolute(path) for path in self.paths}

    def _absolute(self, path: str) -> Path:
        return (self.base_dir / Path(path).expanduser()).absolute()

    def check(self) -> Sequence[str]:
        missing = [name for name, path in self._paths.items() if not path.exists()]
        return [f"{name} in `paths` does not exist; paths start from the YAML file" for name in missing]

    def tools(self) -> Sequence[Tool]:
        async def search(query: Query, context: AgentContext) -> str:
            found, unreadable = await in_thread(self._search, query, context)
            return "\n\n".join([_as_sources(found, context), *_note_on(unreadable)])

        tool: Any = search
        tool.__name__, tool.read_only = self.name, True
        tool.__doc__ = f"{self.description} Gives passages as numbered sources, which an answer cites as [1]."
        return [tool]

    def _search(self, query: str, context: AgentContext) -> tuple[list[tuple[str, Passage]], list[str]]:
        def report(text: str) -> None:
            progress.info("%s", text)
            context.report_progress(text)

        if problems := self.check():
            raise ToolError(problems[0])
        try:
            found = self._index.search(query, self.max_results, self.refresh_seconds, report)
        except (sqlite3.Error, OSError) as error:
            advice = "if it is damaged, delete it; if it cannot be written, set `index_dir`"
            raise ToolError(f"the index in {self._index_dir} cannot be used ({error}); {advice}") from None
        return found, sorted(self._index.unreadable)

    @property
    def _index_dir(self) -> Path:
        return (
            self._absolute(self.index_dir)
            if self.index_dir
            else self.project_files.state_folder / "documents"
        )

    @functools.cached_property
    def _index(self) -> "Index":
        from sgr_core.tools.builtin.documents.index import Index
        from sgr_core.tools.builtin.documents.store import FORMAT

        hybrid = None
        if self.embeddings:
            from sgr_core.tools.builtin.documents.hybrid import HybridSearch

            hybrid = HybridSearch(*self.embeddings.open(self.base_dir, self.project_files.variable))
        identity = repr(sorted((name, str(path)) for name, path in self._paths.items()))
        name = f"v{FORMAT}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.db"
        return Index(self._index_dir / name, self._paths, hybrid)


def _as_sources(found: list[tuple[str, Passage]], context: AgentContext) -> str:
    """Add a source for each page or section, and return the sources with their passages."""
    texts: dict[tuple[str, str], list[str]] = {}
    for name, (text, heading, page) in found:
        if page:
            place = f"{name}#page={page}", f"{PurePath(name).name}, page {page}"
        elif heading:
            place = f"{name}#{_fragment(heading)}", heading
        else:
            place = name, PurePath(name).name
        texts.setdefault(place, []).append(text)
    sources = [
        context.add_source(url, title=title, snippet="\n\n".join(parts))
        for (url, title), parts in texts.items()
    ]
    return "\n\n".join(f"{source}\n{source.snippet}" for source in sources) or "Nothing was found."


def _fragment(heading: str) -> str:
    """Return the part of a source's address that tells its section from the file's others."""
    return "-".join(heading.replace(" > ", "/").lower().split())


def _note_on(unreadable: list[str]) -> list[str]:
    if not unreadable:
        return []
    names = ", ".join(one_line(name) for name in unreadable[:NAMED_FILES])
    more = f" and {len(unreadable) - NAMED_FILES} more" if len(unreadable) > NAMED_FILES else ""
    return [f"(Not searched, because they could not be read: {names}{more})"]
