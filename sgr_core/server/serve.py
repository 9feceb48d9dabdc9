"""Serves an application on a port until the process gets a signal."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
import sys
from types import FrameType

import uvicorn
from fastapi import FastAPI

from sgr_core.errors import UsageError
from sgr_core.server.service import Service

_BACKLOG = 4096
logger = logging.getLogger("sgr_core.server")


def listen(service: Service, host: str, port: int) -> socket.socket:
    """Listen on `host` and `port`. Raises `UsageError` if that would expose a `service` that has no keys."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        listens_widely = not ipaddress.ip_address(address[0]).is_loopback
        if listens_widely and not (service.access.has_keys or service.allow_open_access):
            raise UsageError(
                f"on {host}, anyone who reaches the port could run your agents and read their runs; "
                "set server.api_keys, or pass --allow-open-access if something else guards the port"
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise UsageError(f"cannot listen on {host}:{port}: {why}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Host(uvicorn.Server):
    """Serves `app`. The first signal drains it, with the port still open for readers; a second stops it at once."""

    def __init__(self, app: FastAPI, greeting: str = "") -> None:
        options = uvicorn.Config(
            app,
            log_config=None,
            ws="none",
            backlog=_BACKLOG,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
        )
        super().__init__(options)
        self._service: Service = app.state.service
        self._greeting, self._hurried = greeting, False

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """Serve until a signal. `sys.exit` in a task or callback of a user's would otherwise end the event loop."""
        with asyncio.Runner(loop_factory=self.config.get_loop_factory()) as runner:
            serving = runner.get_loop().create_task(self.serve(sockets))
            while not serving.done():
                try:
                    runner.get_loop().run_until_complete(serving)
                except (SystemExit, KeyboardInterrupt) as error:
                    if not serving.done():
                        logger.error("a task raised %s; the server goes on", type(error).__name__)
            serving.result()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._hurried, self.should_exit = self.should_exit, True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        _allow_many_files()
        await super().startup(sockets)
        if self._greeting:
            print(self._greeting, file=sys.stderr)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.drain(lambda: self._hurried)
        await super().shutdown(sockets)
        await self._service.runtime.aclose()


def _allow_many_files() -> None:
    """Raise the limit on open files: a stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
