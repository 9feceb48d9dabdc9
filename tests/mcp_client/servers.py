"""Starting the tests' MCP servers, and giving one to an agent."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

from tests.support import PATIENCE

HERE = Path(__file__).parent


def stdio(program):
    args = [str(HERE / f"{program}_server.py"), "stdio"]
    return {"command": sys.executable, "args": args, "env": {"SHOP": "acme"}, "timeout": PATIENCE}


def offering(*tools, instructions=""):
    """The settings of a server that lists these tools."""
    listed = [{"inputSchema": {"type": "object"}} | tool for tool in tools]
    Path("tools.json").write_text(json.dumps({"tools": listed, "instructions": instructions}))
    return stdio("plain")


@contextlib.contextmanager
def served(kind, program="shop"):
    """The settings of a server. One over HTTP is started again on the same port whenever it dies."""
    if kind == "stdio":
        yield stdio(program)
        return
    processes, lock = [], threading.Lock()

    def supervise():
        for _ in range(5):
            with lock:
                if listener.fileno() < 0:
                    return
                command = [sys.executable, HERE / f"{program}_server.py", kind, str(listener.fileno())]
                processes.append(subprocess.Popen(command, pass_fds=[listener.fileno()]))
            processes[-1].wait()

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if kind == 'sse' else 'mcp'}"
    threading.Thread(target=supervise, daemon=True).start()
    try:
        yield {"url": url, "headers": {"X-Shop": "acme"}, "timeout": PATIENCE}
    finally:
        with lock:
            listener.close()
            for process in processes:
                process.kill()
                process.wait()


def define(config, server, **settings):
    config.agents["a"] = {
        "base_class": "ToolCallingAgent",
        "mcp": {"mcpServers": {"shop": server}},
        **settings,
    }


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[-1]["tools"]]


def effects():
    return Path("effects.txt").read_text().split()
