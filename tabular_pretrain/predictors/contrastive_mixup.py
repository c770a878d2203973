"""Contrastive Mixup's predictor."""

from dataclasses import dataclass, field
from typing import Annotated, Self, cast

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from ..encoder.fitted import FittedEncoder
from ..explaining.typical_rows import TypicalRows
from ..model_selection import PoolLike
from ..modules.propagation import UNLABELED
from ..nets import ContrastiveMixupNet
from ..nets.mixup_predictor import MixupPredictorNet
from ..pools.fit_input import FitInput
from ..preprocessing.drift.check import Batch
from ..saving.parts import Key
from ..serving.model import ServedModel
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.types import Table, Vector
from ..teachers.linear_path import LinearPath
from ..transformers.contrastive_mixup import (
    WHY_LATE,
    ContrastiveMixupTransformer,
    TrainingRows,
    read_classes,
)
from ..transformers.docstrings import with_shared_docs
from ..transformers.parameters import ContrastiveMixupParameters
from ..validation.held_out import HeldOut, Judged
from ..validation.mixins import SetsMixin
from .calibration import best_blend, cross_blended
from .networks import served_mixup
from .predictor import Predictor

_LAYER_SIZES = (100, 100)
_MAX_POOL_ROWS = 5000
_SHARE_OF_TIME = 0.2
_ROWS_PER_BLOCK = 16_384


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class ContrastiveMixupClassifier(ClassifierMixin, SetsMixin, ContrastiveMixupParameters, Predictor):
    """A semi-supervised classifier by Contrastive Mixup (Darabi et al., 2021).

    A two-layer predictor is trained on `ContrastiveMixupTransformer`'s features, with mixup and
    pseudo-labels. Held-out labelled rows then set its temperature, and its share in a blend with
    a logistic regression on the same features. With `cv=None` it is the paper's predictor alone.

    Parameters
    ----------
    {contrastive_mixup}
    warm_start : bool
        Whether a further `fit` keeps the front end and the pretraining, and refits only what uses
        labels. Pass it every label, not only the new ones.

    Attributes
    ----------
    {pseudo_labels}
    transformer_ : ContrastiveMixupTransformer
        The fitted front end and encoder.
    predictor_share_ : float
        The predictor's share of the blend; the rest is the logistic regression's.
    {held_out}
    {explained}
    n_steps_ : int
        That of `transformer_`.
    {of_transformer}

    See Also
    --------
    PretrainedClassifier : Predicts classes, without tuning.
    ContrastiveMixupTransformer : Features that also learn from the classes.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = ContrastiveMixupClassifier(pretraining_steps=20, max_steps=20, random_state=0)
    >>> model.fit(X[:12], y[:12], X_unlabeled=X[12:]).score(X[12:], y[12:])
    1.0
    """

    warm_start: bool = False

    predictor_share_: Annotated[float, Key("predictor_share")] = field(init=False)
    _predictor: Annotated[MixupPredictorNet, Key("predictor")] = field(init=False)
    _temperature: Annotated[float, Key("temperature")] = field(init=False)
    _linear: Annotated[LinearPath | None, Key("linear")] = field(init=False)

    def fit(self, X: Table, y: Vector, X_unlabeled: PoolLike | None = None) -> Self:
        """Train the encoder and the predictor.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            Classes. A row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False))
        self._check_one_target(y)
        kept, owner = self._kept_transformer(X), type(self).__name__
        earlier = kept.fitted_encoder_ if kept else None
        deadline = Deadline(self.max_time)
        given = read_classes(X, y, X_unlabeled, owner, earlier.schema if earlier else None)
        self._fit(given, earlier, deadline)
        deadline.tell_if_missed(owner, WHY_LATE)
        return self

    def _fit(self, given: FitInput, earlier: FittedEncoder | None, deadline: Deadline) -> None:
        transformer = ContrastiveMixupTransformer(
            **{name: getattr(self, name) for name in ContrastiveMixupParameters().get_params()}
        )
        if self.max_time is not None:
            transformer.set_params(max_time=(1 - _SHARE_OF_TIME) * self.max_time)
        training = TrainingRows.of(given, transformer.fit_rows(given, earlier=earlier))
        features, folds = transformer.cross_fit(training, given.held_out_together)
        training = training.with_pool_sample(_MAX_POOL_ROWS)
        pool_features = transformer.fitted_encoder_.features_of(training.pool)
        classes = training.classes

        def fit_predictor(net: ContrastiveMixupNet, is_used: np.ndarray) -> MixupPredictorNet:
            return self._fit_predictor(
                net, training.subset(is_used), features[is_used], pool_features, classes.max() + 1
            )

        predictor = fit_predictor(
            cast(ContrastiveMixupNet, transformer.net_), np.ones(len(classes), bool)
        )
        temperature, share, linear = 1.0, 1.0, None
        held_out, honest = np.empty(0, int), np.empty((0, classes.max() + 1))
        # A row whose class its fold's net never saw says nothing about calibration.
        splits = [(net, ~out, out & np.isin(classes, classes[~out])) for out, net in folds if net]
        if splits := [(net, train, test) for net, train, test in splits if test.any()]:
            logits = np.vstack(
                [
                    fit_predictor(net, train).decision_function(features[test])
                    for net, train, test in splits
                ]
            )
            truth = np.concatenate([classes[test] for _, _, test in splits])
            linear = LinearPath(classes.max() + 1)
            positions = [(train.nonzero()[0], test.nonzero()[0]) for _, train, test in splits]
            of_linear = linear.fit_and_hold_out(features, classes, positions, deadline=deadline)
            temperature, share = best_blend(logits, of_linear, truth)
            held_out = np.concatenate([test for _, test in positions])
            honest = cross_blended(logits, of_linear, truth)
        judged = Judged(held_out, len(classes), np.ones(len(held_out)))
        record = HeldOut.of_classes(judged, honest, classes[held_out])

        typical = TypicalRows.of(max(training.pool, training.labeled, key=len), transformer.layout_)
        self.transformer_, self.classes_ = transformer, transformer.classes_
        self._predictor, self._temperature, self._linear = predictor, temperature, linear
        self.predictor_share_, self._typical_rows, self._held_out = share, typical, record

    def _fit_predictor(
        self,
        net: ContrastiveMixupNet,
        training: TrainingRows,
        features: np.ndarray,
        pool_features: np.ndarray,
        n_classes: int,
    ) -> MixupPredictorNet:
        n_labeled = len(features)
        targets = np.c_[training.classes, np.ones(n_labeled)]
        if self.pseudo_label_weight and len(pool_features):
            pseudo = net.pseudo_label(*training.joined())
            labels = pseudo.labels[n_labeled:]
            weights = pseudo.weights(self.confidence_weighting)[n_labeled:]
            reached = labels != UNLABELED
            targets = np.r_[targets, np.c_[labels, self.pseudo_label_weight * weights][reached]]
            features = np.r_[features, pool_features[reached]]
        predictor = MixupPredictorNet(
            n_classes=n_classes,
            n_labeled=n_labeled,
            mixup_alpha=self.mixup_alpha,
            hidden_layer_sizes=_LAYER_SIZES,
            batch_size=self.batch_size,
            max_steps=net.n_steps_,
            max_time=self.max_time and _SHARE_OF_TIME * self.max_time / (1 + (self.cv or 0)),
            precision=net.precision_,
            device=self.device,
            random_state=net.seed_,
        )
        return predictor.fit(features, targets)

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return the probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self.probabilities_of(self._read(X))

    def probabilities_of(self, batch: Batch) -> np.ndarray:
        """`predict_proba` of compact rows, for the library's other parts."""
        encoder, rows = self.transformer_.fitted_encoder_, batch.rows
        blocks = np.split(rows, range(_ROWS_PER_BLOCK, len(rows), _ROWS_PER_BLOCK))
        return np.vstack([self._blend(encoder.features_of(block)) for block in blocks])

    def _predictions_of(self, batch: Batch) -> np.ndarray:
        return self.probabilities_of(batch)

    def _served(self) -> ServedModel:
        blend = self._predictor, self._temperature, self._linear, self.predictor_share_
        return served_mixup(self.transformer_.fitted_encoder_, *blend)

    def _blend(self, features: np.ndarray) -> np.ndarray:
        logits = self._predictor.decision_function(features).astype(np.float64)
        probabilities = softmax(logits / self._temperature, axis=1)
        if self._linear is None:
            return probabilities
        share = self.predictor_share_
        return share * probabilities + (1 - share) * self._linear.predict(features)

    def predict(self, X: Table) -> np.ndarray:
        """Return the most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def score(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the accuracy on the rows that have a label."""
        return self._accuracy(X, y, sample_weight)

    @property
    def pseudo_labels_(self) -> pd.Series:
        return self.transformer_.pseudo_labels_

    @property
    def pseudo_label_confidence_(self) -> pd.Series:
        return self.transformer_.pseudo_label_confidence_

    @property
    def n_steps_(self) -> int:
        return self.transformer_.n_steps_
