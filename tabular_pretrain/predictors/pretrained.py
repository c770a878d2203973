"""The classifier and the regressor."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import gen_batches

from ..modules.inference import in_blocks
from ..preprocessing.drift.check import Batch
from ..saving.parts import Key
from ..serving.model import ServedModel
from ..support.deadline import Deadline
from ..support.types import Table, Vector
from ..targets.labels import as_quantities, encode_classes
from ..targets.scale import QuantityScale, one_hot, unit_of
from ..teachers import Lesson
from ..teachers.ensemble import Faculty, choose_scale
from ..teachers.teacher import GivenQuantity
from ..transformers.docstrings import with_shared_docs
from ..validation.held_out import HeldOut, Judged
from ..validation.labeled_input import LabeledInput
from ..validation.mixins import SetsMixin
from .fine_tuning import FineTuningPredictor
from .networks import Probabilities, Quantity

_ROWS_PER_BLOCK = 16_384


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class PretrainedClassifier(ClassifierMixin, SetsMixin, FineTuningPredictor):
    """A neural classifier for few labels and many unlabelled rows.

    An encoder is pretrained without labels. Several different models, the teachers, are fitted on
    the labelled rows, and cross-validation finds their best weighted average. The encoder is then
    fine-tuned to give that average's probabilities on the pool. Only this network is kept.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Multiplies each class's odds, which is what weighting its rows would aim at. The
        probabilities are then no longer calibrated to the classes' true shares.
    {fine_tuning}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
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
    `sample_weight` reaches every teacher and the blend, but not the pretraining. A row below a
    ten-thousandth of the typical weight is left out, and the three heaviest rows each count at most
    as much as all the lighter ones together. Folds and batches are random, so a weight of 2 is not
    exactly a repeated row. That is the one scikit-learn check that this estimator fails.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = PretrainedClassifier(random_state=0).fit(X[:12], y[:12], X_unlabeled=X[12:])
    >>> model.score(X[12:], y[12:])
    1.0
    """

    class_weight: Mapping[Hashable, float] | str | None = None
    _log_class_weights: Annotated[np.ndarray, Key("log_class_weights")] = field(init=False)

    def _read_target(self, given: LabeledInput) -> tuple[np.ndarray, dict[str, Any]]:
        classes, _ = encode_classes(given.all_labels, type(self).__name__)
        index = pd.Index(classes, dtype=object)
        codes = index.get_indexer(pd.Index(given.y, dtype=object))
        if len(np.unique(codes)) < 2:
            raise ValueError("sample_weight leaves only 1 class, but 2 classes or more are needed.")
        totals = np.bincount(codes, given.weights[: len(codes)], len(classes))
        if given.y_val is not None:
            of_val = index.get_indexer(pd.Index(given.y_val, dtype=object))
            if (of_val < 0).all():
                raise ValueError(
                    f"y_val holds {given.y_val.iloc[0]!r}, and none of the classes of y, such as "
                    f"{classes.tolist()[0]!r}."
                )
            codes = np.r_[codes, of_val]  # a class that y lacks is -1, and judges nothing
        with np.errstate(divide="ignore"):
            shift = np.log(self._class_weights(classes, totals))
        return codes, {"classes_": classes, "_log_class_weights": shift}

    def _class_weights(self, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        if isinstance(self.class_weight, str):
            return 1 / np.where(totals > 0, totals, np.inf)
        by_class, names = self.class_weight or {}, pd.Index(classes).tolist()
        strays = [name for name in by_class if name not in names]
        # As in scikit-learn, a fold may lack a class that is listed.
        if strays and any(name not in by_class for name in names):
            raise ValueError(f"class_weight names {strays}, but the classes are {names[:10]}.")
        weights = np.array([by_class.get(name, 1) for name in names], np.float64)
        if not weights.any():
            raise ValueError("class_weight is zero for every class.")
        return weights

    def _teach(
        self, lesson: Lesson, y: np.ndarray, fitted: dict[str, Any], deadline: Deadline
    ) -> Faculty:
        targets = one_hot(y, len(fitted["classes_"]))
        return self._fit_faculty(
            replace(lesson, targets=targets, classes=fitted["classes_"]), deadline
        )

    def _judge(
        self, lesson: Lesson, judged: Judged, scores: np.ndarray, fitted: dict[str, Any]
    ) -> HeldOut:
        scores, y = scores + fitted["_log_class_weights"], lesson.y[lesson.held_out]
        return HeldOut.of_classes(judged, softmax(scores, axis=1) if len(y) else scores, y)

    def predict_log_proba(self, X: Table) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self.probabilities_of(self._read(X))

    def probabilities_of(self, batch: Batch) -> np.ndarray:
        """`predict_proba` of compact rows, for the library's other parts."""
        return softmax(self._scores(batch) + self._log_class_weights, axis=1)

    def _predictions_of(self, batch: Batch) -> np.ndarray:
        return self.probabilities_of(batch)

    def _served(self) -> ServedModel:
        return self._served_through(Probabilities(self._log_class_weights))

    def predict(self, X: Table) -> np.ndarray:
        """Return the most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def score(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy on the rows that have a label."""
        return self._accuracy(X, y, sample_weight)


