"""What a `text_encoder` makes of one column, reduced to a few dozen numbers."""

from pathlib import Path
from typing import Annotated, Any, Self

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

N_COMPONENTS = 48  # few enough that a text does not outnumber the other columns
_MAX_TEXTS_TO_REDUCE = 5000  # a hundred for each component
_BLOCK, _BLOCK_WITH_A_DEADLINE = 256, 32  # the clock is read only between blocks


class Embedding(Part, kind="text_embedding"):
    """From strings to principal components with a total variance of 1; zero for an empty one."""

    column: Annotated[str, Key("column")]
    encoder: Annotated[LanguageModel | BaseEstimator, Key("encoder")]
    axes: Annotated[np.ndarray, Key("axes")]
    center: Annotated[np.ndarray, Key("center")]  # after the axes

    # Neither saved nor pickled.
    device, verbose = "cpu", False
    _known: dict[str, np.ndarray] | None = None  # the strings of the fit

    def __init__(
        self,
        column: str,
        encoder: LanguageModel | BaseEstimator,
        texts: list[str],
        deadline: Deadline,
        device: str,
        verbose: bool,
    ) -> None:
        """`texts` are distinct, and not empty. As many of the first are used as time allows."""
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
        self._known = dict(zip(texts, reduced - self.center, strict=False))

    def _encoded(self, texts: list[str], deadline: Deadline) -> Any:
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
        if isinstance(self.encoder, LanguageModel):
            return self.encoder.encode(texts, self.device)
        with config_context(transform_output="default"):
            output = self.encoder.transform(pd.Series(texts, name=self.column))
        needs = (
            f"text_encoder must return a row of finite numbers for each string of {self.column!r}"
        )
        try:
            vectors = (sparse.csr_array if sparse.issparse(output) else np.array)(
                output, dtype=np.float32
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"{needs}: {error}") from error
        if vectors.ndim == 1:
            vectors = vectors[:, None]
        if vectors.ndim != 2 or vectors.shape[0] != len(texts) or not np.isfinite(vectors.sum()):
            raise ValueError(
                f"{needs}, but gave gaps or the shape {vectors.shape} for {len(texts)}."
            )
        return vectors

    def _of_new(self, texts: list[str], deadline: Deadline) -> dict[str, np.ndarray]:
        new = [text for text in texts if text and text not in (self._known or ())]
        blocks = (block @ self.axes - self.center for block in self._encoded(new, deadline))
        return (
            dict(zip(new, (row for block in blocks for row in block), strict=False)) if new else {}
        )

    def remember(self, texts: list[str], deadline: Deadline) -> np.ndarray:
        """Encode distinct texts in order, while there is time. Return which are known."""
        self._known = (self._known or {}) | self._of_new(texts, deadline)
        return np.array([not text or text in self._known for text in texts])

    def __call__(self, texts: list[str]) -> np.ndarray:
        new, known = self._of_new(texts, Deadline(None)), self._known or {}
        zero = np.zeros_like(self.center)
        return np.array([new.get(text, known.get(text, zero)) for text in texts], np.float32)

    def relocate(self, folder: Path) -> None:
        """From now on load the language model from `folder`, if that holds the same files."""
        if isinstance(self.encoder, LanguageModel):
            self.encoder = self.encoder.moved_to(folder)

    def __getstate__(self) -> dict[str, Any]:
        return self.attributes_in(self.to_state())

    def __sklearn_clone__(self) -> Self:
        """It is fitted before the front end, whose steps may be fitted twice."""
        return self
