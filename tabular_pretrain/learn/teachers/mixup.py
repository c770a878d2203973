"""Contrastive Mixup's predictor: a small classifier on the encoder's frozen features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...pretrain.layers.inference import in_blocks
from ...pretrain.layers.mixup import mix, mixing_shares
from ...pretrain.layers.propagation import UNLABELED
from ...pretrain.mixup import with_unlabeled
from ...pretrain.nets.batches import LabeledTensors
from ...pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ...pretrain.nets.encoder_net import EncoderNet
from .teacher import ScoreFunction, Teacher

_LAYER_SIZES = (100, 100)  # the paper's
_SHARE_OF_TIME = 0.8  # for all its folds together; the linear teacher gets the rest


@dataclass(kw_only=True, repr=False, eq=False)
class MixupPredictorNet(EncoderNet, kind="mixup_classifier_net"):
    """Minimises the cross-entropy on mixed rows. `y` has each row's class number and weight.

    The first `n_labeled` rows have true labels, and the others pseudo-labels.
    """

    stage = "training the classifier"

    numeric_encoding: str = "standard"
    learning_rate: float = 0.005
    n_classes: int
    n_labeled: int
    mixup_alpha: float

    def make_heads(self) -> nn.ModuleDict:
        return nn.ModuleDict({"classes": nn.Linear(self.module_.n_outputs, self.n_classes)})

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[LabeledTensors, None]:
        classes, weights = np.asarray(y).T
        return LabeledTensors.from_arrays(X, classes, weights, self.n_labeled, self.device_), None

    def training_batches(self, dataset: LabeledTensors, n_batches: int) -> Iterator[LabeledTensors]:
        return dataset.batches(int(self.batch_size), n_batches, self.device_)

    def batch_loss(self, batch: LabeledTensors, training: bool) -> Tensor:
        partners = torch.randperm(len(batch), device=batch.rows.device)
        shares = mixing_shares(batch.rows, self.mixup_alpha)
        targets = F.one_hot(batch.labels, self.n_classes) * batch.weights[:, None]
        logits = self.heads_["classes"](self.module_(mix(batch.rows, partners, shares)))
        return F.cross_entropy(logits.float(), mix(targets, partners, shares))


class MixupTeacher(Teacher):
    """A teacher that learns from the labels, and from pseudo-labels made without the fold's.

    It needs a Contrastive Mixup encoder that was cross-fitted on the teachers' own folds.
    """

    manages_threads = True  # a net seeds torch for the whole process, so the nets train in turn

    def fit(self) -> np.ndarray:
        n_models = 1 + len(self.data.folds.splits)
        self.max_time = self.data.deadline.share(_SHARE_OF_TIME / n_models).max_time
        return super().fit()

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        net = self._encoder_net_for(train)
        predictor = MixupPredictorNet(
            n_classes=self.target.width,
            n_labeled=len(train),
            mixup_alpha=net.mixup_alpha,
            hidden_layer_sizes=_LAYER_SIZES,
            batch_size=net.batch_size,
            max_steps=net.n_steps_,
            max_time=self.max_time,
            precision=net.precision_,
            device=net.device_,
            random_state=net.seed_,
            verbose=net.verbose,
        ).fit(*self._examples(net, train))
        # The final model is fitted last, so its head is the one that stays.
        self.head = head = (
            nn.Sequential(predictor.module_, predictor.heads_["classes"]).cpu().eval()
        )
        return lambda rows: in_blocks(head, rows.features, "cpu")

    def as_head(self) -> nn.Module:
        return self.head

    def _encoder_net_for(self, train: np.ndarray) -> ContrastiveMixupNet:
        """Return the net that was trained on the labels of exactly these rows."""
        if len(train) == self.data.folds.n_train:
            return cast(ContrastiveMixupNet, self.data.encoder.net)
        pairs = zip(self.data.folds.drawn, self.data.fold_nets, strict=True)
        return next(net for (own, _), net in pairs if np.array_equal(own, train))

    def _examples(
        self, net: ContrastiveMixupNet, train: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return X and y for the predictor: the labelled rows, and then the pseudo-labelled."""
        rows, classes, pool = self.data.labeled[train], self.target.y[train], self.data.pool
        X, y = rows.features, np.c_[classes, np.ones(len(train))]
        if not len(pool) or not net.pseudo_label_weight:
            return X, y
        pseudo = net.pseudo_label(*with_unlabeled(rows.values, classes, pool.values))
        weights = net.pseudo_label_weight * pseudo.weights(net.confidence_weighting)
        of_pool = np.c_[pseudo.labels, weights][len(train) :]
        has_label = of_pool[:, 0] != UNLABELED
        return np.r_[X, pool.features[has_label]], np.r_[y, of_pool[has_label]]
