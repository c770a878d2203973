"""What the predictors share: they ask their `Model`, and shape its answers for the user."""

from collections.abc import Hashable
from typing import Annotated, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..learn.labels import read_weights
from ..model.model import Model
from ..model.targets.classes import Classes
from ..pretrain.encoder import FittedEncoder
from ..support.parameters import BOOL, check_parameters
from ..support.parts import Key
from ..support.types import Columns, TableLike, Vector
from ..support.warning import warn_the_caller
from ..tables.frames import Schema, labeled_frame
from ..tables.labels import RowOrder, as_labels, drop_missing_labels, find_missing_labels
from ..tables.lost_columns import lost_columns
from ..tables.rows import Rows
from ..tables.training_only import TrainingOnlyColumns
from ..tables.unlabeled import PoolLike
from .base import Estimator
from .transformer import PretrainingTransformer


class LabelsUnlikePoolWarning(UserWarning):
    """The labelled rows are not a random sample of the pool, even with their weights.

    `held_out_scores_` then does not hold for the pool. `is_like_labeled` marks the part of it that
    has labelled rows at all.

    See Also
    --------
    rows_to_label : Chooses rows from the part that has no labels.
    tabular_pretrain.inspection.LabelReachDisplay : Shows the labelled rows against the pool.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=LabelsUnlikePoolWarning):
    ...     model.fit(X, y, X_unlabeled=pool)  # doctest: +SKIP
    """


