"""Contrastive Mixup's predictor."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..learn.blending import Blend
from ..learn.ensemble import Ensemble
from ..learn.folds import Folds
from ..learn.label_support import find_reach
from ..learn.labels import LabeledInput
from ..learn.rows import FeatureRows, Views
from ..learn.teachers.linear import LinearTeacher
from ..learn.teachers.mixup import MixupTeacher
from ..learn.teachers.mixup_net import MixupPredictorNet
from ..learn.teachers.teacher import Teacher
from ..learn.training_set import TrainingSet
from ..model.evaluation import HeldOut
from ..model.mixup_scores import Logistic, MixupScores, ServedScores
from ..model.served import Applied, ServedModel
from ..model.targets.classes import Classes
from ..model.typical_rows import TypicalRows
from ..pretrain.checkpoint_folder import draw_seed
from ..pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.parts import Key
from ..support.slicing import row_blocks, shuffled
from ..support.types import TableLike, Vector
from ..tables.drift import Rows
from ..tables.unlabeled import PoolLike
from .classifier import Classifier
from .docstrings import with_shared_docs
from .mixup_transformer import WHY_LATE, ContrastiveMixupTransformer, TrainingRows
from .parameters import ContrastiveMixupParameters
from .predictor_pretraining import can_start_warm

_MAX_POOL_ROWS = 5000  # a graph costs the square of its rows, and each fold has one
_SHARE_OF_TIME = 0.2  # for the predictors, whose steps are cheap


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class ContrastiveMixupClassifier(Classifier, ContrastiveMixupParameters):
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
    _linear: Annotated[Logistic | None, Key("linear")] = field(init=False)
    _blend: Annotated[Blend | None, Key("blend")] = field(init=False, default=None)
    _temperature: Annotated[float, Key("temperature")] = field(init=False)

    def fit(
        self,
        X: TableLike,
        y: Vector,
        X_unlabeled: PoolLike | None = None,
        *,
        groups: Vector | None = None,
    ) -> Self:
        """Train the encoder and the predictor.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            Classes. A row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False))
        deadline, estimator_name = Deadline(self.max_time), type(self).__name__
        kept = self._kept_transformer(X)
        schema = kept.fitted_encoder_.schema if kept else None
        given = LabeledInput.read(
            (X, y, None), (None,) * 3, X_unlabeled, groups, estimator_name, schema
        )
        target = Classes.read(given.y, None, given.all_labels, estimator_name)
        folds = Folds.of(self.cv, given, target, seed := draw_seed(self))

        earlier = kept.fitted_encoder_ if kept and can_start_warm(kept, given.train.X) else None
        transformer = self._make_transformer()
        encoded = transformer.fit_rows(given.train, earlier=earlier)
        rows, encoder = TrainingRows.of(encoded), transformer.fitted_encoder_
        folds = folds.with_copies_together(rows.labeled, rows.pool)
        features, nets = transformer.cross_fit(rows, folds.drawn)
        views, sample = Views(encoder), shuffled(len(rows.pool), _MAX_POOL_ROWS)
        labeled, pool = (
            FeatureRows(rows.labeled, views, features),
            FeatureRows(rows.pool[sample], views),
        )
        data = TrainingSet(
            labeled, target, folds, pool, seed, encoded.given.pool.frame.iloc[sample]
        )
        ensemble, predictor, linear = self._teach(data, transformer, nets, deadline)
        units = data.rows.units.numpy()
        held_out = HeldOut.of(ensemble.cross_fitted(), target, folds, units, given.has_weight)
        held_out = held_out.tracing(given, encoder.front_end, target)
        typical = TypicalRows.of_fit(data.rows, pool, None, transformer.layout_)
        reach = find_reach(
            lambda rows: ensemble.scores(FeatureRows(rows, views)),
            ensemble,
            given.train.X,
            encoder.front_end,
        )

        # All at once, so that an interrupted fit leaves the old one whole.
        self.transformer_, self.classes_ = transformer, target.names
        self._predictor, self._linear, self._blend = predictor, linear, ensemble.blend
        self._temperature, self.predictor_share_ = 1.0, float(ensemble.blend.shares[0])
        self._held_out, self._typical_rows, self._reach = held_out, typical, reach
        deadline.tell_if_missed(estimator_name, WHY_LATE)
        return self

    def _make_transformer(self) -> ContrastiveMixupTransformer:
        settings = {name: getattr(self, name) for name in ContrastiveMixupParameters().get_params()}
        settings["max_time"] = self.max_time and (1 - _SHARE_OF_TIME) * self.max_time
        return ContrastiveMixupTransformer(**settings)

    def _teach(
        self,
        data: TrainingSet,
        transformer: ContrastiveMixupTransformer,
        nets: list[ContrastiveMixupNet],
        deadline: Deadline,
    ) -> tuple[Ensemble, MixupPredictorNet, Logistic | None]:
        """And the final models. Without held-out rows, nothing could weigh a second one."""
        max_time = self.max_time and _SHARE_OF_TIME * self.max_time / (1 + len(nets))
        mixup, linear = MixupTeacher(data, transformer, nets, max_time), LinearTeacher(data)
        teachers: dict[str, Teacher] = {"predictor": mixup, "linear": linear}
        ensemble = Ensemble.fit(
            teachers if data.folds.splits else {"predictor": mixup}, data, deadline
        )
        is_blended = "linear" in ensemble.teachers
        return ensemble, mixup.predictor, Logistic.of(linear.estimator) if is_blended else None

    @property
    def _blended(self) -> MixupScores:
        return MixupScores(self._linear, self._blend, self._temperature, self.predictor_share_)

    def _scores(self, batch: Rows) -> np.ndarray:
        scores = []
        for block in row_blocks(len(batch.rows)):
            features = self._fitted_encoder.features_of(batch.rows[block])
            logits = self._predictor.decision_function(features)
            scores.append(self._blended(torch.from_numpy(logits), torch.from_numpy(features)))
        return torch.cat(scores).numpy()

    def _served_scores(self) -> ServedModel:
        encoder = self._fitted_encoder
        features = Applied(encoder.features, encoder.module)
        scores = nn.Sequential(features, ServedScores(self._predictor, self._blended))
        return ServedModel(encoder.front_end, scores, "scores")

    @property
    def pseudo_labels_(self) -> pd.Series:
        return self.transformer_.pseudo_labels_

    @property
    def pseudo_label_confidence_(self) -> pd.Series:
        return self.transformer_.pseudo_label_confidence_

    @property
    def n_steps_(self) -> int:
        return self.transformer_.n_steps_
