"""`sgr.lock`: the reviewed descriptions and schemas of tools that are defined outside the project."""

import difflib
import functools
import json
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sgr_core._text import Json, map_texts, one_line
from sgr_core.builder.toolsets import BuiltToolset, Listing
from sgr_core.config import Config
from sgr_core.errors import ConfigError, Problem
from sgr_core.tools.base import BaseTool, name_of
from sgr_core.tools.toolbox import BuiltTool

MAX_DIFF_LINES = 200
Scrub = Callable[[str], str]
logger = logging.getLogger("sgr_core.run")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, serialize_by_alias=True, defer_build=True)


class LockedTool(_Strict):
    """What a model is told about a tool, and the hints that decide how its calls are handled."""

    description: str
    input_schema: Json = Field(alias="schema")
    read_only: bool
    idempotent: bool


class LockedListing(_Strict):
    """What one toolset offered."""

    instructions: str
    tools: dict[str, LockedTool]

    @classmethod
    def of(cls, listing: Listing, scrub: Scrub) -> Self:
        """Describe `listing`, with the secrets that `scrub` removes left out."""
        covered = [tool for tool in listing.tools if getattr(tool, "locked", True)]
        tools = {name_of(tool): map_texts(_definition(tool), scrub) for tool in covered}
        return cls.model_validate({"instructions": scrub(listing.instructions), "tools": tools})


class LockFile(_Strict):
    """The file's content. A name has several listings if it means different servers, or differs by user."""

    version: Literal[1]
    toolsets: dict[str, list[LockedListing]]


@functools.lru_cache(4096)
def _definition(tool: type[BaseTool]) -> Json:
    built = BuiltTool("", tool)
    return {
        "description": built.description,
        "schema": json.loads(json.dumps(tool.model_json_schema(), default=str), parse_constant=str),
        "read_only": built.read_only,
        "idempotent": built.idempotent,
    }


class Lock:
    """A project's `sgr.lock`. The file is read again whenever it changes, so renewing it needs no restart."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._loaded: tuple[object, LockFile] | None = None
        # Each step lists the tools again, which should neither repeat the comparison nor its warning.
        self._checked = functools.lru_cache(256)(self._check)
        self._warn = functools.lru_cache(1024)(functools.partial(logger.warning, "%s"))

    @property
    def path(self) -> Path:
        return (self._config.config_dir or Path.cwd()) / "sgr.lock"

    def read(self) -> LockFile | None:
        """Return the file's content, or None if there is no file. Raises `ConfigError` if it is unreadable."""
        path = self.path
        try:
            stat = path.stat()
            version = (path, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)
            if not self._loaded or self._loaded[0] != version:
                self._loaded = version, LockFile.model_validate_json(path.read_text("utf-8-sig"))
                self._checked.cache_clear()
                self._warn.cache_clear()
            return self._loaded[1]
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not path.is_symlink():
                return None
            why = str(error.strerror)
        except UnicodeDecodeError:
            why = "it is not UTF-8"
        except ValidationError as error:
            first = error.errors()[0]
            why = one_line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": "))
        advice = "restore it from version control, or write it again with `sgr tools lock`"
        raise ConfigError([Problem(str(path), f"cannot be read ({why}); {advice}")])

    def write(self, content: LockFile) -> None:
        """Replace the file in one step, so that a running process never reads a part of it."""
        text = json.dumps(content.model_dump(), indent=2, sort_keys=True, ensure_ascii=False)
        target = self.path.resolve()
        draft = target.with_name(f".sgr.lock.{os.getpid()}")
        try:
            draft.write_text("\n".join(map(_visible, text.split("\n"))) + "\n", "utf-8")
            draft.replace(target)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise ConfigError([Problem(str(self.path), f"cannot be written: {error.strerror}")]) from None

    def apply(self, toolset: BuiltToolset, listing: Listing, scrub: Scrub) -> Listing:
        """Return `listing` without the tools and instructions that differ from the lock, and warn of each."""
        if not toolset.is_locked or self.read() is None:
            return listing
        return self._checked(toolset, listing, scrub)

    def _check(self, toolset: BuiltToolset, listing: Listing, scrub: Scrub) -> Listing:
        assert self._loaded
        known, current = self._loaded[1].toolsets.get(toolset.name, []), LockedListing.of(listing, scrub)
        refusals = {
            name: _refusal(f"the tool {toolset.name}.{name}", difference)
            for name, difference in _changed_tools(known, current).items()
        }
        for name in filter(toolset.takes, refusals):
            self._warn(refusals[name])
        if instructions := _changed_instructions(known, current):
            self._warn(_refusal(f"the instruction text of {toolset.name}", instructions))
        return listing._replace(
            tools=tuple(tool for tool in listing.tools if name_of(tool) not in refusals),
            instructions="" if instructions else listing.instructions,
            refused=tuple(refusals.items()),
        )


def _refusal(what: str, difference: str) -> str:
    advice = "review the difference, and accept it with `sgr tools lock`"
    return f"{_visible(what)} is refused, because it differs from sgr.lock; {advice}\n{difference}"


def differences(old: LockFile, new: LockFile) -> Iterable[str]:
    """Yield a description of each thing that `new` accepts and `old` did not."""
    for name, listings in new.toolsets.items():
        known = old.toolsets.get(name, [])
        for listing in listings:
            if instructions := _changed_instructions(known, listing):
                yield f"the instruction text of {name}\n{instructions}"
            for tool, difference in _changed_tools(known, listing).items():
                yield f"{name}.{_visible(tool)}\n{difference}"


def _changed_tools(known: list[LockedListing], current: LockedListing) -> dict[str, str]:
    """Return the difference for each tool that none of the known listings has in this form."""
    changes = {}
    for name, tool in current.tools.items():
        versions = [_lines(listing.tools[name].model_dump()) for listing in known if name in listing.tools]
        if (lines := _lines(tool.model_dump())) not in versions:
            changes[name] = _diff(versions[-1] if versions else [], lines)
    return changes


def _changed_instructions(known: list[LockedListing], current: LockedListing) -> str:
    if not current.instructions or any(listing.instructions == current.instructions for listing in known):
        return ""
    return _diff(known[-1].instructions.split("\n") if known else [], current.instructions.split("\n"))


def _lines(value: Any) -> list[str]:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False).split("\n")


def _diff(old: list[str], new: list[str]) -> str:
    lines = list(difflib.unified_diff(old, new, "sgr.lock", "offered now", n=2, lineterm=""))
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"[{len(lines) - MAX_DIFF_LINES} more lines]"]
    return "\n".join(f"  {_visible(line)}" for line in lines)


def _visible(line: str) -> str:
    """Write control and invisible characters as JSON escapes, so that nothing hides from a reviewer."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in line)
