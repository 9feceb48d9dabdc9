"""Keeps llama.cpp's state for the fixed start of a prompt on disk, so that a new process need not read it again."""

import hashlib
import importlib.metadata
import json
import secrets
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sgr_core._text import Json
from sgr_core.llm.local.server import LocalServer

if TYPE_CHECKING:
    import httpx2

KEPT_FILES = 4  # each is about 70 to 200 MB for 1,000 tokens
_CUT = "<the task>"


class PromptReader:
    """Has a local server read prompts ahead of the requests that need them."""

    def __init__(self, server: LocalServer, client: "httpx2.AsyncClient") -> None:
        self._server, self._client = server, client
        # llama.cpp drops a connection after a stream without saying so.
        headers = {"authorization": f"Bearer {server.key}", "connection": "close"}
        self._options: Json = {"headers": headers, "timeout": None}

    async def load_or_save(self, messages: list[Json]) -> None:
        """Bring the server to its state at the end of the last message's text, from a file or by writing one."""
        *earlier, last = messages
        rendered = await self._render([*earlier, last | {"content": last["content"] + _CUT}])
        prompt = rendered.rpartition(_CUT)[0]
        file = self._file_for(prompt)
        if file.exists() and await self._post("/slots/0?action=restore", {"filename": file.name}):
            file.touch()
            return
        tokens, partial = await self._read(prompt), file.with_name(f"{secrets.token_hex(8)}.partial")
        try:
            saved = await self._post("/slots/0?action=save", {"filename": partial.name})
            if saved.get("n_saved") == tokens:  # else another request came between, and it is in the file
                partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        _delete_oldest(file.parent)

    async def read(self, messages: list[Json]) -> None:
        """Have the server read these messages, with its progress on the terminal."""
        await self._read(await self._render(messages))

    async def _render(self, messages: list[Json]) -> str:
        return str((await self._post("/apply-template", {"messages": messages})).get("prompt", ""))

    async def _read(self, prompt: str) -> int:
        """Return how many tokens the prompt has."""
        body = {"prompt": prompt, "n_predict": 0, "stream": True, "return_progress": True}
        total = 0
        url = f"{self._server.url}/completion"
        async with self._client.stream("POST", url, json=body, **self._options) as response:
            async for line in response.aiter_lines():
                if line.startswith("data: {") and (progress := json.loads(line[6:]).get("prompt_progress")):
                    total = progress["total"]
                    _show(progress)
        return total

    async def _post(self, path: str, body: Json) -> Any:
        """Return `{}` on an error. The request that follows then reads the prompt itself, or reports the cause."""
        response = await self._client.post(f"{self._server.url}{path}", json=body, **self._options)
        return response.json() if response.is_success else {}

    def _file_for(self, prompt: str) -> Path:
        weights = self._server.weights
        identity = [importlib.metadata.version("xllamacpp"), str(weights), weights.stat().st_mtime_ns, prompt]
        return self._server.prompts / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]}.bin"


def _show(progress: Json) -> None:
    if sys.stderr.isatty() and progress["cache"] < progress["processed"] < progress["total"]:
        print(f"Reading the prompt: {progress['processed']} of {progress['total']} tokens", file=sys.stderr)


def _delete_oldest(folder: Path) -> None:
    for file in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-KEPT_FILES]:
        file.unlink(missing_ok=True)
