"""Reading no more text than a fit will use, and has time for."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..support.deadline import Deadline
from ..support.types import FilePath
from .columns.texts import Texts, enough_to_learn_from
from .parsing import ParsedTables
from .pool import Pool
from .pool_frames import is_used_alone
from .table import Table
from .text.embeddings import Embedding
from .text.language_model import LanguageModel

# How often the pretraining may show a row before more rows would pay for being read.
_SHOWINGS, _SHOWINGS_WITH_AN_ENCODER = 4, 10
_FEWEST_ROWS, _FEWEST_IN_A_HURRY = 2000, 32  # to learn words from, and to train at all
_CHARACTERS_FOR_A_ROW, _CHARACTERS_PER_SECOND = 400, 500_000  # a short review; a slow core
WHY_AN_ENCODER_IS_LATE = (
    "Loading or fitting text_encoder, and encoding the labelled rows, cannot be cut short. Use a "
    "smaller encoder, or allow more time."
)


@dataclass(frozen=True)
class TextBudget:
    encoder: FilePath | BaseEstimator | None
    n_shown: int | None  # the rows of all the batches; None if every row of the pool is needed
    deadline: Deadline
    device: str
    verbose: bool

    def spend(
        self, given: Table, parsed: ParsedTables
    ) -> tuple[Table, ParsedTables, dict[str, Embedding] | None]:
        """Return both with the rows to use, and what the encoder has learned."""
        X, pool = parsed.labeled[parsed.text_columns], parsed.pool[parsed.text_columns]
        if given.y is None and not len(pool):  # then X is the pool
            kept, embeddings = self._choose(pool, X)
            if len(kept) < len(X):
                given = replace(given, X=given.X.iloc[kept], pool=Pool(given.pool.frame))
                parsed = replace(parsed, labeled=parsed.labeled.iloc[kept])
            return given, parsed, embeddings
        kept, embeddings = self._choose(X, pool)
        if len(kept) < len(pool):
            given = replace(given, pool=Pool(given.pool.frame.iloc[kept]))
            parsed = replace(parsed, pool=parsed.pool.iloc[kept])
        return given, parsed, embeddings

    def _choose(
        self, needed: pd.DataFrame, optional: pd.DataFrame
    ) -> tuple[np.ndarray, dict[str, Embedding] | None]:
        """Of text columns. Return which rows of `optional` to use, and what the encoder learned."""
        order = np.random.default_rng(0).permutation(len(optional))
        order = order[: self._n_affordable(optional.iloc[order[:_FEWEST_ROWS]], len(optional))]
        if self.encoder is None:
            return np.sort(order), None
        encoder: LanguageModel | BaseEstimator = self.encoder
        if isinstance(self.encoder, str | PathLike):
            encoder = LanguageModel.named(self.encoder)
            encoder.encode(["text"], self.device)  # so that loading is charged to no one column
        embeddings = {}
        for number, name in enumerate(needed.columns):
            left = replace(self, deadline=self.deadline.share(1 / (needed.shape[1] - number)))
            column = optional[name].iloc[order]
            embedding, n_rows = left._embed(encoder, Texts.of(needed[name]), Texts.of(column), name)
            order = order[: max(n_rows, _FEWEST_IN_A_HURRY)]
            if embedding is not None:
                embeddings[name] = embedding
        return np.sort(order), embeddings

    def _n_affordable(self, sample: pd.DataFrame, n_rows: int) -> int:
        if self.n_shown is None or not n_rows:
            return n_rows
        most = self.n_shown // (_SHOWINGS if self.encoder is None else _SHOWINGS_WITH_AN_ENCODER)
        columns = [Texts.of(column) for _, column in sample.items()]
        size = 20 + sum(len(text) for each in columns for text in each.values) / len(sample)
        most = int(most * min(1, _CHARACTERS_FOR_A_ROW / size))
        per_second = _CHARACTERS_PER_SECOND / size
        return self.deadline.affordable(per_second, _FEWEST_ROWS // 4, max(most, _FEWEST_ROWS))

    def _embed(
        self, encoder: LanguageModel | BaseEstimator, needed: Texts, optional: Texts, name: str
    ) -> tuple[Embedding | None, int]:
        """And for how many of the first optional rows there was time."""
        # A large pool alone, so that every fold of X gets the same embedding.
        is_alone = is_used_alone(needed.positions, optional.positions) and any(optional.values)
        values = optional.values if is_alone else needed.values + optional.values
        if not (texts := enough_to_learn_from([text for text in dict.fromkeys(values) if text])):
            return None, len(optional.positions)
        embedding = Embedding(
            name, encoder, texts, self.deadline.share(0.3), self.device, self.verbose
        )
        embedding.remember(needed.values, Deadline(None))
        is_known = embedding.remember(optional.values, self.deadline)[optional.positions]
        return embedding, int(np.argmin(np.r_[is_known, False]))
