"""The `ShellTool` toolset."""

import contextlib
import functools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, model_validator

from sgr_core._concurrency import in_thread
from sgr_core.config.sections.fields import Name
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.fence import Fence, FencedToolset
from sgr_core.tools.builtin.shell import bubblewrap, process
from sgr_core.tools.toolset import Tool

MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KiB
_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "VIRTUAL_ENV", "PYENV_ROOT", "PYENV_VERSION")
_DEFAULTS = {"PATH": os.defpath, "LANG": "C.UTF-8", "TERM": "dumb"}
VariableName = Annotated[str, Field(pattern=r"^[^=\x00]+$")]
VariableValue = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class ShellTool(FencedToolset):
    """Runs shell commands in a sandbox in which only `root` can be changed."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    root: Name
    """The working directory, relative to the YAML file."""
    sandbox: Literal["bubblewrap", "none"] = "bubblewrap"
    """With `none`, a command can do all that the user can, and needs an approval."""
    network: bool = False
    """Whether commands can use the network. They then need an approval."""
    read_paths: list[Name] = []
    """Files and folders outside `root` that commands can read, such as a toolchain."""
    hide: list[Name] = []
    """Further files and folders in `root` that commands cannot see."""
    env: dict[VariableName, VariableValue] = Field({}, repr=False)
    """Environment variables for commands."""
    timeout: PositiveFloat = 120
    """A command is killed after this many seconds."""
    max_output: int = Field(16_000, ge=100)
    """Of longer output, the start and the end are kept, with this many bytes in all."""

    @model_validator(mode="after")
    def _refuse_limits_without_sandbox(self) -> Self:
        denies_network = "network" in self.model_fields_set and not self.network
        if self.sandbox == "none" and (self.hide or denies_network):
            raise ValueError(
                "`hide` and `network: false` need the sandbox, so they cannot go with `sandbox: none`"
            )
        return self

    @functools.cached_property
    def _root(self) -> Path:
        return self.resolve(self.root)

    @functools.cached_property
    def _read_paths(self) -> list[Path]:
        paths = (self.base_dir / os.path.expanduser(path) for path in self.read_paths)  # noqa: PTH111
        return [Path(os.path.normpath(path.absolute())) for path in paths]

    def check(self) -> Sequence[str]:
        if os.name != "posix":
            return ["ShellTool needs Linux or macOS; on Windows, use WSL"]
        problems = self.path_problems(self._root, self.hide)
        for path in self._read_paths:
            if not os.path.exists(path):  # noqa: PTH110 (never raises)
                problems.append(f"{path} in `read_paths` does not exist")
            elif path.is_relative_to(self._root):
                problems.append(f"{path} in `read_paths` is in the root, where everything is writable")
        if self.sandbox != "none" and (why := bubblewrap.problem(self._root)):
            problems.append(why)
        return problems

    def tools(self) -> Sequence[Tool]:
        async def run(command: str) -> str:
            return await self.run(command)

        return [self.declare(run)]

    def declare(self, function: Any) -> Tool:
        """Give the function that runs a command its name, description and default approval."""
        function.__name__ = self.name
        function.__doc__ = (
            "Run a shell command, and get its exit code and output. Each call starts a new shell in the "
            f"working folder. It has no input, and all its processes end with it, or after {self.timeout} s."
        )
        if self.sandbox != "none":
            function.__doc__ += " Only changes in that folder last."
            if not self.network:
                function.__doc__ += " There is no network."
        function.needs_approval = self.sandbox == "none" or self.network
        tool: Tool = function
        return tool

    async def run(self, command: str) -> str:
        """Run `command`, and return what the model is told."""
        if problems := await in_thread(self.check):
            raise ToolError(f"the command was not run: {problems[0]}")
        if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"a command can have at most {MAX_COMMAND_BYTES:,} bytes, and no NUL character")
        argv = [shutil.which("bash", path=os.defpath) or "/bin/sh", "-c", command]
        env = _DEFAULTS | {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with contextlib.ExitStack() as stack:
            if self.sandbox == "none":
                job = process.Job(argv, env | self.env, str(self._root))
            else:
                fence = await in_thread(Fence, self._root, self.project_files, self.hide)
                sandbox = bubblewrap.Sandbox(fence, self._read_paths, self.network)
                stack.callback(sandbox.close)
                job = await in_thread(sandbox.job, argv, env | {"HOME": bubblewrap.home_folder()} | self.env)
            code, output = await process.run(job, self.timeout, self.max_output)
        if code is None:
            raise ToolError(f"the command was killed after {self.timeout:g} s. Its output so far:\n{output}")
        return f"exit code {code}\n{output}".rstrip("\n")
