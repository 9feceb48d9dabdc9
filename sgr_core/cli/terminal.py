"""Running an agent in a terminal: showing its steps, asking the user, and printing the result."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Coroutine
from typing import Any, NoReturn, Self, TypeVar

import typer

from sgr_core import events as ev
from sgr_core.cli.common import Project, print_json, stdout_reserved
from sgr_core.cli.view import new_view, printable
from sgr_core.runtime import ResumeOptions, RunHandle, Runtime, Supervisor, step_count
from sgr_core.state import RunResult, State
from sgr_core.streaming.plain_text import with_preview

T = TypeVar("T")
_EXIT_CODES = {"completed": 0, "waiting": 3}


def ask(prompt: str) -> str:
    """Read a line from the user. Raises `EOFError` at the end of input, or if they type `exit`."""
    print(prompt, end="", file=sys.stderr, flush=True)
    if (line := input().strip()).lower() in ("exit", "quit", "q"):
        raise EOFError
    return line


class Terminal:
    """A runtime for one command.

    Its event loop runs only while there is work, so reading a line blocks no task, and Ctrl-C needs no handler.
    """

    def __init__(self, project: Project, as_json: bool = False, stream: bool = False) -> None:
        self.project, self.runtime = project, Runtime(project.load())
        self.as_json, self.stream = as_json, stream
        self.is_interactive = sys.stdin.isatty() and sys.stderr.isatty() and not (as_json or stream)
        self._runner = asyncio.Runner()
        self._run_id: str | None = None  # of the run that has not ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._runner:
            self.wait(self.runtime.aclose())
        if kind and kind is not typer.Exit and self._run_id:
            print(
                f"\nThe run is saved. To go on: {self.project.command('runs', 'resume', self._run_id)}",
                file=sys.stderr,
            )
        if kind is KeyboardInterrupt:
            raise typer.Exit(130)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        with stdout_reserved() as self._stdout:
            return self._runner.run(work)

    def is_abandoned(self, run_id: str, status: str) -> bool:
        """Tell whether a run is stored as running although no process executes it."""
        return status == "running" and self.wait(Supervisor(self.runtime).is_abandoned(run_id))

    def follow_to_end(self, starting: Awaitable[RunHandle]) -> RunResult:
        """Show a run until it ends, or until it waits for a decision that cannot be asked for here."""
        result = self.wait(self._follow(starting))
        try:
            while result.status == "waiting" and self.is_interactive:
                decisions = _ask_for_decision(result.pending[0])
                decisions["strict"] = True
                result = self.wait(self._follow(self.runtime.start_resume(result.run_id, **decisions)))
        except EOFError:
            self.is_interactive = False
        self._run_id = None
        return result

    async def _follow(self, starting: Awaitable[RunHandle]) -> RunResult:
        run = await starting
        self._run_id, generator = run.run_id, None
        if self.stream:
            _, agent = await Supervisor(self.runtime).definition_of(run.run_id)
            generator = agent.generator()
        with new_view() if not generator else contextlib.nullcontext() as view:
            async for event in run.events(deltas=not view or view.wants_deltas):
                if generator:
                    print(*generator.render(event), sep="", end="", file=self._stdout, flush=True)
                elif view:
                    view.show(event)
        return await self.runtime.result(run.run_id)

    def report(self, result: RunResult) -> None:
        if self.as_json:
            print_json(result)
        elif result.answer is not None and not self.stream:
            print(printable(result.answer) if sys.stdout.isatty() else result.answer)
        for line in self._next_steps(result):
            print(printable(line), file=sys.stderr)

    def finish(self, starting: Awaitable[RunHandle]) -> NoReturn:
        self.report(result := self.follow_to_end(starting))
        raise typer.Exit(_EXIT_CODES.get(result.status, 1))

    def choices(self, run_id: str, item: ev.Pending) -> list[str]:
        """Return lines that describe a pending item, and the commands that decide it."""
        command, lines = self.project.command, [f"\n{with_preview(item)}"]
        if item.kind == "in_doubt":
            lines.append(
                "Approving makes the call again, denying does not, and an answer is taken as its result:"
            )
        if item.kind != "clarification":
            lines += [f"  {command('runs', verb, run_id, item.id)}" for verb in ("approve", "deny")]
        if item.kind != "approval":
            lines.append(f"  {command('runs', 'resume', run_id, item.id, '--answer', 'TEXT')}")
        return lines

    def _next_steps(self, result: RunResult) -> list[str]:
        command, run_id = self.project.command, result.run_id
        lines = [str(source) for source in result.sources if result.answer and not self.as_json]
        for item in result.pending:
            lines += self.choices(run_id, item)
        if self.is_abandoned(root := ev.root_id(run_id), result.status):
            lines.append(f"No process is executing it. To go on: {command('runs', 'resume', root)}")
        if result.error:
            lines.append(f"error: {result.error}")
            if not (state := State.of(self.wait(self.runtime.events(root)))).over and root == run_id:
                fork = command("runs", "fork", run_id, "--step", str(step_count(state)), "--current-config")
                lines.append(f"To try again from where it stopped: {command('runs', 'resume', run_id)}")
                lines.append(f"That keeps its settings, except keys. After an edit of the YAML: {fork}")
        return lines


def _ask_for_decision(item: ev.Pending) -> ResumeOptions:
    print(f"\n{printable(with_preview(item))}", file=sys.stderr)
    while True:
        if item.kind == "clarification":
            if answer := ask("> "):
                return ResumeOptions(answers={item.id: answer})
        elif item.kind == "approval":
            if (choice := ask("yes or no? ").lower()) in ("y", "yes", "n", "no"):
                return ResumeOptions(approvals={item.id: choice.startswith("y")})
        elif (choice := ask("repeat it, give its result, or fail it? [r/g/f] ").lower()) in ("r", "f"):
            return ResumeOptions(approvals={item.id: choice == "r"})
        elif choice == "g":
            return ResumeOptions(answers={item.id: ask("its result: ")})