@with_shared_docs
class PretrainedRegressor(RegressorMixin, FineTuningPredictor):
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
    The logarithmic scale is asinh(y / knee), so zeros and negative values are fine, and the unit
    and the sign of y make no difference. The mean is recovered by Duan's smearing. With many zeros,
    as in claims or spending, predictions are also scaled to the mean of the held-out rows, in which
    no label counts as more than three times the next largest.

    `sample_weight` reaches every teacher and the blend, but not the pretraining. A row below a
    ten-thousandth of the typical weight is left out, and the three heaviest rows each count at most
    as much as all the lighter ones together. Folds and batches are random, so a weight of 2 is not
    exactly a repeated row. That is the one scikit-learn check that this estimator fails.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, random_state=0)
    >>> model = PretrainedRegressor(random_state=0).fit(X[:80], y[:80], X_unlabeled=X[80:])
    >>> model.score(X[80:], y[80:]) > 0.8
    True
    """

    _scale: Annotated[QuantityScale, Key("scale")]

    def _read_target(self, given: LabeledInput) -> tuple[np.ndarray, dict[str, Any]]:
        owner = type(self).__name__
        values = as_quantities(given.y, "y", owner)
        if len(values) < 2:
            raise ValueError(f"{owner} needs at least 2 labels, but got 1 sample with one.")
        if given.y_val is not None:
            values = np.r_[values, as_quantities(given.y_val, "y_val", owner)]
        # y and -y are learned as one, so that their models mirror each other.
        sign = -1.0 if given.weights @ values < 0 else 1.0
        return sign * values, {"_scale": QuantityScale(None, 0.0, sign)}

    def _teach(
        self, lesson: Lesson, y: np.ndarray, fitted: dict[str, Any], deadline: Deadline
    ) -> Faculty:
        unit, sign = unit_of(y), fitted["_scale"].spread
        as_given, y = sign * y, y / unit
        scale = choose_scale(lesson, y, deadline.share(0.2))
        quantity = GivenQuantity(as_given, scale.times(unit * sign).forward)
        lesson = replace(lesson, targets=scale.forward(y), quantity=quantity)
        faculty = self._fit_faculty(lesson, deadline)
        scores = faculty.blend(faculty.held_out_scores)
        scale = scale.calibrated(scores, y[lesson.held_out], faculty.held_out_weights)
        fitted["_scale"] = scale.times(unit * sign)
        return faculty

    def _judge(
        self, lesson: Lesson, judged: Judged, scores: np.ndarray, fitted: dict[str, Any]
    ) -> HeldOut:
        assert lesson.quantity is not None
        units, truth = lesson.rows[lesson.held_out].units, lesson.quantity.values[lesson.held_out]
        return HeldOut.of_quantities(judged, scores, units.numpy(), truth, fitted["_scale"])

    def predict_interval(self, X: Table, *, coverage: float = 0.9) -> np.ndarray:
        """Return a range for each row's target, by conformal prediction on held-out rows.

        It is wider for rows like those that were missed by more, leans as the misses did, and
        does not cross 0 if no label did.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        coverage : float
            The share of all rows whose range should hold their target.

        Returns
        -------
        ndarray of shape (n_samples, 2): the lower and the upper end
        """
        record, batch = self._record(ValueError), self._read(X)
        scores, inputs, parts = self._scores(batch), self.net_.module_.inputs, []
        for block in gen_batches(len(scores), _ROWS_PER_BLOCK):
            units = in_blocks(inputs, batch.rows[block], self.net_.device_)
            parts.append(record.intervals(scores[block], units, self._scale, coverage))
        return np.vstack(parts)

    def predict(self, X: Table) -> np.ndarray:
        """Return the expected target of each row."""
        scores = self._scores(self._read(X))
        return self._scale.inverse(scores)

    def _predictions_of(self, batch: Batch) -> np.ndarray:
        return self._scale.inverse(self._scores(batch))[:, None]

    def _served(self) -> ServedModel:
        return self._served_through(Quantity(self._scale))

    def score(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return R² on the rows that have a label."""
        labels, predicted, weights = self._beside_predictions(X, y, sample_weight)
        truth = as_quantities(labels, "y", type(self).__name__)
        unit = unit_of(truth)
        return r2_score(truth / unit, predicted / unit, sample_weight=weights)
