"""Contrastive Mixup's predictor."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from ..learn.labels import GivenLabels, read_labeled_table
from ..learn.learn import learn
from ..learn.settings import Settings
from ..learn.teachers.mixup import MixupTeacher
from ..model.targets.classes import Classes
from ..pretrain.checkpoint_folder import draw_seed
from ..pretrain.mixup import WHY_MIXUP_IS_LATE
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.types import TableLike, Vector
from ..tables.unlabeled import PoolLike
from .docstrings import with_shared_docs
from .mixup_transformer import ContrastiveMixupTransformer
from .parameters import ContrastiveMixupParameters
from .predictor import Classifier, can_start_warm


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
    {columns}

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
        deadline, name = Deadline(self.max_time), type(self).__name__
        last = self._last_encoder(X, X_unlabeled)
        table, labels = read_labeled_table(
            name,
            self._read_target,
            X,
            y,
            X_unlabeled,
            groups=groups,
            schema=last.schema if last else None,
            training_only_features=self.training_only_features,
        )
        shared = ContrastiveMixupParameters().get_params()
        transformer = ContrastiveMixupTransformer(**{each: getattr(self, each) for each in shared})
        pretraining = transformer._pretraining_settings(table)
        if pretraining.start is None and last is not None and can_start_warm(last, table.X):
            pretraining = replace(pretraining, start=last)
        settings = Settings(
            pretraining=pretraining,
            cv=self.cv,
            # Without held-out rows, nothing could weigh a second model.
            teachers=[MixupTeacher] if self.cv is None else [MixupTeacher, "linear"],
            student=None,
            seed=draw_seed(self),
            max_time=deadline.max_time,
            verbose=self.verbose,
        )
        self._keep(transformer, learn(table, labels, settings))
        deadline.warn_if_missed(name, WHY_MIXUP_IS_LATE)
        return self

    def _read_target(self, given: GivenLabels) -> Classes:
        return Classes.read(given.y, None, given.all_labels, type(self).__name__)

    @property
    def predictor_share_(self) -> float:
        return float(self._fitted.teacher_weights.iloc[0])

    @property
    def pseudo_labels_(self) -> pd.Series:
        return self.transformer_.pseudo_labels_

    @property
    def pseudo_label_confidence_(self) -> pd.Series:
        return self.transformer_.pseudo_label_confidence_

    @property
    def n_steps_(self) -> int:
        return self.transformer_.n_steps_
