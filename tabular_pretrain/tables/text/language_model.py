"""A sentence-transformers model, known by its name and revision."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from ...support.parts import Key, Part
from ...support.types import FilePath

# The vectors of this many texts are cached, at 1.5 kB each for a small model.
_MAX_REMEMBERED = 100_000
_MODEL_FILES = (".bin", ".json", ".model", ".safetensors", ".txt")
# E5 models are trained with a prompt that their files do not record. This is the one for features.
_E5_NAME = re.compile(r"\be5-(small|base|large)(?!-instruct)", re.IGNORECASE)
_E5_PROMPT = "query: "
_IF_MOVED = (
    "Name a folder that holds the same files with set_params(text_encoder=folder), or fit again."
)


@dataclass(frozen=True)
class LanguageModel(Part, kind="language_model"):
    """A reference to a model. Its weights are loaded on demand, and never into this object."""

    # Its name on the Hugging Face Hub, or the path of a folder.
    name: Annotated[str, Key("name")]
    # A commit on the Hub, or a digest of the folder's files.
    revision: Annotated[str, Key("revision")]
    # This is put before each text, unless the model has a default prompt.
    prompt: Annotated[str | None, Key("prompt")] = None

    @classmethod
    def named(cls, name: FilePath) -> Self:
        """Find the model with this name or in this folder, and record its present revision."""
        name = os.fspath(name)
        prompt = _E5_PROMPT if _E5_NAME.search(name) else None
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), _digest(folder), prompt)
        _sentence_transformers()
        from huggingface_hub import hf_hub_download

        cache = os.getenv("SENTENCE_TRANSFORMERS_HOME")  # where the model itself is looked for
        try:
            file = hf_hub_download(name, "modules.json", cache_dir=cache)
        except Exception as error:
            raise OSError(
                f"text_encoder={name!r} is neither a folder nor a sentence-transformers "
                "model that could be found on the Hugging Face Hub. Give its whole name, as in "
                f"'sentence-transformers/all-MiniLM-L6-v2'. The Hub's client said: {error}"
            ) from error
        return cls(name, Path(file).parent.name, prompt)

    @property
    def is_folder(self) -> bool:
        return self.revision.startswith("sha256:")

    def moved_to(self, folder: Path) -> Self:
        """Return a reference to `folder` if that holds the same files, and otherwise this one."""
        is_same = self.is_folder and _digest(folder) == self.revision
        return replace(self, name=str(folder.resolve())) if is_same else self

    def encode(self, texts: list[str], device: str) -> np.ndarray:
        """Return the model's vectors, with shape (n_texts, n_features).

        The process caches the latest vectors, for the other folds of a search or a bag.
        """
        model, known = _loaded(self, device)
        keys = [
            hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
            for text in texts
        ]
        vectors = {key: known.get(key) for key in keys}
        new = {key: text for key, text in zip(keys, texts, strict=True) if vectors[key] is None}
        if new:
            readable = [text.encode(errors="replace").decode() for text in new.values()]
            prompt = None if model.default_prompt_name else self.prompt
            encoded = model.encode(readable, prompt=prompt, show_progress_bar=False)
            vectors |= zip(new, encoded, strict=True)
            if len(known) > _MAX_REMEMBERED:
                known.clear()
            known |= vectors
        return np.array([vectors[key] for key in keys], np.float32)


def _sentence_transformers() -> Any:
    """Import the optional package, or say how to install it."""
    try:
        import sentence_transformers
    except ImportError as error:
        raise ImportError(
            "A language model as text_encoder needs sentence-transformers. From a clone, run "
            'pip install ".[text]".'
        ) from error
    return sentence_transformers


def _digest(folder: Path) -> str:
    """Return a digest of the model's files in a folder."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix in _MODEL_FILES and not path.relative_to(folder).parts[0].startswith("."):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


@lru_cache(maxsize=1)
def _loaded(model: LanguageModel, device: str) -> tuple[Any, dict[bytes, Any]]:
    """Load a model, and return it with an empty cache for its vectors."""
    package, is_folder = _sentence_transformers(), model.is_folder
    try:
        if is_folder and not Path(model.name).is_dir():
            raise FileNotFoundError(f"there is no such folder. {_IF_MOVED}")
        if is_folder and _digest(Path(model.name)) != model.revision:
            raise ValueError(f"the folder now holds other files. {_IF_MOVED}")
        revision = None if is_folder else model.revision
        loaded = package.SentenceTransformer(
            model.name,
            revision=revision,
            device=device,
            trust_remote_code=False,
            model_kwargs={"use_kernels": False},  # or transformers may fetch code from the Hub
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"The text encoder {model.name!r}, at revision {model.revision}, cannot be loaded: "
            f"{error}"
        ) from error
    return loaded, {}
