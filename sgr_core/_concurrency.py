"""Helpers for calling sync code from async code, and the reverse."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call a function in a new daemon thread.

    Unlike `asyncio.to_thread`, calls never queue behind each other, and one that hangs
    does not keep the process from exiting.
    """
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except (StopIteration, GeneratorExit) as error:  # an asyncio future cannot carry these
            future.set_exception(RuntimeError(f"the function raised {type(error).__name__}"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function: await it if it is async, or run it in a thread if it is not."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


def running_loop() -> asyncio.AbstractEventLoop | None:
    """Return the event loop that is running in this thread, if there is one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, even if an event loop is already running, as in a notebook."""
    if not running_loop():
        return asyncio.run(coroutine)
    context = contextvars.copy_context()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: context.run(asyncio.run, coroutine)).result()
