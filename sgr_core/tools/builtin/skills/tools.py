"""The two tools through which a model loads a skill, and then its files."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Protocol

from pydantic import Field, create_model

from sgr_core.errors import ToolError
from sgr_core.messages import Image
from sgr_core.tools.base import BaseTool
from sgr_core.tools.builtin.files.fence import Fence
from sgr_core.tools.builtin.files.tools import read_page
from sgr_core.tools.builtin.files.workspace import Workspace
from sgr_core.tools.builtin.skills.discovery import FILE_NAME, Skill
from sgr_core.tools.context import AgentContext
from sgr_core.tools.project_files import ProjectFiles

MAX_LISTED_FILES = 100
PAGE_CHARS = 16_000


class SkillSource(Protocol):
    """What the tools need of their toolset."""

    project_files: ProjectFiles

    def skill(self, name: str) -> Skill: ...


class SkillTool(BaseTool, register=False):
    read_only: ClassVar[bool] = True
    source: ClassVar[SkillSource]  # each toolset makes subclasses that have its own

    skill_name: str


class UseSkill(SkillTool, register=False):
    """Load the instructions of a skill. Do so before you start on a task that its description fits."""

    tool_name = "use_skill"

    def __call__(self, context: AgentContext, config: Any) -> str:
        return render(self.source.skill(self.skill_name), self.source.project_files)


class ReadSkillFile(SkillTool, register=False):
    """Read one of a skill's files, when its instructions refer to it."""

    tool_name = "read_skill_file"

    path: str = Field(max_length=4096, description="from the skill's folder, such as references/forms.md")
    line: int = Field(1, ge=1, description="the line to start at")
    column: int = Field(1, ge=1, description="where to start in a very long line")

    def __call__(self, context: AgentContext, config: Any) -> str | Image:
        workspace = _workspace(self.source.skill(self.skill_name), self.source.project_files)
        try:
            return read_page(workspace, self.path, self.line, self.column, PAGE_CHARS)
        except OSError as error:
            raise ToolError(f"{self.path}: {error.strerror}") from None


def bind(tool: type[SkillTool], source: SkillSource, names: tuple[str, ...]) -> type[SkillTool]:
    """Make a subclass of the tool that takes its skills from `source`, and accepts only these names."""
    name_type: Any = Literal[names]
    bound = create_model(
        tool.__name__,
        __base__=tool,
        __doc__=tool.__doc__,
        __cls_kwargs__={"register": False},
        skill_name=(name_type, ...),
    )
    bound.source, bound.tool_name = source, tool.tool_name
    return bound


def render(skill: Skill, project: ProjectFiles) -> str:
    """Return a skill as a model is given it: its instructions, and the names of its files."""
    lines = [f'<SKILL name="{skill.about.name}">', skill.body, "</SKILL>"]
    if skill.about.compatibility:
        lines.append(f"Its requirements: {skill.about.compatibility}")
    if files := list(itertools.islice(_file_names(skill, project), MAX_LISTED_FILES + 1)):
        more = ", and more" if len(files) > MAX_LISTED_FILES else ""
        lines.append(f"Its files, for read_skill_file: {', '.join(files[:MAX_LISTED_FILES])}{more}")
        if skill.folder.is_relative_to(project.folder):  # with a shell, the model can run its scripts
            lines.append(f"Its folder in the project: {skill.folder.relative_to(project.folder).as_posix()}")
    return "\n".join(lines)


def _file_names(skill: Skill, project: ProjectFiles) -> Iterator[str]:
    if os.name != "posix":  # a `Workspace` cannot keep paths inside a folder there
        return
    workspace = _workspace(skill, project)
    with contextlib.suppress(OSError):
        for entry in workspace.walk(skill.folder):
            if not entry.is_folder and (name := workspace.shown(entry.path)) != FILE_NAME:
                yield name


def _workspace(skill: Skill, project: ProjectFiles) -> Workspace:
    return Workspace(Fence(skill.folder, project), use_gitignore=False)
