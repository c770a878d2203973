"""Contrastive Mixup's own predictor, as one of the two models that its classifier blends."""

from typing import cast

import numpy as np

from ...estimators.mixup_transformer import ContrastiveMixupTransformer, TrainingRows
from ...pretrain.layers.propagation import UNLABELED
from ...pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ...support.deadline import Deadline
from ..training_set import TrainingSet
from .mixup_net import MixupPredictorNet
from .teacher import Model, Teacher

_LAYER_SIZES = (100, 100)  # the paper's


class MixupTeacher(Teacher):
    """Each fold's pseudo-labels come from the encoder that was trained without that fold."""

    is_managed = False  # a net seeds torch for the whole process, so folds go in turn
    predictor: MixupPredictorNet  # the final one

    def __init__(
        self,
        data: TrainingSet,
        transformer: ContrastiveMixupTransformer,
        fold_nets: list[ContrastiveMixupNet],
        max_time: float | None,
    ) -> None:
        """`fold_nets` go with `Folds.drawn`. `max_time` is for each predictor."""
        super().__init__(data)
        self.transformer, self.max_time = transformer, max_time
        pairs = zip(data.folds.drawn, fold_nets, strict=True)
        self.nets = {train.tobytes(): net for (train, _), net in pairs}

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        settings = self.transformer
        net = self.nets.get(train.tobytes(), cast(ContrastiveMixupNet, settings.net_))
        self.predictor = predictor = MixupPredictorNet(
            n_classes=self.target.width,
            n_labeled=len(train),
            mixup_alpha=settings.mixup_alpha,
            hidden_layer_sizes=_LAYER_SIZES,
            batch_size=settings.batch_size,
            max_steps=net.n_steps_,
            max_time=self.max_time,
            precision=net.precision_,
            device=settings.device,
            random_state=net.seed_,
            verbose=settings.verbose,
        ).fit(*self._examples(net, train))
        return lambda rows: predictor.decision_function(rows.features)

    def _examples(
        self, net: ContrastiveMixupNet, train: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features, and each row's class and weight: the labelled rows, then the pool's."""
        rows, classes, pool = self.data.rows[train], self.target.y[train], self.data.pool
        features, targets = rows.features, np.c_[classes, np.ones(len(train))]
        if not (len(pool) and (weight := self.transformer.pseudo_label_weight)):
            return features, targets
        pseudo = net.pseudo_label(*TrainingRows(rows.compact, classes, pool.compact).joined())
        weights = weight * pseudo.weights(self.transformer.confidence_weighting)
        guesses = np.c_[pseudo.labels, weights][len(train) :]
        reached = guesses[:, 0] != UNLABELED
        return np.r_[features, pool.features[reached]], np.r_[targets, guesses[reached]]
