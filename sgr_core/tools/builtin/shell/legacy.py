"""sgr-agent-core's `run_command_tool`, as a `ShellTool`."""

import tempfile
from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveFloat, ValidationInfo, field_validator

from sgr_core.config.sections.fields import Name
from sgr_core.tools.builtin.files.fence import FencedToolset
from sgr_core.tools.builtin.shell.toolset import ShellTool
from sgr_core.tools.toolset import Tool


class RunCommandTool(FencedToolset):
    """A `ShellTool` under its older name and settings."""

    mode: Literal["safe", "unsafe"] = "safe"
    workspace_path: Name | None = None
    timeout_seconds: PositiveFloat = 60
    include_paths: list[str] | None = None
    exclude_paths: list[str] | None = None

    @field_validator("include_paths", "exclude_paths")
    @classmethod
    def _refuse_lists(cls, paths: list[str] | None, info: ValidationInfo) -> list[str] | None:
        if paths or (paths == [] and info.field_name == "include_paths"):
            raise ValueError(
                "is not offered, and ignoring it would allow too much; use ShellTool, with `permissions` "
                "for commands, and `hide` and `read_paths` for files"
            )
        return paths

    def _shell(self, default_root: str) -> ShellTool:
        return ShellTool(
            name=self.name,
            base_dir=self.base_dir,
            project_files=self.project_files,
            root=self.workspace_path or default_root,
            sandbox="bubblewrap" if self.mode == "safe" else "none",
            timeout=self.timeout_seconds,
        )

    def check(self) -> Sequence[str]:
        return self._shell(".").check()

    def tools(self) -> Sequence[Tool]:
        shell = self._shell(".")

        async def run(command: str, reasoning: str = "") -> str:
            if self.workspace_path or self.mode == "unsafe":
                return await shell.run(command)
            # No folder was given to the model, so it gets an empty one.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
                return await self._shell(empty).run(command)

        return [shell.declare(run)]
