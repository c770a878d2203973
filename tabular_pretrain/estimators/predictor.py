"""What the predictors share: a fitted transformer, a held-out record, and labels with gaps."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..learn.label_support import FoundReach, Predictions
from ..learn.weights import read_weights
from ..model.evaluation import HeldOut
from ..model.imputer import Imputer
from ..model.missing_cost import MissingCost
from ..model.served import ServedModel
from ..pretrain.encoder import FittedEncoder
from ..support.parts import Key
from ..support.types import TableLike, Vector
from ..tables.drift import Rows
from ..tables.frames import Schema
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from .base import SavableEstimator
from .explaining import ExplainingMixin
from .onnx import OnnxMixin
from .transformer import PretrainingTransformer


class Predictor(ExplainingMixin, OnnxMixin, SavableEstimator):
    """A subclass gives `fit`, `_target`, `_scores` and `_served_scores`."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}

    warm_start: bool
    transformer_: Annotated[PretrainingTransformer, Key("transformer")]
    _held_out: Annotated[HeldOut | None, Key("held_out")] = None
    _reach: Annotated[FoundReach | None, Key("reach")] = None
    _gap_filler: Annotated[Imputer | None, Key("gap_filler")] = None
    _gap_cost: Annotated[MissingCost | None, Key("gap_cost")] = None

    def _kept_transformer(self, X: TableLike) -> PretrainingTransformer | None:
        """That of the last fit, if `warm_start` asks for it."""
        if not (self.warm_start and hasattr(self, "transformer_")):
            return None
        fitted, given = self.transformer_.fitted_encoder_.schema, Schema.of(X)
        by_name = fitted.is_named and given.is_named
        if by_name and (new := [name for name in given.names if name not in fitted.names]):
            raise ValueError(
                f"warm_start keeps an encoder that has never seen the columns {new[:10]}. Drop "
                "them, or fit once with warm_start=False."
            )
        return self.transformer_

    @property
    def _fitted_encoder(self) -> FittedEncoder:
        return self.transformer_.fitted_encoder_

    def _read(self, X: TableLike) -> Rows:
        check_is_fitted(self)
        return self._filled(self._fitted_encoder.read(X, type(self).__name__))

    def _filled(self, batch: Rows) -> Rows:
        filler = self._gap_filler
        return batch if filler is None else batch._replace(rows=filler.fill(batch.rows, batch.gaps))

    def _widening(self, batch: Rows) -> np.ndarray:
        """(n,): how many times larger its gaps make each row's error."""
        cost = self._gap_cost
        return np.ones(len(batch.rows)) if cost is None else cost.widening(batch.gaps)

    def _scores(self, batch: Rows) -> np.ndarray:
        raise NotImplementedError

    def _predictions_of(self, batch: Rows) -> np.ndarray:
        target, scores = self._target, torch.from_numpy(self._scores(batch))
        if self._reach and target.is_categorical and (doubts := self._doubts(batch)).any():
            scores = target.doubted(scores, torch.from_numpy(doubts), self._reach.label_bias)
        return target.link(scores).numpy()

    def _served_scores(self) -> ServedModel:
        raise NotImplementedError

    def _served(self) -> ServedModel:
        scores = self._served_scores()
        network = Predictions(scores.network, self._reach, self._target)
        return replace(scores, network=network, output_name=self._target.output_name)

    def _doubts(self, batch: Rows) -> np.ndarray:
        """(n, 1). A model from before fits knew their reach doubts nothing."""
        found, rows = self._reach, batch.rows
        return np.zeros((len(rows), 1)) if found is None else found.doubts(rows)

    def _found_reach(self, error: type[Exception]) -> FoundReach:
        check_is_fitted(self)
        if self._reach is None:
            raise error(
                f"This {type(self).__name__} was saved before fits knew how far their labels "
                "reach. Fit it again."
            )
        return self._reach

    @property
    def share_like_labeled_(self) -> float:
        return self._found_reach(AttributeError).share_like_labeled

    def is_like_labeled(self, X: TableLike) -> np.ndarray:
        """Return, for each row, whether labelled rows resemble it in ways that matter.

        `held_out_scores_` and the coverage of sets and intervals hold for these rows only. For the
        others the model is less sure, and nothing is promised. A column that the labelled rows
        show to have no effect, such as a row number, is no reason for doubt. A row whose gaps
        cost clearly more than those of any row of the fit is not like them either.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        self._found_reach(ValueError)
        return self._is_like_labeled(self._read(X))

    def _is_like_labeled(self, batch: Rows) -> np.ndarray:
        most = self._gap_cost.most_usual if self._gap_cost else 1
        return (self._doubts(batch)[:, 0] == 0) & (self._widening(batch) <= most)

    def _beside_predictions(
        self, X: TableLike, y: Vector, sample_weight: Vector | None
    ) -> tuple[pd.Series, np.ndarray, np.ndarray | None]:
        """The labels, predictions and weights of the rows that have a label."""
        predicted = self.predict(X)
        order = RowOrder(X, len(predicted))
        labels = as_labels(y, order)
        gaps = find_missing_labels(labels)
        if gaps.all():
            raise ValueError("score needs labels, but all of y is missing.")
        weights = None if sample_weight is None else read_weights(sample_weight, order, ~gaps)
        return drop_missing_labels(labels, gaps), predicted[~gaps], weights

    def _record(self, error: type[Exception]) -> HeldOut:
        check_is_fitted(self)
        if self._held_out is None:
            raise error(
                f"This {type(self).__name__} was saved before fits kept their held-out rows. Fit "
                "it again."
            )
        return self._held_out

    @property
    def held_out_predictions_(self) -> np.ndarray:
        return self._record(AttributeError).predictions.copy()

    @property
    def held_out_scores_(self) -> pd.DataFrame:
        return self._record(AttributeError).table

    def check_rows(self, X: TableLike) -> pd.DataFrame:
        """Find the cells that are unlike those of the fit, as `MCLTransformer.check_rows` does."""
        check_is_fitted(self)
        return self._fitted_encoder.front_end.check_rows(X, type(self).__name__)

    @property
    def column_report_(self) -> pd.DataFrame:
        return self.transformer_.column_report_

    @property
    def n_features_in_(self) -> int:
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.transformer_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
