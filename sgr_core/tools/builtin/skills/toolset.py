"""The toolset that an agent's `skills` key stands for."""

import functools
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import ConfigDict, Field

from sgr_core._concurrency import in_thread
from sgr_core._text import one_line, suggest
from sgr_core.errors import Problem, ToolError
from sgr_core.tools.builtin.skills.discovery import FILE_NAME, Skill, find_skills
from sgr_core.tools.builtin.skills.tools import ReadSkillFile, SkillTool, UseSkill, bind, render
from sgr_core.tools.context import AgentContext
from sgr_core.tools.project_files import DEFAULT_SKILLS, ProjectFiles
from sgr_core.tools.toolset import Tool, ToolList, Toolset

logger = logging.getLogger("sgr_core.run")
_SLASH_COMMAND = re.compile(r"(?<!\S)/([\w-]+)(?![\w/-]|\.\w)")  # `/refunds`, but no path that starts so
_LIST_HEADING = "When a task fits one of these skills, first load it with use_skill, and then follow it:"


class SkillToolset(Toolset, register=False):
    """Looks at the folders before each step, so that an edited skill needs no restart."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    locked: ClassVar[bool] = False  # skills are the project's own files
    prefixes_names: ClassVar[bool] = False

    project_files: ProjectFiles = Field(repr=False)
    paths: list[Path] = []  # absolute; with none, the default folders are used if they exist
    include: list[str] | None = None
    exclude: list[str] | None = None
    max_description_chars: int = 0

    def skills(self) -> dict[str, Skill]:
        """Return the agent's skills by name. An invalid one is left out, with a warning."""
        skills, problems = self._find()
        for problem in problems:
            _warn_once(f"a skill is left out: {problem}")
        return {
            name: skill
            for name, skill in skills.items()
            if (self.include is None or name in self.include) and name not in (self.exclude or ())
        }

    def skill(self, name: str) -> Skill:
        if name not in (skills := self.skills()):
            raise ToolError(f"the skill {name} is no longer there")
        return skills[name]

    def _find(self) -> tuple[dict[str, Skill], list[Problem]]:
        defaults = [
            folder / DEFAULT_SKILLS for folder in (self.project_files.folder, Path.cwd(), Path.home())
        ]
        try:
            return find_skills(self.paths or [path for path in dict.fromkeys(defaults) if path.is_dir()])
        except OSError as error:
            raise ToolError(f"the skills folder {error.filename} cannot be read: {error.strerror}") from None

    def check(self) -> Sequence[str]:
        try:
            skills, problems = self._find()
        except ToolError as error:
            return [str(error)]
        if problems:
            return [f"invalid skill: {problem}" for problem in problems]
        if self.paths and not skills:
            places = ", ".join(map(str, self.paths))
            return [f"there is no skill in {places}; a skill is a folder with a {FILE_NAME}"]
        unknown = [name for name in (*(self.include or ()), *(self.exclude or ())) if name not in skills]
        return [f"no skill {name!r}; {suggest(name, skills)}" for name in unknown]

    async def list_tools(self, context: AgentContext) -> Sequence[Tool]:
        tools: ToolList = await in_thread(self._offer, context.prompt)
        return tools

    def _offer(self, prompt: str) -> ToolList:
        """List the skills that the model may load, and give it in full those that the user has named."""
        skills, named = self.skills(), set(_SLASH_COMMAND.findall(prompt))
        invoked = [name for name, skill in skills.items() if name in named and skill.about.user_invocable]
        listed = [name for name, skill in skills.items() if not skill.about.disable_model_invocation]
        tools, paragraphs = [], []
        if listed:
            tools.append(self._tool(UseSkill, tuple(listed)))
            lines = [f"- {name}: {self._description(skills[name])}" for name in listed]
            paragraphs.append("\n".join([_LIST_HEADING, *lines]))
        if readable := tuple(dict.fromkeys([*listed, *invoked])):
            tools.append(self._tool(ReadSkillFile, readable))
        for name in invoked:
            text = render(skills[name], self.project_files)
            paragraphs.append(f"The user has asked for this skill by typing /{name}. Follow it.\n{text}")
        return ToolList(tools, "\n\n".join(paragraphs))

    def _description(self, skill: Skill) -> str:
        text = skill.about.description
        return one_line(text, self.max_description_chars or len(text))

    def _tool(self, tool: type[SkillTool], names: tuple[str, ...]) -> type[SkillTool]:
        """Reuse the classes, so that their schemas are made once."""
        if (tool, names) not in self._bound:
            self._bound[tool, names] = bind(tool, self, names)
        return self._bound[tool, names]

    @functools.cached_property
    def _bound(self) -> dict[tuple[type[SkillTool], tuple[str, ...]], type[SkillTool]]:
        return {}


@functools.lru_cache(1024)
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
