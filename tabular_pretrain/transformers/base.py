"""What every transformer does around its net."""

import copy
import inspect
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import SavableEstimator
from .._parameters import check_parameters
from ..model_selection import UnlabeledRows
from ..nets.base import PretrainingNet
from ..nn.inference import in_blocks
from ..parquet.embedding import write_features
from ..preprocessing.frames import Schema, made_unique
from ..preprocessing.front_end import FrontEnd, apply_front_end, fit_front_end
from ..preprocessing.layout import Layout
from ..preprocessing.pools import label_free_rows, pool_covers, stack
from ..preprocessing.report import ColumnFacts
from .caching import fit_net
from .checkpoints import claim_folder, draw_seed
from .fit_input import FitInput


class PretrainingTransformer(TransformerMixin, SavableEstimator):
    """Front end, net and output features. A subclass names its net and lists its parameters."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}
    _net_class: ClassVar[type[PretrainingNet]]

    categorical_features: Any
    checkpoint: Any
    memory: Any
    passthrough: bool | str
    preprocessor: Any
    random_state: Any

    def fit(self, X: Any, y: Any = None, X_unlabeled: Any = None) -> Self:
        """Pretrain the encoder.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The labelled rows, as they are: text, dates and missing values are fine. With
            no other argument it is the pool, and may be `UnlabeledRows`.
        y : array of shape (n_samples,), or None
            Only its gaps matter: a row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X. One of at least three times the rows of X is used
            alone; otherwise the rows of X join it.

        Returns
        -------
        self
        """
        self._fit_input(FitInput.read(X, y, X_unlabeled, type(self).__name__))
        return self

    def _fit_input(self, given: FitInput) -> np.ndarray | None:
        """Fit. A method that uses labels returns features of `given.X` that have not seen them."""
        self._fit_without_labels(given, partial(self._fit_net, "pretraining"))
        return None

    def _fit_without_labels(self, given: FitInput, train: Callable[..., Any]) -> None:
        """`train(net, rows, stream=)` returns the fitted net, from this process or from many."""
        check_parameters(self, self.get_params(deep=False))
        claim_folder(self, given.X, given.pool)
        front_end, rows = self._fit_front_end(given)
        net = train(self._make_net(front_end.layout), rows, stream=given.stream(front_end, rows))
        features = net.make_features(rows, self.passthrough)
        self._keep(given.schema, front_end, net, features, len(rows) + given.n_rows_on_disk)

    def _fit_front_end(self, given: FitInput) -> tuple[FrontEnd, np.ndarray]:
        frame = label_free_rows(given.X, given.pool)
        front_end, rows = fit_front_end(frame, self.preprocessor, self.categorical_features)
        if front_end.drift is None or not len(given.X):
            return front_end, rows
        labeled = rows[: len(given.X)]
        if frame is given.pool:
            labeled = apply_front_end(front_end.transformer, given.X)
            if not pool_covers(given.X, labeled, front_end.layout):
                frame = stack([given.X, given.pool])
                front_end, rows = fit_front_end(frame, None, self.categorical_features)
                labeled = rows[: len(given.X)]
        assert front_end.drift is not None
        front_end.drift.accept(given.X, labeled)
        return front_end, rows

    def _make_net(self, layout: Layout) -> Any:
        accepted = inspect.signature(self._net_class).parameters
        parameters = {name: getattr(self, name) for name in accepted if hasattr(self, name)}
        parameters["random_state"] = draw_seed(self)
        return self._net_class(layout=layout, **parameters)

    def _fit_net(
        self,
        stage: str,
        net: Any,
        rows: np.ndarray,
        y: np.ndarray | None = None,
        stream: Any = None,
    ) -> Any:
        # An unseeded fit never comes again, so storing it would only fill the disk.
        memory = None if self.random_state is None else self.memory
        return fit_net(net, rows, y, stream, memory, self.checkpoint, stage)

    def _keep(
        self, schema: Schema, front_end: FrontEnd, net: Any, features: Any, n_rows: int
    ) -> None:
        """Set the fitted state at once, so that an interrupted fit leaves the old one whole."""
        self.preprocessor_, self.layout_, self.net_ = front_end.transformer, net.layout, net
        self._facts, self._drift = front_end.facts, front_end.drift
        self._schema, self._features = schema, copy.deepcopy(features).cpu()
        self.n_steps_, self.n_features_in_ = net.n_steps_, len(schema.names)
        self.n_pretraining_rows_ = n_rows
        self.unused_columns_ = [each.column for each in self._facts if each.left_out_because]
        if schema.has_text_names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _compact_rows(self, X: Any, owner: str) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, UnlabeledRows):
            raise TypeError(
                f"{owner} needs a table here, not {X!r}. A fitted transformer embeds files with "
                "transform_parquet."
            )
        frame = self._schema.align(X, "X", owner)
        rows = apply_front_end(self.preprocessor_, frame)
        if self._drift is not None:
            self._drift.check(frame, rows, owner)
        return rows

    @property
    def column_report_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame(self._facts, columns=ColumnFacts._fields).set_index("column")

    def _features_of(self, rows: np.ndarray, features: Any = None) -> np.ndarray:
        device, features = self.net_.device_, features or self._features
        if device != "cpu":
            features = copy.deepcopy(features).to(device)
        return in_blocks(partial(features, self.net_.module_.eval()), rows, device)

    def transform(self, X: Any) -> np.ndarray:
        """Return the features of each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        return self._features_of(self._compact_rows(X, type(self).__name__))

    def transform_parquet(
        self,
        source: str | os.PathLike[str] | UnlabeledRows,
        destination: str | os.PathLike[str],
        *,
        keep: str | Sequence[str] = (),
        verbose: bool = True,
    ) -> None:
        """Write the features of every row of `source`, in order and in bounded memory.

        Parameters
        ----------
        source : str, path or UnlabeledRows of one
            A Parquet file, or a folder of them.
        destination : str or path
            The Parquet file to write, with a float32 column for each of `get_feature_names_out`.
            It appears, or replaces an older one, only once it is whole.
        keep : str or list of str
            Columns of `source`, such as keys, to copy in front of the features.
        verbose : bool
            Whether to show a progress bar.
        """
        write_features(self, UnlabeledRows(source)._files(), destination, keep, verbose)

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
        return np.array(made_unique(names), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
