"""Real Postgres and Temporal servers on loopback, which tests and benchmarks start, break and restart."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

import pytest

from tests.support import PATIENCE, wait_until


def free_port():
    """Below the range for outgoing connections, so that none takes it while its server restarts."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(20_000, 32_000)))
            return port


class Service:
    """A subclass gives `command`, and `is_ready`."""

    extra = program = None
    as_user = {}

    def __init__(self):
        pytest.importorskip(self.extra, reason="the cluster extra is not installed")
        debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        if not (found := shutil.which(self.program, path=os.pathsep.join([os.environ["PATH"], *debian]))):
            pytest.skip(f"{self.program} is not installed; `source .ci/services` installs it")
        self.bin, self.port = Path(found).resolve().parent, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"sgr-{self.program}-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, **self.as_user
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        """As a crash would."""
        self.process.send_signal(self.crash)
        self.process.wait(PATIENCE)


class Postgres(Service):
    extra, program, crash = "psycopg", "initdb", signal.SIGQUIT

    def __init__(self, fsync=False):
        """What was not synced survives the death of a process, so only measurements need `fsync`."""
        super().__init__()
        self._fsync = f"--fsync={fsync}"
        if os.geteuid() == 0:  # Postgres refuses to run as root
            self.as_user = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
        options = ["--username=sgr", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self.bin / "initdb", *options, "data"],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **self.as_user,
        )

    def command(self):
        listening = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self.bin / "postgres", "-D", "data", self._fsync, *listening]

    def url(self, database="postgres"):
        return f"postgresql://sgr@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError):
            return sql(self.url(), "SELECT 1")

    def new_database(self, options=""):
        sql(self.url(), f"CREATE DATABASE {(name := 'd' + uuid.uuid4().hex)} {options}")
        return self.url(name)


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET search_path = sgr")
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Temporal(Service):
    extra, program, crash = "temporalio", "temporal", signal.SIGKILL

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def command(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "--namespace", "agents"]
        return [self.bin / "temporal", "server", "start-dev", *options, "--db-filename", "temporal.db"]

    def cli(self, *words):
        command = [self.bin / "temporal", *words, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def is_ready(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        return self.cli("workflow", "count").returncode == 0


class Cable:
    """Passes connections on to a port. `cut_at` breaks the next one that sends a marker, before or after it."""

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port, self.cuts, self._plan = self._listener.getsockname()[1], 0, None
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_at(self, marker, delivered):
        self._plan = marker, delivered

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, server = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._target)),
                )
                muted = threading.Event()
                threading.Thread(target=self._up, args=(client, server, muted), daemon=True).start()
                threading.Thread(target=self._down, args=(client, server, muted), daemon=True).start()

    def _up(self, client, server, muted):
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                if self._plan and self._plan[0] in data:
                    delivered, self._plan = self._plan[1], None
                    self.cuts += 1
                    muted.set()
                    if not delivered:
                        client.shutdown(socket.SHUT_RDWR)  # the server is not told, so its session lingers
                        return
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _down(self, client, server, muted):
        with client, server, contextlib.suppress(OSError):
            while (data := server.recv(65536)) and not muted.is_set():
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)
