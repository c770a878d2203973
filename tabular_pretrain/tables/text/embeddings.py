"""The output of a `text_encoder` for one column, reduced to a few dozen numbers."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from tqdm.auto import tqdm

from ...support.deadline import Deadline
from ...support.parts import Key, Part
from .language_model import LanguageModel
from .ngrams import leading_axes

# These are few enough that a text does not outnumber the other columns.
N_COMPONENTS = 48
# The components are learned from about a hundred texts for each.
_MAX_TEXTS_TO_REDUCE = 5000
# The encoder gets this many texts at a time.
_BLOCK = 256
# The clock is read only between blocks, so they are smaller under a deadline.
_BLOCK_WITH_A_DEADLINE = 32

# The texts of each embedding's fit, with their vectors, so that a slow encoder sees each text once.
# They are the user's data, so they are kept outside the fitted object, and go when it goes.
_REMEMBERED: "WeakKeyDictionary[Embedding, dict[str, np.ndarray]]" = WeakKeyDictionary()


class Embedding(Part, kind="text_embedding"):
    """A map from texts to the principal components of an encoder's output.

    The components have a total variance of 1, and are zero for an empty text.
    """

    column: Annotated[str, Key("column")]
    encoder: Annotated[LanguageModel | BaseEstimator, Key("encoder")]
    axes: Annotated[np.ndarray, Key("axes")]
    center: Annotated[np.ndarray, Key("center")]  # It is subtracted after the projection.

    # These belong to the machine of the fit, so they are neither saved nor pickled.
    device, verbose = "cpu", False

    def __init__(
        self,
        column: str,
        encoder: LanguageModel | BaseEstimator,
        texts: list[str],
        deadline: Deadline,
        device: str,
        verbose: bool,
    ) -> None:
        """Fit on as many of `texts` as time allows. They must be distinct and not empty."""
        self.column, self.encoder, self.device, self.verbose = column, encoder, device, verbose
        if not isinstance(encoder, LanguageModel):
            self.encoder = clone(encoder)
            with config_context(transform_output="default"):
                self.encoder.fit(pd.Series(texts, name=column))
        blocks = list(self._encoded(texts[:_MAX_TEXTS_TO_REDUCE], deadline))
        if sparse.issparse(blocks[0]):
            axes = leading_axes(vectors := sparse.vstack(blocks, format="csr"), N_COMPONENTS)
        else:
            vectors = np.vstack(blocks)
            axes = leading_axes(vectors - vectors.mean(axis=0), N_COMPONENTS)
        self.axes = axes / np.float32(np.sqrt((vectors @ axes).var(axis=0).sum()) or 1)
        reduced = vectors @ self.axes
        self.center = reduced.mean(axis=0)
        _REMEMBERED[self] = dict(zip(texts, reduced - self.center, strict=False))

    def _encoded(self, texts: list[str], deadline: Deadline) -> Any:
        """Yield the encoder's output block by block, until the deadline has passed."""
        size = _BLOCK if deadline.max_time is None else _BLOCK_WITH_A_DEADLINE
        # A language model may take minutes, so a long wait shows its bar without being asked.
        shown = {
            "delay": 0 if self.verbose else 10,
            "disable": len(texts) <= size and not self.verbose,
        }
        with tqdm(total=len(texts), desc=f"encoding {self.column}", unit="text", **shown) as bar:
            for start in range(0, len(texts), size):
                yield self._vectors(block := texts[start : start + size])
                bar.update(len(block))
                if deadline.has_passed:
                    return

    def _vectors(self, texts: list[str]) -> np.ndarray | sparse.csr_array:
        """Return the encoder's output, checked to be finite and of shape (n_texts, n_features)."""
        if isinstance(self.encoder, LanguageModel):
            return self.encoder.encode(texts, self.device)
        with config_context(transform_output="default"):
            output = self.encoder.transform(pd.Series(texts, name=self.column))
        needs = (
            f"text_encoder must return a row of finite numbers for each string of {self.column!r}"
        )
        as_array = sparse.csr_array if sparse.issparse(output) else np.array
        try:
            vectors = as_array(output, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{needs}: {error}") from error
        if vectors.ndim == 1:
            vectors = vectors[:, None]
        if vectors.ndim != 2 or vectors.shape[0] != len(texts) or not np.isfinite(vectors.sum()):
            raise ValueError(
                f"{needs}, but gave NaN, infinity or the shape {vectors.shape} for {len(texts)}."
            )
        return vectors

    def _embed_new(self, texts: list[str], deadline: Deadline) -> dict[str, np.ndarray]:
        """Return the components of the texts that are not remembered, as far as time allows."""
        known = _REMEMBERED.get(self, {})
        new = [text for text in texts if text and text not in known]
        if not new:
            return {}
        blocks = (block @ self.axes - self.center for block in self._encoded(new, deadline))
        return dict(zip(new, chain.from_iterable(blocks), strict=False))

    def remember(self, texts: list[str], deadline: Deadline) -> np.ndarray:
        """Encode distinct texts of the fit while there is time. Return a mask of those done."""
        known = _REMEMBERED.setdefault(self, {})
        known |= self._embed_new(texts, deadline)
        return np.array([not text or text in known for text in texts])

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Return the components of these texts, with shape (n_texts, n_components)."""
        new, known = self._embed_new(texts, Deadline(None)), _REMEMBERED.get(self, {})
        zero = np.zeros_like(self.center)
        return np.array([new.get(text, known.get(text, zero)) for text in texts], np.float32)

    def relocate(self, folder: Path) -> None:
        """From now on load the language model from `folder`, if that holds the same files."""
        if isinstance(self.encoder, LanguageModel):
            self.encoder = self.encoder.moved_to(folder)

    def __getstate__(self) -> dict[str, Any]:
        return self.attributes_in(self.to_state())

    def __sklearn_clone__(self) -> Self:
        """Stay fitted when a step is cloned, as the embedding is fitted before the steps are."""
        return self


Embeddings = dict[str, Embedding]  # what a `text_encoder` has learned, by column
