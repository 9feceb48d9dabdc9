"""Getting a GGUF file from a Hugging Face repo: as it is published, or converted from its safetensors."""

import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_files
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError

from sgr_core.errors import SgrError
from sgr_core.llm.local.convert import convert, is_convertible

_PREFERRED = ("q4_k_m", "q8_0", "")


def fetch(name: str, target: Path) -> None:
    """Write the model `OWNER/REPO` or `OWNER/REPO:FORMAT` to `target`, whole or not at all."""
    repo, _, wanted = name.partition(":")
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, "partial")
        try:
            if is_convertible(repo):
                convert(repo, wanted, partial)
            else:
                Path(hf_hub_download(repo, _published(repo, wanted), local_dir=scratch)).replace(partial)
        except RepositoryNotFoundError:
            raise SgrError(f"Hugging Face has no open repo {repo}; check the name, or set HF_TOKEN") from None
        except LocalEntryNotFoundError:
            raise SgrError("Hugging Face cannot be reached; connect, or name a GGUF file") from None
        partial.replace(target)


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
