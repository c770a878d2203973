"""Contrastive Mixup."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from ..learn.folds import Folds
from ..learn.splits import Split
from ..model.targets.classes import Classes
from ..model.targets.labels import class_codes, encode_classes
from ..pretrain.checkpoint_folder import claim_folder
from ..pretrain.cross_fitting import translate
from ..pretrain.encoder import FittedEncoder
from ..pretrain.encoding import EncodedRows
from ..pretrain.fitting import Net
from ..pretrain.layers.features import Features, TwoStageFeatures
from ..pretrain.layers.propagation import UNLABELED, PseudoLabels
from ..pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ..pretrain.nets.encoder_net import AUTO_MAX_STEPS, sample_of
from ..pretrain.nets.mcl import MCLNet
from ..pretrain.nets.pretraining import BEFORE_LABELS, PretrainingNet
from ..support.parts import Key
from ..support.types import TableLike, Vector
from ..tables.parquet.pool import ParquetStream
from ..tables.table import Table
from ..tables.unlabeled import PoolLike
from .docstrings import with_shared_docs
from .emphasis import best_emphasis, rows_to_judge
from .parameters import ContrastiveMixupParameters
from .transformer import PretrainingTransformer, Trainer

WHY_LATE = (
    "Every row of the pool is read and given a pseudo-label, and every labelled row is in each "
    "graph, which cannot be cut short. Pass a sample of the pool, or use PretrainedClassifier, "
    "which samples by itself."
)
_PRETRAINING_SHARE_OF_TIME = 0.3  # about that of a fit without a deadline
_GRAPH_ROWS_IN_A_SECOND = 2000  # on a slow core
_FAINT = 0.03  # of a block's variance: as good as gone under a head's default penalty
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

    @classmethod
    def of(cls, rows: EncodedRows) -> Self:
        return cls(rows.labeled, class_codes(rows.given.y)[1], rows.pool)

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """X and y for a net."""
        labels = np.r_[self.classes, np.full(len(self.pool), UNLABELED)]
        return np.r_[self.labeled, self.pool], labels

    def subset(self, is_kept: np.ndarray) -> Self:
        return replace(self, labeled=self.labeled[is_kept], classes=self.classes[is_kept])


def _read_classes(
    X: TableLike, y: Vector | None, pool: PoolLike | None, estimator_name: str
) -> Table:
    given = Table.read(X, y, pool, estimator_name)
    if given.y is None and y is not None:
        raise ValueError(
            f"{estimator_name} takes one column of classes, but y has the shape {np.asarray(y).shape}."
        )
    if given.y is None:
        raise ValueError(
            f"{estimator_name} requires y to be passed, but the target y is None. "
            "MCLTransformer needs no labels."
        )
    encode_classes(given.y, estimator_name)  # refuses what are no classes
    return given


def _stages_of(encoder: FittedEncoder) -> TwoStageFeatures:
    if not isinstance(encoder.features, TwoStageFeatures):
        raise ValueError(
            "warm_start needs the encoder as it was before it saw labels, which only a fit with "
            "passthrough='auto' keeps. Fit once with warm_start=False."
        )
    return encoder.features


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

    See Also
    --------
    ContrastiveMixupClassifier : Also gives each row of the pool a pseudo-label.
    MCLTransformer : The default method, as features for your own model.

    Notes
    -----
    Labels spread over the embeddings' first 64 principal components, where (I - alpha A) C = Y is
    solved by conjugate gradients. Identical rows share a node. For `pseudo_labels_`, rows outside
    the graph take the scores of their neighbours in it.

    Unless `cv=None`, the cross-fitting can fail scikit-learn's `check_transformer_general` and
    `check_transformer_data_not_an_array`.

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
    classes_: Annotated[np.ndarray, Key("classes")]
    pseudo_labels_: Annotated[pd.Series, Key(None)]  # these describe the training rows
    pseudo_label_confidence_: Annotated[pd.Series, Key(None)]

    def fit(
        self, X: TableLike, y: Vector | None = None, X_unlabeled: PoolLike | None = None
    ) -> Self:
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
        deadline = self._start_clock()
        given = _read_classes(X, y, X_unlabeled, type(self).__name__)
        rows = self.fit_rows(given)
        if self.passthrough == "auto":
            self._emphasize(self.held_out_features(rows, None), rows)
        deadline.tell_if_missed(given.estimator_name, WHY_LATE)
        return self

    def fit_transform(  # type: ignore[override]
        self, X: TableLike, y: Vector | None = None, X_unlabeled: PoolLike | None = None
    ) -> np.ndarray:
        """Fit, and return features of X that have not seen their own row's label.

        The parameters are those of `fit`.

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        deadline = self._start_clock()
        given = _read_classes(X, y, X_unlabeled, type(self).__name__)
        rows = self.fit_rows(given)
        held_out = self.held_out_features(rows, None)
        if self.passthrough == "auto":
            held_out *= self._emphasize(held_out, rows)
        deadline.tell_if_missed(given.estimator_name, WHY_LATE)
        return self._features_in_order(given, rows, held_out)

    def _emphasize(self, held_out: np.ndarray, rows: EncodedRows) -> np.ndarray:
        """Play down the blocks that only mislead a linear head. Return each feature's factor."""
        if self.cv is None:  # the features have then memorised the labels that would judge them
            return np.ones(held_out.shape[1], np.float32)
        encoder, judged = self.fitted_encoder_, rows_to_judge(rows)
        assert isinstance(encoder.features, TwoStageFeatures)
        kinds = np.array(encoder.features.kinds)
        undoing = encoder.features.label_free.to_plain_columns(encoder.module.inputs)
        plain = np.pad(undoing**2, (0, len(kinds) - len(undoing)))
        plain *= held_out.var(axis=0).sum() / (plain @ held_out.var(axis=0) or 1)
        mixes = [
            np.where(kinds == "supervised", _FAINT, 1),
            np.where(plain > 0, 1, _FAINT),
            np.where(plain > 0, plain, _FAINT**2),
        ]
        classes = pd.Series(class_codes(rows.given.y)[1])
        factors = best_emphasis(held_out[judged], classes.iloc[judged], mixes)
        self._keep(encoder.emphasizing(factors))
        return factors.astype(np.float32)

    def held_out_features(self, rows: EncodedRows, groups: np.ndarray | None) -> np.ndarray:
        training, splits = TrainingRows.of(rows), []
        if self.cv is not None:
            folds = Folds.random(
                self.cv, Classes.numbered(training.classes), self.net_.seed_, groups
            )
            splits = folds.with_copies_together(training.labeled, training.pool).drawn
        return self.cross_fit(training, splits)[0]

    def fit_rows(
        self, given: Table, train: Trainer | None = None, earlier: FittedEncoder | None = None
    ) -> EncodedRows:
        """With the encoder of an `earlier` fit, only the stage that uses labels is trained."""
        estimator_name = given.estimator_name
        class_names, classes = class_codes(given.y)
        start, kept = self._start(estimator_name), None
        if start is None and earlier is not None:
            start, kept = earlier, _stages_of(earlier)
        claim_folder(self, given.X, given.pool.frame, given.y)
        max_time = self.max_time
        if start is None:
            # Every row gets a pseudo-label, unless a language model would have to read it for that.
            n_shown = None if self.text_encoder is None else AUTO_MAX_STEPS * self.batch_size
            encoded, max_time = self._read_rows(given, n_shown)
            given = encoded.given
        elif given.schema.names != start.schema.names:
            raise ValueError(
                f"X must have the columns that 'pretrained' was fitted on, in their order: "
                f"{list(start.schema.names)[:10]}. Got {list(given.schema.names)[:10]}."
            )
        else:
            drift = copy.copy(start.front_end.drift)
            encoded = EncodedRows.by(
                replace(start.front_end, schema=given.schema, drift=drift), given
            )
        front_end, rows = encoded.front_end, encoded.label_free
        training = TrainingRows(encoded.labeled, classes, encoded.pool)

        net = cast(ContrastiveMixupNet, self._make_net(front_end.layout, max_time))
        is_pretraining = start is None and self.pretraining_steps
        stream = given.pool.stream(front_end, len(rows)) if is_pretraining else None
        pretrained = self._pretrain(net, rows, stream) if start is None else start.net
        net.encoder = kept.pretrained if kept else pretrained.module_
        if max_time is not None:
            share = 1 - _PRETRAINING_SHARE_OF_TIME if start is None else 1
            net.max_time = share * max_time / (1 + (self.cv or 0))
            # A graph costs the square of its rows, and cannot be cut short.
            affordable = int(_GRAPH_ROWS_IN_A_SECOND * net.max_time**0.5) + 100
            net.max_graph_rows = min(net._n_graph_rows, affordable)
        net = self._fit_mixup("mixup", net, training)
        features = self._make_features(kept or pretrained, net, rows)
        pseudo = PseudoLabels(classes, np.ones(len(classes)))
        if len(training.pool):
            pseudo = net.pseudo_label(*training.joined())

        n_rows = encoded.n_rows + (given.pool.n_rows_on_disk if stream else 0)
        self._keep(FittedEncoder(front_end, net, features, n_rows))
        self.classes_ = class_names
        index = given.pool.frame.index
        labels, confidence = (part[len(classes) :] for part in pseudo)
        self.pseudo_labels_ = pd.Series(
            pd.Categorical.from_codes(labels, class_names), index, name="pseudo_label"
        )
        self.pseudo_label_confidence_ = pd.Series(confidence, index, name="confidence")
        return encoded

    def _fit_mixup(self, stage: str, net: Net, training: TrainingRows) -> Net:
        rows, labels = training.joined()
        return self._fit_net(stage, net, rows, y=labels)

    def _start(self, estimator_name: str) -> FittedEncoder | None:
        """The encoder inside `pretrained`, if there is one."""
        if self.pretrained is None:
            return None
        start = self.pretrained.estimator if isinstance(self.pretrained, FrozenEstimator) else None
        if not isinstance(start, PretrainingTransformer) or get_tags(start).target_tags.required:
            raise ValueError(
                f"The 'pretrained' parameter of {estimator_name} must be a FrozenEstimator of one of this "
                f"library's transformers that use no labels. Got {self.pretrained!r} instead."
            )
        return start.fitted_encoder_

    def _pretrain(
        self, net: ContrastiveMixupNet, rows: np.ndarray, stream: ParquetStream | None
    ) -> MCLNet:
        shared = {name: getattr(net, name) for name in _SHARED_WITH_PRETRAINING}
        pretraining = MCLNet(**shared, **BEFORE_LABELS, encoder=net.make_encoder())
        net._check_mixup_layer(pretraining.initialize(rows).module_)
        if not self.pretraining_steps:
            return pretraining
        pretraining.max_steps = self.pretraining_steps
        if self.pretraining_steps == "auto" and self.max_steps != "auto":
            pretraining.max_steps = min(3 * self.max_steps, pretraining.n_steps_for(rows, None))
        if net.max_time is not None:
            pretraining.max_time = _PRETRAINING_SHARE_OF_TIME * net.max_time
        return self._fit_net("pretraining", pretraining, rows, stream=stream)

    def _make_features(
        self,
        pretrained: PretrainingNet | TwoStageFeatures,
        net: ContrastiveMixupNet,
        rows: np.ndarray,
    ) -> Features | TwoStageFeatures:
        if self.passthrough != "auto":
            return net.make_features(rows, self.passthrough)
        if isinstance(pretrained, TwoStageFeatures):
            first = pretrained.pretrained, pretrained.label_free
        else:
            first = pretrained.module_, pretrained.make_features(rows, "auto")
        return TwoStageFeatures(*first, net.make_features(rows, False))

    def cross_fit(
        self, training: TrainingRows, splits: list[Split]
    ) -> tuple[np.ndarray, list[ContrastiveMixupNet]]:
        """Return the labelled rows' features with the embedding from their folds' nets, and those.

        Nets do not share coordinates. So each fold's embedding is translated to the final net's,
        by a map that is fitted on other rows.
        """
        encoder = self.fitted_encoder_
        features = encoder.features_of(training.labeled)
        if not splits:
            return features, []
        kinds = encoder.features.kinds
        embedding = slice(-kinds.count(kinds[-1]), None)
        pool = sample_of(training.pool, 4000)
        targets = encoder.features_of(np.r_[training.labeled, pool])[:, embedding].copy()
        nets: list[ContrastiveMixupNet] = []
        for _, test in splits:
            is_held_out = np.isin(np.arange(len(features)), test)
            others = training.subset(~is_held_out)
            net = clone(self.net_)
            if len(np.unique(others.classes)) > 1:
                net = self._fit_mixup(f"fold{len(nets)}", net, others)
            else:
                net.initialize(training.labeled)  # only pretrained
            features[is_held_out, embedding] = translate(
                net.transform(training.labeled[is_held_out]),
                source=net.transform(np.r_[others.labeled, pool]),
                target=targets[np.r_[~is_held_out, np.ones(len(pool), bool)]],
            )
            nets.append(net)
        return features, nets

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
