"""Converting a SmolLM2 or SmolLM3 repo's safetensors to the GGUF file that llama.cpp reads."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 of the weights)
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from rich.console import Console
from rich.progress import track
from safetensors import safe_open

from sgr_core._text import Json
from sgr_core.errors import SgrError
from sgr_core.llm.local.llama_process import usable_cores

Quantization = gguf.GGMLQuantizationType
FORMATS = {"q8_0": Quantization.Q8_0, "q4_0": Quantization.Q4_0}
_THREADS = min(usable_cores(), 4)
# SmolLM3 would think for minutes on a CPU. `/think` in a system prompt still turns that on.
_NO_THINKING = "{%- set enable_thinking = false -%}"
# With this line of its template, a prompt that is kept on disk would have to be read again each day.
_DATE_LINE = r"""{{- "Today Date: " ~ today ~ "\n" -}}"""


class Family(NamedTuple):
    architecture: str  # this and the next as llama.cpp names them
    pre_tokenizer: str
    default_format: str
    is_sharded: bool  # its weights are in several files, and its chat template is in one of its own


# By the `model_type` and `vocab_size` in a repo's config.
_FAMILIES = {
    ("llama", 49152): Family("llama", "smollm", "q8_0", is_sharded=False),
    ("smollm3", 128256): Family("smollm3", "smaug-bpe", "q4_0", is_sharded=True),
}


def is_convertible(repo: str) -> bool:
    return not repo.lower().endswith("gguf") and _family(repo) is not None


def convert(repo: str, format_name: str, target: Path) -> None:
    """Download a convertible repo and write it to `target`, in one of `FORMATS` or else its family's default."""
    family, config = _family(repo), _read(repo, "config.json")
    assert family
    quantization = FORMATS.get(format_name.lower() or family.default_format)
    if quantization is None:
        raise SgrError(f"it can be converted to {' or '.join(FORMATS).upper()}, and not to {format_name}")
    out = gguf.GGUFWriter(target, family.architecture)
    _write_shape(out, config)
    _write_tokenizer(out, repo, config, family)
    _write_weights(out, _weight_files(repo, family), config, quantization)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _family(repo: str) -> Family | None:
    try:
        config = _read(repo, "config.json")
    except RemoteEntryNotFoundError:
        return None
    return _FAMILIES.get((config.get("model_type"), config.get("vocab_size")))


def _text(repo: str, file: str) -> str:
    return Path(hf_hub_download(repo, file)).read_text("utf-8")


def _read(repo: str, file: str) -> Any:
    return json.loads(_text(repo, file))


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


def _write_tokenizer(out: gguf.GGUFWriter, repo: str, config: Json, family: Family) -> None:
    tokenizer = _read(repo, "tokenizer.json")
    ids, kinds = dict(tokenizer["model"]["vocab"]), {}
    for added in tokenizer["added_tokens"]:
        ids[added["content"]] = added["id"]
        kinds[added["content"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(family.pre_tokenizer)
    out.add_token_list(tokens)
    out.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    if config.get("bos_token_id") is not None:
        out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    if family.is_sharded:
        out.add_chat_template(_NO_THINKING + _text(repo, "chat_template.jinja").replace(_DATE_LINE, ""))
    elif template := _read(repo, "tokenizer_config.json").get("chat_template"):
        out.add_chat_template(template)


def _weight_files(repo: str, family: Family) -> Iterator[str]:
    """Download the files with the weights, and yield the path of each as soon as it is there."""
    names = {"model.safetensors"}
    if family.is_sharded:
        names = set(_read(repo, "model.safetensors.index.json")["weight_map"].values())
    return (hf_hub_download(repo, name) for name in sorted(names))


def _write_weights(
    out: gguf.GGUFWriter, files: Iterator[str], config: Json, quantization: Quantization
) -> None:
    """Convert the tensors of each file while the next one is being downloaded."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    pool, jobs = ThreadPoolExecutor(_THREADS), {}
    try:
        for file in files:
            with safe_open(file, framework="numpy") as weights:
                for key in weights.keys():  # noqa: SIM118  (it is no dict)
                    jobs[key] = pool.submit(_converted, file, key, config, quantization)
        for key in track(jobs, f"Converting to {quantization.name}", console=Console(stderr=True)):
            data, kind = jobs[key].result()
            out.add_tensor(str(names.get_name(key, try_suffixes=(".weight",))), data, raw_dtype=kind)
    finally:
        pool.shutdown(cancel_futures=True)


def _converted(file: str, key: str, config: Json, quantization: Quantization) -> tuple[Any, Quantization]:
    with safe_open(file, framework="numpy") as weights:
        tensor = weights.get_tensor(key)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    if count := heads.get(key.split(".")[-2]):
        # Hugging Face stores each head's rotary pairs as two halves; llama.cpp wants them adjacent.
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    if tensor.ndim == 1:
        return tensor.astype(np.float32), Quantization.F32
    if "embed_tokens" in key:  # it also scores the next token, where 4 bits cost the most
        quantization = Quantization.Q8_0
    return gguf.quantize(tensor, quantization), quantization
