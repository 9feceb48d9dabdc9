"""A model with no key: llama.cpp inside this process, on loopback."""

import contextlib
import importlib.util
import os
import re
import secrets
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sgr_core._text import file_name, one_line
from sgr_core.config.sections.llm import LOCAL
from sgr_core.errors import SgrError, describe, needs_extra
from sgr_core.llm.errors import ModelError

DEFAULT_MODEL = LOCAL + "HuggingFaceTB/SmolLM3-3B"
_EARLIER_DEFAULT = LOCAL + "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 8192
PROMPT_CACHE_MIB = 1024  # for conversations that take turns
INSTALL = f"a local model {needs_extra('local')}"

BATCH_TOKENS = 256  # progress is reported after each batch


@dataclass(frozen=True)
class LocalServer:
    url: str
    key: str = field(repr=False)
    weights: Path
    prompts: Path  # the folder in which it saves its state
    llama: Any  # it stops when this is dropped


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
    """Return the server for `local:NAME`. The first call fetches the model and starts it."""
    with _lock:
        if model not in _servers:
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
    import xllamacpp

    with weights.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise SgrError(f"{weights} is not a GGUF file")
    key = secrets.token_hex(16)  # other users of this machine can reach the port
    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.port, params.api_keys = str(weights), ["127.0.0.1"], 0, [key]
    params.n_ctx, params.n_parallel, params.ui, params.verbosity = CONTEXT_TOKENS, 1, False, 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.cache_ram_mib, params.n_batch, params.warmup = PROMPT_CACHE_MIB, BATCH_TOKENS, False
    prompts = _cache() / "prompts"
    with contextlib.suppress(OSError):  # a GGUF file works without a writable cache
        prompts.mkdir(mode=0o700, parents=True, exist_ok=True)
        params.slot_save_path = f"{prompts}{os.sep}"
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slower on a CPU
    # Fitting a model to a GPU's memory loads its vocabulary a second time.
    params.fit_params = any(device["name"] != "CPU" for device in xllamacpp.get_device_info())
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        raise SgrError(
            f"llama.cpp cannot load {weights}; if the file is damaged, delete it and fetch it again"
        ) from None
    return LocalServer(server.listening_address, key, weights.resolve(), prompts, server)


def _threads() -> int:
    """llama.cpp's threads spin while they wait for each other, so one too many costs far more than one too few."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    return min(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1, 8)
