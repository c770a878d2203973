"""Reading no more text than a fit will use and has time for, since text is slow to read."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..support.deadline import Deadline
from ..support.slicing import shuffled
from ..support.types import FilePath
from .columns.texts import Texts, enough_to_learn_from
from .parsing import ParsedTables
from .table import Table, is_used_alone
from .text.embeddings import Embedding, Embeddings
from .text.language_model import LanguageModel

# Pretraining may see each row this often before reading more rows would pay.
_PASSES = 4
_PASSES_WITH_AN_ENCODER = 10
_FEWEST_ROWS = 2000  # to learn a vocabulary from
_FEWEST_ROWS_IN_A_HURRY = 32  # to train at all, when a `text_encoder` has used up the time
# If texts are longer than this, proportionally fewer rows are read.
_CHARACTERS_OF_A_SHORT_TEXT = 400
_CHARACTERS_PER_CELL = 5  # a word takes about as long to read as a cell of another column
WHY_AN_ENCODER_IS_LATE = (
    "Loading or fitting text_encoder, and encoding the labelled rows, cannot be cut short. Use a "
    "smaller encoder, or allow more time."
)


@dataclass(frozen=True)
class TextBudget:
    """The limits on reading text, and the `text_encoder` that reads it beside the n-grams.

    `n_examples` is the number of rows in all the batches of the pretraining. None means that
    every row of the pool is needed.
    """

    encoder: FilePath | BaseEstimator | None
    n_examples: int | None
    deadline: Deadline
    device: str
    verbose: bool

    def apply(
        self, table: Table, parsed: ParsedTables
    ) -> tuple[Table, ParsedTables, Embeddings | None]:
        """Return both forms of the table cut to the rows to use, and the fitted text encoder."""
        X, pool = parsed.labeled[parsed.text_columns], parsed.pool[parsed.text_columns]
        if table.is_only_a_pool:
            kept, embeddings = self._choose_rows(needed=pool, optional=X)
            if len(kept) < len(X):
                table = table.with_pool(table.pool).with_rows(kept)
                parsed = replace(parsed, labeled=parsed.labeled.iloc[kept])
            return table, parsed, embeddings
        kept, embeddings = self._choose_rows(needed=X, optional=pool)
        if len(kept) < len(pool):
            table = table.with_pool(table.pool.iloc[kept])
            parsed = replace(parsed, pool=parsed.pool.iloc[kept])
        return table, parsed, embeddings

    def _choose_rows(
        self, needed: pd.DataFrame, optional: pd.DataFrame
    ) -> tuple[np.ndarray, Embeddings | None]:
        """Return the positions of the `optional` rows to use, and the fitted text encoder."""
        order = shuffled(len(optional))
        order = order[: self._n_rows_to_read(optional.iloc[order[:_FEWEST_ROWS]], len(optional))]
        if self.encoder is None:
            return np.sort(order), None
        encoder: LanguageModel | BaseEstimator = self.encoder
        if isinstance(self.encoder, str | PathLike):
            encoder = LanguageModel.named(self.encoder)
            encoder.encode(["text"], self.device)  # loads it before the columns share the time
        embeddings = {}
        for number, name in enumerate(needed.columns):
            deadline = self.deadline.share(1 / (needed.shape[1] - number))
            texts = Texts.of(needed[name]), Texts.of(optional[name].iloc[order])
            embedding, n_rows = self._embed(encoder, *texts, name, deadline)
            order = order[: max(n_rows, _FEWEST_ROWS_IN_A_HURRY)]
            if embedding is not None:
                embeddings[name] = embedding
        return np.sort(order), embeddings

    def _n_rows_to_read(self, sample: pd.DataFrame, n_rows: int) -> int:
        """Return how many rows are worth reading, given the length of the texts in `sample`."""
        if self.n_examples is None or not n_rows:
            return n_rows
        n_useful = self.n_examples // (_PASSES if self.encoder is None else _PASSES_WITH_AN_ENCODER)
        columns = [Texts.of(column) for _, column in sample.items()]
        n_characters = 20 + sum(len(x) for each in columns for x in each.values) / len(sample)
        n_useful = int(n_useful * min(1, _CHARACTERS_OF_A_SHORT_TEXT / n_characters))
        return self.deadline.affordable_rows(
            n_characters / _CHARACTERS_PER_CELL, _FEWEST_ROWS // 4, max(n_useful, _FEWEST_ROWS)
        )

    def _embed(
        self,
        encoder: LanguageModel | BaseEstimator,
        needed: Texts,
        optional: Texts,
        name: str,
        deadline: Deadline,
    ) -> tuple[Embedding | None, int]:
        """Fit one column's embedding. Return it, and how many optional rows it had time for."""
        # A large pool is used alone, so that every fold of X gets the same embedding.
        is_alone = is_used_alone(needed.positions, optional.positions) and any(optional.values)
        values = optional.values if is_alone else needed.values + optional.values
        if not (texts := enough_to_learn_from([text for text in dict.fromkeys(values) if text])):
            return None, len(optional.positions)
        embedding = Embedding(name, encoder, texts, deadline.share(0.3), self.device, self.verbose)
        embedding.remember(needed.values, Deadline())
        is_known = embedding.remember(optional.values, deadline)[optional.positions]
        return embedding, int(np.argmin(np.r_[is_known, False]))
