"""The two default predictors, `PretrainedClassifier` and `PretrainedRegressor`."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from sklearn.base import RegressorMixin

from ..learn.labels import GivenLabels
from ..model.targets.classes import Classes, ClassWeight
from ..model.targets.distribution import as_levels
from ..model.targets.quantity import Quantity
from ..support.types import TableLike, Vector
from .docstrings import with_shared_docs
from .predictor import Classifier
from .pretrained_predictor import PretrainedPredictor


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class PretrainedClassifier(Classifier, PretrainedPredictor):
    """A neural classifier for few labels and many unlabelled rows.

    An encoder is pretrained without labels. Several different models, the teachers, are fitted on
    the labelled rows, and cross-validation finds their best weighted average. The encoder is then
    fine-tuned to give that average's probabilities on the pool. Only this network is kept.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        A factor on each class's predicted odds, which has the effect of weighting its rows. The
        probabilities are then no longer calibrated to the classes' true shares.
    {fine_tuning}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, in the order of the columns of `predict_proba`.
    {fine_tuned}
    {held_out}
    {explained}

    See Also
    --------
    PretrainedRegressor : Predicts a quantity, without tuning.
    MCLTransformer : The default method, as features for your own model.
    rows_to_label : Chooses the rows to label next.
    tabular_pretrain.inspection.compare_pretraining : Tells whether the pool helps on your table.

    Notes
    -----
    {weights}

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = PretrainedClassifier(random_state=0).fit(X[:12], y[:12], X_unlabeled=X[12:])
    >>> model.score(X[12:], y[12:])
    1.0
    """

    class_weight: ClassWeight = None

    def _read_target(self, given: GivenLabels) -> Classes:
        classes = Classes.read(given.y, given.y_val, given.all_labels, type(self).__name__)
        return classes.weighted(self.class_weight, given.weights[: len(given.y)])


@with_shared_docs
class PretrainedRegressor(RegressorMixin, PretrainedPredictor):
    """A neural regressor for few labels and many unlabelled rows.

    An encoder is pretrained without labels. Several different models, the teachers, are fitted on
    the labelled rows, and cross-validation finds their best weighted average. The encoder is then
    fine-tuned to give that average's predictions on the pool. Only this network is kept. A skewed
    target is learned on a logarithmic scale if that scores better; predictions still estimate its
    mean.

    Parameters
    ----------
    {fine_tuning}

    Attributes
    ----------
    {fine_tuned}
    {held_out}
    {explained}

    See Also
    --------
    PretrainedClassifier : Predicts classes, without tuning.
    MCLTransformer : The default method, as features for your own model.
    rows_to_label : Chooses the rows to label next.
    tabular_pretrain.inspection.compare_pretraining : Tells whether the pool helps on your table.

    Notes
    -----
    The logarithmic scale is asinh(y / c), with a constant c that is chosen from the labels. So
    zeros and negative values are fine, and the unit and the sign of y make no difference. The mean
    is recovered by Duan's smearing estimate. With many zeros, as in claims or spending, predictions
    are also scaled to the mean of the held-out labels. In that mean, no label counts as more than
    three times the next largest.

    {weights}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, random_state=0)
    >>> model = PretrainedRegressor(random_state=0).fit(X[:80], y[:80], X_unlabeled=X[80:])
    >>> model.score(X[80:], y[80:]) > 0.8
    True
    """

    def _read_target(self, given: GivenLabels) -> Quantity:
        return Quantity.read(given.y, given.y_val, given.weights, type(self).__name__)

    def predict_quantiles(self, X: TableLike, quantiles: Vector) -> np.ndarray:
        """Return quantiles of each row's target, calibrated on the held-out rows.

        They follow the spread and the skew of the errors on similar rows, and lie further apart
        for a row with missing values. They do not cross 0 if no label did, and are whole numbers if
        all labels were. A value that many labels have, such as 0, is given exactly where it is
        that likely. They also spread for rows that are not `is_like_labeled`, but nothing is
        promised there.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        quantiles : list of float
            The levels, in ascending order and between 0 and 1, such as `[0.1, 0.5, 0.9]`. A level
            of 0.9 needs 9 held-out labels, and one of 0.99 needs 99.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            The values never fall along a row.
        """
        return self._fitted.predict_quantiles(self._read(X), as_levels(quantiles))

    def predict_interval(self, X: TableLike, *, coverage: float = 0.9) -> np.ndarray:
        """Return an interval for each row's target, by conformal prediction on held-out rows.

        Its ends are those of `predict_quantiles` that leave equal shares out on both sides, such as
        0.05 and 0.95. It includes them, so it covers more than asked where many rows have the same
        value, as with a count.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        coverage : float
            The share of all rows whose interval should hold their target.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end of each interval.
        """
        return self._fitted.predict_interval(self._read(X), coverage)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the expected target of each row."""
        return self._fitted.predict(self._read(X)).values

    def score(self, X: TableLike, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return R² on the rows that have a label."""
        labels, predicted, weights = self._labels_and_predictions(X, y, sample_weight)
        target = cast(Quantity, self._fitted.target)
        return target.r2(labels, predicted, weights, type(self).__name__)
