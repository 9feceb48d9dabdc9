"""The program of the process in which llama.cpp serves a model.

It reads its settings as one line of JSON, and replies with its URL or an error. It ends when its standard input does,
which is when the process that started it, and any fork of that process, has ended.
"""

import contextlib
import json
import os
import sys
from typing import Any

REPLY_PREFIX = "sgr-core: "  # tells the reply from whatever else is printed
PROMPT_CACHE_MIB = 1024  # for conversations that take turns
BATCH_TOKENS = 256  # progress is reported after each batch


def load(weights: str, key: str, context_tokens: int, prompts: str) -> Any:
    """Start the server, which stops when it is dropped. It saves its state in `prompts`, unless that is empty."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.port, params.api_keys = weights, ["127.0.0.1"], 0, [key]
    params.n_ctx, params.n_parallel, params.ui, params.verbosity = context_tokens, 1, False, 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.cache_ram_mib, params.n_batch, params.warmup = PROMPT_CACHE_MIB, BATCH_TOKENS, False
    params.slot_save_path = prompts
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slower on a CPU
    # Fitting a model to a GPU's memory loads its vocabulary a second time.
    params.fit_params = any(device["name"] != "CPU" for device in xllamacpp.get_device_info())
    return xllamacpp.Server(params)


def _threads() -> int:
    """llama.cpp's threads wait for each other at every layer, so one too many costs far more than one too few."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(chosen):
        return int(chosen)
    return min(usable_cores(), 8)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def main() -> None:
    with contextlib.suppress(BrokenPipeError, EOFError):  # nobody waits for the reply any more
        settings = json.loads(input())
        sys.path[:] = settings.pop("import_path")
        try:
            server = load(**settings)
        except Exception as error:
            _reply(error=str(error), error_type=type(error).__name__)
        else:
            _reply(url=server.listening_address)
            sys.stdin.read()
    os._exit(0)  # at once, and not after a request that is under way


def _reply(**fields: str) -> None:
    print(f"\n{REPLY_PREFIX}{json.dumps(fields)}", flush=True)


if __name__ == "__main__":
    main()
