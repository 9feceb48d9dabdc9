"""Getting a GGUF file from a Hugging Face repo: as it is published, or converted from SmolLM2's safetensors."""

import json
import tempfile
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 of the weights)
import numpy as np
from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError, RepositoryNotFoundError
from rich.console import Console
from rich.progress import track
from safetensors import safe_open

from sgr_core._text import Json
from sgr_core.errors import SgrError

_PREFERRED = ("q4_k_m", "q8_0", "")


def fetch(name: str, target: Path) -> None:
    repo, _, wanted = name.partition(":")
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, "partial")
        try:
            if not wanted and (config := _convertible(repo)):
                _convert(repo, config, partial)
            else:
                Path(hf_hub_download(repo, _published(repo, wanted), local_dir=scratch)).replace(partial)
        except RepositoryNotFoundError:
            raise SgrError(f"Hugging Face has no open repo {repo}; check the name, or set HF_TOKEN") from None
        except LocalEntryNotFoundError:
            raise SgrError("Hugging Face cannot be reached; connect, or name a GGUF file") from None
        partial.replace(target)


def _read(repo: str, file: str) -> Any:
    return json.loads(Path(hf_hub_download(repo, file)).read_bytes())


def _convertible(repo: str) -> Json | None:
    """Return the repo's config, if it has SmolLM2's architecture and tokenizer."""
    try:
        config: Json = _read(repo, "config.json")
    except RemoteEntryNotFoundError:
        return None
    is_smollm = config.get("model_type") == "llama" and config.get("vocab_size") == 49152
    return config if is_smollm and not repo.lower().endswith("gguf") else None


def _published(repo: str, wanted: str) -> str:
    files = [
        f for f in list_repo_files(repo) if f.endswith(".gguf") and "mmproj" not in f and "-of-0" not in f
    ]
    for part in [wanted.lower()] if wanted else _PREFERRED:
        if found := [file for file in files if part in file.lower()]:
            return found[0]
    raise SgrError(
        f"it has no such GGUF file ({', '.join(files) or 'none at all'}); name a repo that has one"
    )


def _convert(repo: str, config: Json, target: Path) -> None:
    out = gguf.GGUFWriter(target, "llama")
    _write_shape(out, config)
    _write_tokenizer(out, repo, config)
    _write_weights(out, hf_hub_download(repo, "model.safetensors"), config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _write_shape(out: gguf.GGUFWriter, config: Json) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _write_tokenizer(out: gguf.GGUFWriter, repo: str, config: Json) -> None:
    tokenizer = _read(repo, "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    if template := _read(repo, "tokenizer_config.json").get("chat_template"):
        out.add_chat_template(template)


def _write_weights(out: gguf.GGUFWriter, file: str, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safe_open(file, framework="numpy") as weights:
        for key in track(weights.keys(), "Converting to 8 bits", console=Console(stderr=True)):
            tensor = weights.get_tensor(key).astype(np.float32)
            if count := heads.get(key.split(".")[-2]):
                # Hugging Face stores each head's rotary pairs as two halves; llama.cpp wants them adjacent.
                tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim > 1 else gguf.GGMLQuantizationType.F32
            name = str(names.get_name(key, try_suffixes=(".weight",)))
            out.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
