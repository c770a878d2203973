"""A sentence-transformers model, known by its name and revision."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from ...saving.parts import Key, Part
from ...support.types import FilePath

_MAX_REMEMBERED = 100_000  # strings, at 1.5 kB each for a small model
_MODEL_FILES = (".bin", ".json", ".model", ".safetensors", ".txt")


@dataclass(frozen=True)
class LanguageModel(Part, kind="language_model"):
    name: Annotated[str, Key("name")]  # on the Hugging Face Hub, or the path of a folder
    revision: Annotated[str, Key("revision")]  # a commit, or a digest of the folder's files

    @classmethod
    def named(cls, name: FilePath) -> Self:
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), _digest(folder))
        _sentence_transformers()
        from huggingface_hub import hf_hub_download

        try:
            return cls(
                os.fspath(name), Path(hf_hub_download(os.fspath(name), "modules.json")).parent.name
            )
        except Exception as error:
            raise OSError(
                f"text_encoder={os.fspath(name)!r} is neither a folder nor a sentence-transformers "
                "model that could be found on the Hugging Face Hub. Give its whole name, as in "
                f"'sentence-transformers/all-MiniLM-L6-v2'. The Hub's client said: {error}"
            ) from error

    def encode(self, texts: list[str], device: str) -> np.ndarray:
        """The latest vectors are kept, for the other folds of a search or a bag."""
        model, known = _loaded(self, device)
        keys = [
            hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
            for text in texts
        ]
        vectors = {key: known.get(key) for key in keys}
        if new := {
            key: text for key, text in zip(keys, texts, strict=True) if vectors[key] is None
        }:
            readable = [text.encode(errors="replace").decode() for text in new.values()]
            vectors |= zip(new, model.encode(readable, show_progress_bar=False), strict=True)
            if len(known) > _MAX_REMEMBERED:
                known.clear()
            known |= vectors
        return np.array([vectors[key] for key in keys], np.float32)


def _sentence_transformers() -> Any:
    try:
        import sentence_transformers
    except ImportError as error:
        raise ImportError(
            "A language model as text_encoder needs sentence-transformers. From a clone, run "
            'pip install ".[text]".'
        ) from error
    return sentence_transformers


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix in _MODEL_FILES and not path.relative_to(folder).parts[0].startswith("."):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


@lru_cache(maxsize=1)
def _loaded(model: LanguageModel, device: str) -> tuple[Any, dict[bytes, Any]]:
    package, is_folder = _sentence_transformers(), model.revision.startswith("sha256:")
    try:
        if is_folder and not Path(model.name).is_dir():
            raise FileNotFoundError("there is no such folder. Put the model back there.")
        if is_folder and _digest(Path(model.name)) != model.revision:
            raise ValueError("the folder now holds other files. Put the model back, or fit again.")
        revision = None if is_folder else model.revision
        loaded = package.SentenceTransformer(
            model.name, revision=revision, device=device, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"The text encoder {model.name!r}, at revision {model.revision}, cannot be loaded: "
            f"{error}"
        ) from error
    return loaded, {}
