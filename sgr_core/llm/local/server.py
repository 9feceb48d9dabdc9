"""A model with no key: finding its weights, and starting llama.cpp for them in a child process, on loopback."""

import contextlib
import importlib.util
import json
import os
import re
import secrets
import subprocess
import sys
import threading
import weakref
from dataclasses import dataclass, field
from pathlib import Path

from sgr_core._text import Json, file_name, one_line
from sgr_core.config.sections.llm import LOCAL
from sgr_core.errors import SgrError, describe, needs_extra
from sgr_core.llm.errors import ModelError
from sgr_core.llm.local import llama_process

DEFAULT_MODEL = LOCAL + "HuggingFaceTB/SmolLM3-3B"
_EARLIER_DEFAULT = LOCAL + "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 8192
INSTALL = f"a local model {needs_extra('local')}"
_DEFAULT_ENVIRONMENT = {
    # Ask for huge pages. With small ones, page faults take most of the time that loading a model takes.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # Let a waiting thread sleep soon. On a busy machine, it would spin on the core that another one needs.
    "GOMP_SPINCOUNT": "3000",
}


@dataclass(frozen=True)
class LocalServer:
    url: str
    key: str = field(repr=False)
    weights: Path
    prompts: Path  # the folder in which it saves its state
    process: "subprocess.Popen[bytes]"  # it is ended when this is dropped
    parent_pid: int = field(default_factory=os.getpid)

    @property
    def has_died(self) -> bool:
        """Only its parent can tell. A fork of the parent goes on using it."""
        return os.getpid() == self.parent_pid and self.process.poll() is not None


_lock = threading.Lock()
_servers: dict[str, LocalServer] = {}  # they live as long as the process


def is_installed() -> bool:
    return importlib.util.find_spec("xllamacpp") is not None


def default_model() -> str:
    """Return the model for `--local`. A machine that has only the first release's keeps it, and needs no network."""
    fetched = (model for model in (DEFAULT_MODEL, _EARLIER_DEFAULT) if _cached_file(model).exists())
    return next(fetched, DEFAULT_MODEL)


def serve(model: str) -> tuple[str, str]:
    """Return the base URL and key of the server for `local:NAME`."""
    server = start(model)
    return f"{server.url}/v1", server.key


def start(model: str) -> LocalServer:
    """Return the server for `local:NAME`. If none is running, start one, and fetch the model if need be."""
    with _lock:
        if model not in _servers or _servers[model].has_died:
            if not is_installed():
                raise ModelError(INSTALL, "fatal")
            try:
                name = model.removeprefix(LOCAL) or default_model().removeprefix(LOCAL)
                _servers[model] = _start(_weights(name))
            except Exception as error:
                why = str(error) if isinstance(error, SgrError) else describe(error)
                raise ModelError(f"cannot start {model}: {one_line(why, 400)}", "fatal") from None
        return _servers[model]


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sgr-core"


def _cached_file(model: str) -> Path:
    return _cache() / f"{file_name(model.removeprefix(LOCAL))}.gguf"


def _weights(name: str) -> Path:
    """Return the GGUF file for a path, `owner/repo` or `owner/repo:PART`, where PART picks one of its files."""
    if (path := Path(name).expanduser()).is_file():
        return path
    repo = name.partition(":")[0]
    if repo.lower().endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo):
        raise SgrError(f"there is no file {path}; name a GGUF file, or a Hugging Face repo as owner/repo")
    cache = _cache()
    if not (target := _cached_file(name)).exists():
        from sgr_core.llm.local.download import fetch

        print(f"Fetching {name}. This happens once; it is kept in {cache}.", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        fetch(name, target)
    return target


def _start(weights: Path) -> LocalServer:
    with weights.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise SgrError(f"{weights} is not a GGUF file")
    key = secrets.token_hex(16)  # other users of this machine can reach the port
    settings = {"weights": str(weights), "key": key, "context_tokens": CONTEXT_TOKENS, "prompts": ""}
    prompts = _cache() / "prompts"
    with contextlib.suppress(OSError):  # a GGUF file works without a writable cache
        prompts.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings["prompts"] = f"{prompts}{os.sep}"
    process = subprocess.Popen(
        [sys.executable, "-P", llama_process.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=_DEFAULT_ENVIRONMENT | os.environ,
        start_new_session=True,  # Ctrl-C is for this process, which may go on after it
    )
    reply = _ask_to_load(process, settings)
    if "url" not in reply:
        _stop(process)
        raise SgrError(_why_not_loaded(reply, weights, process.returncode))
    server = LocalServer(reply["url"], key, weights.resolve(), prompts, process)
    weakref.finalize(server, _stop, process)
    return server


def _ask_to_load(process: "subprocess.Popen[bytes]", settings: Json) -> Json:
    """Return the process's reply, or `{}` if it ends without one."""
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(json.dumps(settings | {"import_path": list(map(str, sys.path))}).encode() + b"\n")
    prefix = llama_process.REPLY_PREFIX.encode()
    for line in process.stdout:
        if line.startswith(prefix):
            return dict(json.loads(line.removeprefix(prefix)))
    process.wait()
    return {}


def _why_not_loaded(reply: Json, weights: Path, status: int) -> str:
    if not reply:
        return (
            f"llama.cpp ended with status {status} while it loaded {weights}; it may have run out of memory"
        )
    if reply["error_type"] == "RuntimeError":
        return f"llama.cpp cannot load {weights}; if the file is damaged, delete it and fetch it again"
    return f"{reply['error_type']}: {reply['error']}"


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()
