"""Contrastive Mixup."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_parameters
from ..nets import ContrastiveMixupNet, MCLNet
from ..nets.base import sample_of
from ..nn.features import Features, TwoStageFeatures
from ..nn.propagation import UNLABELED, PseudoLabels
from ..preprocessing.front_end import FrontEnd, apply_front_end
from ..preprocessing.labels import encode_classes
from ..preprocessing.pools import label_free_rows
from .base import PretrainingTransformer
from .checkpoints import claim_folder
from .contrastive_mixup_parameters import ContrastiveMixupParameters
from .cross_fitting import Fold, assign_folds, translate
from .docstrings import with_shared_docs
from .fit_input import FitInput

_PRETRAINING_SHARE_OF_TIME = 0.3
_GRAPH_ROWS_IN_A_SECOND = 2000
_SHARED_WITH_PRETRAINING = (
    "batch_size",
    "device",
    "hidden_layer_sizes",
    "layout",
    "numeric_encoding",
    "precision",
    "random_state",
    "verbose",
)


@dataclass(frozen=True)
class TrainingRows:
    """The compact rows of one fit."""

    labeled: np.ndarray
    classes: np.ndarray
    pool: np.ndarray
    is_labeled: np.ndarray  # for each row of X as given

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """X and y for a net."""
        labels = np.r_[self.classes, np.full(len(self.pool), UNLABELED)]
        return np.r_[self.labeled, self.pool], labels

    def subset(self, is_kept: np.ndarray) -> Self:
        return replace(self, labeled=self.labeled[is_kept], classes=self.classes[is_kept])

    def with_pool_sample(self, n_rows: int) -> Self:
        return replace(self, pool=sample_of(self.pool, n_rows))


@with_shared_docs
class ContrastiveMixupTransformer(ContrastiveMixupParameters, PretrainingTransformer):
    """Features learned from classes and a pool by Contrastive Mixup (Darabi et al., 2021).

    The encoder is pretrained without labels, as in `MCLTransformer`. It then learns to draw each
    class together, from the labels and from pseudo-labels that spread to the pool.

    As with `TargetEncoder`, `fit(X, y).transform(X)` differs from `fit_transform(X, y)`. The
    encoder memorises its labels, so `fit_transform` embeds each labelled row with a net that never
    saw it. Fit a head on the output of `fit_transform`, as a Pipeline does.

    Parameters
    ----------
    {contrastive_mixup}

    Attributes
    ----------
    {pseudo_labels}
    {attributes}

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"size": [1.0, 1.1, 1.2, 9.0, 9.1, 9.2]}, index=list("abcdef"))
    >>> y = ["small", None, None, None, None, "large"]
    >>> mixup = ContrastiveMixupTransformer(n_neighbors=2, max_steps=5, random_state=0)
    >>> mixup.fit(X, y).pseudo_labels_.to_dict()
    {'b': 'small', 'c': 'small', 'd': 'large', 'e': 'large'}
    """

    _net_class = ContrastiveMixupNet

    def fit(self, X: Any, y: Any = None, X_unlabeled: Any = None) -> Self:
        """Train the encoder, and pseudo-label the pool.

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
        self._fit(X, y, X_unlabeled, type(self).__name__)
        return self

    def fit_transform(self, X: Any, y: Any = None, X_unlabeled: Any = None) -> np.ndarray:
        """Fit, and return features of X that have not seen their own row's label.

        The parameters are those of `fit`.

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        training = self._fit(X, y, X_unlabeled, type(self).__name__)
        features = np.empty((len(training.is_labeled), len(self._features.names)), np.float32)
        features[training.is_labeled] = self._cross_fit(training)[0]
        n_without_label = len(features) - len(training.labeled)
        features[~training.is_labeled] = self._features_of(training.pool[:n_without_label])
        return features

    def _fit(self, X: Any, y: Any, X_unlabeled: Any, owner: str) -> TrainingRows:
        given = FitInput.read(X, y, X_unlabeled, owner)
        if given.y is None and y is not None:
            raise ValueError(f"{owner} takes one column of classes, but y has the shape {y.shape}.")
        return self._train(given, owner)

    def _fit_input(self, given: FitInput) -> np.ndarray:
        return self._cross_fit(self._train(given, type(self).__name__), given.groups)[0]

    def _train(self, given: FitInput, owner: str) -> TrainingRows:
        check_parameters(self, self.get_params(deep=False))
        if given.y is None:
            raise ValueError(
                f"{owner} requires y to be passed, but the target y is None. "
                "MCLTransformer needs no labels."
            )
        class_names, classes = encode_classes(given.y, owner)
        start = self._start(owner)
        claim_folder(self, given.X, given.pool, given.y)
        if start is None:
            front_end, rows = self._fit_front_end(given)
        else:
            if given.schema.names != start._schema.names:
                raise ValueError(
                    f"X must have the columns that 'pretrained' was fitted on, in their order: "
                    f"{list(start._schema.names)[:10]}. Got {list(given.schema.names)[:10]}."
                )
            drift = copy.copy(start._drift)
            front_end = FrontEnd(start.preprocessor_, start.layout_, start._facts, drift)
            rows = apply_front_end(start.preprocessor_, label_free_rows(given.X, given.pool))
        pool = rows[len(rows) - len(given.pool) :]
        labeled = apply_front_end(front_end.transformer, given.X)
        training = TrainingRows(labeled, classes, pool, given.is_labeled)

        net = self._make_net(front_end.layout)
        stream = None if start or not self.pretraining_steps else given.stream(front_end, rows)
        pretrained = self._pretrain(net, rows, stream) if start is None else start.net_
        net.encoder = pretrained.module_
        if self.max_time is not None:
            share = 1 - _PRETRAINING_SHARE_OF_TIME if start is None else 1
            net.max_time = share * self.max_time / (1 + (self.cv or 0))
            # A graph costs the square of its rows, and cannot be cut short.
            affordable = int(_GRAPH_ROWS_IN_A_SECOND * net.max_time**0.5) + 100
            net.max_graph_rows = min(self.max_graph_rows, affordable)
        net = self._fit_net("mixup", net, *training.joined())
        features = self._make_features(pretrained, net, rows)
        pseudo = PseudoLabels(classes, np.ones(len(classes)))
        if len(pool):
            pseudo = net.pseudo_label(*training.joined())

        self._keep(
            given.schema,
            front_end,
            net,
            features,
            len(rows) + (given.n_rows_on_disk if stream else 0),
        )
        self.classes_ = class_names
        labels, confidence = (part[len(classes) :] for part in pseudo)
        self.pseudo_labels_ = pd.Series(
            pd.Categorical.from_codes(labels, class_names), given.pool.index, name="pseudo_label"
        )
        self.pseudo_label_confidence_ = pd.Series(confidence, given.pool.index, name="confidence")
        return training

    def _start(self, owner: str) -> Any:
        """The transformer inside `pretrained`, if there is one."""
        if self.pretrained is None:
            return None
        start = self.pretrained.estimator if isinstance(self.pretrained, FrozenEstimator) else None
        if not isinstance(start, PretrainingTransformer) or get_tags(start).target_tags.required:
            raise ValueError(
                f"The 'pretrained' parameter of {owner} must be a FrozenEstimator of one of this "
                f"library's transformers that use no labels. Got {self.pretrained!r} instead."
            )
        check_is_fitted(start)
        return start

    def _pretrain(self, net: ContrastiveMixupNet, rows: np.ndarray, stream: Any) -> MCLNet:
        shared = {name: getattr(net, name) for name in _SHARED_WITH_PRETRAINING}
        pretraining = MCLNet(**shared, encoder=net.make_encoder())
        net.check_mixup_layer(pretraining.initialize(rows).module_)
        if not self.pretraining_steps:
            return pretraining
        pretraining.max_steps = self.pretraining_steps
        if self.pretraining_steps == "auto" and self.max_steps != "auto":
            pretraining.max_steps = min(3 * self.max_steps, pretraining.n_steps_for(rows, None))
        if self.max_time is not None:
            pretraining.max_time = _PRETRAINING_SHARE_OF_TIME * self.max_time
        return self._fit_net("pretraining", pretraining, rows, stream=stream)

    def _make_features(
        self, pretrained: MCLNet, net: ContrastiveMixupNet, rows: np.ndarray
    ) -> Features | TwoStageFeatures:
        if self.passthrough != "auto":
            return net.make_features(rows, self.passthrough)
        label_free, supervised = (
            pretrained.make_features(rows, "auto"),
            net.make_features(rows, False),
        )
        return TwoStageFeatures(pretrained.module_, label_free, supervised)

    def _cross_fit(
        self, training: TrainingRows, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[Fold]]:
        """Return the labelled rows' features, with the embedding from their folds' nets.

        Nets do not share coordinates. So each fold's embedding is translated to the final net's,
        by a map that is fitted on other rows.
        """
        features = self._features_of(training.labeled)
        if self.cv is None:
            return features, []
        kinds = self._features.kinds
        embedding = slice(-kinds.count(kinds[-1]), None)
        pool = sample_of(training.pool, 4000)
        targets = self._features_of(np.r_[training.labeled, pool])[:, embedding].copy()
        folds: list[Fold] = []
        for is_held_out in assign_folds(training.classes, self.cv, self.net_.seed_, groups):
            others = training.subset(~is_held_out)
            net = clone(self.net_)
            if len(np.unique(others.classes)) > 1:
                net = self._fit_net(f"fold{len(folds)}", net, *others.joined())
            else:
                net.initialize(training.labeled)  # only pretrained
            features[is_held_out, embedding] = translate(
                net.transform(training.labeled[is_held_out]),
                source=net.transform(np.r_[others.labeled, pool]),
                target=targets[np.r_[~is_held_out, np.ones(len(pool), bool)]],
            )
            folds.append(Fold(is_held_out, net if net.n_steps_ else None))
        return features, folds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