class Predictor(Estimator):
    """The base of the predictors. A subclass gives `fit`, which calls `learn` and then `_keep`."""

    warm_start: bool
    training_only_features: Columns | None
    transformer_: Annotated[PretrainingTransformer, Key("transformer")]
    _model: Annotated[Model, Key("model")]

    def is_like_labeled(self, X: TableLike) -> np.ndarray:
        """Return, for each row, whether labelled rows resemble it.

        `held_out_scores_` and the coverage of sets and intervals hold for these rows only. For the
        others the model is less sure, and nothing is promised. A column that only numbers the rows
        does not count. A row is also unlike them if its missing values cost clearly more than
        those of any row of the fit.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        return self._fitted.is_like_labeled(self._fitted.predict(self._read(X)))

    def explain(self, X: TableLike, *, target_class: Hashable | None = None) -> pd.DataFrame:
        """Return how much each column adds to each row's prediction.

        A row adds up to its prediction less `baseline_prediction_`, in the target's unit or as the
        probability of one class. The parts are Shapley values, estimated against rows that are
        made up from a summary of the fit. A column that is not used gets 0.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        target_class : one of `classes_`, or None
            For a classifier, the class to explain. By default it is each row's predicted one.

        Returns
        -------
        DataFrame of float, with the columns and index of X

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from tabular_pretrain import MCLTransformer, PretrainedRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = PretrainedRegressor(transformer=MCLTransformer(max_steps=5), max_steps=30)
        >>> parts = model.set_params(teachers=["linear"]).fit(X, y).explain(X[:3])
        >>> np.allclose(parts.sum(axis=1) + model.baseline_prediction_, model.predict(X[:3]))
        True
        """
        model, columns, rows = self._fitted, self._traced_columns(ValueError), self._read(X)
        output = None
        if target_class is not None:
            output = model.target.output_index(target_class, type(self).__name__)
        with_names = labeled_frame(X)
        given = rows.frame if with_names is None else with_names
        names = model.front_end.schema.names_of(given.columns)
        parts = pd.DataFrame(model.explain(rows, output), given.index, columns)
        return parts.reindex(columns=names, fill_value=0.0).set_axis(given.columns, axis=1)

    @property
    def baseline_prediction_(self) -> np.ndarray | float:
        """The mean prediction for the rows that `explain` compares with, by class if any."""
        baseline = self._fitted.baseline()
        return baseline if self._fitted.target.shape else float(baseline[0])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far predictions move when one takes another row's value."""
        columns = self._traced_columns(AttributeError)
        shares = pd.Series(self._fitted.importances(), columns)
        return shares.reindex(self._front_end.schema.names, fill_value=0).to_numpy()

    @property
    def held_out_predictions_(self) -> np.ndarray:
        return self._fitted.evaluation.record.predictions.copy()

    @property
    def held_out_scores_(self) -> pd.DataFrame:
        return self._fitted.evaluation.score_table

    @property
    def share_like_labeled_(self) -> float:
        return self._fitted.pool_coverage.share_like_labeled

    @property
    def training_only_gain_(self) -> float:
        return self._fitted.training_only_gain

    @property
    def informative_gaps_(self) -> list[str]:
        imputer = self._fitted.imputer
        return [] if imputer is None else imputer.informative_columns(self._front_end.layout)

    @property
    def _is_fitted(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    @property
    def _training_only_features(self) -> Columns | None:
        return self.training_only_features

    def _read(self, X: TableLike) -> Rows:
        return self._front_end.read(X, type(self).__name__)

    def _keep(self, transformer: PretrainingTransformer, model: Model) -> None:
        """Set the fitted state at once, so that an interrupted fit leaves the last one whole."""
        if (coverage := model.pool_coverage).is_biased:
            warn_the_caller(
                f"{coverage.differences} So held_out_scores_ does not hold for the pool, and "
                "rows that are not is_like_labeled may be predicted badly. Judge the model on a "
                "random sample. If a part of the pool has no labels, rows_to_label finds it.",
                LabelsUnlikePoolWarning,
            )
        if not transformer._is_fitted:  # a frozen one, or that of a warm start, stays as it is
            transformer._keep(model.encoder)
        self.transformer_, self._model = transformer, model

    def _last_encoder(self, X: TableLike, pool: PoolLike | None) -> FittedEncoder | None:
        """Return the encoder of the last fit, if `warm_start` asks to keep it."""
        if not (self.warm_start and self._is_fitted):
            return None
        fitted, given = self._front_end.schema, Schema.of(X)
        if apart := TrainingOnlyColumns.find(self._training_only_features, X, pool):
            given = apart.schema(None)
        by_name = fitted.is_named and given.is_named
        if by_name and (new := [name for name in given.names if name not in fitted.names]):
            raise ValueError(
                f"warm_start keeps an encoder that has never seen the columns {new[:10]}. Drop "
                "them, or fit once with warm_start=False."
            )
        return self._model.encoder

    def _traced_columns(self, error: type[Exception]) -> list[str]:
        """Return the columns that the network reads, which must be columns of X to be explained."""
        columns, names = list(self._front_end.layout.columns), set(self._front_end.schema.names)
        if strays := [name for name in columns if name not in names]:
            raise error(
                f"The outputs {strays[:5]} of your preprocessor cannot be traced to columns of X "
                "by their names. Explain this model with shap, as in docs/other_tools.md."
            )
        return columns

    def _labels_and_predictions(
        self, X: TableLike, y: Vector, sample_weight: Vector | None
    ) -> tuple[pd.Series, np.ndarray, np.ndarray | None]:
        """Return the labels, the predictions and the weights of the rows that have a label."""
        predicted = self.predict(X)
        order = RowOrder(X, len(predicted))
        labels = as_labels(y, order)
        is_missing = find_missing_labels(labels)
        if is_missing.all():
            raise ValueError("score needs labels, but all of y is missing.")
        weights = None if sample_weight is None else read_weights(sample_weight, order, ~is_missing)
        return drop_missing_labels(labels, is_missing), predicted[~is_missing], weights


class Classifier(ClassifierMixin, Predictor):
    """The methods of the two classifiers."""

    @property
    def classes_(self) -> np.ndarray:
        return cast(Classes, self._fitted.target).names

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._fitted.predict(self._read(X)).values

    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def predict_set(
        self, X: TableLike, *, coverage: float = 0.9, per_class: bool = False
    ) -> np.ndarray:
        """Return the classes that each row may have, by conformal prediction on held-out rows.

        A set always holds the predicted class, so an accurate model covers more than was asked.
        It warns if so many classes have one label that no set can reach the coverage. Sets widen
        for rows that are not `is_like_labeled`, but promise nothing there.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        coverage : float
            The share of the rows whose set should hold their true class.
        per_class : bool
            Whether that share holds for the rows of each class, and not only over all rows. Sets
            are then larger. A class with too few held-out labels, which is under 9 for a coverage
            of 0.9, is in every set, with a warning.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes), in the order of `classes_`
        """
        check_parameters(self.predict_set, {"per_class": per_class}, {"per_class": BOOL})
        return self._fitted.predict_set(self._read(X), coverage, per_class)

    def score(self, X: TableLike, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy on the rows that have a label."""
        labels, predicted, weights = self._labels_and_predictions(X, y, sample_weight)
        return cast(Classes, self._fitted.target).accuracy(labels, predicted, weights)


def can_start_warm(encoder: FittedEncoder, X: pd.DataFrame) -> bool:
    """Return whether the last fit's encoder still suits the labelled rows X, and warn if not."""
    if lost := lost_columns(encoder.front_end, X):
        warn_the_caller(
            f"The columns {lost[:10]} now hold values that the encoder of the last fit cannot tell "
            "apart, or are newly missing, so this fit pretrains again, in spite of warm_start."
        )
    return not lost
