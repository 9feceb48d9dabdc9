"""Every exception that the package raises on purpose, or asks users' code to raise."""

from collections.abc import Iterable
from dataclasses import dataclass, field


class SgrError(Exception):
    """The base of the package's errors. Its text is written for whoever can fix it."""


@dataclass(frozen=True)
class Problem:
    """One mistake in the configuration, or one warning about it."""

    where: str
    message: str
    warning: bool = False
    missing: str | None = field(default=None, compare=False)  # the name that was not found, if any

    def __str__(self) -> str:
        return f"{self.where}: warning: {self.message}" if self.warning else f"{self.where}: {self.message}"


class ConfigError(SgrError, ValueError):
    """All the mistakes that one load or check found, a line each."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__("\n".join(map(str, self.problems)))


class ConfigFileNotFound(ConfigError, FileNotFoundError):
    """A YAML file that was asked for does not exist."""


class UsageError(SgrError, ValueError):
    """A call that cannot be carried out as it was made. Nothing was changed."""


class NotFound(UsageError, LookupError):
    """No such agent, workflow or run, or it belongs to another owner."""


class Conflict(UsageError):
    """The request contradicts what the journal holds for that run."""


class JournalError(SgrError):
    """The journal cannot be read or written. What it held before is intact."""


class Superseded(JournalError):
    """Another owner has taken the run over, so this one may write no more."""


class ToolError(SgrError):
    """Raise it in a tool to give the model exactly this message."""


class OutcomeUnknown(SgrError):
    """Raise it in a tool that cannot tell whether its effect happened. The call is then in doubt."""


class Stop(SgrError):
    """Raise it in a processor or guard to fail the run for good, with this reason."""


class StepFailed(SgrError):
    """Steps of a workflow gave no result. A workflow function may catch it and go on."""

    def __init__(self, message: str, steps: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.steps = list(steps)


class Unwind(BaseException):
    """The base of the exceptions that only unwind a run. `except Exception` in users' code does not catch them."""


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    """Sort problems by file and line, and drop repeats."""

    def position(problem: Problem) -> tuple[str, int]:
        file, _, line = problem.where.rpartition(":")
        return (file, int(line)) if line.isdecimal() else (problem.where, 0)

    return sorted(dict.fromkeys(problems), key=position)


def needs_extra(name: str) -> str:
    """Say that an optional part of the package is missing, and how to install it."""
    return f'needs the `{name}` extra: add `--extra {name}` to `uv run`, or install "sgr-core[{name}]"'


def first_error(error: BaseException) -> BaseException:
    """Return the first error of an exception group, at any depth, or else the error itself."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException) -> str:
    """Describe an exception in one phrase. The package's own errors need no class name."""
    error = first_error(error)
    try:
        text = str(error)
    except Exception:  # its own `__str__` is broken
        text = ""
    if isinstance(error, SgrError):
        return text or type(error).__name__
    return f"{type(error).__name__}: {text}".removesuffix(": ")
