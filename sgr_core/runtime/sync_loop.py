"""The event loop behind `Runtime.run_sync`, which lasts from one call to the next."""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from sgr_core._concurrency import running_loop, wait_for

T = TypeVar("T")


class SyncLoop:
    """An event loop that any number of threads can wait on.

    It has no thread of its own: one of the waiting threads runs it. So in an ordinary script, async tools run
    on the main thread, and can use what is tied to that thread, such as a SQLite connection.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._runner: asyncio.Runner | None = None
        self._is_running = False
        self._waiter: Coroutine[Any, Any, None] | None = None
        self._pid = os.getpid()

    @property
    def is_open(self) -> bool:
        return self._runner is not None and self._pid == os.getpid()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine with the caller's context variables. An interrupt cancels it and waits for its end."""
        if self._pid != os.getpid():  # a forked child must leave its parent's loop alone
            self._changed, self._runner, self._is_running = threading.Condition(), None, False
            self._pid = os.getpid()
        with self._changed:
            runner = self._runner = self._runner or asyncio.Runner(loop_factory=asyncio.new_event_loop)
            loop = runner.get_loop()
        if running_loop() is loop:  # an async tool calls `run_sync`, and so blocks this loop
            return wait_for(coroutine)
        ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        ended.set_running_or_notify_cancel()
        task: asyncio.Task[T]

        def start() -> None:
            nonlocal task
            task = loop.create_task(coroutine)
            task.add_done_callback(announce)

        def announce(_: object) -> None:
            with self._changed:
                ended.set_result(None)
                self._changed.notify_all()

        loop.call_soon_threadsafe(start)
        try:
            self._wait(runner, ended)
        except BaseException:
            loop.call_soon_threadsafe(lambda: task.cancel())
            self._wait(runner, ended)
            raise
        return task.result()

    def _wait(self, runner: asyncio.Runner, ended: concurrent.futures.Future[None]) -> None:
        """Wait for a call's end, and run the loop whenever no other thread does."""
        if running_loop():  # as in a notebook; one thread cannot run two loops
            threading.Thread(target=self._wait, args=(runner, ended), daemon=True).start()
            ended.result()
            return
        with self._changed:
            self._changed.wait_for(lambda: ended.done() or not self._is_running)
            if ended.done():
                return
            self._is_running = True
        try:
            self._waiter = self._until(ended)
            runner.run(self._waiter)
        finally:
            with self._changed:
                self._is_running = False
                self._changed.notify_all()

    def close(self) -> None:
        """Cancel the loop's tasks, which closes their connections. A later `run` starts a new loop."""
        if self.is_open:
            self.run(self._cancel_tasks())
            with self._changed:
                self._changed.wait_for(lambda: not self._is_running)
                runner, self._runner = self._runner, None
            if runner:
                runner.get_loop().close()

    def close_when_safe(self) -> None:
        """Close from a finalizer, which may interrupt a thread that the closing tasks need."""
        if not self.is_open:
            return
        if threading.current_thread() is threading.main_thread() and not running_loop():
            self.close()
        else:
            threading.Thread(target=self.close).start()

    async def _until(self, ended: concurrent.futures.Future[None]) -> None:
        """Keep the loop running until a call has ended."""
        await asyncio.wrap_future(ended)

    async def _cancel_tasks(self) -> None:
        """Cancel every other task, except the one that keeps the loop running, which may not have started yet."""
        others = asyncio.all_tasks() - {asyncio.current_task()}
        tasks = [task for task in others if task.get_coro() is not self._waiter]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.get_running_loop().shutdown_asyncgens()
