"""What every transformer does around its net."""

import copy
import inspect
from collections import Counter
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_parameters
from ..model_selection import UnlabeledRows
from ..nets.base import PretrainingNet, sample_of
from ..nn.features import Features
from ..nn.inference import in_blocks
from ..preprocessing.frames import Schema
from ..preprocessing.front_end import apply_front_end, fit_front_end
from ..preprocessing.pools import align_pool, label_free_rows
from .caching import fit_net


class PretrainingTransformer(TransformerMixin, BaseEstimator):
    """Front end, net and output features. A subclass names its net and lists its parameters."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}
    _net_class: ClassVar[type[PretrainingNet]]

    categorical_features: Any
    memory: Any
    passthrough: bool | str
    preprocessor: Any
    random_state: Any

    def fit(self, X: Any, y: Any = None, X_unlabeled: Any = None) -> Self:
        """Pretrain the encoder.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The labelled rows, as they are: text, dates and missing values are fine.
        y : ignored
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X. One of at least three times the rows of X is used
            alone; otherwise the rows of X join it.

        Returns
        -------
        self
        """
        schema, frame, pool = self._check_input(X, X_unlabeled)
        return self._pretrain(schema, label_free_rows(frame, pool))

    def _check_input(self, X: Any, pool: Any) -> tuple[Schema, pd.DataFrame, pd.DataFrame]:
        check_parameters(self, self.get_params(deep=False))
        schema, owner = Schema.of(X), type(self).__name__
        frame = schema.align(X, "X", owner)
        if isinstance(pool, UnlabeledRows):
            pool = pool.rows
        pool = frame.iloc[:0] if pool is None else align_pool(pool, frame, schema, owner)
        if len(frame) + len(pool) < 2:
            raise ValueError(f"{owner} needs at least 2 rows, but got 1 sample and no pool.")
        return schema, frame, pool

    def _pretrain(self, schema: Schema, frame: pd.DataFrame, y: np.ndarray | None = None) -> Self:
        preprocessor, layout, rows = fit_front_end(
            frame, self.preprocessor, self.categorical_features
        )
        accepted = inspect.signature(self._net_class).parameters
        parameters = {
            key: value for key, value in self.get_params(False).items() if key in accepted
        }
        parameters["random_state"] = int(check_random_state(self.random_state).randint(2**31))
        # An unseeded fit never comes again, so storing it would only fill the disk.
        memory = None if self.random_state is None else self.memory
        net = fit_net(self._net_class(layout=layout, **parameters), rows, y, memory)
        sample = net.to_device(sample_of(rows))
        features = Features(net.module_, net.similarity_head(), sample, self.passthrough)

        # Set together, so that an interrupted fit leaves the estimator as it was.
        self.preprocessor_, self.layout_, self.net_ = preprocessor, layout, net
        self._schema, self._features = schema, features.cpu()
        self.n_steps_, self.n_features_in_ = net.n_steps_, len(schema.names)
        self.n_pretraining_rows_ = len(rows)
        if schema.has_text_names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _compact_rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = self._schema.align(X, "X", type(self).__name__)
        return apply_front_end(self.preprocessor_, frame)

    def transform(self, X: Any) -> np.ndarray:
        """Return the features of each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        rows = self._compact_rows(X)
        device = self.net_.device_
        features = copy.deepcopy(self._features).to(device) if device != "cpu" else self._features
        return in_blocks(partial(features, self.net_.module_.eval()), rows, device)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each output column.

        Parameters
        ----------
        input_features : list of str, or None
            Checked against the columns of the fit.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        names = self._features.names
        if input_features is not None:
            given = [str(name) for name in input_features]
            if len(given) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}), got {len(given)}."
                )
            if hasattr(self, "feature_names_in_") and given != list(self.feature_names_in_):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if not self._schema.is_named:
                renamed = dict(zip(self._schema.names, given, strict=True))
                parts = (name.partition("_") for name in names)
                names = [renamed.get(column, column) + bar + rest for column, bar, rest in parts]
        return np.array(_made_unique(names), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _made_unique(names: list[str]) -> list[str]:
    """A column may be named as one of ours, or as another column's level."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique
