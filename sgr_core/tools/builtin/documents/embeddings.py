"""The `embeddings` setting, and the two kinds of model that it can name."""

import functools
import hashlib
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from sgr_core._text import one_line
from sgr_core.config.provider_keys import provider_key
from sgr_core.config.providers import Lookup, prefix_of, provider_url
from sgr_core.config.sections.fields import HeaderText, Name, Url
from sgr_core.config.sections.llm import LOCAL
from sgr_core.errors import ToolError, needs_extra

Encode = Callable[[list[str]], Any]
MAX_TOKENS = 512  # of a passage that a local model reads
REQUEST_SECONDS = 120
_ONNX_FILES = ("onnx/model.onnx", "model.onnx")


class Embeddings(BaseModel):
    """An embedding model. A name alone is short for `{model: NAME}`."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    model: Name
    base_url: Url | None = None
    api_key: HeaderText | None = Field(None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _refuse_what_cannot_embed(self) -> Self:
        if self.is_local and (self.base_url or self.api_key):
            raise ValueError("a `local:` model takes no `base_url` or `api_key`")
        if not self.base_url and prefix_of(self.model) in ("anthropic", "gemini"):
            raise ValueError(
                "needs an OpenAI-compatible endpoint; set `base_url`, and name the model as it does"
            )
        if not all(map(find_spec, self.packages)):
            raise ValueError(needs_extra("embeddings"))
        return self

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)

    @property
    def packages(self) -> tuple[str, ...]:
        """The modules of the `embeddings` extra that the model needs."""
        return ("numpy", "onnxruntime", "tokenizers", "huggingface_hub") if self.is_local else ("numpy",)

    def open(self, base_dir: Path, variable: Lookup) -> tuple[str, Encode]:
        """Return a name for the model's vectors in an index, and a function that makes them."""
        if self.is_local:
            name = self.model.removeprefix(LOCAL)
            return self.model, lambda texts: _load_local(name, base_dir).encode(texts)
        prefix = None if self.base_url else prefix_of(self.model)
        url = self.base_url or provider_url(prefix, variable)
        from_variable = provider_key("llm", url, variable)
        key = self.api_key or (from_variable.value if from_variable else None)
        name = self.model.removeprefix(f"{prefix}:") if prefix else self.model
        server = hashlib.sha256(url.encode()).hexdigest()[:8]  # the URL itself may hold a password
        return f"{name} at {server}", _RemoteModel(name, url, key).encode


class _RemoteModel:
    """A model behind an OpenAI-compatible `/embeddings` route."""

    def __init__(self, name: str, url: str, key: str | None) -> None:
        import openai

        self._name, self._key = name, key
        self._client = openai.OpenAI(base_url=url, api_key=key or "none", timeout=REQUEST_SECONDS)

    def encode(self, texts: list[str]) -> list[list[float]]:
        try:
            reply = self._client.embeddings.create(model=self._name, input=texts, encoding_format="float")
            return [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
        except Exception as error:  # the SDK does not check the shape of a reply
            why = str(error).replace(self._key, "***") if self._key else str(error)
            advice = "check `model`, `base_url` and `api_key` under `embeddings`"
            raise ToolError(
                f"the embedding model {self._name} failed ({one_line(why, 300)}); {advice}"
            ) from None


class _LocalModel:
    """A sentence-transformers model in ONNX form, with mean pooling."""

    def __init__(self, weights: str, tokenizer: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave idle cores to others
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        self._truncation = Truncation(MAX_TOKENS)

    def encode(self, texts: list[str]) -> list[Any]:
        """Encode one text at a time: on a CPU, a batch gains little, and costs padding and memory."""
        return [self._encode_one(text) for text in texts]

    def _encode_one(self, text: str) -> Any:
        import numpy as np

        ids = np.array(
            [self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids], np.int64
        )
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {each.name: given[each.name] for each in self._session.get_inputs()}
        return self._session.run(None, inputs)[0][0].mean(axis=0)


@functools.cache
def _load_local(name: str, base_dir: Path) -> _LocalModel:
    try:
        if (folder := base_dir / Path(name).expanduser()).is_dir():
            weights = next((file for file in _ONNX_FILES if (folder / file).exists()), _ONNX_FILES[0])
            return _LocalModel(str(folder / weights), str(folder / "tokenizer.json"))
        return _LocalModel(_download(name, _ONNX_FILES[0]), _download(name, "tokenizer.json"))
    except Exception as error:  # the libraries' errors share no base class
        raise ToolError(
            f"the embedding model {name} could not be loaded ({one_line(str(error), 300)}); name a folder or a "
            "Hugging Face repo with onnx/model.onnx and tokenizer.json, such as local:Xenova/all-MiniLM-L6-v2"
        ) from None


def _download(repo: str, file: str) -> str:
    """Prefer the cached file. It needs no network, and an update would not match the vectors in the index."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repo, file)
    return cached if isinstance(cached, str) else hf_hub_download(repo, file)
