"""Finds skills, and checks them against the Agent Skills specification (https://agentskills.io)."""

import functools
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sgr_core._text import misspelling_of, one_line
from sgr_core.config.yaml_file import read_text
from sgr_core.errors import ConfigError, Problem
from sgr_core.tools.builtin.files.fence import real_path

FILE_NAME = "SKILL.md"
MAX_FRONT_MATTER_CHARS = 20_000
_FRONT_MATTER = re.compile(r"\s*---[^\S\n]*\n(.*?)^---[^\S\n]*$", re.DOTALL | re.MULTILINE)


class FrontMatter(BaseModel):
    """The YAML at the top of a `SKILL.md`. Keys that only other programs know are ignored."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), str_strip_whitespace=True, defer_build=True
    )

    name: str = Field(max_length=64)
    description: str = Field(min_length=1, max_length=1024)
    license: str = ""
    compatibility: str = Field("", max_length=500)
    metadata: dict[str, Any] = {}
    allowed_tools: str | list[str] = ""  # never acted on: only the config can lift an approval
    disable_model_invocation: bool = False
    user_invocable: bool = True

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFKC", name)
        if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
            raise ValueError("should be lower-case letters and digits, with single hyphens between them")
        return name


@dataclass(frozen=True)
class Skill:
    folder: Path  # with links resolved
    about: FrontMatter
    body: str


def find_skills(paths: Iterable[Path]) -> tuple[dict[str, Skill], list[Problem]]:
    """Return the valid skills by name, and what is wrong with the others. Of two with one name, the first wins.

    Args:
        paths: Each is a skill's folder, or a folder of such folders.
    """
    skills: dict[str, Skill] = {}
    problems: list[Problem] = []
    for path in paths:
        for folder in _skill_folders(path):
            try:
                skill = _load(folder)
            except ConfigError as error:
                problems += error.problems
            except OSError as error:
                problems.append(Problem(str(folder / FILE_NAME), f"cannot be read: {error.strerror}"))
            else:
                skills.setdefault(skill.about.name, skill)
    return skills, problems


def _skill_folders(path: Path) -> list[Path]:
    if _has_skill_file(path):
        return [path]
    return sorted(child for child in path.iterdir() if child.name[0] != "." and _has_skill_file(child))


def _has_skill_file(folder: Path) -> bool:
    """A misnamed file such as `skill.md` counts, so that it is reported and not passed over."""
    try:
        return any(file.name.lower().startswith("skill.md") for file in folder.iterdir())
    except OSError:
        return False


def _load(folder: Path) -> Skill:
    file, real_folder = folder / FILE_NAME, real_path(folder)
    if not file.is_file():
        raise _invalid(folder, f"a skill's file should be named exactly {FILE_NAME}")
    if not real_path(file).is_relative_to(real_folder):
        raise _invalid(file, "is a link that leads out of the skill's folder; link the whole folder instead")
    status = file.stat()
    about, body = _read(file, (status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns))
    folder_name = Path(os.path.normpath(folder)).name
    if about.name != unicodedata.normalize("NFKC", folder_name):
        raise _invalid(file, f"the name {about.name!r} should be the same as the folder's, {folder_name!r}")
    return Skill(real_folder, about, body)


@functools.lru_cache(1024)
def _read(file: Path, version: tuple[int, ...]) -> tuple[FrontMatter, str]:
    """Return the front matter and the body. `version` is a key of the cache, so that a changed file is read again."""
    text = read_text(file)
    if not (match := _FRONT_MATTER.match(text)):
        raise _invalid(file, "should start with `name:` and `description:`, between two lines of ---")
    values = _parse_yaml(file, match[1], first_line=text.count("\n", 0, match.start(1)) + 1)
    known = [field.alias for field in FrontMatter.model_fields.values() if field.alias]
    for key in values:
        if (meant := misspelling_of(key, known)) and meant not in values:
            raise _invalid(file, f"unknown key {key!r}; did you mean {meant!r}?")
    try:
        about = FrontMatter.model_validate({key: value for key, value in values.items() if value != ""})
    except ValidationError as error:
        raise ConfigError([Problem(str(file), _message(item)) for item in error.errors()]) from None
    return about, text[match.end() :].strip()


def _parse_yaml(file: Path, text: str, first_line: int) -> dict[str, Any]:
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise _invalid(file, f"the front matter is over the limit of {MAX_FRONT_MATTER_CHARS:,} characters")
    try:
        values = yaml.load(text, yaml.BaseLoader)  # it reads every value as text, also `name: 404`
    except RecursionError:
        raise _invalid(file, "the front matter is nested too deeply") from None
    except yaml.YAMLError as error:
        mark, why = getattr(error, "problem_mark", None), one_line(str(getattr(error, "problem", error)))
        where = f"{file}:{first_line + mark.line}" if mark else file
        raise _invalid(where, f"is not valid YAML ({why}); a value with ': ' needs quotes") from None
    if not isinstance(values, dict):
        raise _invalid(file, "the front matter should be `key: value` lines, with a space after each colon")
    return values


def _message(error: Any) -> str:
    key = error["loc"][0]
    if error["type"] == "missing":
        return f"a skill needs a `{key}`"
    return f"`{key}` {re.sub('^(Value error,|Input|String) ', '', error['msg'])}"


def _invalid(where: Path | str, message: str) -> ConfigError:
    return ConfigError([Problem(str(where), message)])
