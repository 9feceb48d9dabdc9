"""The five tools of `FileTools`."""

import base64
import contextlib
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from pydantic import ConfigDict, Field

from sgr_core.errors import ToolError
from sgr_core.messages import Image
from sgr_core.tools.base import NOT_DONE, BaseTool
from sgr_core.tools.builtin.files import text
from sgr_core.tools.builtin.files.change import Change
from sgr_core.tools.builtin.files.search import Finder
from sgr_core.tools.builtin.files.workspace import MAX_FILE_BYTES, Workspace
from sgr_core.tools.context import AgentContext

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the lowest limit of the providers
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_GLOB = "only files that match, such as *.py or src/**/*.ts"


class Settings(Protocol):
    """What the tools need of their toolset."""

    max_chars: int
    search_seconds: float

    def workspace(self) -> Workspace: ...


class FileTool(BaseTool, register=False):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    settings: ClassVar[Settings]  # each toolset makes subclasses that have its own

    path: str = Field(max_length=4096)

    @contextlib.contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """Give the workspace, and turn the system's errors into ones that name no path but the model's."""
        try:
            yield self.settings.workspace()
        except OSError as error:
            raise ToolError(f"{self.path}: {error.strerror}") from None

    def finder(self, workspace: Workspace, glob: str | None) -> Finder:
        return Finder(workspace, glob, self.settings.search_seconds, self.settings.max_chars)


class Read(FileTool, register=False):
    """Read a text file, a page at a time, or look at an image."""

    read_only: ClassVar[bool] = True

    line: int = Field(1, ge=1, description="the line to start at")
    column: int = Field(1, ge=1, description="where to start in a very long line")

    def __call__(self, context: AgentContext, config: Any) -> str | Image:
        with self.workspace() as workspace:
            return read_page(workspace, self.path, self.line, self.column, self.settings.max_chars)


def read_page(workspace: Workspace, path: str, line: int, column: int, max_chars: int) -> str | Image:
    """Return a page of a text file, or a whole image."""
    data = workspace.read(workspace.locate(path))
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, data):
            if len(data) > MAX_IMAGE_BYTES:
                raise ToolError(f"the image has {len(data):,} bytes, and the limit is {MAX_IMAGE_BYTES:,}")
            return Image(f"data:{media_type};base64,{base64.b64encode(data).decode()}")
    if text.is_binary(data):
        raise ToolError(f"{path} is a binary file, or text that is not UTF-8 ({len(data):,} bytes)")
    return text.page(text.decode(data), line, column, max_chars)


class List(FileTool, register=False):
    """List a folder. With `glob`, find files by name anywhere under it."""

    read_only: ClassVar[bool] = True

    path: str = Field(".", max_length=4096)
    glob: str | None = Field(None, max_length=200, description=_GLOB)

    def __call__(self, context: AgentContext, config: Any) -> str:
        with self.workspace() as workspace:
            return self.finder(workspace, self.glob).list_folder(workspace.locate(self.path))


class Search(FileTool, register=False):
    """Find the lines that match a regular expression, in a file or under a folder."""

    read_only: ClassVar[bool] = True

    pattern: str = Field(min_length=1, max_length=1000)
    path: str = Field(".", max_length=4096)
    glob: str | None = Field(None, max_length=200, description=_GLOB)
    ignore_case: bool = False

    def __call__(self, context: AgentContext, config: Any) -> str:
        with self.workspace() as workspace:
            finder = self.finder(workspace, self.glob)
            return finder.search(workspace.locate(self.path), self.pattern, self.ignore_case)


class ChangingTool(FileTool, register=False):
    """What `write` and `edit` have in common."""

    verb: ClassVar[str]
    makes_folders: ClassVar[bool] = False

    def transform(self, before: bytes | None) -> bytes:
        """Return the file's new content. `before` is None if there is no such file."""
        raise NotImplementedError

    def looks_done(self, content: bytes | None) -> bool | None:
        """Tell from the content alone whether the call has been made, or return None if it does not show."""
        raise NotImplementedError

    @contextlib.contextmanager
    def change(self, context: AgentContext) -> Iterator[Change]:
        with self.workspace() as workspace:
            path = workspace.locate(self.path, to_change=True)
            if path == workspace.root or self.path.endswith("/"):
                raise ToolError("the path should name a file, not a folder")
            yield Change(workspace, path, context.idempotency_key)

    def __call__(self, context: AgentContext, config: Any) -> str:
        with self.change(context) as change:
            change.apply(self.transform, self.makes_folders)
        return f"{self.verb} {self.path}."

    def approval_preview(self, context: AgentContext, config: Any) -> str:
        with self.change(context) as change:
            before = change.current()
            return text.diff(change.workspace.shown(change.path), before, self.transform(before))

    def recover(self, context: AgentContext, config: Any) -> Any:
        with self.change(context) as change:
            happened = change.happened(self.looks_done)
        if happened is None:
            return None
        return f"{self.verb} {self.path}." if happened else NOT_DONE


class Write(ChangingTool, register=False):
    """Create a file, or replace all of its content. Missing folders are made."""

    verb = "Wrote"
    makes_folders = True

    content: str = Field(max_length=MAX_FILE_BYTES)

    def transform(self, before: bytes | None) -> bytes:
        return self.content.encode()

    def looks_done(self, content: bytes | None) -> bool | None:
        return content == self.content.encode()


class Edit(ChangingTool, register=False):
    """Replace a piece of text in a file."""

    verb = "Edited"

    old: str = Field(min_length=1, description="the exact text, with enough around it to be unique")
    new: str
    replace_all: bool = False

    def transform(self, before: bytes | None) -> bytes:
        if before is None:
            raise ToolError(f"{self.path}: No such file or directory")
        return text.replace(before, self.old, self.new, self.replace_all)

    def looks_done(self, content: bytes | None) -> bool | None:
        current, old, new = (
            text.decode(data) for data in (content or b"", self.old.encode(), self.new.encode())
        )
        if new not in current:
            return False
        # With both in the file, it may be as it was. Making the edit again is safe only if it removes `old`.
        return None if old in current and old in new else old not in current
