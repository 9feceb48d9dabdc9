"""Showing the progress of an eval or a batch."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str, str | None], None]]:
    """Give a function that shows how many jobs of how many are done, with a summary, on stderr.

    On a terminal that is a bar. In a pipe, its last argument is printed as a line, unless it is None.
    """
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.description}",
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    task, is_terminal = bar.add_task("", total=None), sys.stderr.isatty()

    def show(done: int, total: int, summary: str, line: str | None) -> None:
        bar.update(task, completed=done, total=total, description=summary)
        if line is not None and not is_terminal:
            print(f"{done}/{total} {line}", file=sys.stderr)

    with bar if is_terminal else contextlib.nullcontext():
        yield show
